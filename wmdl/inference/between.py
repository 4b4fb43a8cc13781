"""How the average effect varies from source to source: a random-effects meta-analysis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from wmdl.data.labels import listing
from wmdl.exceptions import Argument, NotEstimableError
from wmdl.inference.population import own_population
from wmdl.inference.regression import ROUNDING, LinearFit
from wmdl.inference.results import Effect, show_numbers
from wmdl.inference.scores import NEGLIGIBLE_SHARE, Scores
from wmdl.inference.support import check_request

MIN_SOURCES = 3  # so that a spread is left when one is left out
SPREAD_QUANTILES = 200  # they fix a 95% prediction interval of three sources to within 1%


class RandomEffects(NamedTuple):
    """Independent estimates whose true values are drawn from one normal distribution."""

    estimates: np.ndarray
    variances: np.ndarray

    def pool(self, between: float) -> tuple[float, float, float]:
        """Given the variance between sources: the mean, its variance, and Cochran's Q."""
        weight = 1 / (self.variances + between)
        mean = weight @ self.estimates / weight.sum()
        return mean, 1 / weight.sum(), weight @ (self.estimates - mean) ** 2

    def between_variance(self, q: float | None = None) -> float:
        """The variance at which Q equals `q`: by default its mean, as in Paule and Mandel."""
        q = len(self.estimates) - 1 if q is None else q
        if self.pool(0)[2] <= q:
            return 0.0
        most = 2 * len(self.estimates) * self.estimates.var() / q
        return most * optimize.brentq(lambda part: self.pool(part * most)[2] - q, 0, 1)

    def between_quantiles(self, shares: np.ndarray) -> np.ndarray:
        """Confidence limits for that variance, from Q's chi-square distribution (Q-profile)."""
        values = special.chdtri(len(self.estimates) - 1, shares)
        return np.array([self.between_variance(q) for q in values])

    def mean(self, level: float) -> dict[str, Any]:
        """The mean with Hartung and Knapp's interval, and the SD between sources.

        Sources that agree by chance would make that interval narrower than if they were known to
        agree. The interval for one common effect is then used.
        """
        degrees, between = len(self.estimates) - 1.0, self.between_variance()
        mean, variance, q = self.pool(between)
        student = degrees, np.sqrt(variance * q / degrees)
        common = np.inf, np.sqrt(self.pool(0)[1])
        reach, degrees, error = max(
            (special.stdtrit(degrees, (1 + level) / 2) * error, degrees, error)
            for degrees, error in (student, common)
        )
        return {
            "estimate": float(mean),
            "std_error": float(error),
            "ci_lower": float(mean - reach),
            "ci_upper": float(mean + reach),
            "p_value": float(2 * special.stdtr(degrees, -abs(mean) / error)),
            "sd": float(np.sqrt(between)),
        }

    def prediction(self, level: float) -> tuple[float, float]:
        """The limits for a new source's true effect, averaged over all plausible spreads.

        Taking the estimated spread for the true one covers too seldom when it may well be zero
        (Nagashima, Noma and Furukawa, 2019).
        """
        between = self.between_quantiles((np.arange(SPREAD_QUANTILES) + 0.5) / SPREAD_QUANTILES)
        mean, variance, _ = np.array([self.pool(value) for value in between]).T
        sd = np.sqrt(between + variance)

        def quantile(share: float) -> float:
            each = mean + special.ndtri(share) * sd
            return optimize.brentq(
                lambda x: special.ndtr((x - mean) / sd).mean() - share,
                (each - sd).min(),
                (each + sd).max(),
                xtol=1e-9 * sd.min(),
            )

        return quantile((1 - level) / 2), quantile((1 + level) / 2)


