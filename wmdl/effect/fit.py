"""Steps 2 and 3 of Algorithm 1, for the default or for the user's learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.crossfit import Setting
from wmdl.effect.default import solve_by_default
from wmdl.effect.direct import predictor_on_all_rows, solve_directly
from wmdl.effect.forecast import Forecaster
from wmdl.effect.fusion import solve_by_pooling
from wmdl.effect.problem import Predictor, Problem, Solution
from wmdl.learners.adapter import fit_learner
from wmdl.nuisance.nuisances import Nuisances
from wmdl.pooling import MIN_OWN_ROWS, shrunken_levels
from wmdl.stack import Member

MIN_LEARNER_ROWS = 60  # The user's learner is not tried on one source with fewer.


@dataclass(frozen=True)
class EffectPredictor:
    """Predicts tau for new rows."""

    delta: Predictor
    levels: list[np.ndarray]  # for each large category of X, the effect of each of its levels
    limit: float  # No difference between two values of a 0/1 outcome exceeds 1.
    shift: np.ndarray  # added in each source and, last, in all rows together

    def __call__(
        self, X: np.ndarray, factors: list[np.ndarray], source: np.ndarray | None, n_jobs: int
    ) -> np.ndarray:
        delta = self.delta(X, source, n_jobs)
        for levels, codes in zip(self.levels, factors, strict=False):
            delta = delta + np.where(codes >= 0, levels[codes], 0)
        shift = self.shift[-1 if source is None else source]
        return (2 * delta + shift).clip(-self.limit, self.limit)


@dataclass(frozen=True)
class FittedEffect:
    """The result of the last step. Effects are tau."""

    predict: EffectPredictor
    own: np.ndarray  # each row's effect in its own source, out of fold
    at_target: np.ndarray  # the target's effect at each row, out of fold
    borrowing: np.ndarray  # (K,) the part of each source's weight that the target's fit keeps
    weights: np.ndarray  # each row's weight in that fit
    forecaster: Forecaster


def fit_effect(
    setting: Setting,
    nuisances: Nuisances,
    source_weight: np.ndarray | float,
    learner: BaseEstimator | None,
    members: Sequence[str],
    fusion: str,
) -> FittedEffect:
    """Minimise Theorem 4's loss with the user's learner or, if there is none, with `members`."""
    data, by_source = setting.data, fusion == "heterogeneous"
    problem = Problem.pose(setting, nuisances, source_weight, fenced=learner is None)
    levels: list[np.ndarray] = []
    refit: Callable[[Problem], Predictor]
    if learner is None:
        solve = partial(solve_by_default, members=members, fusion=fusion, fences=data.fences)
        solution, levels = _with_level_effects(problem, solve(problem))
        refit = partial(_predictor_of, solve)
    elif fusion == "auto":
        fit = partial(fit_learner, learner, setting.seed)
        member = Member(fit, MIN_LEARNER_ROWS, len(data.y), flexible=False)
        solve = partial(solve_by_pooling, members=[member], fusion=fusion)
        solution, refit = solve(problem), partial(_predictor_of, solve)
    else:
        solution = solve_directly(problem, learner, by_source)
        refit = partial(predictor_on_all_rows, learner=learner, by_source=by_source)
    # The forecast takes as long as the fit again, and only the checks of heterogeneity need it.
    # So it waits for them, unless it needs the user's learner, which is never touched after `fit`.
    forecaster = Forecaster(problem, refit)
    if learner is not None and not setting.in_sample:
        forecaster.run()
    limit = data.effect_limit
    return FittedEffect(
        predict=EffectPredictor(solution.predict, levels, limit, np.zeros(len(data.labels) + 1)),
        own=(2 * solution.own).clip(-limit, limit),
        at_target=(2 * solution.at_target).clip(-limit, limit),
        borrowing=solution.borrowing,
        weights=problem.weight * solution.borrowing[data.source],
        forecaster=forecaster,
    )


def _predictor_of(solve: Callable[[Problem], Solution], problem: Problem) -> Predictor:
    return solve(problem).predict


def _with_level_effects(problem: Problem, solution: Solution) -> tuple[Solution, list[np.ndarray]]:
    """Add a random effect for each level of the categories too large for indicators."""
    data, fold, tables = problem.setting.data, problem.setting.fold, []
    weight = problem.weight * solution.borrowing[data.source]
    for codes in data.factors[: data.n_shared_factors]:
        # In a tiny level, what is left of its baseline would pass for an effect.
        counted = weight * (np.bincount(codes) >= MIN_OWN_ROWS)[codes]
        left = problem.pseudo - solution.own
        table = shrunken_levels(left, counted, codes, fold, expected=False, terms=2)
        level = table[codes, fold]
        solution = replace(solution, own=solution.own + level, at_target=solution.at_target + level)
        tables.append(table[:, -1])
    return solution, tables
