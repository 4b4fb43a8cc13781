"""Check and align what `fit` is given."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.columns import TRUTH_WORDS, read_labels, read_numbers, refuse_cell
from wmdl.data.dataset import Dataset
from wmdl.data.encoding import Encoder, as_frame, encode_by_source, read_frame
from wmdl.data.labels import label_text, listing, shown, suggestion
from wmdl.data.limits import check_limit

ONLY_SOURCE = "all"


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
    target: Any = None,
    treated: Any = None,
    control: Any = None,
) -> tuple[Dataset, Encoder]:
    """Return the rows of the two compared arms as numbers, and the encoder of `X`."""
    frame = as_frame(X, "X")
    if frame.empty:
        raise ValueError(f"X needs at least one row and one column, but has shape {frame.shape}.")
    check_limit("encoded columns", frame.shape[1], "X")
    check_limit("cells", frame.size, "X")
    # Inference reads the data later, when the caller may have sorted or rescaled them in place.
    frame, X_target = as_frame(deepcopy(X), "X"), deepcopy(X_target)
    if target is not None and X_target is not None:
        raise ValueError("Give either target or X_target, not both.")
    if y is None or treatment is None:
        raise ValueError("fit needs the outcome y and treatment=, each with one value a row.")
    per_row = {
        "y": y,
        "treatment": treatment,
        "source": source,
        "propensity": propensity,
        "groups": groups,
        "main_effect": main_effect,
        "source_weight": source_weight,
    }
    check_same_index({"X": X, "Z": Z, **per_row})
    if propensity is not None and np.ndim(propensity) == 0:
        per_row["propensity"] = np.full(len(frame), propensity)
    given = {
        name: as_column(values, name, frame.index)
        for name, values in per_row.items()
        if values is not None
    }

    arm = read_arms(given["treatment"], treated, control)
    _refuse_missing(np.isnan(arm), "treatment", frame.index)
    kept = arm != 0
    if not kept.all():
        frame, arm = frame[kept], arm[kept]
        given = {name: column[kept] for name, column in given.items()}
    outcome = _complete_numbers(given, "y")
    codes, labels = np.zeros(len(frame), dtype=np.intp), pd.Index([ONLY_SOURCE])
    if source is not None:
        codes, labels = _complete_labels(given, "source")
        check_limit("sources", len(labels), "source")
    elif target is not None:
        raise ValueError(f"target={shown(target)} names a source, so fit needs source=.")
    target_position = None if target is None else find_source(labels, target)

    frame = read_frame(frame)
    encoder = Encoder(frame, codes)
    target_frame = None if X_target is None else encoder.select(X_target, "X_target")
    if target_frame is not None and target_frame.empty:
        raise ValueError("X_target has no rows.")
    own = pd.DataFrame(index=range(len(kept))) if Z is None else as_frame(Z, "Z")
    if len(own) != len(kept):
        raise ValueError(f"Z has {len(own):,} rows, but X has {len(kept):,}.")
    Z_blocks, Z_columns, Z_factors = encode_by_source(own, np.flatnonzero(kept), codes, len(labels))

    weight = None if source_weight is None else _complete_numbers(given, "source_weight")
    if weight is not None and (weight < 0).any():
        refuse_cell(given["source_weight"], weight < 0, "is a negative weight")
    data = Dataset(
        X=encoder.transform(frame),
        y=outcome,
        arm=arm,
        source=codes,
        labels=labels,
        Z=Z_blocks,
        Z_columns=Z_columns,
        target=target_position,
        X_target=None if target_frame is None else encoder.transform(target_frame),
        groups=None if groups is None else _complete_labels(given, "groups")[0],
        known_propensity=_known_propensity(given.get("propensity"), arm, codes),
        known_main_effect=None if main_effect is None else _complete_numbers(given, "main_effect"),
        known_weight=weight,
        frame=frame,
        target_frame=None if target_frame is None else encoder.read(target_frame),
        kept=kept,
        factors=encoder.factor_codes(frame) + Z_factors,
        n_shared_factors=len(encoder.factors),
    )
    return data, encoder


def find_source(labels: pd.Index, label: Any) -> int:
    """Return the position of a source, or raise an error that names the nearest label."""
    if isinstance(label, list | np.ndarray | pd.Series | pd.Index) and np.ndim(label):
        raise ValueError(
            f"Name one source, not an array of {len(label):,}. Found: {listing(labels)}."
        )
    spelt = [label_text(known) for known in labels]
    if label_text(label) not in spelt:
        raise ValueError(f"There is no source {shown(label)}. {suggestion(label, labels)}")
    return spelt.index(label_text(label))


def find_sources(labels: pd.Index, wanted: Any, n_rows: int) -> np.ndarray:
    """Return each row's position in `labels`, from one label or from one a row."""
    if not pd.api.types.is_list_like(wanted):
        return np.full(n_rows, find_source(labels, wanted))
    codes, distinct = pd.factorize(pd.Series(wanted), use_na_sentinel=False)
    if len(codes) != n_rows:
        raise ValueError(f"source has {len(codes)} labels, but X has {n_rows} rows.")
    known = {label_text(label): position for position, label in enumerate(labels)}
    found = [known.get(label_text(label)) or find_source(labels, label) for label in distinct]
    return np.array(found, dtype=int)[codes]


