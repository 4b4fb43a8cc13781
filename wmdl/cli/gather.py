"""Gather the files into the rows and columns that the fit uses."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from wmdl.cli.data_files import read_files
from wmdl.cli.value_labels import Labels, all_labelled, as_label
from wmdl.data.columns import (
    MISSING_WORDS,
    is_categorical,
    is_date,
    read_categories,
    read_column,
    read_labels,
    refuse_cell,
)
from wmdl.data.inputs import read_arms
from wmdl.data.labels import label_text, listing, shown
from wmdl.data.limits import check_limit
from wmdl.data.sources import find_source
from wmdl.exceptions import DataError

MISSING = "(missing)"
MOST_REASONS = 12  # more would bury the message
# In a smaller source, a column may well be empty by chance.
FEWEST_ROWS_TO_LACK_A_COLUMN = 20


@dataclass(frozen=True)
class Sample:
    """The rows to fit."""

    X: pd.DataFrame
    Z: pd.DataFrame
    not_recorded: dict[str, list[str]]  # the sources whose lack of a covariate made it Z
    roles: pd.DataFrame  # file, row, source, and a column for each other role that was named
    treated: str
    control: str
    target: str | None
    controls_from: str | None
    rows_read: int
    left_out: pd.DataFrame  # source, arm, reason, rows
    notes: list[str]  # warnings from reading


def gather(options: Namespace) -> Sample:
    """Read the data files, and leave out the rows that cannot be used."""
    roles, covariates, labels = read_files(options)
    for role in ("treatment", "groups"):
        if role in roles:
            roles[role] = _labels(roles[role], MISSING_WORDS)
    roles["source"] = _sources(roles["source"], options)

    arm = _arms(roles["treatment"], labels["treatment"], options)
    target, controls = (
        as_label(label, labels.get("source", {}))
        for label in (options.target, options.controls_from)
    )
    reasons = _reasons_to_leave_out(roles, arm, target, controls, options)
    reason = np.select(list(reasons.values()), range(len(reasons)), -1)
    used = reason < 0
    left_out = _count(roles[~used], np.array(list(reasons))[reason[~used]])
    treated, control = (label_text(roles["treatment"][arm == a].iloc[0]) for a in (1, -1))
    for side, label in ((1, treated), (-1, control)):
        if not (used & roles["outcome"].notna().to_numpy())[arm == side].any():
            template = "Every row of arm {label} lacks its outcome, or was left out."
            raise DataError(template, label=shown(label))
    for source in (target, controls):
        if source is not None and not used[_in_source(roles, source)].any():
            raise DataError("Every row of source {label} was left out.", label=shown(source))
    if options.scale == "odds_ratio" and options.event is None:
        outcome = roles["outcome"][used].dropna().rename(options.outcome)
        if (other := ~outcome.isin([0, 1]).to_numpy()).any():
            refuse_cell(outcome, other, "is neither 0 nor 1, as --scale odds_ratio needs")

    X, Z, not_recorded = _split_covariates(covariates, roles, used, options)
    notes = _outcome_notes(roles["outcome"], labels["outcome"], options.outcome)
    if options.event is not None:
        notes += _outcome_notes(roles["event"], labels["event"], options.event)
    named = treated, control, target, controls
    return Sample(X, Z, not_recorded, roles[used], *named, len(used), left_out, notes)


def _reasons_to_leave_out(
    roles: pd.DataFrame, arm: np.ndarray, target: Any, controls: Any, options: Namespace
) -> dict[str, np.ndarray]:
    """The rows for each reason. One that lacks only its outcome stays in the population."""
    reasons = {"another arm": arm == 0}
    for role in ("treatment", "source", "outcome", "event", "groups", "weights"):
        if role in roles:
            missing = roles[role].isna().to_numpy()
            if missing.all():
                column = shown(getattr(options, role))
                raise DataError("Column {column} is empty in every row.", column=column)
            if role not in ("outcome", "event"):
                reasons[f"missing {role}"] = missing
    if "weights" in roles:
        reasons["zero weight"] = roles["weights"].to_numpy() == 0
    if controls is not None:
        lending = _in_source(roles, controls)
        if (lending & _in_source(roles, target)).any():
            raise DataError("--controls-from must name another source than --target.")
        reasons["treated in the source of controls"] = lending & (arm > 0)
    return reasons


def _in_source(roles: pd.DataFrame, label: str) -> np.ndarray:
    sources = roles["source"].cat
    return sources.codes.to_numpy() == find_source(sources.categories, label)


def _arms(treatment: pd.Series, labels: Labels, options: Namespace) -> np.ndarray:
    """Read the arms. A labelled one is named by its label or its code, and 0/1 needs no name."""
    treated, control = (as_label(arm, labels) for arm in (options.treated, options.control))
    present = set(map(label_text, treatment.cat.categories))
    codes = {code for code, word in labels.items() if word in present}
    if treated is None and control is None and codes in ({"0", "1"}, {"-1", "1"}):
        treated = labels["1"]
    return read_arms(treatment, treated, control)


def _outcome_notes(outcome: pd.Series, labels: Labels, name: str) -> list[str]:
    """Say what a labelled outcome's codes are, since 1 for yes and 2 for no reverses the sign."""
    if not all_labelled(outcome, labels):
        return []
    codes = map(label_text, np.unique(outcome.dropna()))
    meanings = listing((f"{code} = {labels[code]}" for code in codes), most=5)
    return [f"The outcome {shown(name)} is analysed as its codes: {meanings}."]


