"""What the inference methods return."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.labels import listing


def show_p(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


def show_numbers(values: Iterable[float], std_error: float) -> list[str]:
    """The values, to the digits that a standard error supports."""
    digits = max(0, 1 - int(np.floor(np.log10(std_error))))
    return [f"{value:z,.{digits}f}" for value in values]


@dataclass(frozen=True, repr=False)
class Effect:
    """An estimate with its confidence interval.

    Attributes
    ----------
    estimate, std_error, ci_lower, ci_upper : float
    p_value : float
        Two-sided, against no effect.
    n : int
        Rows in the population.
    level : float
    population : str
        Whom the estimate is about.
    note : str
        Rows that were left out or extrapolated to; empty if there were none.
    scale : {"difference", "ratio", "odds_ratio"}
        For a ratio, `std_error / estimate` is the standard error of its logarithm.
    """

    estimate: float
    std_error: float
    ci_lower: float
    ci_upper: float
    p_value: float
    n: int
    level: float
    population: str
    note: str = ""
    scale: str = "difference"

    def interval(self) -> str:
        """The estimate and its interval, to the digits that the standard error supports."""
        if not self.std_error > 0:
            return f"{self.estimate:.4g}"
        values = self.estimate, self.ci_lower, self.ci_upper, self.std_error
        estimate, lower, upper, error = show_numbers(values, self.std_error)
        return f"{estimate} ({100 * self.level:g}% CI {lower} to {upper}, SE {error})"

    def __repr__(self) -> str:
        scale = "" if self.scale == "difference" else self.scale.replace("_", " ").capitalize()
        text = f"{scale} {self.interval()} in {self.population}, {self.n:,} rows. {self.note}"
        return text.strip()


@dataclass(frozen=True, repr=False, eq=False)
class HomogeneityTest:
    """The test that all sources share one CATE.

    Attributes
    ----------
    p_value : float
        Of the whole test. NaN if fewer than two sources can be compared.
    level_p_value, shape_p_value : float
        Of its parts: effects that differ by a constant, or in how they vary with `X`.
    sources : DataFrame
        For each source, `difference` and `std_error` (its effect minus that of the other
        sources at the same covariates), `p_value`, `adjusted_p_value` and `differs`.
    alpha : float
        The familywise error rate of `differs`.
    note : str
        The sources that could not be compared.
    """

    p_value: float
    level_p_value: float
    shape_p_value: float
    sources: pd.DataFrame
    alpha: float
    note: str = ""

    @property
    def differing(self) -> list[Any]:
        """The labels of the sources that differ from the rest."""
        return self.sources.index[self.sources["differs"]].tolist()

    def __repr__(self) -> str:
        if np.isnan(self.p_value):
            return f"Homogeneity was not tested. {self.note}"
        p_value = show_p(self.p_value)
        if self.p_value > self.alpha:
            verdict = f"No evidence that the sources' effects differ ({p_value})."
        elif self.differing:
            verdict = f"The sources' effects differ ({p_value}): {listing(self.differing)}."
        else:
            verdict = f"The sources' effects differ ({p_value}), though no single one stands out."
        return f"{verdict} {self.note}".strip()


@dataclass(frozen=True, eq=False)
class Calibration:
    """Predicted effects against those found in rows that the predictions did not come from.

    Attributes
    ----------
    table : DataFrame
        One row a bin of predictions: their mean, `predicted`, and the bin's average effect.
    slope : Effect
        Of the effect on the prediction: 1 if calibrated, 0 if the predictions are noise, and NaN
        if they vary too little to measure a slope.
    p_value : float
        One-sided, against a slope of at most 0.
    """

    table: pd.DataFrame
    slope: Effect
    p_value: float

    def verdict(self) -> str:
        """Whether the predicted differences between people hold up, in a sentence or two."""
        found = "hold up" if self.p_value <= 1 - self.slope.level else "are not confirmed"
        slope = f"The calibration slope is {self.slope.interval()}; 1 is ideal."
        if np.isnan(self.slope.estimate):
            slope = "The predictions vary too little to measure a calibration slope."
        return (
            f"The differences between predicted effects {found} in new rows "
            f"(one-sided {show_p(self.p_value)}). {slope}"
        )


@dataclass(frozen=True, eq=False)
class Targeting:
    """What is gained by treating first the rows with the largest predicted benefits.

    The benefit is the effect, or with `better="lower"` its negative.

    Attributes
    ----------
    curve : DataFrame
        By the fraction treated: `toc`, the average benefit in that fraction minus the overall
        average, and `qini`, that times the fraction. Their `_lower` and `_upper` limits hold at all
        fractions at once.
    autoc, qini : Effect
        The areas under the two curves, over every row's rank.
    p_value : float
        One-sided, against an AUTOC of at most 0.
    """

    curve: pd.DataFrame
    autoc: Effect
    qini: Effect
    p_value: float
