"""Linear and logistic ridge models that choose their own penalties from the evidence."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import expit

LEVEL_SD = 2.0  # of the prior on a logistic intercept, which keeps tiny samples off 0 and 1
EVIDENCE_STEPS = 8
# Each column's prior variance is drawn to the common one as if by this many more columns.
COMMON_PULL = 0.02
LOGISTIC_SHRINKAGE = 1.5  # shrinks harder: noise in a propensity inflates every weight


@dataclass(frozen=True)
class Linear:
    """A fitted linear function."""

    intercept: float
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef + self.intercept


def moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and SD. A constant column gets an infinite SD, which zeroes it."""
    mean = X.mean(axis=0)
    scale = np.sqrt(np.square(X - mean).mean(axis=0))
    return mean, np.where(scale > 1e-11 * np.abs(mean), scale, np.inf)


def noise_level(residual: np.ndarray, weight: np.ndarray) -> float:
    """The expected fall in weighted squared error from one useless term, whatever the weights."""
    pull = weight * residual
    return float(pull @ pull / weight.sum())


def _update_prior(coef: np.ndarray, determined: np.ndarray, shrinkage: float = 1) -> np.ndarray:
    """MacKay's fixed point for the prior variances, with a pull to their common value."""
    size = np.square(coef) / shrinkage
    pull = COMMON_PULL / len(coef)
    return (size + pull * size.sum() + 1e-18) / (determined + pull * determined.sum() + 1e-9)


def fit_ridge(X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Linear:
    """Weighted ridge regression with one penalty a column."""
    weight = weight / weight.mean()
    n, p = X.shape
    centre, level = weight @ X / n, float(weight @ y / n)
    root = np.sqrt(weight)
    scaled, target = (X - centre) * root[:, None], (y - level) * root
    gram, total = scaled.T @ scaled, float(target @ target)
    scale = np.sqrt(gram.diagonal() / n)
    scale = np.where(scale > 1e-11 * np.abs(centre), scale, np.inf)
    if n < 3 or total <= 0:
        return Linear(level, np.zeros(p))
    gram = gram / np.outer(scale, scale)
    cross = scaled.T @ target / scale / np.sqrt(total / n)
    inflation = noise_level(y - level, weight) * n / total
    prior, noise = np.full(p, 0.5 / p), inflation
    for _ in range(EVIDENCE_STEPS):
        penalty = noise / prior + 1e-9 * n
        # The inverse is root.T @ root. LAPACK is called directly, as this runs thousands of times.
        root = dtrtri(dpotrf(gram + np.diag(penalty), lower=True)[0], lower=True)[0]
        coef = (root @ cross) @ root
        determined = np.maximum(1 - penalty * np.square(root).sum(axis=0), 0)
        error = max(n - coef @ (2 * cross - gram @ coef), 1e-12)
        noise = inflation * error / max(n - 1 - determined.sum(), 1)
        prior = _update_prior(coef, determined)
    coef = coef * np.sqrt(total / n) / scale
    return Linear(level - float(centre @ coef), coef)


def fit_logistic(
    X: np.ndarray, share: np.ndarray, offset: np.ndarray, trials: np.ndarray | float = 1.0
) -> Linear:
    """Logistic ridge regression of a `share` of `trials`; returns the log odds beyond `offset`."""
    mean, scale = moments(X)
    design = np.column_stack([np.ones(len(X)), (X - mean) / scale])
    prior = np.concatenate([[LEVEL_SD**2], np.full(X.shape[1], 0.5 / X.shape[1])])
    coef = np.zeros(len(prior))

    def loss(coef: np.ndarray) -> tuple[float, np.ndarray]:
        odds = offset + design @ coef
        misfit = (trials * np.logaddexp(0, odds)).sum() - (trials * share) @ odds
        return misfit + coef @ (coef / prior) / 2, odds

    best, odds = loss(coef)
    for _ in range(EVIDENCE_STEPS):
        p = expit(odds)
        inverse = np.linalg.inv((design.T * (trials * p * (1 - p))) @ design + np.diag(1 / prior))
        step = inverse @ (design.T @ (trials * (share - p)) - coef / prior)
        # A full Newton step overshoots when the offset is far from the data.
        while (trial := loss(coef + step))[0] > best + 1e-6:
            step /= 2
        coef, odds = coef + step, trial[1]
        determined = np.maximum(1 - inverse.diagonal() / prior, 0)
        before = coef @ (coef / prior) / 2
        prior[1:] = np.clip(_update_prior(coef[1:], determined[1:], LOGISTIC_SHRINKAGE), 1e-9, 100)
        best = trial[0] - before + coef @ (coef / prior) / 2
    slopes = coef[1:] / scale
    return Linear(float(coef[0] - mean @ slopes), slopes)