def _labels(column: pd.Series, gaps: frozenset[str]) -> pd.Categorical:
    """Read labels as text, or as integers if all are plainly that, so that 2 sorts before 10."""
    codes, labels = read_labels(column)
    text = pd.Series([label_text(label) for label in labels], dtype=object)
    text = text[~text.str.lower().isin(gaps)]
    if text.str.fullmatch(r"(0|-?[1-9]\d{0,14})(\.0)?").all():
        text = text.astype(float).astype(int)
    positions, ordered = pd.factorize(text, sort=True)
    lookup = np.full(len(labels) + 1, -1)
    lookup[text.index] = positions
    return pd.Categorical.from_codes(lookup[codes], ordered)


def _sources(column: pd.Series, options: Namespace) -> pd.Categorical:
    if options.source is None:
        return _labels(column, frozenset())
    sources = _labels(column, MISSING_WORDS - {"na"})
    labels = pd.Series(sources.categories.astype(str))
    check_limit("sources", len(labels), f"Column {shown(options.source)}")
    alike = labels[labels.str.casefold().duplicated(keep=False) & (labels.str.len() > 1)]
    if len(alike):
        template = "The sources {labels} differ only in letter case. Spell each one way."
        raise DataError(template, labels=listing(alike))
    spelt_na = labels.str.lower() == "na"
    if not spelt_na.any() or options.source_na == "label":
        return sources
    if options.source_na is None and labels.str.fullmatch("[A-Za-z]{2}|[A-Z]{3,5}").all():
        raise DataError(
            "Among the sources {labels}, NA may be a label or a missing value. "
            "Give --source-na label or --source-na missing.",
            labels=listing(labels),
        )
    return _labels(column, MISSING_WORDS)


def _count(roles: pd.DataFrame, reason: np.ndarray) -> pd.DataFrame:
    keys = {
        name: roles[role]
        .array.rename_categories(label_text)
        .add_categories(MISSING)
        .fillna(MISSING)
        for name, role in (("source", "source"), ("arm", "treatment"))
    }
    counts = pd.DataFrame({**keys, "reason": reason}).groupby([*keys, "reason"], observed=True)
    return counts.size().reset_index(name="rows")


def _split_covariates(
    covariates: dict[str, list[pd.Series]],
    roles: pd.DataFrame,
    used: np.ndarray,
    options: Namespace,
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, list[str]]]:
    """Join each covariate over the files; return X, Z, and the sources that lack each of Z."""
    rows = pd.RangeIndex(len(used)) if used.all() else pd.Index(np.flatnonzero(used))
    source = roles["source"].cat.codes.to_numpy()[used]
    sizes = np.bincount(source)
    labels = roles["source"].cat.categories[: len(sizes)].astype(str)
    X, Z, not_recorded = {}, {}, {}
    for name, pieces in covariates.items():
        column = _join(name, pieces, name in options.categorical).reindex(rows)
        if len(pieces) == len(options.files) and column.isna().all():
            raise DataError("Column {column} is empty in every row used.", column=shown(name))
        lacking = (np.bincount(source, column.notna()) == 0) & (sizes > 0)
        absent = len(pieces) < len(options.files)
        if name not in options.z:
            if not absent and (sizes[lacking] < FEWEST_ROWS_TO_LACK_A_COLUMN).all():
                X[name] = column.array
                continue
            not_recorded[name] = list(labels[lacking])
        # Sparse, or memory would grow as rows times sources.
        Z[name] = pd.arrays.SparseArray(column) if column.dtype == float else column.array
    if not X:
        template = "No covariate is left to predict effects from. {why}"
        raise DataError(template, why=why_z(Z, not_recorded))
    if unshared := [name for name in options.by if name in Z]:
        raise DataError("--by needs shared covariates. {why}", why=why_z(unshared, not_recorded))
    index = roles.index[used]
    return pd.DataFrame(X, index, copy=False), pd.DataFrame(Z, index, copy=False), not_recorded


def _join(name: str, pieces: list[pd.Series], categorical: bool) -> pd.Series:
    """Join a covariate's pieces, unless two files code it in different ways."""
    pieces = [piece for piece in pieces if piece.notna().any()] or pieces
    kinds = list({(is_categorical(piece), is_date(piece)): piece for piece in pieces}.values())
    for one, other in combinations(kinds, 2):
        levels = [read_categories(piece).cat.categories for piece in (one, other)]
        # Stages 1 and 2 in one file, and 1, 2a and 2b in another, are one category.
        if levels[0].intersection(levels[1]).empty:
            raise DataError(
                "Column {column} holds {values} in {file}, but {other_values} in {other_file}. "
                "Code it in one way in all files, or name it in --categorical to keep both.",
                column=shown(name),
                values=listing(levels[0], most=3),
                file=one.name,
                other_values=listing(levels[1], most=3),
                other_file=other.name,
            )
    column = pd.concat(pieces).rename(name)
    if is_categorical(column) or not any(map(is_categorical, pieces)):
        return column
    return read_categories(column) if categorical else read_column(column)


def why_z(names: Iterable[str], not_recorded: dict[str, list[str]]) -> str:
    """Say why the first few of these covariates are not shared."""
    reasons = []
    for name in names:
        if name not in not_recorded:
            reasons.append(f"{shown(name)} is named in --z.")
        else:
            where = listing(not_recorded[name], most=4) or "one of the files"
            reasons.append(f"{shown(name)} is not recorded in {where}.")
    return " ".join(reasons[:MOST_REASONS]) + (" ..." if len(reasons) > MOST_REASONS else "")
