"""Step 3 for weak signals: an effect that is linear on the outcome's link, under a firm prior.

Delta is the link's slope at the baseline, times a linear function of X. So a constant odds ratio,
or a constant ratio of costs, takes one coefficient. Each source's coefficients depart from the
shared ones by an amount that the data decide.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from wmdl.crossfit import CrossFit
from wmdl.effect.baseline import Baseline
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
PRIOR_DRAWS = 32
# The variance of the sources' departures in level, with its chance. The long tail lets one source
# be far from the others. As likely as not, slopes depart too, by a part of that variance.
DEPARTURES = {0.0: 0.3, 0.002: 0.15, 0.01: 0.2, 0.05: 0.2, 0.25: 0.1, 2.0: 0.05}
DEPARTURE_IN_SLOPES = 0.5


@dataclass(frozen=True)
class Design:
    """The constant, the baseline's trend and the chosen columns, in standard scores."""

    scaler: Scaler

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(X)), self.scaler(X).T])


@dataclass(frozen=True)
class Coefficients:
    """One row a source, then the shared row. Called on a design whose last column is the row."""

    table: np.ndarray

    def __call__(self, design: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", design[:, :-1], self.table[design[:, -1].astype(int)])


@dataclass(frozen=True)
class LinearPredictor:
    """Predicts from X with the trend of `baseline` as its last column."""

    design: Design
    coefficients: Coefficients
    baseline: Baseline
    overall: Baseline  # of all rows together
    mixture: Linear  # how all rows together depart from the shared coefficients

    def __call__(self, X: np.ndarray, source: np.ndarray | None, n_jobs: int) -> np.ndarray:
        design = self.design(X)
        if source is None:
            shared = design @ self.coefficients.table[-1] + self.mixture(design)
            return shared * self.overall.slope(self.overall.trend(X[:, :-1]), 0)
        on_link = self.coefficients(np.column_stack([design, source]))
        return on_link * self.baseline.slope(X[:, -1], source)


def solve_linearly(
    problem: Problem, baseline: Baseline, overall: Baseline, fusion: str, residual: np.ndarray
) -> Solution:
    """Fit the posterior mean. X ends with the trend, and `residual` shows the noise."""
    setting, data, used = problem.setting, problem.setting.data, problem.weight > 0
    trend = data.X[:, -1]
    slope = baseline.slope(trend, data.source)
    # Dividing by the slope puts the pseudo-outcome on the link's scale, where its variance differs.
    y, weight = problem.pseudo / slope, problem.weight * slope
    weight /= noise_level(residual / slope, weight) + 1e-12 * noise_level(y, weight) + 1e-300

    scaler = Scaler.of(data.X[used])
    prognostic = np.argsort(-np.abs(baseline.trend.coef) * scaler.scale[:-1].clip(max=1e300))
    design = Design(scaler.take(np.append(-1, prognostic[:MAX_COLUMNS])))
    features = design(data.X)
    noise = problem.pseudo[used].var() / slope[used].mean() ** 2
    prior = _prior(trend[used].var() + NOISE_IN_SCALE * noise, features.shape[1], fusion, problem)

    def fit(rows: np.ndarray) -> Coefficients:
        columns = features[rows], y[rows], weight[rows], data.source[rows]
        return Coefficients(fit_hierarchical(*columns, len(data.labels), prior))

    halved = THOROUGH.halved(used.sum())
    folds = CrossFit.fit(fit, setting.fold, used, halved=halved, n_jobs=setting.n_jobs)

    def out_of_fold(source: np.ndarray | int) -> np.ndarray:
        rows = np.column_stack([features, np.broadcast_to(source, len(y))])
        return folds.out_of_fold(rows, setting.fold, setting.n_jobs)

    own, mixture = slope * out_of_fold(data.source), Linear(0.0, np.zeros(features.shape[1]))
    if data.target is None:
        # The population of all rows counts the sources by their rows, not by their precision.
        slope, shared = overall.slope(overall.trend(data.X[:, :-1]), 0), out_of_fold(-1)
        mixture = fit_ridge(features[used], (own / slope - shared)[used], slope[used])
        at_target = slope * (shared + mixture(features))
    else:
        at_target = baseline.slope(trend, data.target) * out_of_fold(data.target)
    predictor = LinearPredictor(design, fit(np.flatnonzero(used)), baseline, overall, mixture)
    return Solution(predictor, own, at_target, problem.has_weight)


def _prior(scale: float, width: int, fusion: str, problem: Problem) -> Prior:
    """The prior for a design of this width, in which the trend follows the constant."""
    uniform, n_columns = _draws(), width - 2
    common, own = COMMON_LOG_SD * ndtri(uniform[:, :1]), LOG_SDS * ndtri(uniform[:, 1:4])
    variances = MEDIAN_VARIANCES * np.exp(common + own) / (1, 1, n_columns)
    variances[uniform[:, 4] < CHANCE_OF_CONSTANT, 1:] = 0
    sizes, chances = np.array(list(DEPARTURES.items())).T
    possible = np.full(len(sizes), True)
    if fusion == "homogeneous" or problem.has_weight.sum() == 1:
        possible = sizes == 0
    elif fusion == "heterogeneous":
        possible = sizes > 0
    level = np.eye(1, width)[0]
    shapes = level, level + (1 - level) * DEPARTURE_IN_SLOPES / (width - 1)
    departures = np.vstack([np.outer(sizes[possible], shape) for shape in shapes])
    shared = np.repeat(variances, [1, 1, n_columns], axis=1)
    return Prior(scale * shared, scale * departures, np.tile(chances[possible], 2))


@cache
def _draws() -> np.ndarray:
    """Points spread evenly over the unit cube: a quadrature rule, the same in every fit."""
    return qmc.Sobol(5, scramble=False).random(PRIOR_DRAWS) + 0.5 / PRIOR_DRAWS
