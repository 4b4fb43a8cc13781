"""The default last step: a linear effect under a firm prior, unless the data ask for more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wmdl.arrays import mean_by
from wmdl.data.fences import within
from wmdl.data.thinning import spread
from wmdl.effect.baseline import LINE_ROWS, fit_baseline
from wmdl.effect.fusion import solve_by_pooling
from wmdl.effect.linear import solve_linearly
from wmdl.effect.problem import Predictor, Problem, Solution
from wmdl.learners.ridge import Linear
from wmdl.stack import MEMBERS

LINEAR = "linear"
EFFECT_MEMBERS = (LINEAR, *MEMBERS)
# Out-of-fold error is a noisy judge of a weak signal. So the flexible part's share has a normal
# prior with this mean and precision, and reaches 1 only on clear evidence.
PRIOR_SHARE = 0.2
PRIOR_PRECISION = 7.0


@dataclass(frozen=True)
class DefaultPredictor:
    """A weighted sum of predictors that see X and the baseline's trend in X.

    Effects often follow the baseline, which would otherwise take many terms to learn.
    """

    fences: np.ndarray
    trend: Linear
    parts: list[tuple[float, Predictor]]

    def __call__(self, X: np.ndarray, source: np.ndarray | None, n_jobs: int) -> np.ndarray:
        X = within(X, self.fences)
        X = np.column_stack([X, self.trend(X)])
        terms = (share * predict(X, source, n_jobs) for share, predict in self.parts if share)
        return sum(terms, np.zeros(len(X)))


def solve_by_default(
    problem: Problem, members: Sequence[str], fusion: str, fences: np.ndarray
) -> Solution:
    """Solve a problem whose data lie within `fences`."""
    data, rows = problem.setting.data, np.flatnonzero(problem.weight)
    rows = rows[spread(len(rows), LINE_ROWS)]
    # If the sources share tau, its scale must not differ between them.
    by_source = fusion != "homogeneous" and problem.has_weight.sum() > 1
    baseline = overall = fit_baseline(data, rows, by_source)
    if by_source and data.target is None:
        overall = fit_baseline(data, rows, by_source=False)
    widened = replace(data, X=np.column_stack([data.X, baseline.trend(data.X)]))
    problem = replace(problem, setting=replace(problem.setting, data=widened))

    flexible = solve_by_pooling(problem, [MEMBERS[m] for m in members if m != LINEAR], fusion)
    if LINEAR not in members:
        predictor = DefaultPredictor(fences, baseline.trend, [(1.0, flexible.predict)])
        return replace(flexible, predict=predictor)
    linear = solve_linearly(problem, baseline, overall, fusion, problem.pseudo - flexible.own)
    share = _flexible_share(problem, linear, flexible)
    parts = [(1 - share, linear.predict), (share, flexible.predict)]
    return Solution(
        DefaultPredictor(fences, baseline.trend, parts),
        own=linear.own + share * (flexible.own - linear.own),
        at_target=linear.at_target + share * (flexible.at_target - linear.at_target),
        borrowing=flexible.borrowing,
    )


def _flexible_share(problem: Problem, linear: Solution, flexible: Solution) -> float:
    """The posterior mean of the share with which the target's effect fits best out of fold."""
    data = problem.setting.data
    weight = problem.weight * flexible.borrowing[data.source]
    left, change = problem.pseudo - linear.at_target, flexible.at_target - linear.at_target
    if data.target is not None:
        # Other sources speak only for the shape. Their levels would always favour pooling.
        level = mean_by(data.source, change, weight)
        change -= np.where(data.source == data.target, 0, level[data.source])
    size = weight @ np.square(change)
    if not size:
        return 0.0
    # The noise is taken where the two differ, since skewed outcomes are noisiest just there.
    noise = np.square(weight * change * (problem.pseudo - flexible.own)).sum() / size
    prior = PRIOR_PRECISION * noise
    share = (weight @ (change * left) + prior * PRIOR_SHARE) / (size + prior)
    return float(np.clip(share, 0, 1))
