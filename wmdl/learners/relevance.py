"""Standardise covariates, and rank them by how much they bear on a response."""

from dataclasses import dataclass

import numpy as np

from wmdl.data.thinning import spread
from wmdl.learners.ridge import moments, noise_level

MAX_PAIRED = 128
NOISE_BAR = 7.0  # about what one useless covariate scores
SCREEN_ROWS, SCREEN_CELLS = 20_000, 500_000
MARGIN = 0.5  # SDs past the training range, after which a non-linear model stays flat
GRID = 0.5  # That range is rounded to so many SDs, or it would give away the extreme rows' values.


@dataclass(frozen=True)
class Scaler:
    """Picks columns and turns them into standard scores, one row a column."""

    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Scaler:
        X = np.asfortranarray(X)  # NumPy reduces narrow rows very slowly
        mean, scale = moments(X)
        extremes = (np.array([X.min(axis=0), X.max(axis=0)]) - mean) / scale
        low, high = GRID * np.round(extremes / GRID)
        return cls(np.arange(X.shape[1]), mean, scale, low - MARGIN, high + MARGIN)

    def take(self, columns: np.ndarray) -> Scaler:
        return Scaler(*(values[columns] for values in vars(self).values()))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        scores = (X.T[self.columns] - self.mean[:, None]) / self.scale[:, None]
        return scores.clip(self.low[:, None], self.high[:, None]).astype(np.float32)


def relevance(scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each covariate, a chi-squared for its trend and curvature, or for its strongest pair."""
    total = weight.sum()
    y = y - weight @ y / total
    pull = (weight * y / np.sqrt(noise_level(y, weight) * total + 1e-300)).astype(np.float32)
    # The line, and a quintic in a bounded transform that outliers cannot dominate.
    basis = np.empty((len(scores), 6, len(y)), dtype=np.float32)
    basis[:, 0], basis[:, 1] = scores, np.tanh(0.6 * scores)
    for power in range(2, 6):
        np.multiply(basis[:, power - 1], basis[:, 1], out=basis[:, power])
    basis -= basis.mean(axis=2, keepdims=True)
    gram, cross = basis @ basis.transpose(0, 2, 1) / len(y), basis @ pull
    alone = (cross * np.linalg.solve(gram + 3e-4 * np.eye(6), cross[..., None])[..., 0]).sum(axis=1)
    leaders = np.argsort(-alone, kind="stable")[:MAX_PAIRED]
    paired = np.square((scores[leaders] * pull) @ scores.T)
    paired[np.arange(len(leaders)), leaders] = 0
    return np.maximum(alone, paired.max(axis=0) + 4 - np.log(len(leaders)))


def has_structure(X: np.ndarray, residual: np.ndarray, weight: np.ndarray) -> bool:
    """Whether a flexible learner is worth trying. Pure noise passes about one time in five."""
    rows = np.flatnonzero(weight)
    rows = rows[spread(len(rows), max(SCREEN_CELLS // X.shape[1], SCREEN_ROWS))]
    X, residual, weight = X[rows], residual[rows], weight[rows]
    scores = Scaler.of(X)(X).clip(-3, 3)
    return bool(relevance(scores, residual, weight).max() > NOISE_BAR + 2 * np.log(len(scores)))
