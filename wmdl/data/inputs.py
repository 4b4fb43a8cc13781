"""Check and align what `fit` is given."""

import warnings
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from wmdl.arrays import has_both_arms
from wmdl.data.columns import TRUTH_WORDS, read_labels, read_numbers, refuse_cell
from wmdl.data.dataset import Dataset, Names
from wmdl.data.encoding import Covariate, Encoder, encode_by_source, read_by_source, read_frame
from wmdl.data.follow_up import FollowUp
from wmdl.data.frames import (
    as_column,
    as_frame,
    check_rows,
    check_same_index,
    check_transformed_alike,
)
from wmdl.data.giveaways import refuse_giveaways
from wmdl.data.labels import label_text, listing, shown
from wmdl.data.limits import check_limit
from wmdl.data.outcomes import check_units, check_wild_outcomes
from wmdl.data.repeats import cluster_repeats
from wmdl.data.sources import find_source
from wmdl.exceptions import Argument, DataError, DataWarning

ONLY_SOURCE = "all"
# The estimator's parameters that say what is to be estimated, and so how the input is read.
ESTIMAND_PARAMETERS = ("target", "treated", "control", "controls_from", "horizon", "measure")


def check_fit_input(
    X: Any,
    y: Any,
    *,
    treatment: Any,
    source: Any = None,
    Z: Any = None,
    propensity: Any = None,
    X_target: Any = None,
    groups: Any = None,
    main_effect: Any = None,
    source_weight: Any = None,
    sample_weight: Any = None,
    event: Any = None,
    target: Any = None,
    treated: Any = None,
    control: Any = None,
    controls_from: Any = None,
    horizon: float | None = None,
    measure: str = "survival",
) -> tuple[Dataset, Encoder]:
    """Return the rows of the two compared arms as numbers, and the encoder of `X`."""
    frame = as_frame(X, "X")
    if frame.empty:
        template = "X needs at least one row and one column, but has shape {shape}."
        raise DataError(template, shape=frame.shape)
    check_limit("encoded columns", frame.shape[1], "X")
    check_limit("cells", frame.size, "X")
    if target is not None and X_target is not None:
        raise DataError("Give either target or X_target, not both.")
    if y is None or treatment is None:
        raise DataError("fit needs the outcome y and treatment=, each with one value a row.")
    per_row = {
        "y": y,
        "treatment": treatment,
        "source": source,
        "propensity": propensity,
        "groups": groups,
        "main_effect": main_effect,
        "source_weight": source_weight,
        "sample_weight": sample_weight,
        "event": event,
    }
    check_same_index({"X": X, "Z": Z, **per_row})
    if propensity is not None and np.ndim(propensity) == 0:
        per_row["propensity"] = np.full(len(frame), propensity)
    given = {
        name: as_column(values, name, frame.index)
        for name, values in per_row.items()
        if values is not None
    }

    arm = _compared_arms(given, treated, control)
    if controls_from is not None:
        arm[_treated_outsiders(given.get("source"), arm, target, controls_from)] = 0
    kept = arm != 0
    # This copies the rows, since the caller may later sort or rescale them in place.
    frame, arm = frame.copy() if kept.all() else frame[kept], arm[kept]
    if not kept.all():
        given = {name: column[kept] for name, column in given.items()}
    follow_up = _follow_up(given, horizon, measure)
    outcome = read_numbers(given["y"]).copy() if follow_up is None else follow_up.outcome()
    codes, labels = np.zeros(len(frame), dtype=np.intp), pd.Index([ONLY_SOURCE])
    if source is not None:
        codes, labels = _complete_labels(given, "source")
        check_limit("sources", len(labels), "source")
    elif target is not None:
        template = "{target} names a source, so fit needs {source}."
        raise DataError(template, target=Argument("target", target), source=Argument("source"))

    if follow_up is not None:
        follow_up.check_horizon(codes, labels)
    if np.isnan(outcome).all():
        raise DataError(
            "The outcome {column} is missing in every row.", column=shown(given["y"].name)
        )

    frame = read_frame(frame)
    encoder, target_frame = Encoder(frame, codes), None
    if X_target is not None:
        check_transformed_alike(X, X_target)
        target_frame = encoder.read_target(X_target)
        if target_frame.empty:
            raise DataError("X_target has no rows.")
    own_frame = pd.DataFrame(index=range(len(kept))) if Z is None else as_frame(Z, "Z")
    check_rows("Z", len(own_frame), len(kept))
    own = read_by_source(own_frame, np.flatnonzero(kept), codes)
    Z_blocks, Z_columns, Z_factors = encode_by_source(own, codes)
    every_row = np.arange(len(frame))
    covariates = [Covariate(column, every_row) for _, column in frame.items()] + own

    clusters = None if groups is None else _complete_labels(given, "groups")[0]
    data = Dataset(
        X=encoder.encode(frame),
        y=outcome,
        arm=arm,
        source=codes,
        labels=labels,
        Z=Z_blocks,
        Z_columns=Z_columns,
        target=None if target is None else find_source(labels, target),
        X_target=None if target_frame is None else encoder.encode(target_frame),
        groups=cluster_repeats(covariates, follow_up.time if follow_up else outcome, arm, clusters),
        known_propensity=_known_propensity(given.get("propensity"), arm, codes),
        known_main_effect=None if main_effect is None else _complete_numbers(given, "main_effect"),
        known_weight=_weights(given, "source_weight"),
        frame=frame,
        target_frame=target_frame,
        kept=kept,
        own_covariates=own,
        factors=encoder.factor_codes(frame) + Z_factors,
        n_shared_factors=len(encoder.factors),
        sample_weight=_weights(given, "sample_weight"),
        follow_up=follow_up,
        names=_names(given, arm),
    )
    _refuse_arm_of_one_row(arm, given["treatment"])
    if follow_up is None:
        check_units(data)
        check_wild_outcomes(data, given["y"])
    else:
        _check_times(data, follow_up, covariates)
    refuse_giveaways(data, covariates)
    return data, encoder


