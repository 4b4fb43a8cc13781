"""The value of a way of learning rules, from the doubly robust scores (Athey and Wager, 2021).

Each step's rule comes from the outcomes of earlier steps only; `forecasts` says why.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wmdl.data.thinning import spread
from wmdl.exceptions import NotEstimableError
from wmdl.inference.implied import frame_of, tilt
from wmdl.inference.population import Population
from wmdl.inference.regression import LinearFit, Sampling, regress
from wmdl.inference.rules import Cutoff, Terms, apply
from wmdl.inference.support import SEARCH_ROWS


@dataclass(frozen=True)
class Tried:
    """What each step's rule does with that step's rows. The first three arrays are by position."""

    population: Population
    chance: np.ndarray  # of being treated
    gain: np.ndarray  # as predicted, net of the cost
    # A budget fixes the share treated. This term, of mean 0, takes that share's variance away.
    pinned: np.ndarray
    error: np.ndarray  # for `scored_rows`, the score's gain less the predicted one
    tilt: np.ndarray  # the factors that make `scored_rows` stand for the population

    def gain_over(self, share: float) -> LinearFit:
        """The predicted gain over treating this share at random, corrected by the scores."""
        population, size, more = self.population, len(self.population.rows), self.chance - share
        factor = self.tilt * more[-len(self.error) :]
        predicted, correction = (more * self.gain + self.pinned)[:size], factor * self.error
        ones, sampling = np.ones((len(factor), 1)), population.sampling(factor)
        if population.evidence is None:
            return regress(ones, predicted + correction, sampling)
        rows = population.rows
        units = -1 - rows if population.external else population.scores.clusters(rows)
        fit = regress(np.ones((size, 1)), predicted, Sampling(units, weight=population.weights))
        # A population of one unit is that unit: it has no sampling error that could be missed.
        sampled = replace(fit.parts[0], blind=np.zeros((1, 1)))
        corrected = regress(ones, correction, sampling)
        return LinearFit(fit.coef + corrected.coef, (sampled, *corrected.parts))


@dataclass(frozen=True)
class PlainRule:
    """Treating everyone or no one. That picks nobody out, so no rows need to be held back."""

    population: Population
    chance: float
    cost: float

    def gain_over(self, share: float) -> LinearFit:
        """The average benefit less the cost, in the further share that is treated."""
        average, sign = self.population.mean(), self.population.scores.benefit_sign
        more = np.array([[self.chance - share]])
        parts = tuple(part.map(sign * more) for part in average.parts)
        return LinearFit(more @ (sign * average.coef - self.cost), parts)


def try_rules(whole: Population, position: int | None, terms: Terms) -> Tried:
    """Learn a rule for each step, from its predicted effects in the source at `position`."""
    scores, models = whole.scores, whole.scores.forecast.models
    step, X, frame = _by_position(whole)
    members, weights = np.flatnonzero(whole.members), whole.weights
    steps = np.intersect1d(list(models), step[members])
    if not len(steps):
        raise NotEstimableError("Too few rows or clusters to learn a rule and then test it.")

    def predicted_gain(k: int, at: np.ndarray) -> np.ndarray:
        source = None if position is None else np.full(len(at), position)
        return 2 * scores.benefit_sign * models[k](X[at], source, 1) - terms.cost

    chance, gain, pinned = np.zeros((3, len(step)))
    for k in steps:
        at, inside = np.flatnonzero(step == k), step[members] == k
        gain[at], own, others = predicted_gain(k, at), members[inside], members[~inside]
        if terms.depth is None or not len(others):
            rule = terms.learn(frame.iloc[own], gain[own], weights[own])
        else:  # A tree would fit the covariates of its own rows better than those of new ones.
            others = others[spread(len(others), SEARCH_ROWS)]
            rule = terms.learn(frame.iloc[others], predicted_gain(k, others), weights[others])
        chance[at] = apply(rule, frame.iloc[at], gain[at])
        share = np.average(chance[own], weights=weights[own])
        if isinstance(rule, Cutoff):
            pinned[own] = rule.least * (share - chance[own])
        elif share > terms.most:  # Those chosen draw lots, since overspending would pass for skill.
            chance[at] *= terms.most / share

    kept = np.flatnonzero(np.isin(step, steps))
    population = whole.take(kept)
    population.check()
    scored = population.scored_rows
    error = scores.benefit_sign * scores.value[scored] - terms.cost - gain[kept[-len(scored) :]]
    return Tried(population, chance[kept], gain[kept], pinned[kept], error, tilt(population))


def _by_position(population: Population) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """The steps, the encoded covariates and the covariates as they were given."""
    data, forecast, rows = population.scores.data, population.scores.forecast, population.rows
    if population.evidence is None:
        return forecast.step[rows], data.X[rows], frame_of(population)
    frame = pd.DataFrame({name: population.column(name) for name in data.frame})
    if not population.external:
        return forecast.step[population.data_rows()], data.X[population.data_rows()], frame
    assert data.X_target is not None
    dealt = np.resize(list(forecast.models), len(rows))  # With no outcomes, any step will do.
    X = np.vstack([data.X_target[rows], data.X[population.evidence]])
    return np.append(dealt, forecast.step[population.evidence]), X, frame
