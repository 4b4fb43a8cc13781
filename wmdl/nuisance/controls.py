"""Join the controls of another source to the target, weighted to resemble the target's rows.

The weights are those of the efficient score of Li, Miao, Lu and Zhou (2023), if the outcome is as
noisy in both. Where the target has no controls, they are the odds that give the effect on the
treated.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator

from wmdl.arrays import effective_weight
from wmdl.crossfit import CrossFit, Setting
from wmdl.data.dataset import Dataset, ExternalControls
from wmdl.data.sources import find_source
from wmdl.data.thinning import spread
from wmdl.exceptions import Argument, DataError
from wmdl.learners import Model
from wmdl.learners.logistic import fit_log_odds
from wmdl.nuisance.features import own_features
from wmdl.nuisance.overlap import MIN_PROPENSITY, clip_propensity, within_reach
from wmdl.nuisance.propensity import fit_propensity
from wmdl.nuisance.ranges import outside_range

ROWS_OF_A_SIDE = 20_000  # enough to tell the two apart, however unequal they are
MIN_LEARNING_WEIGHT = 0.01  # Lighter rows would only crowd the others out of a learner's subsample.
MIN_MATCHED_SHARE = 0.5  # If fewer of the target's rows have controls, predictions are guesses.


def join_controls(setting: Setting, label: Any, learner: BaseEstimator | None) -> Setting:
    """The setting in which the rows of source `label` belong to the target, as its controls."""
    apart = setting.data
    external = apart.source == (origin := find_source(apart.labels, label))
    own, treated, data = apart.source == apart.target, apart.arm > 0, _merged(apart, origin)
    # The target's propensity is learnt from its own rows, with all of its own columns.
    share = np.average(treated[own], weights=apart.weight_in_source[own])
    propensity, could_be_treated = np.full(len(own), share), np.ones(len(own), dtype=bool)
    if share < 1:
        raw = fit_propensity(setting, learner)
        propensity[own] = clip_propensity(apart, raw)[own]
        reached = within_reach(apart, treated, raw, np.full(len(own), share))
        could_be_treated = ~own | reached | ~np.isnan(apart.known_propensity)

    splits = replace(setting, data=data).repeats()
    member = np.mean([_chance_of_target(split, own) for split in splits], axis=0)
    control = 1 - member * share
    usual = np.full(len(own), (~treated)[own | external].mean())
    matched = within_reach(data, ~treated & data.known, control, usual) & could_be_treated
    # A smooth model can miss a level or a range that the controls lack altogether.
    seen = (own | external) & ~treated
    matched[own] &= ~outside_range(data.frame[own], data.frame[seen], data.source[seen])[0]
    _refuse_strangers(label, matched[own].mean())

    own_share = member * (1 - share) / control
    weight = np.where(treated, 1 / propensity, member / control)
    weight[own & ~treated] = own_share[own & ~treated] / (1 - propensity[own & ~treated])
    controls = ExternalControls(
        label=apart.labels[origin],
        rows=external,
        propensity=propensity,
        membership=member,
        weight=weight,
        own_share=own_share,
        matched=matched | ~(own | external),
        learning_weight=_learning_weight(apart, external, weight),
    )
    known = np.where(external, np.nan, apart.known_propensity)
    return replace(setting, data=replace(data, known_propensity=known, controls=controls))


def unshared_confounders(data: Dataset) -> list[Any]:
    """The columns of Z on which the target's treatment may depend, and that the controls lack."""
    own = (data.source == data.target) & ~data.external
    if data.controls is None or not np.ptp(data.controls.propensity[own]):
        return []
    return [
        column.name
        for column, rows in data.own_covariates
        if own[rows].any() and not data.external[rows].any()
    ]


def _merged(data: Dataset, origin: int) -> Dataset:
    """The data with source `origin` as a part of the target. They keep the Z that both have."""
    assert data.target is not None
    own, other = data.source_rows[data.target], data.source_rows[origin]
    common, here, there = np.intersect1d(
        data.Z_columns[data.target], data.Z_columns[origin], return_indices=True
    )
    rows, Z, Z_columns = np.concatenate([own, other]), list(data.Z), list(data.Z_columns)
    stacked = np.vstack([Z[data.target][:, here], Z[origin][:, there]])
    Z[data.target], Z_columns[data.target] = stacked[np.argsort(rows)], common
    del Z[origin], Z_columns[origin]
    factors = [codes.copy() for codes in data.factors]
    for codes in factors[data.n_shared_factors :]:
        if not np.intersect1d(codes[own], codes[other]).size:
            codes[rows] = codes.max() + 1
    weight = None
    if data.sample_weight is not None:
        # The two sources' weights may have any scales, so each counts by its effective rows.
        weight, scale = data.sample_weight.copy(), data.sample_weight / data.weight_in_source
        weight[other] = data.weight_in_source[other] * scale[own[0]]
    source = np.where(data.source == origin, data.target, data.source)
    return replace(
        data,
        source=source - (source > origin),
        labels=data.labels.delete(origin),
        target=data.target - (data.target > origin),
        Z=Z,
        Z_columns=Z_columns,
        factors=factors,
        sample_weight=weight,
    )


def _chance_of_target(setting: Setting, own: np.ndarray) -> np.ndarray:
    """Out of fold, the chance that a row of the joined source is one of the target's `own`."""
    data = setting.data.fenced
    assert data.target is not None
    rows, chance = data.source_rows[data.target], np.full(len(own), 0.5)
    X, own, weight = own_features(data, data.target), own[rows], data.weight_in_source[rows]
    share = np.average(own, weights=weight)

    def fit(train: np.ndarray) -> Model:
        sides = train[own[train]], train[~own[train]]
        some = np.concatenate([side[spread(len(side), ROWS_OF_A_SIDE)] for side in sides])
        # Thinning a side changes only the intercept, which the offset takes up.
        offset = logit(np.average(own[some], weights=weight[some]).clip(1e-9, 1 - 1e-9))
        return fit_log_odds(X[some], 1.0 * own[some], np.full(len(some), offset), weight[some])

    fold, everyone = setting.fold[rows], np.ones(len(rows), dtype=bool)
    odds = CrossFit.fit(fit, fold, everyone, n_jobs=setting.n_jobs).out_of_fold(X, fold)
    most = 1 - min(MIN_PROPENSITY, (1 - share) / 10)
    chance[rows] = expit(logit(share) + odds).clip(1e-9, most)
    return chance


def _learning_weight(data: Dataset, external: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weights for the outcome model, which should fit best where the target's rows are."""
    likeness = np.where(external, effective_weight(weight, data.source).clip(max=1), 1)
    return data.weight_in_source * likeness * (likeness > MIN_LEARNING_WEIGHT)


def _refuse_strangers(label: Any, matched: float) -> None:
    if matched < MIN_MATCHED_SHARE:
        raise DataError(
            "{controls} has no controls that resemble {share:.0%} of the target's rows. Check that "
            "both code each covariate alike, and move to {Z} any that only one of them records.",
            controls=Argument("controls_from", label),
            share=1 - matched,
            Z=Argument("Z", in_python="Z"),
        )
