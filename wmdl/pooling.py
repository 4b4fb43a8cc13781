"""Partial pooling: how each source departs from a model that all sources share."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from wmdl.arrays import split_by
from wmdl.data.dataset import Dataset
from wmdl.learners.ridge import noise_level
from wmdl.parallel import in_threads
from wmdl.stack import (
    PER_SOURCE,
    THOROUGH,
    Blend,
    Member,
    best_shares,
    error_products,
    fit_blend,
)

MIN_OWN_ROWS = 16
PRIOR_ROWS = 100  # a source's blend leans on the other sources' as if on this many rows of its own
# Log odds, before the data speak, that a source departs when no other does. Lower would suit
# sources that agree; higher, sources that differ by a few standard errors.
PRIOR_LOG_ODDS = -3.0
# Log odds for each noise level gained. A fresh sample would give 1/2, but folds share their rows.
LOG_ODDS_PER_GAIN = 0.4
# A model that gains nothing counts against its source's departing, or belief could only ever rise.
LOG_ODDS_OF_NO_GAIN = -1.0
BELIEF_STEPS = 10
MIN_BELIEF = 0.1  # A less likely model is not worth its time at predict.


def sums_by_fold(values: np.ndarray, cell: np.ndarray, count: int, fold: np.ndarray) -> np.ndarray:
    """Sums of shape (count, folds + 1): without each fold in turn, and last over all rows."""
    width = int(fold.max()) + 2
    sums = np.bincount(cell * width + fold, values, count * width).reshape(count, width)
    return sums.sum(axis=1, keepdims=True) - sums


def sums_by_source(values: np.ndarray, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each source's sum, and its standard error, which allows for clusters."""
    source, count = data.source, len(data.labels)
    total = np.bincount(source, values, count)
    centred = values - (total / np.bincount(source))[source]
    variance = np.bincount(source, np.square(centred), count)
    if data.groups is not None:
        cells, cell = np.unique(data.groups * np.int64(count) + source, return_inverse=True)
        clustered = np.bincount(cells % count, np.square(np.bincount(cell, centred)), count)
        variance = np.maximum(variance, clustered)  # a few clusters can understate it
    return total, np.sqrt(variance) + 1e-150


def shrunken_levels(
    residual: np.ndarray,
    weight: np.ndarray,
    codes: np.ndarray,
    fold: np.ndarray,
    expected: bool = True,
    terms: int = 1,
) -> np.ndarray:
    """The mean residual of each code, shrunk as a random effect; shaped as by `sums_by_fold`.

    The variance between codes is DerSimonian and Laird's (1986). Unless differences are `expected`,
    they count by the probability that they are real. `terms` is how many numbers have been fitted
    to each code's rows: two for an effect, since the outcome's level came first.
    """
    count = int(codes.max()) + 1
    total = sums_by_fold(weight, codes, count, fold)
    mean = sums_by_fold(weight * residual, codes, count, fold) / (total + 1e-300)
    n_rows, sizes = np.count_nonzero(weight), np.bincount(codes, weight > 0)
    freedom, spare = np.count_nonzero(sizes) - 1, (sizes - terms).clip(0).sum()
    if freedom < 1 or spare < 1:
        return np.zeros_like(mean)
    noise = noise_level(residual - mean[codes, -1], weight) * n_rows / spare + 1e-300
    size, centre = total[:, -1], np.average(mean[:, -1], weights=total[:, -1])
    ratio = size @ np.square(mean[:, -1] - centre) / (noise * freedom)
    if ratio <= 1:
        return np.zeros_like(mean)
    between = (ratio - 1) * noise * freedom / (size.sum() - size @ size / size.sum())
    if not expected:
        mean *= expit(PRIOR_LOG_ODDS + freedom * (ratio - 1 - np.log(ratio)) / 2)
    return mean * between * total / (between * total + noise)


@dataclass(frozen=True)
class Departures:
    """For each source, a shrunken level plus, where the data ask for one, a model of its own."""

    levels: np.ndarray  # (K, folds + 1)
    blends: list[Blend]
    belief: np.ndarray  # (K,) the probability that the source needs its own model

    def predict(self, X: np.ndarray, source: np.ndarray, fold: np.ndarray | None) -> np.ndarray:
        """Each row's departure in the source given for it; out of fold if `fold` is given."""
        departure = self.levels[source, -1 if fold is None else fold]
        for code, rows in enumerate(split_by(source)):
            if len(rows) and (blend := self.blends[code]).parts:
                departure[rows] += (
                    blend(X[rows]) if fold is None else blend.out_of_fold(X[rows], fold[rows])
                )
        return departure


