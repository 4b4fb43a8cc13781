"""The yes-or-no questions that a tree may ask about a row, in the user's own terms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical, is_date, read_days, read_numbers
from wmdl.inference.support import column_label

# Numbers are cut at these quantiles. The outer ones let a small budget be spent on a tail.
QUANTILES = np.r_[0.01, 0.02, np.arange(1, 25) / 25, 0.98, 0.99]
MAX_LEVELS = 40  # A longer list cannot be read. Rarer levels stay on the side that is not listed.


@dataclass(frozen=True)
class AtMost:
    """Whether a number or a date is at most `limit`."""

    column: Any
    label: str
    limit: float  # Dates are in days. If it is -inf, only a missing value meets the condition.
    dates: bool
    or_missing: bool

    def holds(self, frame: pd.DataFrame) -> np.ndarray:
        values = (read_days if self.dates else read_numbers)(frame[self.column])
        return np.where(np.isnan(values), self.or_missing, values <= self.limit)

    def __str__(self) -> str:
        if self.limit == -np.inf:
            return f"{self.label} is missing"
        limit = f"{self.limit:.15g}"
        if self.dates:
            limit = str(pd.to_datetime(self.limit, unit="D").round("s")).removesuffix(" 00:00:00")
        return f"{self.label} <= {limit}" + " or is missing" * self.or_missing


@dataclass(frozen=True)
class OneOf:
    """Whether a category has one of these levels. None stands for a missing value."""

    column: Any
    label: str
    levels: tuple[str | None, ...]
    known: pd.Index = field(repr=False, compare=False)  # all the levels that were seen

    def holds(self, frame: pd.DataFrame) -> np.ndarray:
        column = frame[self.column].cat
        given = column.categories.astype(str)
        # As in a prediction, a new spelling that differs only in case is the same level.
        folded = [level.casefold() for level in self.levels if level is not None]
        alike = given.str.casefold().isin(folded) & ~given.isin(self.known)
        listed = given.isin(self.levels) | alike
        return np.append(listed, None in self.levels)[column.codes]

    def __str__(self) -> str:
        names = sorted(repr(level) for level in self.levels if level is not None)
        return f"{self.label} is {' or '.join(names + ['missing'] * (None in self.levels))}"


Condition = AtMost | OneOf


def candidates(frame: pd.DataFrame, gain: np.ndarray) -> Iterator[tuple[Condition, np.ndarray]]:
    """Each condition that is worth trying, with the rows in which it holds."""
    for _, column in frame.items():
        yield from _level_sets(column, gain) if is_categorical(column) else _cuts(column)


def _cuts(column: pd.Series) -> Iterator[tuple[Condition, np.ndarray]]:
    dates = is_date(column)
    values = read_days(column) if dates else read_numbers(column)
    missing = np.isnan(values)
    if missing.all():
        return
    present = values[~missing]
    points = np.unique(np.quantile(present, np.r_[0, QUANTILES, 1], method="lower"))
    # Each limit is a round number from one point up to, but short of, the next.
    scale = 10.0 ** -np.floor(np.log10(np.diff(points)))
    limits = [float(f"{limit:.15g}") for limit in np.ceil((points[:-1] * scale).round(6)) / scale]
    for or_missing in (False, True) if missing.any() else (False,):
        for limit in limits + [-np.inf] * or_missing:
            condition = AtMost(column.name, column_label(column), limit + 0.0, dates, or_missing)
            yield condition, (values <= limit) | (missing & or_missing)


def _level_sets(column: pd.Series, gain: np.ndarray) -> Iterator[tuple[Condition, np.ndarray]]:
    """Each level alone, and the runs of levels in the order of their mean gain.

    For a single split, the best set of levels is such a run (Breiman et al., 1984).
    """
    codes, known = column.cat.codes.to_numpy(), column.cat.categories.astype(str)
    names = [*known, None]
    by_level = pd.Series(gain).groupby(codes).agg(["size", "mean"]).nlargest(MAX_LEVELS, "size")
    order = by_level.sort_values("mean").index.tolist()
    runs = [min(order[:k], order[k:], key=len) for k in range(2, len(order) - 1)]
    for levels in [[code] for code in order] + runs:
        listed = tuple(names[code] for code in levels)
        yield OneOf(column.name, column_label(column), listed, known), np.isin(codes, levels)
