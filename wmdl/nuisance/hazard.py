"""The chance that a row's spell ends in each period, given that it has lasted until then.

The model is Cox's (1972) for discrete time. Each arm of each source has its own odds in every
period, and a row's covariates multiply them by one cross-fitted factor. Without covariates it gives
the estimator of Kaplan and Meier, and with one period it is a logistic regression.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, softmax

from wmdl.crossfit import CrossFit, Setting
from wmdl.data.dataset import Dataset
from wmdl.learners import Model
from wmdl.learners.logistic import fit_log_odds
from wmdl.nuisance.features import own_features, shared_features
from wmdl.stack import Effort

EFFORT = Effort(10_000, 0.05)  # Endings can be rare, so this takes more rows than other nuisances.
# Odds that ignore the covariates flatten their slopes, so the two are fitted in turn.
SHARED_PASSES = 2
MIN_ENDINGS = 50  # With fewer, slopes of an arm's own would add more noise than they remove.
MAX_LOG_FACTOR = 6.0  # A factor of 400 either way; more could only come from extrapolation.
TINY = 1e-12
# Before the data speak, covariates are as likely to be useless as to deserve any of these parts.
PARTS, CHANCES_OF_PARTS = np.linspace(0, 1, 5), np.array([4, 1, 1, 1, 1]) / 8


@dataclass(frozen=True)
class Hazard:
    """The fitted odds. Index 0 of an arm's axis is the control arm."""

    baseline: np.ndarray  # (periods, 2 * K)
    cell: np.ndarray  # (n,) each row's column in it
    factor: np.ndarray  # (2, n) out of fold, under either arm

    @cached_property
    def _own_factor(self) -> np.ndarray:
        return np.choose(self.cell % 2, self.factor)

    def odds(self, period: int) -> np.ndarray:
        """Each row's odds that its spell ends in this period, under the arm that it received."""
        return self.baseline[period].take(self.cell) * self._own_factor

    def chance_of_lasting(self) -> np.ndarray:
        """(2, n): the chance that the spell outlasts every period, under either arm."""
        either, chance = np.array([self.cell & ~1, self.cell | 1]), np.ones_like(self.factor)
        for odds in self.baseline:
            chance /= 1 + odds.take(either) * self.factor
        return chance


def cells(data: Dataset) -> np.ndarray:
    """A code for each row's source and arm."""
    return 2 * data.source + (data.arm > 0)


def fit_hazard(setting: Setting, length: np.ndarray, ended: np.ndarray, n_periods: int) -> Hazard:
    """Fit spells that ran for `length` periods, and `ended` in the last or were cut short."""
    data, fold = setting.data.fenced, setting.fold
    cell, count, weight = cells(data), 2 * len(data.labels), data.weight_in_source
    endings = np.bincount(cell, ended, count)
    mixed = (endings > 0) & (endings < np.bincount(cell, length, count))
    train, periods = mixed[cell] & (length > 0), length.clip(1)

    def baseline(log_factor: np.ndarray) -> np.ndarray:
        return _baseline(data, length, ended, np.exp(log_factor), n_periods)

    def mean_log_odds(log_factor: np.ndarray) -> np.ndarray:
        """The baseline over each row's periods, which lets one row stand for them all."""
        odds = baseline(log_factor)
        mean = np.cumsum(odds / (1 + odds), axis=0)[periods - 1, cell] / periods
        return logit(mean.clip(TINY, 1 - TINY))

    def slopes(X: np.ndarray, rows: np.ndarray, used: np.ndarray, offset: np.ndarray) -> np.ndarray:
        share, trials = ended[rows] / periods[rows], periods[rows] * weight[rows]

        def fit_rows(some: np.ndarray) -> Model:
            model = fit_log_odds(X[some], share[some], offset[some], trials[some])
            # The baseline sets the level. A level for each fold would only add noise.
            level = model(X[some]).mean()
            return lambda X: model(X) - level

        fit = CrossFit.fit(
            fit_rows,
            fold[rows],
            used,
            EFFORT.rows(used.sum()),
            EFFORT.halved(used.sum()),
            setting.n_jobs,
        )
        found = fit.out_of_fold(X, fold[rows], setting.n_jobs).clip(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)
        return found * _credit(*(values[used] for values in (found, offset, share, trials)))

    # One model serves all rows. Then each arm, and each arm of a source, may depart from it.
    log_factor, features, everyone = (
        np.zeros((2, len(fold))),
        shared_features(data),
        np.arange(len(fold)),
    )
    for _ in range(SHARED_PASSES * bool(train.any())):
        log_factor[:] = slopes(features, everyone, train, mean_log_odds(log_factor[0]))

    def depart(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        own = np.choose(cell % 2, log_factor)
        offset = mean_log_odds(own) + own
        for X, rows in parts:
            for arm in (0, 1):
                used = train[rows] & (cell[rows] % 2 == arm)
                if ended[rows][used].sum() >= MIN_ENDINGS:
                    log_factor[arm, rows] += slopes(X, rows, used, offset[rows])

    depart([(features, everyone)])
    if len(data.labels) > 1:
        depart((own_features(data, s), rows) for s, rows in enumerate(data.source_rows))
    return Hazard(baseline(np.choose(cell % 2, log_factor)), cell, np.exp(log_factor))


def _credit(found: np.ndarray, offset: np.ndarray, share: np.ndarray, trials: np.ndarray) -> float:
    """The posterior mean of the part of `found` that holds up in rows that it was not fitted to.

    Few rows last to the late periods, so chance can make a steep slope there. One over the chance
    of lasting would then let a single row decide the estimate.
    """
    odds = (offset + part * found for part in PARTS)
    evidence = np.array([trials @ (share * value - np.logaddexp(0, value)) for value in odds])
    return float(softmax(evidence + np.log(CHANCES_OF_PARTS)) @ PARTS)


def _baseline(
    data: Dataset, length: np.ndarray, ended: np.ndarray, factor: np.ndarray, n_periods: int
) -> np.ndarray:
    """The odds of each period and cell: the spells that end in it, over those that outlast it.

    With these odds, the rows that outlast a period stand for exactly all that entered it. A cell
    that nobody entered takes the odds of all cells together.
    """
    cell, shape = cells(data), (n_periods + 1, 2 * len(data.labels))
    outlasted = np.ravel_multi_index((length - ended, cell), shape)

    def table(values: np.ndarray) -> np.ndarray:
        return np.bincount(outlasted, data.weight_in_source * values, np.prod(shape)).reshape(shape)

    ending, lasting = table(ended)[:-1], np.cumsum(table(factor)[::-1], axis=0)[::-1][1:]
    overall = ending.sum(axis=1, keepdims=True) / (lasting.sum(axis=1, keepdims=True) + TINY)
    return np.where(ending + lasting > 0, ending / (lasting + TINY), overall)
