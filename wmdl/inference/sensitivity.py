"""How strong a hidden confounder must be to explain the effect away.

Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis (2022), "Long story short", show that its bias
is at most S * sqrt(y * d / (1 - d)). Here y is the share of the outcome's residual variance that it
explains, and d is the share of the mean squared weight that is lost by not knowing it. S squared is
the residual variance times the mean squared weight, which the data show.
"""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from wmdl.inference.averages import average_effect
from wmdl.inference.benchmarks import strengths_if_hidden
from wmdl.inference.implied import outcome_weights
from wmdl.inference.population import Population, choose_population
from wmdl.inference.regression import LinearFit, Sampling, regress
from wmdl.inference.results import Effect
from wmdl.inference.scores import Scores
from wmdl.inference.support import sentences
from wmdl.parallel import one_blas_thread

ALL_RANDOMISED = (
    "The propensity is known, as in a randomised trial, so nothing hidden can confound the "
    "treatment. These figures apply only if the assignment was broken."
)
SOME_RANDOMISED = (
    "Rows with a known propensity cannot be confounded, so the strengths refer to the other "
    "{rows:,} rows, which hold {share:.0%} of the weight."
)


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity:
    """What hidden confounding could do to an average effect.

    A confounder's strength is two shares. `outcome` is the share of the outcome's unexplained
    variance that it explains. `treatment` is the share of the mean squared weight (the precision
    with which the treatment could be predicted) that is lost by not knowing it.

    Attributes
    ----------
    effect : Effect
        The estimate if nothing is hidden.
    robustness_value : float
        A confounder whose two shares are both below this cannot bring the estimate to zero.
    interval_robustness_value : float
        The same for the nearer limit of the interval; 0 if the interval already holds zero.
    benchmarks : DataFrame
        For each covariate, strongest first: the `outcome` and `treatment` shares that it would
        have if it were hidden, the `bias` that a confounder so strong could cause, the bounds
        `lower` and `upper` on the effect, and their outer limits `ci_lower` and `ci_upper`.
    randomised : bool
        Whether the propensity was known in every row.
    note : str
        What follows from known propensities; empty if there were none.
    """

    effect: Effect
    randomised: bool
    note: str
    _scale: float = field(repr=False)  # S
    _covariance: np.ndarray = field(repr=False)  # of the estimates of the effect and of S
    _strengths: pd.DataFrame = field(repr=False)

    def bounds(self, outcome: float, treatment: float | None = None) -> pd.DataFrame:
        """Bound the effect, given a hidden confounder of at most this strength.

        Parameters
        ----------
        outcome, treatment : float
            The two shares, from 0 to below 1. By default `treatment` equals `outcome`.

        Returns
        -------
        DataFrame
            The rows "lower" and "upper", with `estimate`, `std_error`, `ci_lower` and `ci_upper`.
        """
        treatment = outcome if treatment is None else treatment
        for name, share in (("outcome", outcome), ("treatment", treatment)):
            if not (isinstance(share, Real) and 0 <= share < 1):
                raise ValueError(f"{name} must be a share from 0 to below 1, but is {share!r}.")
        shifts = np.array([-1, 1]) * _factor(outcome, treatment)
        return pd.DataFrame(self._shifted(shifts), pd.Index(["lower", "upper"], name="bound"))

    @property
    def robustness_value(self) -> float:
        return _equal_shares(self._factor_to_zero())

    @property
    def interval_robustness_value(self) -> float:
        effect, most = self.effect, self._factor_to_zero()
        if not (effect.ci_lower > 0 or effect.ci_upper < 0):
            return 0.0
        if np.isinf(most):
            return 1.0
        sign, limit = (-1, "ci_lower") if effect.estimate > 0 else (1, "ci_upper")
        root = optimize.brentq(lambda factor: self._shifted(sign * factor)[limit], 0, 2 * most)
        return _equal_shares(root)

    @property
    def benchmarks(self) -> pd.DataFrame:
        factor = _factor(*self._strengths[["outcome", "treatment"]].to_numpy().T)
        lower, upper = self._shifted(-factor), self._shifted(factor)
        table = self._strengths.assign(
            bias=factor * self._scale,
            lower=lower["estimate"],
            upper=upper["estimate"],
            ci_lower=lower["ci_lower"],
            ci_upper=upper["ci_upper"],
        )
        return table.sort_values("bias", ascending=False, kind="stable")

    def verdict(self) -> str:
        """The robustness values and the strongest benchmark, in a few sentences."""
        limit, strongest = self.interval_robustness_value, self.benchmarks.iloc[0]
        interval = f"{limit:.1%} would bring its interval to zero"
        text = (
            f"To explain the effect away, a hidden confounder must explain "
            f"{self.robustness_value:.1%} of what is left of both the outcome and the treatment; "
            f"{interval if limit else 'the interval already holds zero'}."
        )
        benchmark = (
            f"One as strong as {strongest.name}, the strongest covariate ({strongest.outcome:.1%} "
            f"and {strongest.treatment:.1%}), could move the estimate to anywhere from "
            f"{strongest['lower']:.4g} to {strongest['upper']:.4g}."
        )
        return sentences(self.note, text, "" if self.randomised else benchmark)

    def __repr__(self) -> str:
        return f"{self.effect!r}\n{self.verdict()}"

    def _factor_to_zero(self) -> float:
        return abs(self.effect.estimate) / self._scale if self._scale else np.inf

    def _shifted(self, factor: Any) -> dict[str, Any]:
        """The effect plus `factor` times S, with the quantile of the effect's own interval."""
        effect, (_, shared, own) = self.effect, self._covariance[np.triu_indices(2)]
        estimate = effect.estimate + factor * self._scale
        error = np.sqrt(np.maximum(effect.std_error**2 + 2 * factor * shared + factor**2 * own, 0))
        reach = error * (effect.ci_upper - effect.estimate) / (effect.std_error or 1)
        return {
            "estimate": estimate,
            "std_error": error,
            "ci_lower": estimate - reach,
            "ci_upper": estimate + reach,
        }


