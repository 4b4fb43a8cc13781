"""The terms of a low-rank Gaussian process: lines, and random waves (Rahimi and Recht, 2007)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wmdl.learners.relevance import Scaler, relevance
from wmdl.learners.ridge import Linear
from wmdl.learners.ties import ranking

MAX_LINES = 120
MAX_CURVED = 10  # So many of the most relevant columns may also bend and interact.
FREQUENCIES = (1.0, 2.2)  # of a column's own waves, in radians for each SD
JOINT_WAVES = 80
JOINT_FREQUENCY = 1.3  # the root mean square over the waves in several columns
LEVEL, LINE, CURVE, JOINT = range(4)  # the families of terms


@dataclass(frozen=True)
class Waves:
    """A constant, a line in a trend and in each column, and waves. The most relevant come first."""

    trend: Linear
    columns: np.ndarray  # positions among the trend and the columns of X
    mean: np.ndarray
    sd: np.ndarray
    frequencies: np.ndarray  # (lines, waves)
    phases: np.ndarray
    family: np.ndarray  # of each term
    block: np.ndarray  # of each term; the terms of a block are expected to be of one size

    @classmethod
    def choose(cls, X: np.ndarray, y: np.ndarray, weight: np.ndarray, trend: Linear) -> Self:
        """Spend the waves on the columns that bear most on `y`."""
        scaler = Scaler.of(X := np.column_stack([trend(X), X]))
        scores = scaler(X)
        signal = relevance(scores, y, weight) * np.isfinite(scaler.scale)
        columns = np.append(0, 1 + ranking(signal[1:])[:MAX_LINES])
        n_lines, n_curved = len(columns), min(len(columns), MAX_CURVED)
        curved = [j for j, c in enumerate(columns) if len(np.unique(scores[c])) > 2][:MAX_CURVED]
        # Each frequency has a cosine and a sine.
        own = np.kron(np.eye(n_lines)[:, curved], np.repeat(FREQUENCIES, 2))
        rng, joint = np.random.default_rng(0), np.zeros((n_lines, JOINT_WAVES))
        share = signal[columns[:n_curved]] + 1e-9
        joint[:n_curved] = rng.normal(size=(n_curved, JOINT_WAVES))
        joint[:n_curved] *= JOINT_FREQUENCY * np.sqrt(share / share.sum())[:, None]
        phases = np.append(
            np.resize([0, np.pi / 2], own.shape[1]), rng.uniform(0, 2 * np.pi, JOINT_WAVES)
        )
        family = np.repeat([LEVEL, LINE, CURVE, JOINT], [1, n_lines, own.shape[1], JOINT_WAVES])
        sizes = [1] * (1 + n_lines) + [2 * len(FREQUENCIES)] * len(curved) + [JOINT_WAVES]
        block = np.repeat(np.arange(len(sizes)), sizes)
        scaler, frequencies = scaler.take(columns), np.hstack([own, joint])
        return cls(trend, columns, scaler.mean, scaler.scale, frequencies, phases, family, block)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """One column a term. The lines go on beyond the data, and so widen the intervals there."""
        lines = (np.column_stack([self.trend(X), X])[:, self.columns] - self.mean) / self.sd
        angles = (lines @ self.frequencies + self.phases).astype(np.float32)
        return np.hstack([np.ones((len(X), 1)), lines, np.sqrt(2) * np.cos(angles)])
