"""A generalised linear model of the outcome, on the link that a statistician would choose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wmdl.data.dataset import Dataset
from wmdl.learners.ridge import Linear, fit_ridge
from wmdl.pooling import shrunken_levels

# An amount whose SD is a smaller part of its mean is nearly symmetric, and its log nearly linear.
MIN_VARIATION_FOR_LOGS = 0.5
# Counts have a variance in proportion to the mean, and costs to its square. This lies between.
VARIANCE_POWER = 1.5
LINE_ROWS = 50_000  # A line needs no more.
SCORING_STEPS = 5
MAX_STEP = 1.5  # on the link's scale; a longer step overshoots where the mean is near a bound
MAX_DISTANCE = 6.0  # from the overall mean on the link's scale, which is a factor of 400


def _logistic_slope(eta: np.ndarray) -> np.ndarray:
    return expit(eta) * expit(-eta)


@dataclass(frozen=True)
class Link:
    """The outcome's mean as a function of a linear predictor, and that function's slope."""

    mean: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    weight_power: float  # A row's weight in Fisher scoring is this power of the slope.


IDENTITY = Link(np.positive, np.ones_like, 0.0)
LOGIT = Link(expit, _logistic_slope, 1.0)
LOG = Link(np.exp, np.exp, 2 - VARIANCE_POWER)


@dataclass(frozen=True)
class Baseline:
    """The predictor midway between the arms: a trend in X, and a level for each source."""

    link: Link
    trend: Linear
    levels: np.ndarray
    limits: tuple[float, float]
    unit: float  # the distance between the two values of an outcome that was coded 0 and 1

    def slope(self, trend: np.ndarray, source: np.ndarray | int) -> np.ndarray:
        """How far the outcome's mean moves for a unit step of the predictor."""
        return self.unit * self.link.slope((trend + self.levels[source]).clip(*self.limits))


def fit_baseline(data: Dataset, rows: np.ndarray, by_source: bool) -> Baseline:
    """Fit ridge regressions to the working response, with the sources as random effects."""
    X, source = np.column_stack([data.X[rows], data.arm[rows]]), data.source[rows] * by_source
    link, y, start, limits = _choose_link(data, rows)
    eta = fitted = np.full(len(y), start)
    levels = np.zeros(len(data.labels))
    for _ in range(2 if link is IDENTITY else SCORING_STEPS):
        slope = link.slope(eta)
        working, weight = eta + (y - link.mean(eta)) / slope, slope**link.weight_power
        found = shrunken_levels(working - fitted, weight, source, 0 * source)[:, -1]
        levels[: len(found)] = found
        model = fit_ridge(X, working - levels[source], weight)
        fitted = model(X)
        step = fitted + levels[source] - eta
        eta = (eta + (step if link is IDENTITY else step.clip(-MAX_STEP, MAX_STEP))).clip(*limits)
    unit = float(np.ptp(data.outcome_range)) if link is LOGIT else 1.0
    return Baseline(link, Linear(model.intercept, model.coef[:-1]), levels, limits, unit)


def _choose_link(
    data: Dataset, rows: np.ndarray
) -> tuple[Link, np.ndarray, float, tuple[float, float]]:
    """The link, the outcome as it expects it, the overall predictor and the predictor's limits."""
    y, (low, high) = data.y[rows], data.outcome_range
    if data.binary and np.ptp(y) and low < y.mean() < high:
        y = (y - low) / (high - low)
        start = np.log(y.mean() / (1 - y.mean()))
        return LOGIT, y, start, (start - MAX_DISTANCE, start + MAX_DISTANCE)
    # A completed outcome can be negative although no recorded one is.
    if not (data.recorded[rows] < 0).any() and y.std() > MIN_VARIATION_FOR_LOGS * y.mean() > 0:
        start = np.log(y.mean())
        # Rounded up, so that a saved model does not hold the greatest outcome.
        top = start + np.ceil(2 * (np.log(y.max()) - start)) / 2
        return LOG, y, start, (start - MAX_DISTANCE, top)
    return IDENTITY, y, y.mean(), (-np.inf, np.inf)