def sensitivity(
    scores: Scores, source: Any, among: str | None, level: float, trim: bool
) -> Sensitivity:
    effect = average_effect(scores, source, level, trim, among)
    population = choose_population(scores, source, trim, among)
    average, rows = population.mean(), population.scored_rows
    weight = outcome_weights(population, average)
    exposed, note = _open_to_confounding(population, weight)
    share = scores.data.survey_weight[rows][exposed]
    rows, share = rows[exposed], share / share.sum()
    representer, residual = weight[exposed] / share, scores.recorded_residual[rows]

    squares = np.array([representer, residual]) ** 2
    moments = squares @ share
    scale = float(np.sqrt(moments.prod()))
    linearised = moments[::-1] @ squares / (2 * scale or 1)  # Its mean is S.
    sampling = Sampling(scores.clusters(rows), weight=share / share.mean())
    error = regress(np.ones((len(rows), 1)), linearised, sampling).parts[0]
    first, second = np.eye(2)[:, :1], np.eye(2)[:, 1:]
    parts = *(part.map(first) for part in average.parts), error.map(second)
    covariance = LinearFit(np.append(average.coef, scale), parts).covariance()
    with one_blas_thread():
        strengths = strengths_if_hidden(scores, rows, share, representer)
    return Sensitivity(effect, note == ALL_RANDOMISED, note, scale, covariance, strengths)


def _open_to_confounding(population: Population, weight: np.ndarray) -> tuple[np.ndarray, str]:
    """Those of `scored_rows` that a hidden confounder is taken to act on, and why not the rest."""
    counted = weight != 0
    data = population.scores.data
    # Nobody was randomised between a trial and the source of its external controls.
    unknown = np.isnan(data.known_propensity) | np.isin(data.source, data.source[data.external])
    exposed = counted & unknown[population.scored_rows]
    if not exposed.any():
        return counted, ALL_RANDOMISED
    if exposed.sum() == counted.sum():
        return exposed, ""
    share = weight[exposed].sum() / weight.sum()
    return exposed, SOME_RANDOMISED.format(rows=exposed.sum(), share=share)


def _factor(outcome: Any, treatment: Any) -> Any:
    return np.sqrt(outcome * treatment / (1 - treatment))


def _equal_shares(factor: float) -> float:
    """The share r for which `_factor(r, r)` is `factor`."""
    return float(2 / (1 + np.sqrt(1 + 4 / factor**2))) if factor else 0.0