def read_arms(treatment: pd.Series, treated: Any, control: Any) -> np.ndarray:
    """Return +1 for treated rows, -1 for controls, 0 for other arms and NaN where missing."""
    codes, labels = read_labels(treatment)
    keys = [_arm_key(label) for label in labels]
    arms = set(keys)

    def refuse(template: str, **facts: Any) -> NoReturn:
        options = {name: Argument(name) for name in ("treated", "control")}
        raise DataError(template, found=listing(labels) or "missing values", **options, **facts)

    if len(arms) < 2:
        refuse("The treatment needs two arms, but has only: {found}.")
    for name, label in (("treated", treated), ("control", control)):
        if label is not None and _arm_key(label) not in arms:
            refuse("{arm} is not among the treatment's values: {found}.", arm=Argument(name, label))
    if len(arms) > 2 and (treated is None or control is None):
        refuse(
            "The treatment has {count:,} values: {found}. "
            "Choose two arms with {treated} and {control}.",
            count=len(arms),
        )
    if treated is None and control is None:
        if arms not in ({"0", "1"}, {"-1", "1"}):
            refuse("The treatment has the values {found}. Name one with {treated}.")
        treated = 1
    plus = (arms - {_arm_key(control)}).pop() if treated is None else _arm_key(treated)
    minus = (arms - {plus}).pop() if control is None else _arm_key(control)
    if plus == minus:
        refuse("{treated} and {control} both name {label}.", label=shown(treated))
    signs = [float(key == plus) - float(key == minus) for key in keys]
    return np.array([*signs, np.nan])[codes]


def _compared_arms(given: dict[str, pd.Series], treated: Any, control: Any) -> np.ndarray:
    """+1 and -1 for the rows to use. A row of no weight gets 0, like one of another arm."""
    treatment, weight = given["treatment"], _weights(given, "sample_weight")
    counted = np.ones(len(treatment), dtype=bool) if weight is None else weight > 0
    if not counted.any():
        raise DataError("{weight} is zero in every row.", weight=Argument("sample_weight"))
    arm = np.zeros(len(treatment))
    arm[counted] = read_arms(treatment[counted], treated, control)
    _refuse_missing(np.isnan(arm), "treatment", treatment.index)
    return arm


def _names(given: dict[str, pd.Series], arm: np.ndarray) -> Names:
    columns = (given[role].name if role in given else role for role in ("y", "event", "treatment"))
    arms = given["treatment"].iloc[[arm.argmax(), arm.argmin()]]
    return Names(*map(label_text, [*columns, *arms]))


