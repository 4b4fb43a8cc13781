"""Weights that make the rows of the sources stand for another population."""

from itertools import combinations

import numpy as np
from scipy import optimize, special

from wmdl.data.thinning import representative, spread
from wmdl.exceptions import NotEstimableError
from wmdl.inference.support import MAX_Z_SCORE, SEARCH_ROWS

MAX_FEATURES = 30  # each one that is balanced costs some precision
MAX_CROSSED_COLUMNS = 8  # their 28 products about fill those places
ROWS_PER_FEATURE = 15  # the usual allowance for a regression that must not overfit
MAX_CELLS = 20_000_000  # rows times features: the regression holds several such arrays
MIN_PENALTY = 0.002  # keeps the tilt finite where exact balance is impossible
MAX_IMBALANCE = 0.5  # in SDs; beyond it the regression would extrapolate, not adjust
MIN_EFFECTIVE_ROWS = 4  # two for each arm, as any standard error needs
FALSE_ALARM = 1e-3  # the chance of paying in precision to balance gaps that are only noise


def balance_features(
    population: np.ndarray,
    evidence: np.ndarray,
    population_weight: np.ndarray | float = 1.0,
    evidence_weight: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The standardised covariates, squares and products on which the two samples differ most.

    The covariates that find no place among them may count as one more feature.
    """
    ours, theirs = samples = [
        X[representative(np.ones(len(X)) * weight, SEARCH_ROWS)]
        for X, weight in ((population, population_weight), (evidence, evidence_weight))
    ]
    varying = np.flatnonzero(np.ptp(theirs, axis=0) > 0)
    gap = np.abs(ours.mean(axis=0) - theirs.mean(axis=0))[varying] / theirs.std(axis=0)[varying]
    columns = varying[np.argsort(-gap, kind="stable")[:MAX_FEATURES]]
    ours, theirs, centre = ours[:, columns], theirs[:, columns], ours[:, columns].mean(axis=0)
    scale = theirs.std(axis=0)
    binary = ((theirs == theirs.min(axis=0)) | (theirs == theirs.max(axis=0))).all(axis=0)
    # A feature is the product of two columns, where -1 stands for the constant.
    pairs = [(j, -1) for j in range(len(columns))] + [
        (j, j) for j in np.flatnonzero(~binary).tolist()
    ]
    pairs += combinations(range(min(len(columns), MAX_CROSSED_COLUMNS)), 2)

    def features(X: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
        values = np.asfortranarray((X - centre) / scale)
        capped, out = (
            values.clip(-MAX_Z_SCORE, MAX_Z_SCORE),
            np.empty((len(X), len(pairs)), order="F"),
        )
        for k, (i, j) in enumerate(pairs):
            out[:, k] = values[:, i] if j < 0 else capped[:, i] * capped[:, j] / 2
        return out

    mean = features(ours, pairs).mean(axis=0)
    gap = np.abs(features(theirs, pairs).mean(axis=0) - mean)
    room = min(MAX_FEATURES, len(evidence) // ROWS_PER_FEATURE, MAX_CELLS // len(evidence))
    chosen = np.argsort(-gap, kind="stable")[: max(room, 2)]
    pairs = [pairs[k] for k in chosen]
    ours, theirs = (features(X[:, columns], pairs) - mean[chosen] for X in (population, evidence))
    others = varying[~np.isin(varying, [columns[i] for i, j in pairs if j < 0])]
    if (direction := _direction_of_shift(samples[0], samples[1], others)) is None:
        return ours, theirs
    wanted, seen = population @ direction, evidence @ direction
    centre = np.average(wanted, weights=np.ones(len(wanted)) * population_weight)
    wanted, seen = ((index - centre) / seen.std() for index in (wanted, seen))
    return np.column_stack([ours, wanted]), np.column_stack([theirs, seen])


def _direction_of_shift(
    population: np.ndarray, evidence: np.ndarray, columns: np.ndarray
) -> np.ndarray | None:
    """The coefficients that sum these columns' gaps, if together the gaps are beyond chance.

    Many gaps that are each too small to be chosen can add up to a large one.
    """
    ours, theirs = population[:, columns], evidence[:, columns]
    gap, direction = ours.mean(axis=0) - theirs.mean(axis=0), np.zeros(evidence.shape[1])
    direction[columns] = gap / theirs.var(axis=0)
    statistic = gap @ direction[columns] / (1 / len(ours) + 1 / len(theirs))
    return direction if _beyond_chance(statistic, len(columns)) else None


def match_levels(base: np.ndarray, population: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Rescale `base` so that each level of a category has its share of the population.

    This is post-stratification, for more levels than could be balanced as features. The levels
    are coded from 0. Rows of the population whose level the evidence lacks count for all levels.
    """
    held = np.bincount(evidence, minlength=population.max() + 1)
    wanted = np.bincount(population, minlength=len(held)) * (held > 0)
    table = np.array([wanted, held])[:, held > 0]
    if table.shape[1] <= MAX_FEATURES or not wanted.any():
        return base
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    if not _beyond_chance((np.square(table - expected) / expected).sum(), table.shape[1] - 1):
        return base
    share = base / np.bincount(evidence, base)[evidence]
    return wanted[evidence] * share + (len(population) - wanted.sum()) * base / base.sum()


def _beyond_chance(chi_square: float, degrees: int) -> bool:
    return degrees > 0 and bool(special.chdtrc(degrees, chi_square) < FALSE_ALARM)


def balancing_weights(features: np.ndarray, base: np.ndarray, population: str) -> np.ndarray:
    """Tilt `base` until the features have mean zero (entropy balancing, Hainmueller 2012).

    The weights have mean 1. With `base` the information I_s(X), they estimate the efficient
    weights f_target(X) I_s(X) / sum_k n_k f_k(X) I_k(X) without a model for each source.
    """
    log_base = np.log(np.maximum(base, np.finfo(float).tiny))
    some = spread(len(base), SEARCH_ROWS)
    sample, log_sample = features[some], log_base[some]
    penalty = max(features.shape[1] / len(sample), MIN_PENALTY)

    def dual(tilt: np.ndarray) -> tuple[float, np.ndarray]:
        exponent = log_sample + sample @ tilt
        weight = np.exp(exponent - exponent.max())
        value = exponent.max() + np.log(weight.sum()) + penalty * tilt @ tilt / 2
        return value, weight @ sample / weight.sum() + penalty * tilt

    tilt = np.zeros(features.shape[1])
    if len(tilt):
        tilt = optimize.minimize(dual, tilt, jac=True, method="L-BFGS-B").x
    weight = special.softmax(log_base + features @ tilt)
    imbalance, effective = np.abs(weight @ features).max(initial=0), 1 / (weight @ weight)
    if imbalance > MAX_IMBALANCE or effective < MIN_EFFECTIVE_ROWS:
        raise NotEstimableError(
            "Too few rows of the sources resemble {population}: the best weighting keeps "
            "{effective:.0f} effective rows and leaves a covariate {imbalance:.1f} SDs apart. "
            "Add a source that covers it, or choose a population nearer to the sources.",
            population=population,
            effective=effective,
            imbalance=imbalance,
        )
    return weight * len(weight)
