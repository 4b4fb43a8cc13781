"""The equations of Li et al. (2022), one function each. The arm A is +1 or -1.

The paper's effect delta is half of tau, the outcome if treated minus the outcome if not. The two
terms of the weight w_s(X) are in `wmdl.weights`.
"""

import numpy as np


def main_effect(treated_mean: np.ndarray, control_mean: np.ndarray) -> np.ndarray:
    """m_s(X, Z_s), the mean of the two arms' expected outcomes."""
    return (treated_mean + control_mean) / 2


def of_own_arm(arm: np.ndarray, if_treated: np.ndarray, if_control: np.ndarray) -> np.ndarray:
    """Each row's value for the arm that it received, such as p_A(X, Z_s)."""
    return np.where(arm > 0, if_treated, if_control)


def pseudo_outcome(arm: np.ndarray, y: np.ndarray, main_effect: np.ndarray) -> np.ndarray:
    """A * (Y - m_s), which step 3 of Algorithm 1 regresses on X to learn delta(X)."""
    return arm * (y - main_effect)


def loss_weight(source_weight: np.ndarray | float, own_propensity: np.ndarray) -> np.ndarray:
    """w_s(X) / p_A, a row's weight in that regression (Theorem 4)."""
    return source_weight / own_propensity


def outcome_residual(
    arm: np.ndarray, y: np.ndarray, main_effect: np.ndarray, tau: np.ndarray
) -> np.ndarray:
    """The noise in the model Y = m_s + A * delta + noise."""
    return y - main_effect - arm * tau / 2


def doubly_robust_score(
    tau: np.ndarray, arm: np.ndarray, residual: np.ndarray, inverse_propensity: np.ndarray
) -> np.ndarray:
    """The score of Robins, Rotnitzky and Zhao (1994), whose mean given X is the true tau(X).

    That holds if either the outcome model behind `tau` and `residual` or the propensity is right.
    """
    return tau + arm * residual * inverse_propensity
