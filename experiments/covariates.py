"""A plasmode's table, read as `wmdl fit` reads one. Scenarios import no wmdl, so they get this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wmdl.cli.tables import Reader, about
from wmdl.data.columns import (
    is_categorical,
    is_date,
    read_categories,
    read_column,
    read_days,
    read_numbers,
)


@dataclass(frozen=True)
class CovariateReader(Reader):
    """`Reader`, with its `separator`, `encoding` and `sheet`."""

    categorical: Sequence[str] = ()  # the covariates whose numbers are only codes

    def __call__(self, path: str, covariates: list[str], source: str | None) -> pd.DataFrame:
        """Return floats or categories; the source's labels are always categories."""
        if source in covariates:
            raise ValueError(f"The source {source!r} cannot be a covariate too.")
        names = [*covariates, source] if source else covariates
        labels = [*self.categorical, *names[len(covariates) :]]
        with about(Path(path)):
            table = self.read(Path(path).expanduser(), names, labels)
            table.require(names + labels)
            columns = {name: _covariate(table.frame[name]) for name in names if name not in labels}
            columns |= {name: read_categories(table.frame[name]) for name in labels}
        return pd.DataFrame(columns)


def _covariate(cells: pd.Series) -> pd.Series:
    column = read_column(cells)
    if is_categorical(column):
        return column
    return pd.Series(read_days(column) if is_date(column) else read_numbers(column), cells.index)
