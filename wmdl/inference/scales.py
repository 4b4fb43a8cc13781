"""The average effect as a difference, a ratio, an odds ratio or a number needed to treat."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from wmdl.exceptions import Argument, NotEstimableError
from wmdl.inference.arms import TRANSPORTED, fit_arms
from wmdl.inference.population import ARMS, Population
from wmdl.inference.results import Effect
from wmdl.inference.scores import Scores
from wmdl.inference.support import sentences

SCALES = ("difference", "ratio", "odds_ratio")


def check_scale(scores: Scores, scale: str) -> None:
    """Refuse a scale that does not exist, or that means nothing for this outcome."""
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {SCALES}, but is {scale!r}.")
    # A ratio of codes such as 1 and 2 would pass for a risk ratio.
    coded = scores.data.binary and scores.data.outcome_range[0] != 0
    if scale == "odds_ratio" or (scale == "ratio" and coded):
        check_probability(scores, Argument("scale", scale))


def check_probability(scores: Scores, request: Argument | str) -> None:
    low, high = scores.data.outcome_range
    if (follow_up := scores.data.follow_up) and follow_up.measure != "survival":
        survival = Argument("measure", "survival")
        raise NotEstimableError("{request} needs {measure}.", request=request, measure=survival)
    if (low, high) != (0, 1):
        raise NotEstimableError(
            "{request} needs an outcome of 0 or 1, but it runs from {low:g} to {high:g}.",
            request=request,
            low=low,
            high=high,
        )


def scaled_effect(population: Population, scale: str, level: float, note: str) -> Effect:
    """The population's effect. A ratio's interval is made on the log scale, by the delta method."""
    if scale == "difference":
        return population.effect(population.mean(), level, note)
    fit = fit_arms(population)
    least = fit.coef
    if population.scores.data.outcome_range[0] < 0:  # A mean that may be zero leaves no bounds.
        least = fit.intervals(level)["ci_lower"]
    _check_clear_of(population, 0, least <= 0)
    link, slope = np.log(fit.coef), 1 / fit.coef
    if scale == "odds_ratio":
        _check_clear_of(population, 1, fit.coef >= 1)
        link, slope = special.logit(fit.coef), slope / (1 - fit.coef)
    gradient = slope[None] * [1, -1]
    fit = replace(fit, coef=link[:1] - link[1:], parts=tuple(p.map(gradient) for p in fit.parts))
    log = population.effect(fit, level, sentences(note, TRANSPORTED if population.external else ""))
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([log.estimate, log.ci_lower, log.ci_upper]).tolist()
    error = ratio * log.std_error
    return replace(
        log, estimate=ratio, std_error=error, ci_lower=lower, ci_upper=upper, scale=scale
    )


def _check_clear_of(population: Population, limit: int, reached: np.ndarray) -> None:
    """Refuse if an arm's mean has reached the limit, or all of the arm's outcomes are at it."""
    data, rows = population.scores.data, population.scored_rows
    for (arm, sign), at_limit in zip(ARMS.items(), reached, strict=True):
        seen = data.recorded[rows[(data.arm[rows] == sign) & data.known[rows]]]
        if at_limit or (seen == limit).all():
            raise NotEstimableError(
                "The {arm} mean in {population} may be {limit}{beyond}, so the ratio has no "
                "interval on the log scale. {difference} has one.",
                arm=arm,
                population=population.name,
                limit=limit,
                beyond=" or less" if population.scores.data.outcome_range[0] < 0 else "",
                difference=Argument("scale", "difference"),
            )


@dataclass(frozen=True, repr=False)
class NumberNeeded:
    """How many people must be treated for one more good outcome.

    A negative number counts those treated for one more bad outcome.

    Attributes
    ----------
    estimate, std_error : float
    ci_lower, ci_upper : float
        The numbers at the largest and at the least benefit in the difference's interval.
    through_infinity : bool
        Whether that interval includes no effect. The number is then at least `ci_lower`, or at
        most the negative `ci_upper` (Altman, 1998).
    difference : Effect
        The average effect from which the number comes.
    """

    estimate: float
    std_error: float
    ci_lower: float
    ci_upper: float
    through_infinity: bool
    difference: Effect

    @classmethod
    def invert(cls, difference: Effect, benefit_sign: int) -> Self:
        """The number that goes with a difference of risks."""
        least, most = sorted(benefit_sign * v for v in (difference.ci_lower, difference.ci_upper))
        with np.errstate(divide="ignore"):
            numbers = 1 / np.array([benefit_sign * difference.estimate, most, least])
        number, lower, upper = numbers.tolist()
        error = difference.std_error * number * number
        return cls(number, error, lower, upper, least <= 0 <= most, difference)

    def interval(self) -> str:
        """The number and its interval, in words."""
        estimate, lower, upper = (
            f"{abs(number):,.1f} to {'benefit' if number > 0 else 'harm'} one"
            for number in (self.estimate, self.ci_lower, self.ci_upper)
        )
        between = ", through no effect, to "
        if not self.through_infinity:
            lower, upper = (f"{v:,.1f}" for v in sorted(map(abs, (self.ci_lower, self.ci_upper))))
            between = " to "
        return f"{estimate} ({100 * self.difference.level:g}% CI from {lower}{between}{upper})"

    def __repr__(self) -> str:
        difference = self.difference
        return f"Treat {self.interval()} in {difference.population}. {difference.note}".strip()