def _treated_outsiders(
    source: pd.Series | None, arm: np.ndarray, target: Any, controls_from: Any
) -> np.ndarray:
    """The treated rows of the source that is to give controls. They have no part in the fit."""
    names = {"controls": Argument("controls_from", controls_from), "target": Argument("target")}
    if source is None or target is None:
        raise DataError(
            "{controls} needs {source} and {target}.", source=Argument("source"), **names
        )
    codes, labels = read_labels(source)
    own, external = (codes == find_source(labels, label) for label in (target, controls_from))
    if (own & external).any():
        raise DataError("{controls} must name another source than {target}.", **names)
    if not (external & (arm < 0)).any():
        raise DataError("{controls} names a source that has no controls.", **names)
    if not (own & (arm > 0)).any():
        raise DataError("{target} names a source with no treated rows for {controls}.", **names)
    treated = external & (arm > 0)
    if treated.any():
        template = "{controls} takes only controls, so its {count:,} treated rows are left out."
        warnings.warn(DataWarning(template, count=treated.sum(), **names), stacklevel=4)
    return treated


def _follow_up(given: dict[str, pd.Series], horizon: float | None, measure: str) -> FollowUp | None:
    if horizon is None and "event" not in given and measure == "survival":
        return None
    if horizon is None or "event" not in given:
        raise DataError(
            "Times to an event need both {event}, which is 1 for the event and 0 for a censored "
            "time, and {horizon}, the time at which the arms are compared.",
            event=Argument("event"),
            horizon=Argument("horizon"),
        )
    return FollowUp.read(given["y"], given["event"], horizon, measure)


def _check_times(data: Dataset, follow_up: FollowUp, covariates: list[Covariate]) -> None:
    """Guard the two columns from which the outcome was made, as if each were the outcome."""
    time, event = follow_up.time, follow_up.event
    # Censored times follow each study's design, so only those of events show the unit.
    check_units(replace(data, y=np.where(event, time, np.nan), follow_up=None))
    for column in (time, 1.0 * event):
        refuse_giveaways(
            replace(data, y=np.where(event | (time > 0), column, np.nan), follow_up=None),
            covariates,
        )


def _weights(given: dict[str, pd.Series], name: str) -> np.ndarray | None:
    if name not in given:
        return None
    weight = _complete_numbers(given, name)
    if (weight < 0).any():
        refuse_cell(given[name], weight < 0, "is a negative weight")
    return weight


def _arm_key(label: Any) -> str:
    text = label_text(label)
    try:
        return label_text(float(text))
    except ValueError:
        return TRUTH_WORDS.get(text.casefold(), text.casefold())


def _refuse_missing(missing: np.ndarray, name: str, index: pd.Index) -> None:
    if missing.any():
        raise DataError(
            "{name} is missing in {count:,} of {rows:,} rows, first in row {row}. "
            "Leave those rows out, or fill them in.",
            name=name,
            count=missing.sum(),
            rows=len(missing),
            row=index[missing.argmax()],
        )


def _refuse_arm_of_one_row(arm: np.ndarray, treatment: pd.Series) -> None:
    for members in (arm > 0, arm < 0):
        if members.sum() == 1:
            refuse_cell(treatment, members, "is the only row of its arm, too few to tell an effect")


def _complete_numbers(given: dict[str, pd.Series], name: str) -> np.ndarray:
    values = read_numbers(given[name])
    _refuse_missing(np.isnan(values), name, given[name].index)
    return values.copy()


def _complete_labels(given: dict[str, pd.Series], name: str) -> tuple[np.ndarray, pd.Index]:
    codes, labels = read_labels(given[name])
    _refuse_missing(codes < 0, name, given[name].index)
    return codes, labels


def _known_propensity(column: pd.Series | None, arm: np.ndarray, source: np.ndarray) -> np.ndarray:
    if column is None:
        return np.full(len(arm), np.nan)
    values = read_numbers(column)
    # 0 or 1 is the truth in a one-arm source, which gets no weight whatever its propensity.
    one_arm = ~has_both_arms(source, arm)
    values = np.where(one_arm[source] & (values == (arm > 0)), np.nan, values)
    impossible = (values <= 0) | (values >= 1)
    if impossible.any():
        refuse_cell(column, impossible, "is not a propensity strictly between 0 and 1")
    return values
