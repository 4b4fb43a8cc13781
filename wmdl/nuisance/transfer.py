"""The transfer term R_s(X) of the weight, from a classifier of the target against each source."""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from wmdl.crossfit import Setting
from wmdl.data.thinning import representative, spread
from wmdl.learners.ridge import fit_logistic, moments
from wmdl.parallel import in_threads
from wmdl.weights import transfer_term

MAX_ROWS = 20_000  # More rows hardly sharpen a model this smooth.
MIN_RATIO = 1e-3  # The density ratio stays about within this factor of 1, either way.
MAX_SCORE = 4.0  # An outlier's square would otherwise take all the weight.


def fit_transfer(setting: Setting, learner: BaseEstimator | None) -> np.ndarray:
    """R_s(X) for each row: the target's density over its source's."""
    data = setting.data.fenced if learner is None else setting.data
    if data.X_target is not None:
        n_folds = setting.fold.max() + 1
        target, target_fold = data.X_target, np.arange(len(data.X_target)) % n_folds
    else:
        rows = np.arange(len(data.y)) if data.target is None else data.source_rows[data.target]
        rows = rows[representative(data.population_weight[rows], (~data.external[rows]).sum())]
        target, target_fold = data.X[rows], setting.fold[rows]
    some, ratio = spread(len(target), MAX_ROWS), np.ones(len(setting.fold))
    target, target_fold = target[some], target_fold[some]

    def against(rows: np.ndarray) -> None:
        X = np.vstack([data.X[rows], target])
        is_target = (np.arange(len(X)) >= len(rows)).astype(float)
        if learner is None:
            p = _quadratic_logistic(X, is_target)
        else:
            fold = np.concatenate([setting.fold[rows], target_fold])
            p = setting.cross_predict(learner, X, is_target, fold)
        share = is_target.mean()
        p = p[: len(rows)].clip(MIN_RATIO * share, 1 - MIN_RATIO * (1 - share))
        ratio[rows] = transfer_term(p, 1 - p, len(target), len(rows))

    others = [rows for source, rows in enumerate(data.source_rows) if source != data.target]
    in_threads(against, others, setting.n_jobs)
    return ratio


def _quadratic_logistic(X: np.ndarray, is_target: np.ndarray) -> np.ndarray:
    """P(target | X), from a model that is right for independent normal columns."""
    mean, scale = moments(X[is_target > 0])
    X = np.hstack([X, np.square(((X - mean) / scale).clip(-MAX_SCORE, MAX_SCORE))])
    some = spread(len(X), MAX_ROWS)
    return expit(fit_logistic(X[some], is_target[some], np.zeros(len(X))[some])(X))
