"""The two terms of the weight w_s(X) = R_s(X) * I_s(X)."""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor

from wmdl.crossfit import in_threads, spread
from wmdl.learners.ridge import fit_logistic, moments
from wmdl.learners.stack import MEMBERS, QUICK, fit_blend
from wmdl.pooling import sums_by_fold
from wmdl.settings import Setting
from wmdl.weights import information_term, transfer_term

ROWS_A_KURTOSIS, MAX_PRIOR_ROWS = (
    3,
    200,
)  # the overall variance counts as this many of a cell's rows
MIN_VARIANCE = 0.1  # of the cell's mean, so that no row gets an unbounded weight
MAX_ROWS = 20_000
SOURCE_CLIP = 1e-3


def cell_variances(
    residual: np.ndarray, weight: np.ndarray, cell: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """For each row, the noise level of its cell in the other folds, shrunk to the overall one."""
    count, weight = int(cell.max()) + 1, weight / weight.mean()
    squares = np.square(weight * residual)
    total = sums_by_fold(squares, cell, count, fold)
    size = sums_by_fold(weight, cell, count, fold)
    overall = squares.mean()
    if not overall:
        return np.ones(len(cell))
    # Variances are learnt slowly from heavy tails and rare events: a site may have seen none.
    prior = min(ROWS_A_KURTOSIS * np.square(squares / overall).mean(), MAX_PRIOR_ROWS)
    return ((total.clip(0) + prior * overall) / (size.clip(0) + prior))[cell, fold]


def fit_information(
    setting: Setting,
    learner: BaseEstimator | None,
    residual: np.ndarray,
    propensity: np.ndarray,
    marginal: np.ndarray,
) -> np.ndarray:
    """I_s(X) for each row, from held-out residuals (NaN where there is none)."""
    if learner is None:
        return _default_information(setting.for_learner(None), residual, propensity, marginal)
    data, squares = setting.data, np.square(residual)
    overall = np.nanmean(squares) or 1.0
    variances = np.full((2, len(squares)), overall)

    def fit_source(source: int) -> None:
        rows = data.source_rows[source]
        for variance, arm in zip(variances, (1, -1), strict=True):
            train = (data.arm[rows] == arm) & ~np.isnan(squares[rows])
            if train.sum() > 2:
                floor = max(MIN_VARIANCE * squares[rows][train].mean(), 1e-6 * overall)
                variance[rows] = setting.cross_predict(
                    learner, data.X[rows], squares[rows], setting.fold[rows], train
                ).clip(floor)

    in_threads(fit_source, range(len(data.labels)), setting.n_jobs)
    return information_term(marginal, variances[0], variances[1])


def _default_information(
    setting: Setting, residual: np.ndarray, propensity: np.ndarray, marginal: np.ndarray
) -> np.ndarray:
    """V is one shape in X for all sources, times a factor for each source."""
    data, fold = setting.data, setting.fold
    if np.isnan(residual).any():
        # In sample only one fold has residuals: enough for a variance in each source and arm.
        return fit_information(setting, DummyRegressor(), residual, propensity, marginal)
    # Effects tend to be large where the noise is, and full weighting would shrink them to those
    # of the quiet rows. So V follows the SD, not its square; and for a 0/1 outcome, not X at all.
    two_valued = np.isin(data.y, (data.y.min(), data.y.max())).all()
    variance = 1.0 if two_valued else _relative_sd(setting, residual)
    shape = information_term(marginal, variance, variance)
    # The noise of a source's weighted residuals includes what its Z_s adds through 1 / p_A.
    weight = shape / np.where(data.arm > 0, propensity, 1 - propensity)
    return shape / cell_variances(residual, weight, data.source, fold)


def _relative_sd(setting: Setting, residual: np.ndarray) -> np.ndarray:
    """The residual SD given X, over that of the row's source."""
    data, fold, equal = setting.data, setting.fold, np.ones(len(residual))
    # Absolute residuals, capped, are far steadier than squares under heavy tails.
    size = np.abs(residual) / np.sqrt(cell_variances(residual, equal, data.source, fold))
    size = (size / (size.mean() or 1)).clip(max=5)
    members = [MEMBERS["ridge"], MEMBERS["splines"]]
    fitted = fit_blend(members, data.X, size, equal, fold, QUICK, setting.n_jobs)[1]
    return fitted.clip(np.sqrt(MIN_VARIANCE))


def fit_transfer(setting: Setting, learner: BaseEstimator | None) -> np.ndarray:
    """R_s(X) for each row: the target's density over its source's."""
    data, ratio = setting.for_learner(learner).data, np.ones(len(setting.fold))
    if data.X_target is not None:
        n_folds = setting.fold.max() + 1
        target, target_fold = data.X_target, np.arange(len(data.X_target)) % n_folds
    else:
        rows = slice(None) if data.target is None else data.source_rows[data.target]
        target, target_fold = data.X[rows], setting.fold[rows]
    some = spread(len(target), MAX_ROWS)
    target, target_fold = target[some], target_fold[some]

    def against(rows: np.ndarray) -> None:
        X = np.vstack([data.X[rows], target])
        is_target = (np.arange(len(X)) >= len(rows)).astype(float)
        if learner is None:
            mean, scale = moments(target)
            X = np.hstack([X, np.square(((X - mean) / scale).clip(-4, 4))])
            some = spread(len(X), MAX_ROWS)
            model = fit_logistic(X[some], is_target[some], np.zeros(len(X))[some])
            p = expit(model(X[: len(rows)]))
        else:
            fold = np.concatenate([setting.fold[rows], target_fold])
            p = setting.cross_predict(learner, X, is_target, fold)[: len(rows)]
        p = p.clip(SOURCE_CLIP * is_target.mean(), 1 - SOURCE_CLIP * (1 - is_target.mean()))
        ratio[rows] = transfer_term(p, 1 - p, len(target), len(rows))

    others = [rows for source, rows in enumerate(data.source_rows) if source != data.target]
    in_threads(against, others, setting.n_jobs)
    return ratio
