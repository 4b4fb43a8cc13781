"""The posterior of a linear model in which each group departs from the first few coefficients.

The prior variances are found by MacKay's (1992) fixed point. Their own prior vanishes at zero
(Chung et al., 2013), so what the data cannot rule out stays possible and the posterior never
collapses.
"""

from dataclasses import dataclass

import numpy as np

STEPS = 15  # The variances start large, so stopping early errs on the wide side.
AVOIDANCE = 0.1  # twice the power of the variance with which its prior rises from zero
POOLING = 2.0  # A block's variance is pulled to its family's as if by so many coefficients.
FLAT = 100.0  # times the expected size: the variance of the constant


@dataclass(frozen=True)
class Posterior:
    """For d terms, of which the first q depart in each of K groups."""

    mean: np.ndarray  # (d,) of the shared coefficients
    covariance: np.ndarray  # (d, d)
    # Given the shared coefficients b, a group's departure is normal with mean offset - pull @ b.
    offset: np.ndarray  # (K, q)
    pull: np.ndarray  # (K, q, d)
    spread: np.ndarray  # (K, q, q) its covariance

    def __call__(self, terms: np.ndarray, group: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of a group's function, at rows with these terms."""
        first = terms[:, : self.offset.shape[1]]
        shared = terms - first @ self.pull[group]
        variance = (shared @ self.covariance * shared).sum(axis=1)
        variance += (first @ self.spread[group] * first).sum(axis=1)
        return shared @ self.mean + first @ self.offset[group], variance


def fit_posterior(
    total: np.ndarray, by_group: np.ndarray, family: np.ndarray, block: np.ndarray, size: float
) -> Posterior:
    """Fit to the products of the terms and, last, the response, all in units of the noise.

    `total` has shape (d + 1, d + 1), and `by_group` holds each group's first q rows of it. The
    function's mean square is expected to be about `size` or less. The first term is the constant.
    Each `family` of terms has a variance, from which each `block` in it may stray.
    """
    n_groups, q = by_group.shape[:2]
    # The departures in the terms of one family are a kind, with a variance of its own.
    kind, count = family[:q], np.bincount(family).clip(1)
    kind_count = np.bincount(kind).clip(1)
    of_family, of_kind = size / count / len(count), size / kind_count / len(count)
    prior = of_family[family]
    for _ in range(STEPS):
        prior[0] = FLAT * size
        fit = _given_variances(total, by_group, prior, of_kind[kind])
        square, known = fit.mean**2, 1 - np.diag(fit.covariance) / prior
        relative = prior / of_family[family]
        of_family = _update(of_family, family, square / relative, known, size / count)
        by_block = np.bincount(
            block, square + POOLING * of_family[family] / np.bincount(block)[block]
        )
        prior = (by_block / (np.bincount(block, known) + POOLING))[block]

        square = np.square(fit.offset - fit.pull @ fit.mean).sum(axis=0)
        variance = np.einsum("kqq->q", fit.spread) + (fit.pull @ fit.covariance * fit.pull).sum(
            (0, 2)
        )
        known = n_groups - variance / of_kind[kind]
        of_kind = _update(of_kind, kind, square, known, size / kind_count)
    return fit


def _update(
    variance: np.ndarray, codes: np.ndarray, square: np.ndarray, known: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """A step towards each variance's mode, under a gamma prior whose own mode is `most`."""
    square, known = (np.bincount(codes, values, len(variance)) for values in (square, known))
    return (square + AVOIDANCE * variance) / (known + AVOIDANCE * variance / most)


def _given_variances(
    total: np.ndarray, by_group: np.ndarray, shared: np.ndarray, departure: np.ndarray
) -> Posterior:
    """With the departures integrated out, the shared part is an ordinary Bayesian regression."""
    spread = np.linalg.inv(by_group[:, :, : len(departure)] + np.diag(1 / departure))
    response = spread @ by_group
    left = total - np.tensordot(by_group, response, ([0, 1], [0, 1]))
    covariance = np.linalg.inv(left[:-1, :-1] + np.diag(1 / shared))
    mean = covariance @ left[:-1, -1]
    return Posterior(mean, covariance, response[..., -1], response[..., :-1], spread)