def read_arms(treatment: pd.Series, treated: Any, control: Any) -> np.ndarray:
    """Return +1 for treated rows, -1 for controls, 0 for other arms and NaN where missing."""
    codes, labels = read_labels(treatment)
    keys = [_arm_key(label) for label in labels]
    arms, found = set(keys), listing(labels)
    if len(arms) < 2:
        raise ValueError(
            f"The treatment needs two arms, but has only: {found or 'missing values'}."
        )
    for name, label in (("treated", treated), ("control", control)):
        if label is not None and _arm_key(label) not in arms:
            raise ValueError(f"{name}={shown(label)} is not among the treatment's values: {found}.")
    if len(arms) > 2 and (treated is None or control is None):
        raise ValueError(
            f"The treatment has {len(arms):,} values: {found}. "
            "Choose two arms with treated= and control=."
        )
    if treated is None and control is None:
        if arms not in ({"0", "1"}, {"-1", "1"}):
            raise ValueError(f"The treatment has the values {found}. Name one with treated=.")
        treated = 1
    plus = (arms - {_arm_key(control)}).pop() if treated is None else _arm_key(treated)
    minus = (arms - {plus}).pop() if control is None else _arm_key(control)
    if plus == minus:
        raise ValueError(f"treated= and control= both name {shown(treated)}.")
    signs = [float(key == plus) - float(key == minus) for key in keys]
    return np.array([*signs, np.nan])[codes]


def as_column(values: Any, name: str, index: pd.Index) -> pd.Series:
    """View one value a row as a Series on `index`, by position."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        shape = np.shape(values)
        if not shape or shape[1:] not in ((), (1,)):
            got = f"has shape {shape}" if shape else f"is {shown(values)}"
            raise ValueError(f"{name} must hold one value a row, but {got}.")
        values = pd.Series(np.ravel(values) if shape[1:] else values)
    if len(values) != len(index):
        raise ValueError(f"{name} has {len(values):,} rows, but X has {len(index):,}.")
    return values.set_axis(index).rename(name if values.name is None else values.name)


def check_same_index(inputs: dict[str, Any]) -> None:
    """Refuse pandas inputs whose indexes differ: matching by label or position would be a guess."""
    indexed = [(k, v.index) for k, v in inputs.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        first, reference = indexed[0]
        if len(index) == len(reference) and not index.equals(reference):
            raise ValueError(
                f"{name} and {first} have different indexes, so their rows may not match. Align "
                f"them, or pass {name}.to_numpy() if they are already in the same order."
            )


def _arm_key(label: Any) -> str:
    text = label_text(label)
    try:
        return label_text(float(text))
    except ValueError:
        return TRUTH_WORDS.get(text.casefold(), text.casefold())


def _refuse_missing(missing: np.ndarray, name: str, index: pd.Index) -> None:
    if missing.any():
        raise ValueError(
            f"{name} is missing in {missing.sum():,} of {len(missing):,} rows, first in row "
            f"{index[missing.argmax()]}. Leave those rows out, or fill them in."
        )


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
    one_arm = np.abs(np.bincount(source, arm)) == np.bincount(source)
    values = np.where(one_arm[source] & (values == (arm > 0)), np.nan, values)
    impossible = (values <= 0) | (values >= 1)
    if impossible.any():
        refuse_cell(column, impossible, "is not a propensity strictly between 0 and 1")
    return values
