"""Each arm's expected outcome given (X, Z_s), and the residuals from which variances are learnt."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.algorithm import main_effect, of_own_arm
from wmdl.crossfit import Setting
from wmdl.learners.adapter import fit_learner
from wmdl.nuisance.features import own_features, shared_features
from wmdl.nuisance.variance import cell_variances
from wmdl.parallel import in_threads
from wmdl.pooling import fit_departures, shrunken_levels
from wmdl.stack import MEMBERS, QUICK, fit_blend

MIN_ARM_ROWS = 3  # With fewer, one model serves both arms.


class Outcome(NamedTuple):
    """Out-of-fold values for each row."""

    treated_mean: np.ndarray
    control_mean: np.ndarray
    residual: np.ndarray  # NaN for rows that were not held out
    level: np.ndarray  # the part of both means that is the level of the row's source or category


def fit_outcome(
    setting: Setting, learner: BaseEstimator | None, weight: np.ndarray, delta: np.ndarray | None
) -> Outcome:
    """Learn the arms' means from Y or, given a first estimate of delta, from Y - A * delta.

    Missing outcomes take no part. Censored ones do, as completed: the rest would be a biased lot.
    """
    setting = setting.fenced if learner is None else setting
    data, known = setting.data, setting.data.known_main_effect
    offset, shift = 0.0 if known is None else known, 0.0 if delta is None else delta
    y = (data.y if data.follow_up else data.recorded) - offset - data.arm * shift
    if learner is None:
        fit = _pooled(setting, np.nan_to_num(y), weight * ~np.isnan(y))
    else:
        fit = _source_by_source(setting, learner, y, weight, by_arm=delta is None)
    if not data.follow_up:
        fit = fit._replace(residual=np.where(data.known, fit.residual * data.outcome_weight, 0))
    if known is None:
        return fit._replace(
            treated_mean=fit.treated_mean + shift, control_mean=fit.control_mean - shift
        )
    shift = shift + (fit.treated_mean - fit.control_mean) / 2
    return Outcome(known + shift, known - shift, fit.residual, np.zeros(len(y)))


def _source_by_source(
    setting: Setting, learner: BaseEstimator, y: np.ndarray, weight: np.ndarray, by_arm: bool
) -> Outcome:
    """The paper's way: the user's learner in each source and arm."""
    data = setting.data
    means, residual = np.empty((2, len(y))), np.full(len(y), np.nan)

    def fit_source(source: int) -> None:
        rows, X = data.source_rows[source], own_features(data, source)
        fold, treated, known = setting.fold[rows], data.arm[rows] > 0, ~np.isnan(y[rows])
        if not known.any():
            means[:, rows] = np.nanmean(y)
            return
        parts = [treated & known, ~treated & known]
        if not by_arm or min(part.sum() for part in parts) < MIN_ARM_ROWS:
            parts = [known]
        given = weight[rows] if np.ptp(weight[rows]) else None
        fitted = [
            setting.cross_predict(learner, X, y[rows], fold, part, sample_weight=given)
            for part in parts
        ]
        means[:, rows] = fitted
        for part, mean in zip(parts, fitted, strict=True):
            if not setting.in_sample:
                residual[rows[part]] = (y[rows] - mean)[part]
            elif (aside := part & (fold == 0)).any() and (rest := part & ~aside).any():
                model = fit_learner(learner, setting.seed, X[rest], y[rows][rest])
                residual[rows[aside]] = y[rows][aside] - model(X[aside])

    in_threads(fit_source, range(len(data.labels)), setting.n_jobs)
    return Outcome(means[0], means[1], residual, np.zeros(len(y)))


def _pooled(setting: Setting, y: np.ndarray, counted: np.ndarray) -> Outcome:
    """One model of Y on (X, Z, A) for all rows that count, then each source's departure from it."""
    data, fold, n_jobs = setting.data, setting.fold, setting.n_jobs
    X, members = shared_features(data, data.arm), list(MEMBERS.values())

    # The levels of sources and categories, from a rough fit, would otherwise blur the shared model.
    rough = y - MEMBERS["ridge"].cross_fit(X, y, counted, fold, QUICK, n_jobs)(X)
    source_level = shrunken_levels(rough, counted, data.source, fold)[data.source, fold]
    rough, factor_level = rough - source_level, np.zeros(len(y))
    for codes in data.factors:
        factor_level += shrunken_levels(rough - factor_level, counted, codes, fold)[codes, fold]
    weight = counted / cell_variances(rough - factor_level, counted, data.source, fold)

    y = y - factor_level
    shared, own_arm = fit_blend(members, X, y - source_level, weight, fold, QUICK, n_jobs)
    X[:, -1] *= -1
    other_arm = shared.out_of_fold(X, fold, n_jobs)
    del X
    middle, left = main_effect(own_arm, other_arm), y - own_arm
    half_gap = own_arm - middle

    def design(source: int, sign: int = 1) -> np.ndarray:
        rows = data.source_rows[source]
        extra = [middle[rows], sign * half_gap[rows], sign * data.arm[rows]]
        return np.column_stack([own_features(data, source), *extra])

    sources = np.unique(data.source[counted > 0]).tolist() if len(data.labels) > 1 else []
    departures, departure = fit_departures(
        members, design, left, weight, data, fold, sources, n_jobs, expected=True
    )
    level = factor_level + departures.levels[data.source, fold]
    own_arm, other_arm = own_arm + factor_level + departure, other_arm + level
    for source, rows in enumerate(data.source_rows):
        if (blend := departures.blends[source]).parts:
            other_arm[rows] += blend.out_of_fold(design(source, -1), fold[rows])
    return Outcome(
        treated_mean=of_own_arm(data.arm, own_arm, other_arm),
        control_mean=of_own_arm(data.arm, other_arm, own_arm),
        residual=left - departure,
        level=level,
    )
