"""The two terms of the weight w_s(X) = R_s(X) * I_s(X)."""

import numpy as np


def combined_weight(
    transfer: np.ndarray | float, information: np.ndarray | float
) -> np.ndarray | float:
    """w_s(X), from R_s(X) and I_s(X)."""
    return transfer * information


def information_term(
    propensity: np.ndarray,
    variance_treated: np.ndarray | float,
    variance_control: np.ndarray | float,
) -> np.ndarray:
    """I_s(X), from P(treated | X, S = s) and the outcome's variance in each arm."""
    return 1 / (variance_treated / propensity + variance_control / (1 - propensity))


def transfer_term(
    p_target: np.ndarray, p_source: np.ndarray, share_target: float, share_source: float
) -> np.ndarray:
    """R_s(X) = f(X | target) / f(X | s), from P(S | X) and P(S) for the two."""
    return share_source / share_target * p_target / p_source