def fit_departures(
    members: Sequence[Member],
    design: Callable[[int], np.ndarray],
    residual: np.ndarray,
    weight: np.ndarray,
    data: Dataset,
    fold: np.ndarray,
    sources: Sequence[int],
    n_jobs: int,
    expected: bool,
    thorough: Container[int] = (),
    terms: int = 1,
) -> tuple[Departures, np.ndarray]:
    """Fit the sources' own models to `residual`; also return their out-of-fold predictions.

    A source's features are `design(source)`.
    Unless departures are `expected`, a model counts by the probability that its gain is real.
    Only the sources in `thorough` get the full effort. `terms` is as in `shrunken_levels`.
    """
    levels = shrunken_levels(residual, weight, data.source, fold, expected, terms)
    level = levels[data.source, fold]
    own, blends = level.copy(), [Blend() for _ in data.labels]

    def fit_source(source: int, n_jobs: int) -> None:
        rows = data.source_rows[source]
        effort = THOROUGH if source in thorough else PER_SOURCE
        blends[source], own[rows] = fit_blend(
            members, design(source), residual[rows], weight[rows], fold[rows], effort, n_jobs
        )

    sources = for_each_source(fit_source, data, fold, sources, n_jobs)
    shares, belief = np.zeros((2, len(data.labels)))
    if sources:
        errors = source_errors(np.array([level, own]), residual, weight, data, sources)
        shares[sources] = shares_by_source(errors)[:, 1]
        change, left = shares[data.source] * (own - level), residual - level
        gain, error = sums_by_source(weight * change * (2 * left - change), data)
        # Equal to the gain in noise levels if the noise is even, and less if a few rows drive it.
        evidence = np.square(np.minimum(2 * gain.clip(0) / error, 100))
        belief[sources] = 1 if expected else _belief(evidence[sources])
        shares *= belief
    blends = [blend.scaled(share) for blend, share in zip(blends, shares, strict=True)]
    fitted = level + shares[data.source] * (own - level)
    return Departures(levels * (1 - shares[:, None]), blends, belief), fitted


def for_each_source(
    fit: Callable[[int, int], None],
    data: Dataset,
    fold: np.ndarray,
    sources: Iterable[int],
    n_jobs: int,
) -> list[int]:
    """Call `fit(source, n_jobs)` for the sources big enough for a model, and return those."""
    size = {s: len(data.source_rows[s]) for s in sources}
    able = [s for s in size if size[s] >= MIN_OWN_ROWS and np.ptp(fold[data.source_rows[s]])]
    # A large source is split among the threads by fold, and the others by source.
    dominant = [s for s in able if size[s] > len(fold) / 4]
    for source in dominant:
        fit(source, n_jobs)
    in_threads(lambda s: fit(s, 1), [s for s in able if s not in dominant], n_jobs)
    return able


def source_errors(
    predictions: np.ndarray, y: np.ndarray, weight: np.ndarray, data: Dataset, sources: list[int]
) -> np.ndarray:
    """Each source's `error_products` for the candidates, in units of its noise level."""
    errors = []
    for source in sources:
        rows = data.source_rows[source]
        products = error_products(predictions[:, rows], y[rows], weight[rows])
        best = predictions[products.diagonal().argmin(), rows]
        errors.append(products / (noise_level(y[rows] - best, weight[rows]) or 1))
    return np.array(errors)


def shares_by_source(errors: np.ndarray) -> np.ndarray:
    """Each source's best blend of the candidates, leaning on what suits the sources at large."""
    least = errors.diagonal(axis1=1, axis2=2).min(axis=1)
    prior = PRIOR_ROWS * errors.sum(axis=0) / (least.sum() or 1)
    return np.array([best_shares(products + prior) for products in errors])


def _belief(gains: np.ndarray) -> np.ndarray:
    """The probability that each source departs; the share that do is learnt from them all."""
    # Any one source may be the odd one out, but among many that agree it is less likely to be.
    belief, least = (
        np.zeros(len(gains)),
        min(expit(PRIOR_LOG_ODDS - LOG_ODDS_OF_NO_GAIN), 1 / len(gains)),
    )
    for _ in range(BELIEF_STEPS):
        others = (belief.sum() - belief) / (len(gains) + 1)
        belief = expit(logit(others.clip(least)) + LOG_ODDS_OF_NO_GAIN + LOG_ODDS_PER_GAIN * gains)
    return np.where(belief > MIN_BELIEF, belief, 0)
