"""Judge where the data can compare the arms: in which sources, and in which of their rows."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr

from wmdl.arrays import mean_by
from wmdl.data.dataset import Dataset
from wmdl.data.labels import shown
from wmdl.exceptions import Argument, DataError, Message, OverlapWarning
from wmdl.learners.ridge import fit_logistic
from wmdl.nuisance.adjustment import assigned_by_cluster
from wmdl.nuisance.features import own_features

MIN_PROPENSITY = 0.01  # No estimated weight 1 / p_A exceeds 100, unless the arm itself is rare.
# An arm whose probability is below this part of its share of the source, 0.02 for equal arms, is
# seen so seldom that its outcome is an extrapolation.
MIN_RELATIVE_PROPENSITY = 0.04
SEPARATED_AUC = 0.99
MIN_ARM_FOR_AUC = 12  # Smaller arms are often separated by chance.
MAX_CHANCE_SEPARATION = 0.1
MOST_NAMED = 5
PREDICTABLE = "has a treatment that is perfectly predictable from the covariates"
ONLY_TREATED = "has only treated rows"
NO_OUTCOMES = "has no outcomes"


@dataclass(frozen=True)
class Overlap:
    """The verdict on each source and each row."""

    fault: np.ndarray  # (K,) why the source cannot compare the arms, or ""
    usable: np.ndarray  # (n,) False in the sources with a fault, which get no weight
    could_be_treated: np.ndarray  # (n,) rows like this one are seen among the treated
    could_be_control: np.ndarray  # (n,)


def treated_share(data: Dataset) -> np.ndarray:
    """For each row, the share of its source that was treated, kept off 0 and 1."""
    treated, size = np.bincount(data.source, data.arm > 0), np.bincount(data.source)
    return ((treated + 0.5) / (size + 1))[data.source]


def propensity_limits(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest propensity of each row; wider where an arm is rare in its source."""
    share = treated_share(data)
    return np.minimum(MIN_PROPENSITY, share / 10), 1 - np.minimum(MIN_PROPENSITY, (1 - share) / 10)


def clip_propensity(data: Dataset, propensity: np.ndarray) -> np.ndarray:
    """Keep estimated propensities off 0 and 1."""
    clipped = propensity.clip(*propensity_limits(data))
    return np.where(np.isnan(data.known_propensity), clipped, propensity)


def auc_by_source(score: np.ndarray, arm: np.ndarray, source: np.ndarray) -> np.ndarray:
    """In each source, the chance that a treated row scores above a control; NaN with one arm."""
    treated, controls = np.bincount(source, arm > 0), np.bincount(source, arm < 0)
    ranks = pd.Series(score).groupby(source).rank().to_numpy()
    wins = np.bincount(source, ranks * (arm > 0)) - treated * (treated + 1) / 2
    return wins / np.where(treated * controls > 0, treated * controls, np.nan)


def judge_overlap(data: Dataset, propensity: np.ndarray) -> Overlap:
    """Judge by the out-of-fold propensity before clipping. Raises if no source is usable."""
    fault = _faults(data, propensity)
    _report(data, fault)
    usable, known = (fault == "")[data.source], ~np.isnan(data.known_propensity)
    share = treated_share(data)
    treated = within_reach(data, data.arm > 0, propensity, share)
    control = within_reach(data, data.arm < 0, 1 - propensity, 1 - share)
    seen = usable if data.completion is None else usable & data.completion.observable
    seen = seen if data.controls is None else seen & data.controls.matched
    return Overlap(fault, usable, seen & (known | treated), seen & (known | control))


