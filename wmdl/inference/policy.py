"""A rule for whom to treat, and what it is worth in rows that it was not learnt from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wmdl.data.encoding import Encoder
from wmdl.data.inputs import find_source
from wmdl.inference.forecasts import one_sided
from wmdl.inference.implied import frame_of
from wmdl.inference.population import choose_population
from wmdl.inference.regression import ROUNDING
from wmdl.inference.results import Effect, show_p
from wmdl.inference.rule_value import PlainRule, Tried, try_rules
from wmdl.inference.rules import Cutoff, Rule, Terms, apply
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request
from wmdl.parallel import one_blas_thread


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
        basis = "Tried on new rows, rules learnt in this way from part of the data gained:"
        if self.share_treated in (0, 1):
            basis = "It decides alike for all, so its gains follow from the average effect:"
        lines = [
            self.rule,
            f"This treats {self.share_treated:.1%} of {self.value.population}.",
            basis,
            *(f"  over treating {name}: {gain.interval()}" for name, gain in rivals.items()),
            f"{self.verdict()} {self.value.note}".strip(),
        ]
        return "\n".join(lines)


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
    terms = Terms(cost, budget, depth)
    population, data = choose_population(scores, source, trim), scores.data
    note, members = population.vet(), population.members
    position = data.target if source is None else find_source(data.labels, source)
    frame, weights = frame_of(population)[members], population.weights[members]
    gain_of = partial(_gain, predict, scores.benefit_sign, cost)
    with one_blas_thread():
        rule = terms.learn(frame, gain := gain_of(frame), weights)
        chance, words = apply(rule, frame, gain), _in_words(rule, scores.benefit_sign, cost)
        tried: PlainRule | Tried
        if (chance == 1).all() or not chance.any():
            tried = PlainRule(population, chance[0], cost)
        else:
            tried = try_rules(population, position, terms)
    if np.count_nonzero(chance % 1) > 1:
        words += " Rows at that limit draw lots for what is left of the budget."

    def against(share: float) -> Effect:
        return tried.population.effect(tried.gain_over(share), level, note)

    return Policy(
        value=against(0.0),
        against_all=against(1.0),
        against_random=None if budget is None else against(budget),
        share_treated=float(np.average(chance, weights=weights)),
        rule=words,
        cost=cost,
        budget=budget,
        _chance=partial(_chance_in_new_rows, rule, gain_of, encoder),
    )


def _gain(predict: Callable[[Any], np.ndarray], sign: int, cost: float, X: Any) -> np.ndarray:
    return sign * predict(X) - cost


def _chance_in_new_rows(
    rule: Rule, gain_of: Callable[[Any], np.ndarray], encoder: Encoder, X: Any
) -> np.ndarray:
    if isinstance(rule, Cutoff):
        return rule.chance(gain_of(X))
    encoder.check(frame := encoder.select(X))
    return rule.chance(encoder.read(frame))


def _in_words(rule: Rule, sign: int, cost: float) -> str:
    if not isinstance(rule, Cutoff):
        return str(rule)
    side, limit = "above" if sign > 0 else "below", sign * (rule.least + cost) + 0.0
    return f"Treat where the predicted effect is {side} {limit:.4g}."
