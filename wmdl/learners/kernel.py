"""Gaussian kernel ridge on a few landmarks, in a metric learnt from its own gradients."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wmdl.learners.relevance import NOISE_BAR, Scaler, relevance
from wmdl.learners.ridge import noise_level
from wmdl.learners.ties import ranking

LANDMARKS = 64
PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])
MAX_COLUMNS = len(PRIMES)
SHARPNESS = 0.4  # the sum of the inverse squared length scales
PASSES = 2
POWER = 0.75  # below 1, a direction that the first pass underrated keeps some weight
PRIORS = np.logspace(-4, 6, 41)
CHUNK = 4096


@dataclass(frozen=True)
class Kernel:
    """A fitted model."""

    scaler: Scaler
    metric: np.ndarray
    landmarks: np.ndarray
    intercept: float
    coef: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        points = self.metric @ self.scaler(X)
        chunks = np.split(points, range(CHUNK, len(X), CHUNK), axis=1)
        values = [self.coef @ similarity(self.landmarks, chunk) for chunk in chunks]
        return np.concatenate(values) + self.intercept


def fit_kernel(X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Kernel:
    """Start with a length scale a covariate, then stretch the directions in which y varies."""
    scaler, weight = Scaler.of(X), weight / weight.mean()
    scores = scaler(X)
    signal = relevance(scores, y, weight) - NOISE_BAR - np.log(len(scores))
    signal = np.sqrt(signal.clip(0)) + 1e-3
    columns = ranking(signal)[:MAX_COLUMNS]
    scores, importance, axes = scores[columns], signal[columns], np.eye(len(columns))
    design = _design(scores, y)
    for passes_left in reversed(range(PASSES)):
        metric = np.sqrt(SHARPNESS * importance / importance.sum())[:, None] * axes.T
        points, landmarks = metric @ scores, metric @ design
        basis = similarity(landmarks, points)
        intercept, coef = _solve(basis, similarity(landmarks, landmarks), y, weight)
        if passes_left:
            slopes = metric.T @ ((landmarks * coef) @ basis - points * (coef @ basis))
            spread, axes = np.linalg.eigh((slopes * weight) @ slopes.T)
            importance = spread.clip(1e-300) ** POWER
    return Kernel(scaler.take(columns), metric, landmarks, intercept, coef)


def _design(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Points spread like a normal sample with the scores' covariance. None is a training row.

    They come from Richtmyer's sequence: the fractional parts of multiples of the primes' roots.
    """
    normal = ndtri(np.outer(np.sqrt(PRIMES[: len(scores)]), np.arange(1, LANDMARKS + 1)) % 1)
    # The design turns with a column's sign, so that relabelling two levels changes no result.
    normal[scores @ np.square(y - y.mean()) < 0] *= -1
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(scores)))
    return (axes * np.sqrt(variances.clip(0))) @ axes.T @ normal


def similarity(landmarks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The Gaussian kernel, one row a landmark. Both arguments have one column a point."""
    out = 2 * landmarks.T @ points
    out -= np.square(landmarks).sum(axis=0)[:, None]
    out -= np.square(points).sum(axis=0)
    return np.exp(out, out=out)


def _solve(
    basis: np.ndarray, kernel: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[float, np.ndarray]:
    """Ridge in the kernel's norm, with the penalty that has the most evidence."""
    n = len(y)
    root = np.linalg.inv(np.linalg.cholesky(kernel + 1e-6 * np.eye(len(kernel))))
    centre, level = basis @ weight / n, weight @ y / n
    basis, target = (basis - centre[:, None]) * np.sqrt(weight), (y - level) * np.sqrt(weight)
    size, vectors = np.linalg.eigh(root @ (basis @ basis.T) @ root.T)
    size, cross = size.clip(0), vectors.T @ (root @ (basis @ target))
    total = target @ target + 1e-200
    inflation = noise_level(y - level, weight) * n / total + 1e-9
    shrunk = cross / (size + 1 / PRIORS[:, None])
    error = np.maximum(total - shrunk @ cross, 1e-9 * total)
    best = np.argmin(n * np.log(error) / inflation + np.log1p(PRIORS[:, None] * size).sum(axis=1))
    coef = root.T @ (vectors @ shrunk[best])
    return level - coef @ centre, coef
