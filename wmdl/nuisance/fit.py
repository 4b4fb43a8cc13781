"""Step 1 of Algorithm 1: cross-fit the propensity, the outcome and the information term."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.algorithm import loss_weight, of_own_arm
from wmdl.crossfit import Setting
from wmdl.data.dataset import VANISHING_WEIGHT, Dataset
from wmdl.nuisance.nuisances import Nuisances
from wmdl.nuisance.outcome import Outcome, fit_outcome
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
    setting = _with_joined_propensity(setting)
    data = setting.data
    repeats = setting.repeats()
    raw = _mean([fit_propensity(split, propensity_learner) for split in repeats])
    overlap, propensity = judge_overlap(data, raw), clip_propensity(data, raw)
    own_propensity, weight = of_own_arm(data.arm, propensity, 1 - propensity), data.weight_in_source
    if controls := data.controls:
        joined = np.where(controls.rows, VANISHING_WEIGHT, 1) / controls.weight
        own_propensity = np.where(data.source == data.target, joined, own_propensity)
        weight = controls.learning_weight
    progress()
    outcomes = [
        fit_outcome(split, outcome_learner, overlap.usable * weight, delta) for split in repeats
    ]
    outcome = Outcome(*map(_mean, zip(*outcomes, strict=True)))
    progress()
    information = fit_information(
        setting,
        variance_learner,
        outcome.residual,
        marginal_propensity(setting, propensity),
        loss_weight(overlap.usable * data.weight_in_source, own_propensity),
    )
    progress()
    return Nuisances(
        fold=setting.fold,
        treated_mean=outcome.treated_mean,
        control_mean=outcome.control_mean,
        level=outcome.level,
        propensity=propensity,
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


def _with_joined_propensity(setting: Setting) -> Setting:
    """A target with external controls had its propensity learnt before they joined it."""
    data = setting.data
    if data.controls is None:
        return setting
    known = np.where(data.source == data.target, data.controls.propensity, data.known_propensity)
    return replace(setting, data=replace(data, known_propensity=known))


def _mean(repeats: Sequence[np.ndarray]) -> np.ndarray:
    """The mean over the repeats. A value on which they agree, such as a known one, stays exact."""
    return repeats[0] + sum(values - repeats[0] for values in repeats[1:]) / len(repeats)


def _need_adjustment(
    data: Dataset, propensity_learner: BaseEstimator | None, outcome_learner: BaseEstimator | None
) -> np.ndarray:
    """The rows in which shrinkage may have left confounding behind.

    A known propensity leaves none. A user who supplies both nuisances gets Algorithm 1 as it is.
    """
    gave_outcome = outcome_learner is not None or data.known_main_effect is not None
    if gave_outcome and propensity_learner is not None:
        return np.zeros(len(data.y), dtype=bool)
    return (np.bincount(data.source, np.isnan(data.known_propensity) | data.external) > 0)[
        data.source
    ]
