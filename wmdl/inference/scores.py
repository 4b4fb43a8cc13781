"""The doubly robust scores, with all that inference needs to know about their rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmdl.data.dataset import Dataset, Nuisances

# An arm's estimated probability below this multiple of its share of the source leaves that arm to
# extrapolation: 0.02 when the arms are equal.
OVERLAP_BOUND = 0.04


@dataclass(frozen=True)
class Scores:
    """A fit's out-of-fold quantities. Each array has one value a row."""

    data: Dataset
    nuisances: Nuisances
    own_effect: np.ndarray  # tau of the row's own source
    target_effect: np.ndarray  # tau of the target
    predict_external: Callable[[], np.ndarray]
    pooled: bool  # whether the user declared that the sources share one CATE

    @cached_property
    def external_effect(self) -> np.ndarray:
        """The target's tau at the rows of X_target."""
        return self.predict_external()

    @cached_property
    def residual(self) -> np.ndarray:
        """The outcome minus its prediction for the arm received."""
        return self.data.y - self.nuisances.main_effect - self.data.arm * self.own_effect / 2

    @cached_property
    def value(self) -> np.ndarray:
        """Scores whose mean given X and the source is that source's CATE; NaN if unusable."""
        treated, usable = self.nuisances.propensity, self.nuisances.usable
        received = np.where(self.data.arm > 0, treated, 1 - treated)
        return self.own_effect + self.data.arm * self.residual / np.where(usable, received, np.nan)

    @cached_property
    def binary(self) -> bool:
        """Whether the outcome is 0 or 1."""
        return bool(np.isin(self.data.y, (0, 1)).all())

    @cached_property
    def overlap(self) -> np.ndarray:
        """True where a row could have received either arm."""
        treated = np.where(self.data.arm > 0, self.arm_share, 1 - self.arm_share)
        propensity = self.nuisances.propensity
        inside = (propensity > OVERLAP_BOUND * treated) & ~self.nuisances.clipped
        inside &= 1 - propensity > OVERLAP_BOUND * (1 - treated)
        return self.nuisances.usable & (inside | ~np.isnan(self.data.known_propensity))

    @cached_property
    def arm_counts(self) -> np.ndarray:
        """(K, 2): the controls and the treated of each source."""
        return np.bincount(self._cell, minlength=2 * len(self.data.labels)).reshape(-1, 2)

    @cached_property
    def arm_share(self) -> np.ndarray:
        """The share of its source that is in the row's arm."""
        counts = self.arm_counts
        return (counts / counts.sum(axis=1, keepdims=True)).ravel()[self._cell]

    def clusters(self, rows: np.ndarray) -> np.ndarray:
        """The independent unit that each of `rows` belongs to."""
        return rows if self.data.groups is None else self.data.groups[rows]

    @property
    def _cell(self) -> np.ndarray:
        return 2 * self.data.source + (self.data.arm > 0)
