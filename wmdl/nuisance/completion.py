"""Replace missing or censored outcomes by values that have the true outcome's mean.

Each row gets its expected outcome, plus whatever was learnt about it while it was observed, divided
by its chance of being observed that long. The mean of that given the covariates, the arm and the
source is the outcome's, if either the expectation or the chance is right (Robins, Rotnitzky and
Zhao, 1994; Rubin and van der Laan, 2007). So later steps can treat it as the outcome.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.algorithm import of_own_arm
from wmdl.arrays import mean_by
from wmdl.crossfit import Setting
from wmdl.data.dataset import Completion, Dataset
from wmdl.data.follow_up import FollowUp
from wmdl.nuisance.hazard import TINY, Hazard, cells, fit_hazard
from wmdl.nuisance.outcome import fit_outcome
from wmdl.nuisance.overlap import within_reach

# Time is cut at so many quantiles of the censored times, and of the events' times. Censored times
# are rounded to the cuts, which errs by about the square of a period's share of the rows.
CUTS_OF_A_KIND = 24
MIN_USUAL_CHANCE = 1e-6  # Below it, the last rows of an arm were all lost.


def complete_outcomes(setting: Setting, outcome_learner: BaseEstimator | None) -> Setting:
    """The setting with a number for every outcome."""
    data, follow_up = setting.data, setting.data.follow_up
    if data.known.all():
        return setting
    if follow_up is None:
        observation = _Observation.fit(setting, 1 * data.known, ~data.known, n_periods=1)
        outcome = fit_outcome(setting, outcome_learner, data.weight_in_source, None)
        expected = of_own_arm(data.arm, outcome.treated_mean, outcome.control_mean)
        y = expected + observation.weight * np.nan_to_num(data.y - expected)
    else:
        cuts, last = _periods(follow_up)
        count, watched = len(cuts) - 1, last + follow_up.failed
        observation = _Observation.fit(setting, watched, follow_up.censored & (last < count), count)
        y = _complete_censored(setting, follow_up, cuts, observation)
    completion = Completion(data.y, data.known * observation.weight, observation.observable)
    return replace(setting, data=replace(data, y=y, completion=completion))


@dataclass(frozen=True)
class _Observation:
    """How rows are lost. That happens at the start of a period; a missing outcome has only one."""

    data: Dataset
    watched: np.ndarray  # the periods in which each row was observed
    loss: Hazard

    @classmethod
    def fit(cls, setting: Setting, watched: np.ndarray, lost: np.ndarray, n_periods: int) -> Self:
        return cls(setting.data, watched, fit_hazard(setting, watched + lost, lost, n_periods))

    @cached_property
    def _chance(self) -> np.ndarray:
        """(2, n): the chance of being observed to the end, under either arm."""
        return self.loss.chance_of_lasting()

    @cached_property
    def _usual_chance(self) -> np.ndarray:
        """(2, n): its mean over the rows of that arm in the row's source."""
        source, arms = self.data.source, [self.data.arm < 0, self.data.arm > 0]
        means = (mean_by(source, p, 1.0 * arm) for p, arm in zip(self._chance, arms, strict=True))
        return np.array([mean[source] for mean in means])

    def _growth(self, period: int) -> np.ndarray:
        return 1 + (period < self.watched) * self.loss.odds(period)

    def weights(self) -> Iterator[np.ndarray]:
        """From the last period to the first, one over each row's chance of being observed so long.

        A weight is cut off at the usual one, times the root of the number of rows that have such
        weights (Ionides, 2008). Else one row that the model took for lost could outweigh them all.
        """
        data, periods = self.data, range(len(self.loss.baseline))
        usual = of_own_arm(data.arm, self._usual_chance[1], self._usual_chance[0])
        most = np.sqrt(np.bincount(cells(data), self.watched == len(periods)).clip(1))[cells(data)]
        most /= usual + TINY
        weight = reduce(np.multiply, map(self._growth, periods))
        for period in reversed(periods):
            yield np.minimum(weight, most)
            weight /= self._growth(period)

    @cached_property
    def weight(self) -> np.ndarray:
        """Each row's weight when it was last observed."""
        return next(self.weights())

    @cached_property
    def observable(self) -> np.ndarray:
        """Whether rows like each one have a fair chance of a known outcome, in each of the arms."""
        data, observable = self.data, np.ones(len(self.watched), dtype=bool)
        to_the_end = self.watched == len(self.loss.baseline)
        for sign, chance, usual in zip((-1, 1), self._chance, self._usual_chance, strict=True):
            # Early events are known outcomes, but they say nothing of the time after them.
            in_arm = (data.arm == sign) & (to_the_end | ~data.known)
            share = mean_by(data.source, 1.0 * to_the_end, 1.0 * in_arm)[data.source]
            reached = within_reach(data, to_the_end, chance, np.minimum(share, usual), in_arm)
            reached &= usual > MIN_USUAL_CHANCE
            observable &= reached | ~np.isin(data.source, data.source[in_arm & ~data.known])
        return observable


def _complete_censored(
    setting: Setting, follow_up: FollowUp, cuts: np.ndarray, observation: _Observation
) -> np.ndarray:
    """Each row's expected outcome, plus the weighted change in it in each period watched."""
    watched, count = observation.watched, len(cuts) - 1
    failure = fit_hazard(setting, watched, follow_up.failed, count)
    outcome_by_period = follow_up.outcome_of_failure((cuts[:-1] + cuts[1:]) / 2)
    # Going back in time, `expected` is the mean outcome of a row that enters the period.
    expected, news = np.full(len(watched), follow_up.bounds[1]), np.zeros(len(watched))
    for period, weight in zip(reversed(range(count)), observation.weights(), strict=True):
        after = np.where(follow_up.failed & (watched == period + 1), setting.data.y, expected)
        odds = failure.odds(period)
        expected = (expected + odds * outcome_by_period[period]) / (1 + odds)
        news += (period < watched) * weight * (after - expected)
    return expected + news


def _periods(follow_up: FollowUp) -> tuple[np.ndarray, np.ndarray]:
    """The cuts from 0 to the horizon, and how many whole periods each row came through."""
    time = follow_up.time.clip(max=follow_up.horizon)
    failures = np.sort(time[follow_up.failed])
    inner = _quantiles(time[follow_up.censored]), _quantiles(failures)
    cuts = np.unique(np.concatenate([[0, follow_up.horizon], *inner]))
    above = np.searchsorted(cuts, time)
    below = (above - 1).clip(0)
    # A censored time moves to the cut that takes it past the fewest events.
    before, own, after = (
        np.searchsorted(failures, at, side="right") for at in (cuts[below], time, cuts[above])
    )
    up = (time == cuts[above]) | (after - own < own - before)
    return cuts, np.where(up & ~follow_up.failed, above, below)


def _quantiles(times: np.ndarray) -> np.ndarray:
    if len(distinct := np.unique(times)) <= CUTS_OF_A_KIND:
        return distinct
    return np.quantile(times, np.linspace(0, 1, CUTS_OF_A_KIND), method="nearest")
