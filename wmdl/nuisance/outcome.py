"""The main effect m_s(X, Z_s), and the residuals from which variances are learnt."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.crossfit import in_threads
from wmdl.learners.stack import MEMBERS, QUICK, Stack, fit_blend
from wmdl.nuisance.weights import cell_variances
from wmdl.pooling import fit_departures, source_levels
from wmdl.settings import Setting

MIN_ARM_ROWS = 3  # with fewer, one model serves both arms


@dataclass(frozen=True)
class Outcome:
    """The main effect, and held-out residuals (NaN for rows that were not held out)."""

    main_effect: np.ndarray
    residual: np.ndarray


def fit_outcome(
    setting: Setting, learner: BaseEstimator | None, delta: np.ndarray | None
) -> Outcome:
    """Learn m_s from Y or, given a first estimate of the effect, from Y - A * delta."""
    data = setting.data
    y = data.y if delta is None else data.y - data.arm * delta
    learner = Stack() if learner is None else learner
    known = data.known_main_effect
    if known is None:
        return _learn(setting, learner, y, by_arm=delta is None)
    # The residuals still need the effect taken out.
    return Outcome(known, _learn(setting, learner, y - known, by_arm=delta is None).residual)


def _learn(setting: Setting, learner: BaseEstimator, y: np.ndarray, by_arm: bool) -> Outcome:
    if isinstance(learner, Stack):
        return _pooled(setting.for_learner(learner), learner, y)
    data = setting.data
    main_effect, residual = np.empty(len(y)), np.full(len(y), np.nan)

    def fit_source(source: int) -> None:
        rows, X = data.source_rows[source], setting.own_features(source)
        fold, treated = setting.fold[rows], data.arm[rows] > 0
        parts = [treated, ~treated]
        if not by_arm or min(part.sum() for part in parts) < MIN_ARM_ROWS:
            parts = [np.ones(len(rows), dtype=bool)]
        means = []
        for part in parts:
            means.append(setting.cross_predict(learner, X, y[rows], fold, part))
            if not setting.in_sample:
                residual[rows[part]] = (y[rows] - means[-1])[part]
            elif (aside := part & (fold == 0)).any() and (part & ~aside).any():
                model = setting.fit_learner(learner, X[part & ~aside], y[rows][part & ~aside])
                residual[rows[aside]] = y[rows][aside] - model(X[aside])
        main_effect[rows] = np.mean(means, axis=0)

    in_threads(fit_source, range(len(data.labels)), setting.n_jobs)
    return Outcome(main_effect, residual)


def _pooled(setting: Setting, stack: Stack, y: np.ndarray) -> Outcome:
    """One model of Y on (X, Z, A) for all sources, then each source's departure from it."""
    data, fold, n_jobs, members = setting.data, setting.fold, setting.n_jobs, stack.resolve()
    X, equal = setting.shared_features(data.arm), np.ones(len(y))
    # Sources' levels and noise, from a rough fit, would otherwise blur the shared model.
    rough = y - MEMBERS["ridge"].cross_fit(X, y, equal, fold, QUICK, n_jobs)(X)
    level = source_levels(rough, equal, data, fold)[data.source, fold]
    weight = 1 / cell_variances(rough - level, equal, data.source, fold)
    shared, own_arm = fit_blend(members, X, y - level, weight, fold, QUICK, n_jobs)
    X[:, -1] *= -1
    main_effect = (own_arm + shared.out_of_fold(X, fold, n_jobs)) / 2
    shift, left = own_arm - main_effect, y - own_arm
    del X

    def design(source: int, sign: int = 1) -> np.ndarray:
        rows = data.source_rows[source]
        extra = [main_effect[rows], sign * shift[rows], sign * data.arm[rows]]
        return np.column_stack([setting.own_features(source), *extra])

    sources = range(len(data.labels)) if len(data.labels) > 1 else []
    own = fit_departures(members, design, left, weight, data, fold, sources, n_jobs, expected=True)
    other_arm = np.empty(len(y))
    for source, rows in enumerate(data.source_rows):
        other_arm[rows] = own.predict(source, design(source, -1), fold[rows])
    return Outcome(main_effect + (own.out_of_fold + other_arm) / 2, left - own.out_of_fold)
