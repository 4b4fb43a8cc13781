"""The mean outcome that a population would have in each arm.

Everyone's outcome is seen in one arm. So the mean without treatment is the mean that was seen, less
the effect on those who were treated, and the mean with treatment is that plus the average effect.
Written with the scores, these are the usual augmented inverse-probability-weighted means.
"""

from dataclasses import replace

import numpy as np

from wmdl.algorithm import of_own_arm
from wmdl.exceptions import Argument, Message
from wmdl.inference.population import Population
from wmdl.inference.regression import LinearFit, regress

TRANSPORTED = Message(
    "The arms' means assume that at equal covariates the outcomes in {target}, and not only the "
    "effect, are those of the sources.",
    target=Argument("X_target", in_python="X_target"),
)


def fit_arms(population: Population) -> LinearFit:
    """The treated and the control mean, which differ by exactly the average effect."""
    if population.evidence is None or population.external:
        treated, control = _scored_mean(population, 1), _scored_mean(population, 0)
        fit = _combined(([1, 0], treated), ([0, 1], control))
    else:
        fit = _pooled_means(population)
    # Noise can carry a rare risk below zero. Moving both means back keeps their difference.
    low, high = population.scores.data.outcome_range
    shift = max(low - fit.coef.min(), 0) + min(high - fit.coef.max(), 0)
    return replace(fit, coef=(fit.coef + shift).clip(low, high))


def arm_intervals(population: Population, level: float) -> dict[str, np.ndarray]:
    """Student intervals for the two means, or Wilson's for an outcome with two values."""
    table = fit_arms(population).intervals(level)
    low, high = population.scores.data.outcome_range
    mean, error = table["estimate"], table["std_error"]
    limits = np.array([table["ci_lower"], table["ci_upper"]])
    if population.scores.data.binary:
        span, critical = high - low, (limits[1] - mean) / error
        limits = low + span * _wilson((mean - low) / span, error / span, critical)
    lower, upper = limits.clip(low, high)
    return {"estimate": mean, "std_error": error, "ci_lower": lower, "ci_upper": upper}


def _wilson(risk: np.ndarray, error: np.ndarray, critical: np.ndarray) -> np.ndarray:
    """Wilson's limits for the number of independent rows that would give this standard error.

    The error allows for one more event and non-event, so its square is
    risk * (1 - risk) / rows + (1 - 2 * risk)^2 / rows^2.
    """
    spread = risk * (1 - risk)
    rows = (spread + np.hypot(spread, 2 * error * (1 - 2 * risk))) / (2 * error**2)
    reach = critical * np.sqrt(rows * spread + critical**2 / 4)
    return (rows * risk + critical**2 / 2 + np.array([-reach, reach])) / (rows + critical**2)


def _scored_mean(population: Population, treated: int) -> LinearFit:
    """One arm's mean, from scores for it that take the place of those for the effect."""
    scores, data = population.scores, population.scores.data
    predicted = data.y + (treated - (data.arm > 0)) * scores.own_effect
    # The chance of treatment is read off each row's own weight, so the other arm's noise cancels.
    own = scores.nuisances.own_propensity
    chance = population.arm > 0 if population.arm else of_own_arm(data.arm, own, 1 - own)
    half, external = treated - 0.5, scores.external_effect
    for_arm = scores.with_values(
        value=predicted + (treated - chance) * (scores.value - scores.own_effect),
        own_effect=predicted,
        target_effect=half * scores.target_effect,
        external_effect=None if external is None else half * external,
    )
    fit = replace(population, scores=for_arm).mean()
    # So that arm has no say in the degrees of freedom or unseen events.
    in_arm = (data.arm[population.scored_rows] > 0) == treated
    *others, scored = fit.parts
    return replace(fit, parts=(*others, replace(scored, noise=scored.noise * in_arm)))


def _pooled_means(population: Population) -> LinearFit:
    """The sources share their effect but not their outcomes, so the level is the population's."""
    data, rows, effect = population.scores.data, population.rows, population.mean()
    treated = data.arm[rows] > 0
    share = np.average(treated, weights=population.weights)
    on_treated = population.in_arm("treated").mean() if np.ptp(1 * treated) else effect
    sampling = replace(
        replace(population, evidence=None).sampling(),
        noise=np.ptp(population.scores.data.outcome_range),
        error_scale=1.0,
        treated=np.ones(len(rows), dtype=bool),  # Both arms make one mean.
    )
    untreated = regress(np.ones((len(rows), 1)), data.y[rows] - treated * on_treated.coef, sampling)
    if on_treated is effect:
        fit = _combined(([1, 1], untreated), ([1 - share, -share], effect))
    else:
        fit = _combined(([1, 1], untreated), ([1, 0], effect), ([-share, -share], on_treated))
    # The effect on the treated is out of `untreated` already; only its error was missing.
    return replace(fit, coef=fit.coef + share * on_treated.coef)


def _combined(*terms: tuple[list[float], LinearFit]) -> LinearFit:
    """Two sums of single coefficients, each given with its factor in either sum."""
    columns = [(np.array(factors)[:, None], fit) for factors, fit in terms]
    coef = np.sum([column @ fit.coef for column, fit in columns], axis=0)
    return LinearFit(coef, tuple(part.map(column) for column, fit in columns for part in fit.parts))
