"""The doubly robust scores, with all that inference needs to know about their rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmdl.algorithm import doubly_robust_score, outcome_residual
from wmdl.data.dataset import Dataset
from wmdl.effect.forecast import Forecast, Forecaster
from wmdl.nuisance.adjustment import Adjustment
from wmdl.nuisance.nuisances import Nuisances
from wmdl.parallel import one_blas_thread

# A source in which the covariates leave next to nothing of the arm would get boundless weights.
# So it is taken to keep at least this part of what the sources keep on average.
MIN_RELATIVE_CONTRAST = 0.1
MIN_VARIANCE_KEPT = 0.1  # A residual that the adjustment has all but erased cannot be scaled back.


@dataclass(frozen=True)
class Scores:
    """All that a fit leaves for inference. Each array has one value a row, unless it says so."""

    data: Dataset
    nuisances: Nuisances
    own_effect: np.ndarray  # tau of the row's own source, out of fold
    target_effect: np.ndarray  # tau of the target, out of fold
    external_effect: np.ndarray | None  # tau of the target at each row of X_target
    fusion: str
    held_out: bool  # False if the nuisances have seen their own rows
    weights: np.ndarray  # in the last step for the target
    borrowing: np.ndarray  # (K,)
    forecaster: Forecaster

    @property
    def pooled(self) -> bool:
        """Whether the user declared that the sources share one CATE."""
        return self.fusion == "homogeneous"

    @property
    def forecast(self) -> Forecast:
        """Tau as predicted from earlier rows alone."""
        return self.forecaster.run()

    @cached_property
    def residual(self) -> np.ndarray:
        """The outcome minus its prediction for the arm received."""
        data = self.data
        return outcome_residual(data.arm, data.y, self.nuisances.main_effect, self.own_effect)

    @property
    def value(self) -> np.ndarray:
        """Scores whose mean given X and the source is that source's CATE; NaN if unusable."""
        return self._adjusted[0]

    @property
    def error_scale(self) -> np.ndarray:
        """The factor that gives a score's error back what the adjustment's own fit took from it."""
        return self._adjusted[1]

    @cached_property
    def _adjusted(self) -> tuple[np.ndarray, np.ndarray]:
        """The score, with the arm and the residual replaced by what `Adjustment` leaves of them."""
        data, nuisances, adjusted = self.data, self.nuisances, self.nuisances.adjusted
        weight = nuisances.row_weight()
        # A wild outcome stays in its own score, but does not bend the slopes of other sources.
        wild = data.y - data.fenced.y
        with one_blas_thread():
            adjustment = Adjustment.fit(data.fenced, weight * adjusted)
            arm = adjustment.residual(data.arm)
            residual = adjustment.residual(self.residual + adjusted * nuisances.level - wild) + wild
            kept = adjustment.variance_kept(arm, data.groups)
        # As in Hajek's estimator, the weights are scaled to reproduce a constant effect exactly.
        contrast = np.bincount(data.source, weight * arm**2) / np.bincount(data.source) / 2
        contrast = contrast[data.source]
        contrast = contrast.clip(MIN_RELATIVE_CONTRAST * contrast[nuisances.usable].mean() + 1e-12)
        weight = np.where(adjusted, weight / contrast, weight)
        value = doubly_robust_score(self.own_effect, arm, residual, weight)
        return np.where(nuisances.usable, value, np.nan), kept.clip(MIN_VARIANCE_KEPT) ** -0.5

    @property
    def binary(self) -> bool:
        """Whether the outcome has two values."""
        return self.data.binary

    @property
    def overlap(self) -> np.ndarray:
        """True where a row could have received either arm."""
        return self.nuisances.overlap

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
