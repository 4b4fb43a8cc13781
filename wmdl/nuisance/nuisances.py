"""What step 1 of Algorithm 1 hands to the later steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmdl.algorithm import loss_weight, main_effect


@dataclass(frozen=True)
class Nuisances:
    """Each array but `fault` has one out-of-fold value a row."""

    fold: np.ndarray
    treated_mean: np.ndarray  # E[Y | X, Z_s, S, treated]
    control_mean: np.ndarray
    level: np.ndarray  # the part of both means that is the level of the row's source or category
    propensity: np.ndarray  # P(treated | X, Z_s, S), clipped unless known
    own_propensity: np.ndarray  # p_A, that of the arm received
    clipped: np.ndarray  # True where clipping changed the propensity
    observation_weight: np.ndarray  # a further factor of 1 / p_A; survey weights are not in it
    information: np.ndarray  # I_s(X)
    transfer: np.ndarray  # R_s(X)
    fault: np.ndarray  # (K,) why a source cannot compare the arms, or ""
    usable: np.ndarray  # False in the sources with a fault, which get no weight
    could_be_treated: np.ndarray  # rows like this one are seen among the treated
    could_be_control: np.ndarray
    adjusted: np.ndarray  # True where `Adjustment` removes what confounding is left

    @cached_property
    def main_effect(self) -> np.ndarray:
        """m_s(X, Z_s)."""
        return main_effect(self.treated_mean, self.control_mean)

    @cached_property
    def overlap(self) -> np.ndarray:
        """True where a row could have received either arm."""
        return self.could_be_treated & self.could_be_control

    def row_weight(self, source_weight: np.ndarray | float = 1.0) -> np.ndarray:
        """Each row's weight, w_s(X) / p_A, or 0 if its source is not usable."""
        counted = self.usable * self.observation_weight
        return loss_weight(counted * source_weight, self.own_propensity)
