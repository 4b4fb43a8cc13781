"""Each covariate of X and Z as the numbers that describe it, under the user's own names."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical, is_date, read_days, read_numbers
from wmdl.data.dataset import Dataset
from wmdl.data.encoding import MOST_INDICATORS
from wmdl.inference.support import column_label


class Recorded(NamedTuple):
    """A covariate in some rows. A column of Z is recorded only in the sources that have it."""

    name: str
    column: pd.Series
    at: np.ndarray  # the positions of its values among those rows


def terms(column: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    """A number with NaN in its gaps, or an indicator for each level; then one for the gaps."""
    if is_categorical(column):
        codes, levels = column.cat.codes.to_numpy(), column.cat.categories
        counts = np.bincount(codes[codes >= 0], minlength=len(levels))
        listed = np.sort(np.argsort(-counts, kind="stable")[:MOST_INDICATORS])
        for code in listed[counts[listed] > 0]:
            yield str(levels[code]), 1.0 * (codes == code)
        if counts[listed].sum() < counts.sum():
            yield "(other)", 1.0 * ((codes >= 0) & ~np.isin(codes, listed))
    else:
        yield "", read_days(column) if is_date(column) else read_numbers(column)
    if (missing := column.isna().to_numpy()).any():
        yield "(missing)", 1.0 * missing


def covariates_at(data: Dataset, rows: np.ndarray) -> Iterator[Recorded]:
    """The columns of X, and then those of Z that any of `rows` records."""
    for _, column in data.frame.items():
        yield Recorded(column_label(column), column.iloc[rows], np.arange(len(rows)))
    position = np.full(len(data.y), -1)
    position[rows] = np.arange(len(rows))
    for column, recorded in data.own_covariates:
        if (wanted := position[recorded] >= 0).any():
            name = column.name if isinstance(column.name, str) else f"z{column.name}"
            name += " (Z)" * (name in data.frame)
            yield Recorded(name, column[wanted], position[recorded][wanted])
