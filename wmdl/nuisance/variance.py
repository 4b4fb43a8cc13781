"""The outcome's variance, and from it the information term I_s(X) of the weight."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor

from wmdl.crossfit import Setting
from wmdl.data.dataset import Dataset
from wmdl.parallel import in_threads
from wmdl.pooling import sums_by_fold
from wmdl.stack import MEMBERS, QUICK, fit_blend
from wmdl.weights import information_term

# A sample variance is noisier the heavier the tails, in proportion to their kurtosis. So the
# overall variance counts as three of a cell's rows for each unit of kurtosis, up to a limit.
PRIOR_ROWS_PER_KURTOSIS = 3
MAX_PRIOR_ROWS = 200
MIN_RELATIVE_VARIANCE = 0.1  # No row counts for more than ten times the average of its cell.
MAX_RELATIVE_RESIDUAL = 5  # Capped absolute residuals are far steadier than squares.


def cell_variances(
    residual: np.ndarray, weight: np.ndarray, cell: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """For each row, the noise level of its cell in the other folds, shrunk to the overall one."""
    count, used = int(cell.max()) + 1, weight > 0
    weight = weight / weight[used].mean()
    squares = np.square(weight * residual)
    overall = squares[used].mean()
    if not overall:
        return np.ones(len(cell))
    total = sums_by_fold(squares, cell, count, fold)
    size = sums_by_fold(weight, cell, count, fold)
    kurtosis = np.square(squares[used] / overall).mean()
    prior = min(PRIOR_ROWS_PER_KURTOSIS * kurtosis, MAX_PRIOR_ROWS)
    return ((total.clip(0) + prior * overall) / (size.clip(0) + prior))[cell, fold]


def fit_information(
    setting: Setting,
    learner: BaseEstimator | None,
    residual: np.ndarray,
    marginal: np.ndarray,
    inverse_propensity: np.ndarray,
) -> np.ndarray:
    """I_s(X) for each row, from held-out residuals (NaN where there is none).

    `marginal` is P(treated | X, S), and `inverse_propensity` is 1 / p_A, or 0 in unusable rows.
    """
    if learner is None and not np.isnan(residual).any():
        return _pooled(setting.fenced, residual, marginal, inverse_propensity)
    # In sample only one fold has residuals, which is enough for a variance a source and arm.
    learner = DummyRegressor() if learner is None else learner
    return information_term(marginal, *_source_by_source(setting, learner, np.square(residual)))


def _source_by_source(setting: Setting, learner: BaseEstimator, squares: np.ndarray) -> np.ndarray:
    """The paper's way: V for the treated and for the controls, learnt in each source and arm."""
    data, overall = setting.data, np.nanmean(squares) or 1.0
    variances = np.full((2, len(squares)), overall)

    def fit_source(source: int) -> None:
        rows = data.source_rows[source]
        for variance, arm in zip(variances, (1, -1), strict=True):
            train = (data.arm[rows] == arm) & ~np.isnan(squares[rows])
            if train.sum() > 2:
                floor = max(MIN_RELATIVE_VARIANCE * squares[rows][train].mean(), 1e-6 * overall)
                variance[rows] = setting.cross_predict(
                    learner, data.X[rows], squares[rows], setting.fold[rows], train
                ).clip(floor)

    in_threads(fit_source, range(len(data.labels)), setting.n_jobs)
    return variances


def _pooled(
    setting: Setting, residual: np.ndarray, marginal: np.ndarray, inverse_propensity: np.ndarray
) -> np.ndarray:
    """V is one shape in X for all sources, times a factor for each source."""
    data, fold = setting.data, setting.fold
    # Effects tend to be large where the noise is, and full weighting would shrink them to those
    # of the quiet rows. So V follows the SD, not its square; and for a 0/1 outcome, not X at all.
    variance = 1.0 if data.binary else _relative_sd(setting, residual, inverse_propensity > 0)
    shape = information_term(marginal, variance, variance)
    # The noise of a source's weighted residuals includes what its Z_s adds through 1 / p_A.
    weight = shape * inverse_propensity
    noise = cell_variances(residual, weight, data.source, fold)
    return shape / noise / _design_effect(data, weight * data.arm * residual / np.sqrt(noise))


def _relative_sd(setting: Setting, residual: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The residual SD given X, over that of the row's source."""
    data, fold, equal = setting.data, setting.fold, 1.0 * usable
    size = np.abs(residual) / np.sqrt(cell_variances(residual, equal, data.source, fold))
    size = (size / (size[usable].mean() or 1)).clip(max=MAX_RELATIVE_RESIDUAL)
    members = [MEMBERS["ridge"], MEMBERS["splines"]]
    fitted = fit_blend(members, data.X, size, equal, fold, QUICK, setting.n_jobs)[1]
    return fitted.clip(np.sqrt(MIN_RELATIVE_VARIANCE))


def _design_effect(data: Dataset, error: np.ndarray) -> np.ndarray | float:
    """How many of its rows are worth one independent row, in each row's source (Kish 1965).

    Without this, a source of two large clusters would count as if it had randomised every row.
    """
    if data.groups is None:
        return 1.0
    cluster = pd.factorize(data.groups * np.int64(len(data.labels)) + data.source)[0]
    size, squares = np.bincount(cluster, error != 0), np.bincount(cluster, np.square(error))
    if size.max() < 2:
        return 1.0
    # Each cluster counts by its rows, not by its pairs of rows, so that no large one decides alone.
    products = (np.square(np.bincount(cluster, error)) - squares) / size.clip(1)
    covariance = products.sum() / (size - 1).clip(0).sum()
    correlation = np.clip(covariance / (squares.sum() / size.sum()), 0, 1)
    typical = np.bincount(data.source, size[cluster]) / np.bincount(data.source)
    return (1 + (typical - 1).clip(0) * correlation)[data.source]
