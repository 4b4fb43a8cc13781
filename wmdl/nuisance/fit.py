"""Step 1 of Algorithm 1: cross-fit the propensity, the outcome and the information term."""

from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.algorithm import loss_weight, of_own_arm
from wmdl.crossfit import Setting
from wmdl.data.dataset import Dataset
from wmdl.nuisance.nuisances import Nuisances
from wmdl.nuisance.outcome import fit_outcome
from wmdl.nuisance.overlap import clip_propensity, judge_overlap
from wmdl.nuisance.propensity import fit_propensity, marginal_propensity
from wmdl.nuisance.variance import fit_information


def fit_nuisances(
    setting: Setting,
    propensity_learner: BaseEstimator | None,
    outcome_learner: BaseEstimator | None,
    variance_learner: BaseEstimator | None,
    transfer: np.ndarray,
    delta: np.ndarray | None,
    progress: Callable[[], object],
) -> Nuisances:
    """Fit the nuisances. `delta` is an earlier estimate of the effect, to take out of Y."""
    data = setting.data
    raw = fit_propensity(setting, propensity_learner)
    overlap, propensity = judge_overlap(data, raw), clip_propensity(data, raw)
    own_propensity = of_own_arm(data.arm, propensity, 1 - propensity)
    progress()
    outcome = fit_outcome(setting, outcome_learner, overlap.usable, delta)
    progress()
    information = fit_information(
        setting,
        variance_learner,
        outcome.residual,
        marginal_propensity(setting, propensity),
        loss_weight(overlap.usable, own_propensity),
    )
    progress()
    return Nuisances(
        fold=setting.fold,
        treated_mean=outcome.treated_mean,
        control_mean=outcome.control_mean,
        level=outcome.level,
        propensity=propensity,
        control_propensity=1 - propensity,
        own_propensity=own_propensity,
        clipped=raw != propensity,
        observation_weight=np.ones(len(data.y)),
        information=information,
        transfer=transfer,
        fault=overlap.fault,
        usable=overlap.usable,
        could_be_treated=overlap.could_be_treated,
        could_be_control=overlap.could_be_control,
        adjusted=_need_adjustment(data, propensity_learner, outcome_learner),
    )


def _need_adjustment(
    data: Dataset, propensity_learner: BaseEstimator | None, outcome_learner: BaseEstimator | None
) -> np.ndarray:
    """The rows in which shrinkage may have left confounding behind.

    A known propensity leaves none. A user who supplies both nuisances gets Algorithm 1 as it is.
    """
    gave_outcome = outcome_learner is not None or data.known_main_effect is not None
    if gave_outcome and propensity_learner is not None:
        return np.zeros(len(data.y), dtype=bool)
    return (np.bincount(data.source, np.isnan(data.known_propensity)) > 0)[data.source]
