"""Fall back on a plain regression where the outcome model does a source no good.

The outcome model is learnt from all sources, so it can mislead a small one. That leaves the
source's interval valid, but wider than an analysis of covariance of its own rows. Either residual
gives a valid score, and so does any mix of the two. Each source takes the mix of least variance.
"""

import numpy as np

from wmdl.arrays import mean_by
from wmdl.data.dataset import Dataset
from wmdl.nuisance.adjustment import Adjustment

MIN_VARIANCE_KEPT = 0.1  # A residual that the adjustment has all but erased cannot be scaled back.


def mix_adjusted(
    data: Dataset, adjustment: Adjustment, arm: np.ndarray, residual: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Mix `residual` with what the adjustment leaves of `y`, as it has left `arm`."""
    return _mix(data, adjustment, arm, residual, adjustment.residual(y))


def mix_randomised(
    data: Dataset, weight: np.ndarray, residual: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Mix `residual` with that of a regression of `y`, in the weighted rows of known propensity.

    The regression leaves out each row's own unit. So the score stays unbiased, and the arm needs
    no adjustment.
    """
    regression = Adjustment.fit(data, weight * ~np.isnan(data.known_propensity))
    kept = regression.variance_kept(data.arm, data.groups)
    left_out = regression.residual(y) / kept.clip(MIN_VARIANCE_KEPT)
    plain = np.where(kept > MIN_VARIANCE_KEPT, left_out, residual)
    return _mix(data, regression, data.arm, residual, plain)


def _mix(
    data: Dataset, regression: Adjustment, arm: np.ndarray, modelled: np.ndarray, plain: np.ndarray
) -> np.ndarray:
    """Sources that are too small for slopes of their own also have one mix between them."""
    weight = regression.weight
    errors = np.column_stack([modelled, modelled - plain]) * arm[:, None]
    error, gain = np.sqrt(weight) * (errors - mean_by(data.source, errors, weight)[data.source]).T
    pool = np.where(regression.has_own_slopes[data.source], data.source + 1, 0)
    unit_gain = gain
    if data.groups is not None:
        unit = np.unique(data.groups + pool * len(pool), return_inverse=True)[1]
        unit_gain = np.bincount(unit, gain)[unit]
    cross, square = (np.bincount(pool, unit_gain * values) for values in (error, gain))
    share = (cross / np.where(square > 0, square, np.inf)).clip(0, 1)[pool]
    return modelled + share * (weight > 0) * (plain - modelled)
