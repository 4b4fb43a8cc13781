"""Step 3 for weak signals: an effect that is linear on the outcome's link, under a firm prior.

Delta is the link's slope at the baseline, times a linear function of X. So a constant odds ratio,
or a constant ratio of costs, takes one coefficient. Each source's coefficients depart from the
shared ones by an amount that the data decide.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from wmdl.crossfit import CrossFit
from wmdl.data.thinning import spread
from wmdl.effect.baseline import LINE_ROWS, Baseline
from wmdl.effect.problem import Problem, Solution
from wmdl.learners.hierarchical import Prior, fit_hierarchical
from wmdl.learners.relevance import Scaler
from wmdl.learners.ridge import Linear, fit_ridge, noise_level
from wmdl.stack import THOROUGH

MAX_COLUMNS = 16  # Of more, the most prognostic get a slope; the prior would erase the others.

# The prior. Variances are parts of the baseline's variance plus a fifth of the noise, since effects
# are small beside both. The medians were tuned on random problems; each is uncertain by a factor.
NOISE_IN_SCALE = 0.2
MEDIAN_VARIANCES = np.array([0.03, 0.003, 0.005])  # the average, the trend's slope, all others
LOG_SDS = np.array([1.0, 1.5, 1.5])
COMMON_LOG_SD = 0.8  # An effect that is large on average also tends to vary more.
CHANCE_OF_CONSTANT = 0.3
CHANCE_OF_ADDITIVE = 0.25  # The average effect is a difference, although the baseline has a link.
PRIOR_DRAWS = 32
# The variance of the sources' departures in level, with its chance. The long tail lets one source
# be far from the others. As likely as not, slopes depart too, by a part of that variance.
DEPARTURES = {0.0: 0.3, 0.002: 0.15, 0.01: 0.2, 0.05: 0.2, 0.25: 0.1, 2.0: 0.05}
DEPARTURE_IN_SLOPES = 0.5

SHARED = -1  # The row of the coefficients that all sources share.


def _design(
    scaler: Scaler, X: np.ndarray, relative_slope: np.ndarray, source: np.ndarray | int
) -> np.ndarray:
    """The columns on the link's scale, and then the source whose coefficients apply.

    They are a constant on that scale, a constant on the outcome's own scale, and the standard
    scores of the trend and of the chosen covariates.
    """
    design = np.ones((len(X), len(scaler.columns) + 3))
    design[:, 1], design[:, 2:-1], design[:, -1] = 1 / relative_slope, scaler(X).T, source
    return design


@dataclass(frozen=True)
class Coefficients:
    """One row a source, and then the shared row. Called, it applies them to a `_design`."""

    table: np.ndarray

    def __call__(self, design: np.ndarray) -> np.ndarray:
        own = self.table.take(design[:, -1].astype(int), axis=0)
        return np.einsum("ij,ij->i", design[:, :-1], own)


@dataclass(frozen=True)
class LinearPredictor:
    """Predicts from X with the trend of `baseline` as its last column."""

    scaler: Scaler
    coefficients: Coefficients
    mean_slope: float
    baseline: Baseline
    overall: Baseline  # of all rows together
    mixture: Linear | None  # how all rows together depart from the shared coefficients

    def __call__(self, X: np.ndarray, source: np.ndarray | None, n_jobs: int) -> np.ndarray:
        slope, design = self.lay_out(X, source)
        if source is None and self.mixture is not None:
            return slope * (self.coefficients(design) + self.mixture(design))
        return slope * self.coefficients(design)

    def lay_out(
        self, X: np.ndarray, source: np.ndarray | int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The link's slope and the design, in the given source or in all rows together."""
        if source is None:
            slope, source = self.overall.slope(self.overall.trend(X[:, :-1]), 0), SHARED
        else:
            slope = self.baseline.slope(X[:, -1], source)
        return slope, _design(self.scaler, X, slope / self.mean_slope, source)


