"""The effect by partial pooling: how much the target borrows from each source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wmdl.learners.ridge import noise_level
from wmdl.learners.stack import MEMBERS, QUICK, THOROUGH, Blend, Member, best_shares, fit_blend
from wmdl.pooling import Departures, fit_departures, source_errors, sums_by_source
from wmdl.settings import Problem, Setting

LARGE_SHARE = 0.15  # of the rows, from which a source matters to the population of all rows
MIN_BORROWING = 0.3  # a large source that keeps less would still outweigh the target
WORTH_A_SECOND_FIT = 0.05  # of the weight, taken from sources unlike the target
# A source is like the target while its squared distance is within this part of the pool's own,
# plus the error of this many coefficients estimated on the target alone.
NEARNESS, TARGET_TERMS = 0.15, 1.5


@dataclass(frozen=True)
class Layers:
    """A shared effect and, optionally, each source's departure from it."""

    shared: Blend
    shared_out_of_fold: np.ndarray
    departures: Departures | None

    @classmethod
    def fit(
        cls, problem: Problem, members: Sequence[Member], departing: list[int], expected: bool
    ) -> "Layers":
        setting, weight = problem.setting, problem.weight
        data, fold, n_jobs = setting.data, setting.fold, setting.n_jobs
        used = slice(None) if weight.all() else weight > 0
        shared, fitted = fit_blend(
            members, data.X[used], problem.pseudo[used], weight[used], fold[used], THOROUGH, n_jobs
        )
        if not weight.all():
            fitted = shared.out_of_fold(data.X, fold, n_jobs)
        if not departing or problem.has_weight.sum() == 1:
            return cls(shared, fitted, None)

        def design(source: int) -> np.ndarray:
            rows = data.source_rows[source]
            return np.column_stack([data.X[rows], fitted[rows]])

        large = np.flatnonzero(np.bincount(data.source) > LARGE_SHARE * len(fold)).tolist()
        thorough = large if data.target is None else [data.target]
        left = problem.pseudo - fitted
        own = fit_departures(
            members, design, left, weight, data, fold, departing, n_jobs, expected, thorough
        )
        return cls(shared, fitted, own)

    def predict(self, X: np.ndarray, source: int | None, n_jobs: int) -> np.ndarray:
        shared = self.shared(X, n_jobs)
        return shared + self._departure(source, X, shared, None)

    def out_of_fold(self, source: int, setting: Setting) -> np.ndarray:
        """One source's effect at all rows."""
        shared = self.shared_out_of_fold
        return shared + self._departure(source, setting.data.X, shared, setting.fold)

    def _departure(
        self, source: int | None, X: np.ndarray, shared: np.ndarray, fold: np.ndarray | None
    ) -> np.ndarray | float:
        if self.departures is None or source is None:
            return 0.0
        return self.departures.predict(source, np.column_stack([X, shared]), fold)


class PooledEffect:
    """`Layers` on all sources, blended for the target with `Layers` on the sources like it.

    `own` is each row's out-of-fold effect in its source, and `at_target` that of the target.
    """

    def __init__(self, problem: Problem, members: Sequence[Member], fusion: str) -> None:
        target, expected = problem.setting.data.target, fusion == "heterogeneous"
        may_differ = expected or fusion == "auto"
        departing = np.flatnonzero(problem.has_weight).tolist() if may_differ else []
        self.problem, self.borrowing = problem, problem.has_weight
        self.all = self.near = Layers.fit(problem, members, departing, expected)
        self.near_share, self.mixture = 0.0, Blend()
        self.own = self.at_target = self.all.shared_out_of_fold
        if (departures := self.all.departures) is None:
            return
        self.own = self.own + departures.out_of_fold
        if target is None:
            self._mix(departures.out_of_fold)
            return
        self.at_target = self.all.out_of_fold(target, problem.setting)
        if problem.has_weight[target]:
            belief = np.maximum(departures.belief, departures.belief[target])
            self._borrow(1 - belief * self._unlikeness(target), members, target, expected)

    def _mix(self, departure: np.ndarray) -> None:
        """The population of all rows counts the sources by their rows, not by their precision."""
        setting, used = self.problem.setting, self.problem.weight > 0
        X, fold, members = setting.data.X, setting.fold, [MEMBERS["ridge"], MEMBERS["splines"]]
        equal = np.ones(used.sum())
        self.mixture = fit_blend(members, X[used], departure[used], equal, fold[used], QUICK)[0]
        self.at_target = self.at_target + self.mixture.out_of_fold(X, fold)

    def _borrow(
        self, borrowing: np.ndarray, members: Sequence[Member], target: int, expected: bool
    ) -> None:
        """Fit again with the sources' weights scaled, and let the target's rows blend the two."""
        problem, data = self.problem, self.problem.setting.data
        borrowing = borrowing * problem.has_weight * (borrowing > MIN_BORROWING)
        weight = problem.weight * borrowing[data.source]
        if weight.sum() >= (1 - WORTH_A_SECOND_FIT) * problem.weight.sum():
            return
        self.borrowing = borrowing
        self.near = Layers.fit(replace(problem, weight=weight), members, [target], expected)
        both = np.array([self.at_target, self.near.out_of_fold(target, problem.setting)])
        shares = best_shares(source_errors(both, problem.pseudo, problem.weight, data, [target])[0])
        self.near_share, self.at_target = float(shares[1]), shares @ both
        self.own = np.where(data.source == target, self.at_target, self.own)

    def _unlikeness(self, target: int) -> np.ndarray:
        """For each source, from 0 to 1: how much worse the target's effect fits it than its own."""
        problem = self.problem
        data, weight = problem.setting.data, problem.weight
        rows = data.source_rows[target]
        own_error = problem.pseudo - self.own
        loss = weight * (np.square(problem.pseudo - self.at_target) - np.square(own_error))
        total = np.bincount(data.source, weight) + 1e-300
        excess, error = sums_by_source(loss, data)
        distance = weight[rows] @ np.square(self.own - self.all.shared_out_of_fold)[rows]
        noise = TARGET_TERMS * noise_level(own_error[rows], weight[rows])
        scale = (NEARNESS * distance + noise) / total[target] + 1e-150
        return 1 - np.exp(-np.maximum(excess - error, 0) / total / scale)

    def predict(self, X: np.ndarray, source: int | None, n_jobs: int) -> np.ndarray:
        """The effect in a source; for None, in the population of the target."""
        if source is None:
            return self.all.predict(X, None, n_jobs) + self.mixture(X, n_jobs)
        share = self.near_share if source == self.problem.setting.data.target else 0
        parts = (1 - share, self.all), (share, self.near)
        return sum((s * p.predict(X, source, n_jobs) for s, p in parts if s), np.zeros(len(X)))