def within_reach(
    data: Dataset,
    in_arm: np.ndarray,
    probability: np.ndarray,
    share: np.ndarray,
    counted: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Whether each row has a fair chance of one arm, by the model and by a plain count.

    A smooth model can miss that the arm all but stops. So in each source the units are ranked by
    their probability, and the arm's members are counted among the lowest. The longest run in which
    their rate among the `counted` rows is under half the floor is out of reach.
    """
    floor, source = MIN_RELATIVE_PROPENSITY * share, data.source
    unit = counted * (
        np.ones(len(source)) if data.groups is None else 1 / np.bincount(data.groups)[data.groups]
    )
    reached = probability > floor
    for rows in data.source_rows:
        if len(rows) * floor[rows[0]] < 1:  # too few rows for any run to count
            continue
        rows = rows[np.argsort(probability[rows])]
        rate = (np.cumsum(unit[rows] * in_arm[rows]) + 0.5) / (np.cumsum(unit[rows]) + 1)
        # A run ends only between different probabilities, so the order of ties does not matter.
        ends = np.flatnonzero((rate < floor[rows] / 2)[:-1] & (np.diff(probability[rows]) > 0))
        if len(ends):
            reached[rows[: ends[-1] + 1]] = False
    return reached


def _faults(data: Dataset, propensity: np.ndarray) -> np.ndarray:
    treated, controls = (np.bincount(data.source, data.arm == sign) for sign in (1, -1))
    estimated = np.bincount(data.source, np.isnan(data.known_propensity)) > 0
    judged = estimated & (np.minimum(treated, controls) >= MIN_ARM_FOR_AUC)
    separated = auc_by_source(propensity, data.arm, data.source) >= SEPARATED_AUC
    if data.groups is not None:
        for source in np.flatnonzero(judged).tolist():
            separated[source] |= _clusters_are_separated(data, data.groups, source)
    unknown = [np.bincount(data.source, data.known & (data.arm == sign)) == 0 for sign in (1, -1)]
    faults = {
        NO_OUTCOMES: unknown[0] & unknown[1],
        "has only controls": treated == 0,
        ONLY_TREATED: controls == 0,
        f"{NO_OUTCOMES} among its treated rows": unknown[0],
        f"{NO_OUTCOMES} among its controls": unknown[1],
        PREDICTABLE: judged & separated,
    }
    return np.select(list(faults.values()), list(faults), "").astype(object)


def offer_of_controls(fault: np.ndarray, source: int | None) -> str:
    """A sentence on `controls_from`, if this source (or any, for None) has no controls."""
    lacking = fault == ONLY_TREATED
    if not (lacking.any() if source is None else lacking[source]):
        return ""
    return Message(
        " To take its controls from another source, name it with {target} and that source with "
        "{controls}.",
        target=Argument("target"),
        controls=Argument("controls_from"),
    )


def _clusters_are_separated(data: Dataset, groups: np.ndarray, source: int) -> bool:
    """Whether the covariates of whole clusters tell their arms apart.

    A few clusters are too few for cross-fitting to see this, so it is judged in sample: by each
    column that varies mostly between clusters, and by all of them together if so few would seldom
    separate the arms by chance (Cover 1965).
    """
    rows = data.source_rows[source]
    if not assigned_by_cluster(data, rows):
        return False
    arm = data.arm[rows]
    X, unit = own_features(data.fenced, source), pd.factorize(groups[rows])[0]
    means = mean_by(unit, X, np.ones(len(rows)))
    between = X[:, means[unit].var(axis=0) > X.var(axis=0) / 2]
    scores = list(between.T)
    by_chance = bdtr(min(len(scores), unit.max()), unit.max(), 0.5)
    if len(scores) > 1 and by_chance < MAX_CHANCE_SEPARATION:
        scores.append(fit_logistic(between, (arm > 0) * 1.0, np.zeros(len(rows)))(between))
    aucs = np.array([auc_by_source(score, arm, 0 * unit)[0] for score in scores])
    return bool((np.maximum(aucs, 1 - aucs) >= SEPARATED_AUC).any())


def _report(data: Dataset, fault: np.ndarray) -> None:
    """Refuse if no source is usable, and warn of a loss that the user would not expect."""

    def describe(sources: np.ndarray) -> str:
        named = [f"source {shown(data.labels[s])} {fault[s]}" for s in sources[:MOST_NAMED]]
        more = len(sources) - len(named)
        return "; ".join(named) + (f"; and {more} more" if more else "")

    faulty, predictable = np.flatnonzero(fault != ""), fault == PREDICTABLE
    remedy = Message(
        " Remove any covariate that encodes the arm or, if the arms were randomised, give the "
        "known {propensity}.",
        propensity=Argument("propensity"),
    )
    advice, offer = remedy if predictable.any() else "", offer_of_controls(fault, data.target)
    if len(faulty) == len(fault):
        template = "No source can compare the arms: {faults}.{remedy}{offer}"
        raise DataError(template, faults=describe(faulty), remedy=advice, offer=offer)
    # A small site with one arm is routine, and the summary reports it.
    if len(serious := faulty[predictable[faulty] | (faulty == data.target)]):
        template = (
            "Left out, so that its effect is that of the other sources: {faults}.{remedy}{offer}"
        )
        warning = OverlapWarning(template, faults=describe(serious), remedy=advice, offer=offer)
        warnings.warn(warning, stacklevel=5)