def solve_linearly(
    problem: Problem, baseline: Baseline, overall: Baseline, fusion: str, residual: np.ndarray
) -> Solution:
    """Fit the posterior mean. X ends with the trend, and `residual` shows the noise."""
    setting, data, used = problem.setting, problem.setting.data, problem.weight > 0
    fold, n_jobs, trend = setting.fold, setting.n_jobs, data.X[:, -1]
    rows = np.flatnonzero(used)
    some = rows[spread(len(rows), LINE_ROWS)]
    slope = baseline.slope(trend, data.source)
    # Dividing by the slope puts the pseudo-outcome on the link's scale, where its variance differs.
    y, weight = problem.pseudo / slope, problem.weight * slope
    weight /= noise_level(residual / slope, weight) + 1e-12 * noise_level(y, weight) + 1e-300
    # Each source has spent one row on its outcome's level, which matters if it has only a few.
    weight *= 1 - 1 / np.bincount(data.source)[data.source].clip(2)

    scaler = Scaler.of(data.X[some])
    importance = np.abs(baseline.trend.coef) * data.X[some, :-1].std(axis=0)
    scaler = scaler.take(np.append(-1, np.argsort(-importance, kind="stable")[:MAX_COLUMNS]))
    mean_slope = slope[rows].mean()
    design = _design(scaler, data.X, slope / mean_slope, data.source)
    scale = trend[rows].var() + NOISE_IN_SCALE * problem.pseudo[rows].var() / mean_slope**2
    prior = _prior(scale, len(scaler.columns), fusion, problem)

    def fit(rows: np.ndarray) -> Coefficients:
        columns = design.take(rows, axis=0)[:, :-1], y[rows], weight[rows], data.source[rows]
        return Coefficients(fit_hierarchical(*columns, len(data.labels), prior))

    folds = CrossFit.fit(fit, fold, used, halved=THOROUGH.halved(len(rows)), n_jobs=n_jobs)
    own = slope * folds.out_of_fold(design, fold, n_jobs)
    # The mean of the folds' models is shrunk as they are, so their residuals also correct it.
    table = np.mean([cast(Coefficients, model).table for model in folds.models.values()], axis=0)
    predictor = LinearPredictor(scaler, Coefficients(table), mean_slope, baseline, overall, None)
    slope, design = predictor.lay_out(data.X, data.target)
    on_link = folds.out_of_fold(design, fold, n_jobs)
    if data.target is None:
        # The population of all rows counts the sources by their rows, not by their precision.
        counted = slope * data.population_weight
        mixture = fit_ridge(design[some], (own / slope - on_link)[some], counted[some])
        predictor, on_link = replace(predictor, mixture=mixture), on_link + mixture(design)
    return Solution(predictor, own, slope * on_link, problem.has_weight)


def _prior(scale: float, n_slopes: int, fusion: str, problem: Problem) -> Prior:
    """The prior for the two constants and so many slopes, of which the first is the trend's."""
    uniform, n_columns = _draws(), n_slopes - 1
    common, own = COMMON_LOG_SD * ndtri(uniform[:, :1]), LOG_SDS * ndtri(uniform[:, 1:4])
    variances = MEDIAN_VARIANCES * np.exp(common + own) / (1, 1, n_columns)
    variances[uniform[:, 4] < CHANCE_OF_CONSTANT, 1:] = 0
    sizes, chances = np.array(list(DEPARTURES.items())).T
    possible = np.full(len(sizes), True)
    if fusion == "homogeneous" or problem.has_weight.sum() == 1:
        possible = sizes == 0
    elif fusion == "heterogeneous":
        possible = sizes > 0
    level = np.eye(1, 2 + n_slopes)[0]
    shapes = level, np.append(level[:2], np.full(n_slopes, DEPARTURE_IN_SLOPES / n_slopes))
    departures = np.vstack([np.outer(sizes[possible], shape) for shape in shapes])
    shared = np.repeat(variances, [2, 1, n_columns], axis=1)
    additive = uniform[:, 5] < CHANCE_OF_ADDITIVE
    shared[additive, 0] = shared[~additive, 1] = 0
    return Prior(scale * shared, scale * departures, np.tile(chances[possible], 2))


@cache
def _draws() -> np.ndarray:
    """Points spread evenly over the unit cube: a quadrature rule, the same in every fit."""
    return qmc.Sobol(6, scramble=False).random(PRIOR_DRAWS) + 0.5 / PRIOR_DRAWS