@dataclass(frozen=True, repr=False, eq=False)
class BetweenSources:
    """The average effects of the sources, taken as a sample of all sources like them.

    Attributes
    ----------
    mean : Effect
        The effect in the average source. Its `note` names the sources that were left out.
    sd, sd_lower, sd_upper : float
        The standard deviation of the sources' true effects, and its interval.
    i_squared : float
        The share of the estimates' variation that is beyond chance, from 0 to 1.
    prediction_lower, prediction_upper : float
        The interval for the true average effect in a new source.
    sources : DataFrame
        Each source's `estimate`, the steadied `std_error` by which it is weighed, and its `weight`
        in the mean.
    leave_one_out : DataFrame
        The mean, its interval and `sd` without each source in turn.
    """

    mean: Effect
    sd: float
    sd_lower: float
    sd_upper: float
    i_squared: float
    prediction_lower: float
    prediction_upper: float
    sources: pd.DataFrame

    @cached_property
    def leave_one_out(self) -> pd.DataFrame:
        columns = self.sources["estimate"].to_numpy(), self.sources["std_error"].to_numpy() ** 2
        rows = [
            RandomEffects(*np.delete(columns, source, axis=1)).mean(self.mean.level)
            for source in range(len(self.sources))
        ]
        return pd.DataFrame(rows, index=self.sources.index)

    def __repr__(self) -> str:
        values = self.sd, self.sd_lower, self.sd_upper, self.prediction_lower, self.prediction_upper
        sd, least, most, lower, upper = show_numbers(values, self.mean.std_error)
        return (
            f"The mean effect of {len(self.sources):,} sources is {self.mean.interval()}. "
            f"Their effects have an SD of {sd} ({least} to {most}), and I squared is "
            f"{self.i_squared:.0%}. The {100 * self.mean.level:g}% prediction interval for a new "
            f"source is {lower} to {upper}. {self.mean.note}"
        ).strip()


def between_sources(scores: Scores, level: float) -> BetweenSources:
    check_request(scores, level)
    _check_independent(scores)
    if not np.ptp(scores.data.outcome_range):
        raise NotEstimableError("The outcome never varies, so the sources cannot be weighed.")
    labels, fits, size = scores.data.labels.rename("source"), {}, 0
    for source in range(len(labels)):
        try:
            population = own_population(scores, source)
        except NotEstimableError:
            continue
        if population.estimable():  # A source whose outcome never varies gets the others' noise.
            fits[source], size = population.mean(), size + int(population.members.sum())
    if len(fits) < MIN_SOURCES:
        raise NotEstimableError(
            "The spread between sources needs {needed} sources with an estimate of their own; "
            "there are {found}. That takes overlap, and two rows or clusters in each arm.",
            needed=MIN_SOURCES,
            found=len(fits),
        )
    estimates = np.array([fit.coef[0] for fit in fits.values()])
    rounding = (ROUNDING * np.ptp(scores.data.outcome_range)) ** 2
    model = RandomEffects(estimates, np.fmax(_steadied_variances(list(fits.values())), rounding))
    mean, left_out = model.mean(level), labels.delete(list(fits))
    sd, q = mean.pop("sd"), model.pool(0)[2]
    note = f"Left out source {listing(left_out, 5)}, with no estimate." if len(left_out) else ""
    weight = 1 / (model.variances + sd**2)
    table = {
        "estimate": estimates,
        "std_error": model.variances**0.5,
        "weight": weight / sum(weight),
    }
    sd_lower, sd_upper = model.between_quantiles(np.array([1 - level, 1 + level]) / 2) ** 0.5
    return BetweenSources(
        Effect(**mean, n=size, level=level, population="the average source", note=note),
        sd,
        float(sd_lower),
        float(sd_upper),
        float(1 - (len(fits) - 1) / max(q, len(fits) - 1)),
        *model.prediction(level),
        pd.DataFrame(table, index=labels[list(fits)]),
    )


def _check_independent(scores: Scores) -> None:
    data = scores.data
    if data.groups is None:
        return
    shared = pd.Series(data.source).groupby(data.groups).transform("nunique") > 1
    if shared.mean() > NEGLIGIBLE_SHARE:
        raise NotEstimableError(
            "{share:.0%} of the rows share a cluster with another source, or are copies of its "
            "rows, so the sources' estimates are not independent. If {groups} reuses its ids in "
            "each source, give each cluster an id of its own.",
            share=shared.mean(),
            groups=Argument("groups"),
        )


def _steadied_variances(fits: list[LinearFit]) -> np.ndarray:
    """Each estimate's variance, shrunk towards what its design and the other sources suggest.

    A small source's own variance is noisy, and with 0/1 or skewed outcomes it moves with the
    estimate. Weighing by it would bias the mean and invent a spread. So a source keeps its own
    level of noise only as far as those levels differ beyond chance (empirical Bayes).
    """
    parts = [fit.parts[0] for fit in fits]
    design = np.array([part.expected_covariance().item() for part in parts])
    squares = [
        (part.errors @ part.to_coef.T) ** 2 / d for part, d in zip(parts, design, strict=True)
    ]
    noise, error = np.array([(terms.sum(), (terms**2).sum()) for terms in squares]).T
    degrees = np.array([part.degrees(np.ones(1)) for part in parts])
    usual, error = np.average(noise, weights=degrees), np.mean(degrees * error) / degrees
    spread = max(np.average((noise - usual) ** 2 - error, weights=degrees), 0)
    return design * (usual + spread / (spread + error) * (noise - usual))
