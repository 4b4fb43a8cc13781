"""Gather the files into the rows and columns that the fit uses."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from wmdl.cli.header import no_column
from wmdl.cli.tables import Reader, about
from wmdl.data.columns import (
    MISSING_WORDS,
    is_categorical,
    is_date,
    read_categories,
    read_column,
    read_labels,
    read_numbers,
)
from wmdl.data.encoding import Encoder
from wmdl.data.inputs import find_source, read_arms
from wmdl.data.labels import label_text, listing, shown
from wmdl.data.limits import check_limit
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
    roles: pd.DataFrame  # file, row, source, outcome, treatment; maybe id, groups, propensity
    treated: str
    control: str
    rows_read: int
    left_out: pd.DataFrame  # source, arm, reason, rows


@dataclass(frozen=True)
class NewRows:
    """A target population, or rows to predict for."""

    X: pd.DataFrame
    keys: pd.DataFrame  # row, and maybe id


def gather(options: Namespace) -> Sample:
    """Read the data files, and leave out the rows that cannot be used."""
    roles, covariates = _read_files(options)
    for role in ("treatment", "groups"):
        if role in roles:
            roles[role] = _labels(roles[role], MISSING_WORDS)
    roles["source"] = _sources(roles["source"], options)

    arm = read_arms(roles["treatment"], options.treated, options.control)
    reasons = {"another arm": arm == 0}
    for role in ("treatment", "source", "outcome", "groups"):
        if role in roles:
            reasons[f"missing {role}"] = missing = roles[role].isna().to_numpy()
            if missing.all():
                column = shown(getattr(options, role))
                raise DataError("Column {column} is empty in every row.", column=column)
    reason = np.select(list(reasons.values()), range(len(reasons)), -1)
    used = reason < 0
    left_out = _count(roles[~used], np.array(list(reasons))[reason[~used]])
    treated, control = (label_text(roles["treatment"][arm == a].iloc[0]) for a in (1, -1))
    for side, label in ((1, treated), (-1, control)):
        if not used[arm == side].any():
            template = "Every row of arm {label} lacks its outcome, source or group."
            raise DataError(template, label=shown(label))
    if options.target is not None:
        target = find_source(roles["source"].cat.categories, options.target)
        if not used[roles["source"].cat.codes == target].any():
            template = "Every row of the target {label} was left out."
            raise DataError(template, label=shown(options.target))

    X, Z, not_recorded = _split_covariates(covariates, roles, used, options)
    return Sample(X, Z, not_recorded, roles[used], treated, control, len(used), left_out)


def read_new_rows(path: Path, sample: Sample, options: Namespace) -> NewRows:
    """Read the shared covariates of other rows, as the sample's were read."""
    names = list(sample.X)
    ids = [options.id] if options.id else []
    text = [name for name in names if is_categorical(sample.X[name])] + ids
    with about(path):
        table = _reader(options).read(path, names + ids, text)
        table.require(names)
        keys = pd.DataFrame({"row": table.frame.index})
        if options.id in table.frame:
            keys["id"] = table.frame[options.id].array
        encoder = Encoder(sample.X)
        read = encoder.read if options.target_file is None else encoder.read_target
        encoder.check(X := read(table.frame))  # here, to name the file and to spare the fit
        return NewRows(X, keys)


def _reader(options: Namespace) -> Reader:
    return Reader(options.separator, options.encoding, options.sheet)


def _read_files(options: Namespace) -> tuple[pd.DataFrame, dict[str, list[pd.Series]]]:
    """Return all rows' roles, and each covariate in pieces.

    A piece is named after its file, and indexed by position among all rows.
    """
    names = list(dict.fromkeys(options.covariates + options.z))
    named = {
        role: name
        for role in ("outcome", "treatment", "source", "groups", "propensity", "id")
        if isinstance(name := getattr(options, role), str)
    }
    numeric = {"outcome", "propensity"}
    text = {name for role, name in named.items() if role not in numeric} | {*options.categorical}
    # A trial's file may state its propensity while a registry's cannot.
    required = [name for role, name in named.items() if role != "propensity"]
    check_limit("sources", len(options.files), "The list of files")
    covariates: dict[str, list[pd.Series]] = {name: [] for name in names}
    headers: dict[str, None] = {}
    roles, found = [], set()
    rows = cells = 0
    for path, label in zip(options.files, _file_labels(options.files), strict=True):
        with about(path):
            table = _reader(options).read(path, [*named.values(), *names], text)
            table.require(required if len(options.files) > 1 else [*named.values(), *names])
            frame = table.frame
            part = pd.DataFrame(
                {"file": str(path), "row": frame.index, "source": label}, frame.index
            )
            for role, name in named.items():
                if name in frame:
                    part[role] = read_numbers(frame[name]) if role in numeric else frame[name]
            positions = pd.RangeIndex(rows, rows + len(frame))
            for name in frame.columns.intersection(names):
                typed = _covariate(frame[name], name in options.categorical)
                covariates[name].append(typed.set_axis(positions).rename(path))
        roles.append(part)
        headers.update(dict.fromkeys(table.header))
        found.update(frame)
        rows, cells = rows + len(frame), cells + frame.size
        check_limit("rows", rows, "The data")
        check_limit("cells", cells, "The data")
    for name in [*named.values(), *names]:
        if name not in found:
            raise no_column(name, list(headers))
    return pd.concat(roles), covariates


def _covariate(column: pd.Series, categorical: bool) -> pd.Series:
    typed = read_categories(column) if categorical else read_column(column)
    if typed.dtype.kind == "f":
        read_numbers(typed)  # refuses infinities while the file's name is at hand
    return typed


def _file_labels(paths: list[Path]) -> list[str]:
    stems = [path.name.removesuffix(".gz").rsplit(".", 1)[0] for path in paths]
    return stems if len(set(stems)) == len(stems) else [str(path) for path in paths]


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
