"""Step 3 by partial pooling: a shared effect, and each source's departure from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wmdl.effect.problem import Problem, Solution
from wmdl.learners.ridge import noise_level
from wmdl.pooling import Departures, fit_departures, source_errors, sums_by_source
from wmdl.stack import MEMBERS, QUICK, THOROUGH, Blend, Member, best_shares, fit_blend

LARGE_SHARE = 0.15  # From this share of the rows, a source matters to the population of all rows.
MIN_BORROWING = 0.3  # A large source that keeps less would still outweigh the target.
MIN_WEIGHT_REMOVED = 0.05  # If sources unlike the target hold less, a second fit is not worth it.
# A source is like the target while its squared distance from it is within this part of the pool's
# own distance, plus the error of this many coefficients estimated on the target alone.
TOLERATED_DISTANCE = 0.15
TOLERATED_COEFFICIENTS = 1.5


@dataclass(frozen=True)
class Layers:
    """A shared effect and, optionally, each source's departure from it."""

    shared: Blend
    departures: Departures | None
    mixture: Blend = field(default_factory=Blend)  # the departure of all rows together

    def __call__(self, X: np.ndarray, source: np.ndarray | None, n_jobs: int) -> np.ndarray:
        shared = self.shared(X, n_jobs)
        if source is None:
            return shared + self.mixture(X, n_jobs)
        return self.with_departure(shared, X, source, None)

    def with_departure(
        self, shared: np.ndarray, X: np.ndarray, source: np.ndarray, fold: np.ndarray | None
    ) -> np.ndarray:
        if self.departures is None:
            return shared
        return shared + self.departures.predict(np.column_stack([X, shared]), source, fold)


@dataclass(frozen=True)
class TargetBlend:
    """`Layers` of all sources, blended for the target with `Layers` of the sources like it."""

    all: Layers
    near: Layers
    near_share: float
    target: int

    def __call__(self, X: np.ndarray, source: np.ndarray | None, n_jobs: int) -> np.ndarray:
        delta = self.all(X, source, n_jobs)
        if source is not None and self.near_share and (rows := source == self.target).any():
            delta[rows] += self.near_share * (
                self.near(X[rows], source[rows], n_jobs) - delta[rows]
            )
        return delta


def solve_by_pooling(problem: Problem, members: Sequence[Member], fusion: str) -> Solution:
    """Fit all sources; if some differ from the target, fit again with less of them."""
    target, expected = problem.setting.data.target, fusion == "heterogeneous"
    may_differ = expected or fusion == "auto"
    departing = np.flatnonzero(problem.has_weight).tolist() if may_differ else []
    layers, shared, pooled = _fit_layers(problem, members, departing, expected)
    if layers.departures is None or target is None or not problem.has_weight[target]:
        return pooled

    belief = np.maximum(layers.departures.belief, layers.departures.belief[target])
    borrowing = 1 - belief * _unlikeness(problem, pooled, shared, target)
    borrowing *= problem.has_weight * (borrowing > MIN_BORROWING)
    data = problem.setting.data
    weight = problem.weight * borrowing[data.source]
    if weight.sum() >= (1 - MIN_WEIGHT_REMOVED) * problem.weight.sum():
        return pooled

    near_layers, _, near = _fit_layers(replace(problem, weight=weight), members, [target], expected)
    both = np.array([pooled.at_target, near.at_target])
    shares = best_shares(source_errors(both, problem.pseudo, problem.weight, data, [target])[0])
    at_target = shares @ both
    own = np.where(data.source == target, at_target, pooled.own)
    return Solution(TargetBlend(layers, near_layers, shares[1], target), own, at_target, borrowing)


def _fit_layers(
    problem: Problem, members: Sequence[Member], departing: list[int], expected: bool
) -> tuple[Layers, np.ndarray, Solution]:
    """The layers, the shared effect out of fold, and the solution that they make."""
    setting, pseudo, weight = problem.setting, problem.pseudo, problem.weight
    data, fold, n_jobs = setting.data, setting.fold, setting.n_jobs
    blend, shared = fit_blend(members, data.X, pseudo, weight, fold, THOROUGH, n_jobs)
    if not departing or problem.has_weight.sum() == 1:
        layers = Layers(blend, None)
        return layers, shared, Solution(layers, shared, shared, problem.has_weight)

    def design(source: int) -> np.ndarray:
        rows = data.source_rows[source]
        return np.column_stack([data.X[rows], shared[rows]])

    large = np.flatnonzero(np.bincount(data.source) > LARGE_SHARE * len(fold)).tolist()
    thorough = large if data.target is None else [data.target]
    left = pseudo - shared
    departures, departure = fit_departures(
        members, design, left, weight, data, fold, departing, n_jobs, expected, thorough, terms=2
    )
    if data.target is None:
        # The population of all rows counts the sources by their rows, not by their precision.
        smooth = [MEMBERS["ridge"], MEMBERS["splines"]]
        counted = data.population_weight * (weight > 0)
        mixture, mixed = fit_blend(smooth, data.X, departure, counted, fold, QUICK)
        layers, at_target = Layers(blend, departures, mixture), shared + mixed
    else:
        layers = Layers(blend, departures)
        at_target = layers.with_departure(shared, data.X, np.full(len(fold), data.target), fold)
    return layers, shared, Solution(layers, shared + departure, at_target, problem.has_weight)


def _unlikeness(problem: Problem, pooled: Solution, shared: np.ndarray, target: int) -> np.ndarray:
    """For each source, from 0 to 1: how much worse the target's effect fits it than its own."""
    data, weight = problem.setting.data, problem.weight
    rows, own_error = data.source_rows[target], problem.pseudo - pooled.own
    loss = weight * (np.square(problem.pseudo - pooled.at_target) - np.square(own_error))
    total = np.bincount(data.source, weight) + 1e-300
    excess, error = sums_by_source(loss, data)
    distance = weight[rows] @ np.square(pooled.own - shared)[rows]
    noise = TOLERATED_COEFFICIENTS * noise_level(own_error[rows], weight[rows])
    scale = (TOLERATED_DISTANCE * distance + noise) / total[target] + 1e-150
    return 1 - np.exp(-np.maximum(excess - error, 0) / total / scale)
