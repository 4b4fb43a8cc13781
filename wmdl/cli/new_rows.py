"""Read rows that have only covariates: a target population, or rows to predict for."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wmdl.cli.tables import Reader, about
from wmdl.cli.value_labels import Labels, with_labels
from wmdl.data.encoding import CategoryCode, Encoder, Encoding


@dataclass(frozen=True)
class NewRows:
    X: pd.DataFrame
    keys: pd.DataFrame  # row, and maybe id and source


def read_new_rows(
    path: Path, encoding: Encoding, options: Namespace, sources: Sequence[str] = ()
) -> NewRows:
    """Read the shared covariates as the training rows' were read.

    Given the model's `sources`, also read each row's from the column that --source names.
    """
    names = [str(name) for name in encoding.columns]
    levels: dict[str, Sequence[str]] = {
        name: code.levels
        for name, code in zip(names, encoding.codes, strict=True)
        if isinstance(code, CategoryCode)
    }
    keys = {"id": options.id, "source": options.source if sources else None}
    keys = {role: name for role, name in keys.items() if name}
    with about(path):
        table = Reader.of(options).read(path, [*names, *keys.values()], [*levels, *keys.values()])
        table.require([*names, *keys.values()] if options.command == "predict" else names)
        frame = table.frame
        rows = pd.DataFrame({"row": frame.index})
        for role, name in keys.items():
            if name in frame:
                labels = table.labels.get(name, {}) if role == "source" else {}
                rows[role] = _as_trained(frame[name], labels, sources).array
        for name, known in levels.items():
            frame[name] = _as_trained(frame[name], table.labels.get(name, {}), known)
        X = frame[names].set_axis(encoding.columns, axis="columns")
        if isinstance(encoding, Encoder) and options.target_file is not None:
            X = encoding.read_target(X)
        else:
            X = encoding.read(X)
        encoding.check(X)  # here, to name the file and to spare the fit
        return NewRows(X, rows)


def _as_trained(column: pd.Series, labels: Labels, known: Sequence[str]) -> pd.Series:
    """A column's labels, unless the training rows had its codes."""
    folded = {level.casefold() for level in known}
    words, codes = (sum(s.casefold() in folded for s in side) for side in (labels.values(), labels))
    return with_labels(column, labels) if words >= codes else column
