"""A rule for whom to treat, and what it is worth in rows that it was not learnt from.

The rule is learnt from predicted effects, so it borrows from other sources as the model does. Its
value comes from the doubly robust scores (Athey and Wager, 2021), in the sequential folds of
`wmdl.inference.forecasts`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.encoding import Encoder
from wmdl.data.inputs import find_source
from wmdl.exceptions import Argument, DataError, NotEstimableError
from wmdl.inference.forecasts import one_sided
from wmdl.inference.implied import frame_of, tilt
from wmdl.inference.population import Population, choose_population
from wmdl.inference.regression import ROUNDING, LinearFit, Sampling, regress
from wmdl.inference.results import Effect, show_p
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request
from wmdl.inference.tree import Tree, best_tree
from wmdl.parallel import one_blas_thread


@dataclass(frozen=True)
class Cutoff:
    """Treat the rows whose predicted gain exceeds `least`, and a share of those that equal it."""

    least: float
    tied_share: float = 0.0
    tolerance: float = 0.0  # Equal rows can get predictions that differ by rounding.

    @classmethod
    def within(cls, gain: np.ndarray, weight: np.ndarray, budget: float) -> "Cutoff":
        """The rule with the largest gain that treats at most `budget` of the weight."""
        tolerance = ROUNDING * np.abs(gain).max()
        if np.average(gain > tolerance, weights=weight) <= budget:
            return cls(0.0, 0.0, tolerance)
        least = -np.quantile(-gain, budget, weights=weight, method="inverted_cdf")
        above, through = (
            np.average(cls(least, share, tolerance).chance(gain), weights=weight)
            for share in (0, 1)
        )
        return cls(least, (budget - above) / (through - above), tolerance)

    def chance(self, gain: np.ndarray) -> np.ndarray:
        tied = np.abs(gain - self.least) <= self.tolerance
        return np.where(tied, self.tied_share, gain > self.least)


@dataclass(frozen=True, repr=False, eq=False)
class Policy:
    """A rule for whom to treat, with its value out of sample.

    Values are gains for each member of the population, treated or not. They are in the outcome's
    units, net of the cost, and positive when the rule is better.

    Attributes
    ----------
    value : Effect
        The gain over treating no one.
    against_all : Effect
        The gain over treating everyone.
    against_random : Effect or None
        Under a budget, the gain over treating that share at random.
    p_value : float
        One-sided, against a rule that is no better than the better of two plain ones: treating no
        one, and treating everyone or, under a budget, that share at random.
    share_treated : float
        Of the population.
    rule : str
        The rule in words.
    cost, budget
        As they were given.
    """

    value: Effect
    against_all: Effect
    against_random: Effect | None
    share_treated: float
    rule: str
    cost: float
    budget: float | None
    _chance: Callable[[Any], np.ndarray] = field(repr=False)

    @property
    def p_value(self) -> float:
        return max(one_sided(self.value), one_sided(self.against_random or self.against_all))

    def predict(self, X: Any) -> np.ndarray:
        """Say whom to treat.

        Rows that tie for the last places of a budget draw lots for them, the same in every call.

        Parameters
        ----------
        X : DataFrame or array of shape (m, p)

        Returns
        -------
        ndarray of bool, of shape (m,)
        """
        chance = self._chance(X)
        treat, tied = chance == 1, np.flatnonzero((chance > 0) & (chance < 1))
        places = int(chance[tied].sum() + ROUNDING)
        treat[np.random.default_rng(0).choice(tied, places, replace=False)] = True
        return treat

    def verdict(self) -> str:
        """Whether choosing whom to treat beats the plain rules, in a sentence."""
        plain = "everyone" if self.budget is None else f"{100 * self.budget:g}% at random"
        found = "beats" if self.p_value <= 1 - self.value.level else "is not shown to beat"
        return (
            f"The rule {found} both treating no one and treating {plain} "
            f"(one-sided {show_p(self.p_value)})."
        )

    def __repr__(self) -> str:
        rivals = {"no one": self.value, "everyone": self.against_all}
        if self.against_random is not None:
            rivals["at random"] = self.against_random
        lines = [
            self.rule,
            f"This treats {self.share_treated:.1%} of {self.value.population}.",
            "Tried on new rows, rules learnt in this way from part of the data gained:",
            *(f"  over treating {name}: {gain.interval()}" for name, gain in rivals.items()),
            f"{self.verdict()} {self.value.note}".strip(),
        ]
        return "\n".join(lines)


Learner = Callable[[pd.DataFrame, np.ndarray, np.ndarray], Cutoff | Tree]


def policy(
    scores: Scores,
    predict: Callable[[Any], np.ndarray],
    encoder: Encoder,
    cost: float,
    budget: float | None,
    depth: int | None,
    source: Any,
    level: float,
    trim: bool,
) -> Policy:
    """The rule for a population, where `predict` gives tau in it from rows as users give them."""
    check_request(scores, level)
    _check_terms(cost, budget, depth)
    population, data = choose_population(scores, source, trim), scores.data
    note = population.vet()
    learn = partial(_learn, depth=depth, budget=1.0 if budget is None else budget)
    position = data.target if source is None else find_source(data.labels, source)
    with one_blas_thread():
        tried = _Tried.of(population, position, learn, cost)
        frame = frame_of(population)
        gain_of = partial(_gain, predict, scores.benefit_sign, cost)
        gain = gain_of(frame)
        rule = learn(frame, gain, population.weights)
    chance, words = _apply(rule, frame, gain), _in_words(rule, scores.benefit_sign, cost)
    if np.count_nonzero(chance % 1) > 1:
        words += " Rows at that limit draw lots for what is left of the budget."

    def against(share: float) -> Effect:
        return tried.population.effect(tried.gain_over(share), level, note)

    return Policy(
        value=against(0.0),
        against_all=against(1.0),
        against_random=None if budget is None else against(budget),
        share_treated=float(np.average(chance, weights=population.weights)),
        rule=words,
        cost=cost,
        budget=budget,
        _chance=partial(_chance_in_new_rows, rule, gain_of, encoder),
    )


@dataclass(frozen=True)
class _Tried:
    """What each step's rule does with that step's rows. Arrays are by position."""

    population: Population
    chance: np.ndarray  # of being treated
    gain: np.ndarray  # as predicted, net of the cost
    # A budget fixes the share treated. This term, of mean 0, takes that share's variance away.
    pinned: np.ndarray
    error: np.ndarray  # for `scored_rows`, the score's gain less the predicted one
    tilt: np.ndarray  # the weights that make `scored_rows` stand for the population

    @classmethod
    def of(cls, whole: Population, position: int | None, learn: Learner, cost: float) -> "_Tried":
        scores, data, forecast = whole.scores, whole.scores.data, whole.scores.forecast
        step = forecast.step[whole.scored_rows]
        if whole.external:  # Its rows have no outcomes, so they can join any step.
            step = np.append(np.resize(list(forecast.models) or [0], len(whole.rows)), step)
        elif whole.evidence is not None:
            step = forecast.step[whole.data_rows()]
        own_steps = np.intersect1d(list(forecast.models), step[: len(whole.rows)])
        kept = np.flatnonzero(np.isin(step, own_steps))
        if not len(kept):
            raise NotEstimableError("Too few rows or clusters to learn a rule and then test it.")
        population, step = whole.take(kept), step[kept]
        population.check()

        size, scored, frame = len(population.rows), population.scored_rows, frame_of(population)
        X = data.X_target if population.external else data.X
        assert X is not None
        X = X[population.rows]
        if population.evidence is not None:
            X, frame = np.vstack([X, data.X[scored]]), _stacked(population)
        chance, gain, pinned = np.zeros((3, len(step)))
        weights = population.weights
        for k in own_steps:
            at = np.flatnonzero(step == k)
            source = None if position is None else np.full(len(at), position)
            gain[at] = 2 * scores.benefit_sign * forecast.models[k](X[at], source, 1) - cost
            own = at[at < size]
            rule = learn(frame.iloc[own], gain[own], weights[own])
            chance[at] = _apply(rule, frame.iloc[at], gain[at])
            if isinstance(rule, Cutoff):
                share = np.average(chance[own], weights=weights[own])
                pinned[own] = rule.least * (share - chance[own])
        error = scores.benefit_sign * scores.value[scored] - cost - gain[-len(scored) :]
        return cls(population, chance, gain, pinned, error, tilt(population))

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


def _stacked(population: Population) -> pd.DataFrame:
    """The covariates by position."""
    return pd.DataFrame({name: population.column(name) for name in population.scores.data.frame})


def _learn(
    frame: pd.DataFrame, gain: np.ndarray, weight: np.ndarray, depth: int | None, budget: float
) -> Cutoff | Tree:
    if depth is None:
        return Cutoff.within(gain, weight, budget)
    return best_tree(frame, gain, weight, depth, budget)


def _apply(rule: Cutoff | Tree, frame: pd.DataFrame, gain: np.ndarray) -> np.ndarray:
    return rule.chance(gain) if isinstance(rule, Cutoff) else rule.chance(frame)


def _gain(predict: Callable[[Any], np.ndarray], sign: int, cost: float, X: Any) -> np.ndarray:
    return sign * predict(X) - cost


def _chance_in_new_rows(
    rule: Cutoff | Tree, gain_of: Callable[[Any], np.ndarray], encoder: Encoder, X: Any
) -> np.ndarray:
    if isinstance(rule, Cutoff):
        return rule.chance(gain_of(X))
    encoder.check(frame := encoder.select(X))
    return rule.chance(encoder.read(frame))


def _in_words(rule: Cutoff | Tree, sign: int, cost: float) -> str:
    if not isinstance(rule, Cutoff):
        return str(rule)
    side, limit = "above" if sign > 0 else "below", sign * (rule.least + cost) + 0.0
    return f"Treat where the predicted effect is {side} {limit:.4g}."


def _check_terms(cost: float, budget: float | None, depth: int | None) -> None:
    def refuse(name: str, value: Any, wanted: str) -> None:
        template = "{option} must be {wanted}, but is {value!r}."
        raise DataError(template, option=Argument(name, in_python=name), wanted=wanted, value=value)

    if not (isinstance(cost, Real) and np.isfinite(cost)):
        refuse("cost", cost, "one number, in the outcome's units")
    if budget is not None and not (isinstance(budget, Real) and 0 < budget <= 1):
        refuse("budget", budget, "a share of the population, above 0 and at most 1")
    if depth not in (None, 1, 2):
        refuse("depth", depth, "1 or 2")
