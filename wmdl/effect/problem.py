"""Step 2 of Algorithm 1: the pseudo-outcomes and weights that the last step is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wmdl.algorithm import of_own_arm, pseudo_outcome
from wmdl.crossfit import Setting
from wmdl.data.dataset import Dataset
from wmdl.exceptions import Argument, DataError
from wmdl.nuisance.adjustment import Adjustment
from wmdl.nuisance.nuisances import Nuisances

# From rows of X, the source wanted for each (None for the population) and threads, to delta.
Predictor = Callable[[np.ndarray, np.ndarray | None, int], np.ndarray]


@dataclass(frozen=True)
class Problem:
    """Theorem 4's loss: the sum of weight * (pseudo - delta(X)) ** 2."""

    setting: Setting
    pseudo: np.ndarray
    weight: np.ndarray

    @classmethod
    def pose(
        cls, setting: Setting, nuisances: Nuisances, source_weight: np.ndarray | float, fenced: bool
    ) -> Self:
        """Set up the loss with the given w_s(X); if `fenced`, with wild values pulled in."""
        weight = nuisances.row_weight(source_weight * setting.data.weight_in_source)
        if not weight.any():
            raise DataError(
                "No row has any weight: the target cannot compare the arms (with {fusion}), or "
                "source_weight is zero in every source that can.",
                fusion=Argument("fusion", "target_only"),
            )
        weight /= weight.mean()
        bias = _confounding_left(setting.data.fenced, nuisances, weight * nuisances.adjusted)
        setting = setting.fenced if fenced else setting
        pseudo = pseudo_outcome(setting.data.arm, setting.data.y, nuisances.main_effect) - bias
        return cls(setting, pseudo, weight)

    @cached_property
    def has_weight(self) -> np.ndarray:
        """For each source, 1 if it has any weight and 0 if not."""
        return np.sign(np.bincount(self.setting.data.source, self.weight))


@dataclass(frozen=True)
class Solution:
    """A minimiser of the loss. All values are delta."""

    predict: Predictor
    own: np.ndarray  # each row's effect in its own source, out of fold
    at_target: np.ndarray  # the target's effect at each row, out of fold
    borrowing: np.ndarray  # (K,) the part of each source's weight that the target's fit keeps


def _confounding_left(data: Dataset, nuisances: Nuisances, weight: np.ndarray) -> np.ndarray:
    """How far the pseudo-outcomes' mean lies from that of the unpenalised `Adjustment`.

    Only the mean is corrected, because the regression's many slopes would blur the effect's shape.
    Sources that share their slopes share one correction.
    """
    adjustment = Adjustment.fit(data, weight)
    residual = data.y - of_own_arm(data.arm, nuisances.treated_mean, nuisances.control_mean)
    arm_left = adjustment.residual(data.arm)
    block = np.where(adjustment.has_own_slopes[data.source], data.source + 1, 0)

    def total(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(block, weight * values)

    plain = total(data.arm * residual) / (total(1.0) + 1e-300)
    # The fixed effects take the place of the shrunken levels.
    adjusted = total(arm_left * (residual + nuisances.level)) / (total(arm_left**2) + 1e-300)
    identified = total(arm_left**2) > 1e-6 * total(1.0)
    return np.where(identified, plain - adjusted, 0)[block] * (weight > 0)
