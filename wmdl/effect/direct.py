"""Step 3 of Algorithm 1: the weighted regression of pseudo-outcomes. All values are delta."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.crossfit import CrossFit, Model, spread
from wmdl.effect.fusion import PooledEffect
from wmdl.learners.ridge import fit_ridge
from wmdl.learners.stack import Member, Stack
from wmdl.settings import Problem

TREND_ROWS = 50_000
MIN_LEARNER_ROWS = 60  # for the user's learner to be tried on one source


class DirectEffect:
    """The paper's last step: one fit of the user's learner, on X or on X and the source."""

    def __init__(self, problem: Problem, learner: BaseEstimator, fusion: str) -> None:
        self.problem, self.learner, self.by_source = problem, learner, fusion == "heterogeneous"
        data = problem.setting.data
        self.borrowing = problem.has_weight
        self.model = self._fit(np.arange(len(data.y)))
        self.mixture = None
        if self.by_source and data.target is None:
            used = problem.weight > 0
            own = self.model(self._features(data.X[used], data.source[used]))
            self.mixture = problem.setting.fit_learner(learner, data.X[used], own)

    def _features(self, X: np.ndarray, source: np.ndarray | int | None) -> np.ndarray:
        return np.column_stack([X, np.full(len(X), source) + 1]) if self.by_source else X

    def _fit(self, rows: np.ndarray) -> Model:
        problem, data = self.problem, self.problem.setting.data
        rows = rows[problem.weight[rows] > 0]
        X, weight = self._features(data.X[rows], data.source[rows]), problem.weight[rows]
        return problem.setting.fit_learner(
            self.learner, X, problem.pseudo[rows], weight * len(rows) / weight.sum()
        )

    @cached_property
    def _folds(self) -> CrossFit:
        """Fitted on first use: only inference and refitting need out-of-fold effects."""
        return CrossFit.fit(self._fit, self.problem.setting.fold)

    @cached_property
    def own(self) -> np.ndarray:
        data, fold = self.problem.setting.data, self.problem.setting.fold
        return self._folds.out_of_fold(self._features(data.X, data.source), fold)

    @cached_property
    def at_target(self) -> np.ndarray:
        setting, data = self.problem.setting, self.problem.setting.data
        if self.mixture is not None:
            used = self.problem.weight > 0
            return setting.cross_predict(self.learner, data.X, self.own, setting.fold, used)
        return self._folds.out_of_fold(self._features(data.X, data.target), setting.fold)

    def predict(self, X: np.ndarray, source: int | None, n_jobs: int) -> np.ndarray:
        """The effect in a source; for None, in the population of the target."""
        if source is None and self.mixture is not None:
            return self.mixture(X)
        return self.model(self._features(X, source))


class PrognosticEffect(PooledEffect):
    """`PooledEffect` with one more column, the main effect's linear trend in X.

    Effects often follow the baseline risk, which would otherwise take many terms to learn.
    """

    def __init__(self, problem: Problem, members: Sequence[Member], fusion: str) -> None:
        setting, data = problem.setting, problem.setting.data
        rows = spread(len(data.y), TREND_ROWS)
        main_effect = problem.main_effect[rows]
        self.trend = fit_ridge(data.X[rows], main_effect, np.ones(len(main_effect)))
        setting = replace(setting, data=replace(data, X=self._with_trend(data.X)))
        super().__init__(replace(problem, setting=setting), members, fusion)

    def _with_trend(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([X, self.trend(X)])

    def predict(self, X: np.ndarray, source: int | None, n_jobs: int) -> np.ndarray:
        return super().predict(self._with_trend(X), source, n_jobs)


Effect = PooledEffect | DirectEffect


def fit_effect(problem: Problem, learner: BaseEstimator | None, fusion: str) -> Effect:
    """Minimise Theorem 4's loss."""
    learner = Stack() if learner is None else learner
    if isinstance(learner, Stack):
        return PrognosticEffect(problem, learner.resolve(), fusion)
    if fusion != "auto":
        return DirectEffect(problem, learner, fusion)
    fit, n_rows = partial(problem.setting.fit_learner, learner), len(problem.pseudo)
    return PooledEffect(problem, [Member(fit, MIN_LEARNER_ROWS, n_rows, flexible=False)], fusion)
