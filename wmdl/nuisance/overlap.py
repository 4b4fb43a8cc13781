"""Limits on propensities, and which sources can compare the arms at all."""

import warnings

import numpy as np
from scipy.stats import rankdata

from wmdl.data.dataset import Dataset
from wmdl.inference import OverlapWarning
from wmdl.inference.support import outside_range

CLIP = 0.01
SEPARATED_AUC = 0.99
MIN_ARM_FOR_AUC = 12  # smaller arms are often separated by chance
MOST_OUTSIDE = 0.1
MOST_NAMED = 5
ONE_ARM = "has only one arm"
PREDICTABLE = "has a treatment that is perfectly predictable from the covariates"


def propensity_limits(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest propensity of each row; wider where an arm is rare in its source."""
    share = (np.bincount(data.source, data.arm > 0) + 0.5) / (np.bincount(data.source) + 1)
    low, high = np.minimum(CLIP, share / 10), 1 - np.minimum(CLIP, (1 - share) / 10)
    return low[data.source], high[data.source]


def clip_propensity(data: Dataset, propensity: np.ndarray) -> np.ndarray:
    """Keep estimated propensities off 0 and 1."""
    clipped = propensity.clip(*propensity_limits(data))
    return np.where(np.isnan(data.known_propensity), clipped, propensity)


def usable_rows(data: Dataset, propensity: np.ndarray) -> np.ndarray:
    """False in the sources that cannot compare the arms. Raises if that is all of them."""
    faults = {s: fault for s in range(len(data.labels)) if (fault := _fault(data, s, propensity))}

    def describe(sources: list[int]) -> str:
        named = [f"source {data.labels.tolist()[s]!r} {faults[s]}" for s in sources[:MOST_NAMED]]
        more = len(sources) - len(named)
        return "; ".join(named) + (f"; and {more} more" if more else "")

    remedy = "Remove any covariate that encodes the arm, or give the known propensity."
    if len(faults) == len(data.labels):
        advice = f" {remedy}" if PREDICTABLE in faults.values() else ""
        raise ValueError(f"No source can compare the arms: {describe(list(faults))}.{advice}")
    # A small site with one arm is routine, and the summary reports it.
    if serious := [s for s, fault in faults.items() if fault == PREDICTABLE or s == data.target]:
        message = f"Left out, so that its effect is that of the other sources: {describe(serious)}."
        warnings.warn(message, OverlapWarning, stacklevel=4)
    return ~np.isin(data.source, list(faults))


def warn_of_extrapolation(data: Dataset) -> None:
    """Say so if much of `X_target` lies where no source has rows."""
    if data.target_frame is not None:
        outside, cause = outside_range(data.target_frame, data.frame, data.source)
        if outside.mean() > MOST_OUTSIDE:
            message = f"Predictions for {outside.mean():.0%} of X_target are extrapolated: {cause}."
            warnings.warn(message, OverlapWarning, stacklevel=3)


def _fault(data: Dataset, source: int, propensity: np.ndarray) -> str | None:
    rows = data.source_rows[source]
    treated = data.arm[rows] > 0
    n_treated, n_control = treated.sum(), (~treated).sum()
    if not n_treated or not n_control:
        return ONE_ARM
    known = not np.isnan(data.known_propensity[rows]).any()
    if known or min(n_treated, n_control) < MIN_ARM_FOR_AUC:
        return None
    wins = rankdata(propensity[rows])[treated].sum() - n_treated * (n_treated + 1) / 2
    return PREDICTABLE if wins / n_treated / n_control >= SEPARATED_AUC else None
