"""The default last step: partial pooling of the built-in members, on X and the baseline's trend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wmdl.data.fences import within
from wmdl.data.thinning import spread
from wmdl.effect.fusion import solve_by_pooling
from wmdl.effect.problem import Predictor, Problem, Solution
from wmdl.learners.ridge import Linear, fit_ridge
from wmdl.stack import Member

TREND_ROWS = 50_000  # A line needs no more.


@dataclass(frozen=True)
class WithTrend:
    """A predictor whose last column is the main effect's linear trend in X.

    Effects often follow the baseline risk, which would otherwise take many terms to learn.
    """

    fences: np.ndarray
    trend: Linear
    predict: Predictor

    def __call__(self, X: np.ndarray, source: np.ndarray | None, n_jobs: int) -> np.ndarray:
        X = within(X, self.fences)
        return self.predict(np.column_stack([X, self.trend(X)]), source, n_jobs)


def solve_by_default(
    problem: Problem, members: Sequence[Member], fusion: str, fences: np.ndarray
) -> Solution:
    """Solve a problem whose data lie within `fences`."""
    data, rows = problem.setting.data, np.flatnonzero(problem.weight)
    rows = rows[spread(len(rows), TREND_ROWS)]
    trend = fit_ridge(data.X[rows], problem.main_effect[rows], np.ones(len(rows)))
    widened = replace(data, X=np.column_stack([data.X, trend(data.X)]))
    problem = replace(problem, setting=replace(problem.setting, data=widened))
    solution = solve_by_pooling(problem, members, fusion)
    return replace(solution, predict=WithTrend(fences, trend, solution.predict))
