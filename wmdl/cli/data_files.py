"""Read the named columns of all data files, each with its type and its value labels."""

from argparse import Namespace
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from wmdl.cli.header import Table, no_column
from wmdl.cli.tables import Reader, about
from wmdl.cli.value_labels import Labels, agreed_labels, all_labelled, with_labels
from wmdl.data.columns import (
    read_categories,
    read_column,
    read_numbers,
)
from wmdl.data.limits import check_limit

ROLES = ("outcome", "treatment", "source", "groups", "propensity", "event", "weights", "id")


def read_files(
    options: Namespace,
) -> tuple[pd.DataFrame, dict[str, list[pd.Series]], dict[str, Labels]]:
    """Return all rows' roles, each covariate in pieces, and the value labels of each role.

    A piece is named after its file, and indexed by position among all rows.
    """
    names = list(dict.fromkeys(options.covariates + options.z))
    named = {role: name for role in ROLES if isinstance(name := getattr(options, role), str)}
    numeric = {"outcome", "propensity", "event", "weights"}
    text = {name for role, name in named.items() if role not in numeric} | {*options.categorical}
    # A trial's file may state its propensity while a registry's cannot.
    required = [name for role, name in named.items() if role != "propensity"]
    check_limit("sources", len(options.files), "The list of files")
    tables = _read_tables(options, [*named.values(), *names], required, text)
    # A file without labels, such as a CSV export, is taken to share the other files' codes.
    agreed = {
        name: agreed_labels(table.labels.get(name, {}) for table in tables)
        for name in [*named.values(), *names]
    }

    def labels_of(table: Table, name: str) -> Labels:
        return agreed[name] or table.labels.get(name, {})

    labelled = {
        name
        for name in names
        if name in options.categorical
        or _are_categories([(t.frame[name], labels_of(t, name)) for t in tables if name in t.frame])
    }
    covariates: dict[str, list[pd.Series]] = {name: [] for name in names}
    roles, rows = [], 0
    for path, label, table in zip(options.files, _file_labels(options.files), tables, strict=True):
        frame = table.frame
        with about(path):
            part = pd.DataFrame(
                {"file": str(path), "row": frame.index, "source": label}, frame.index
            )
            for role, name in named.items():
                if name in frame and role in numeric:
                    part[role] = read_numbers(frame[name])
                elif name in frame:
                    part[role] = with_labels(
                        frame[name], {} if role == "id" else labels_of(table, name)
                    )
            positions = pd.RangeIndex(rows, rows + len(frame))
            for name in frame.columns.intersection(names):
                column = with_labels(
                    frame[name], labels_of(table, name) if name in labelled else {}
                )
                typed = _covariate(column, name in options.categorical)
                covariates[name].append(typed.set_axis(positions).rename(path))
        roles.append(part)
        rows += len(frame)
    return pd.concat(roles), covariates, {role: agreed[name] for role, name in named.items()}


def _read_tables(
    options: Namespace, wanted: list[str], required: list[str], text: set[str]
) -> list[Table]:
    """Read the files. Each must have the required columns, and some file each wanted one."""
    tables, rows, cells = [], 0, 0
    for path in options.files:
        with about(path):
            tables.append(table := Reader.of(options).read(path, wanted, text))
            table.require(required if len(options.files) > 1 else wanted)
        check_limit("rows", rows := rows + len(table.frame), "The data")
        check_limit("cells", cells := cells + table.frame.size, "The data")
    for name in wanted:
        if not any(name in table.frame for table in tables):
            raise no_column(name, list(dict.fromkeys(c for t in tables for c in t.header)))
    return tables


def _are_categories(pieces: list[tuple[pd.Series, Labels]]) -> bool:
    """Whether a covariate's codes stand for categories: unless some number has no label."""
    return all(
        all_labelled(column, labels) or not is_numeric_dtype(column) for column, labels in pieces
    )


def _covariate(column: pd.Series, categorical: bool) -> pd.Series:
    typed = read_categories(column) if categorical else read_column(column)
    if typed.dtype.kind == "f":
        read_numbers(typed)  # refuses infinities while the file's name is at hand
    return typed


def _file_labels(paths: list[Path]) -> list[str]:
    stems = [path.name.removesuffix(".gz").rsplit(".", 1)[0] for path in paths]
    return stems if len(set(stems)) == len(stems) else [str(path) for path in paths]
