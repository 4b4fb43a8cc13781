"""From an estimate and the truth to the numbers of a row."""

from collections.abc import Mapping
from copy import deepcopy
from statistics import NormalDist
from typing import Any

import numpy as np

from wmdl_study.experiments.contract import Estimate, Metric
from wmdl_study.scenarios.base import Sample, Truth

TEST_LEVEL = 0.05
NORMAL_QUANTILE = NormalDist().inv_cdf(1 - TEST_LEVEL / 2)


def score(estimate: Estimate, truth: Truth) -> dict[str, float]:
    """The numbers that every row has: the errors of delta, and all else that the method gave."""
    delta = np.asarray(estimate.delta, dtype=float)
    if delta.shape != truth.delta.shape:
        raise ValueError(f"delta has shape {delta.shape}; X_test needs {truth.delta.shape}.")
    error = delta - truth.delta
    numbers = {"mse": np.mean(error**2), "bias": np.mean(error)}
    true_values = {"delta": truth.delta, **truth.estimands}
    for name in {*estimate.intervals, *estimate.estimates, *estimate.std_errors}:
        parts = _estimand(estimate, name, true_values.get(name))
        numbers |= {f"{part}_{name}": value for part, value in parts.items()}
    for name, p_value in estimate.p_values.items():
        numbers[f"rejected_{name}"] = np.nan if np.isnan(p_value) else p_value < TEST_LEVEL
    return _finite(numbers | {f"extra_{name}": value for name, value in estimate.extras.items()})


def apply_metrics(
    metrics: Mapping[str, Metric], estimate: Estimate, sample: Sample
) -> dict[str, float]:
    """Each metric's value. It gets copies, so that it cannot change another's."""
    return _finite({name: m(deepcopy(estimate), deepcopy(sample)) for name, m in metrics.items()})


def _estimand(estimate: Estimate, name: str, true_value: Any) -> dict[str, Any]:
    """What is recorded of one estimand. Without a true value, only its coverage is left out."""
    parts = {}
    if name in estimate.intervals:
        lower, upper = (np.asarray(bound, dtype=float) for bound in estimate.intervals[name])
        parts["width"] = np.mean(upper - lower)
        if true_value is not None:
            parts["covered"] = np.mean((lower <= true_value) & (true_value <= upper))
        if lower.size == upper.size == 1:
            low, high = lower.item(), upper.item()
            parts |= {"lower": low, "upper": high, "estimate": (low + high) / 2}
            parts["se"] = (high - low) / 2 / NORMAL_QUANTILE
    for part, given in (("estimate", estimate.estimates), ("se", estimate.std_errors)):
        if name in given:
            parts[part] = np.asarray(given[name]).item()
    if "estimate" in parts and true_value is not None and np.size(true_value) == 1:
        parts["truth"] = np.asarray(true_value).item()
    return parts


def _finite(numbers: Mapping[str, Any]) -> dict[str, float]:
    # Leaving such a value out of a mean would flatter the method.
    if invalid := [name for name, value in numbers.items() if not np.isfinite(value)]:
        raise ValueError(f"The estimate gives no finite {', '.join(invalid)}.")
    return {name: float(value) for name, value in numbers.items()}
