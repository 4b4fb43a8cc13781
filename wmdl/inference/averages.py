"""Average effects: in a population, in its groups and in each source."""

from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical, is_date, read_column
from wmdl.data.inputs import as_column, check_same_index
from wmdl.data.labels import shown, suggestion
from wmdl.data.limits import LIMITS
from wmdl.inference.population import Population, own_population
from wmdl.inference.regression import LinearFit, split_by
from wmdl.inference.results import Effect, NotEstimableError
from wmdl.inference.scores import Scores
from wmdl.inference.support import numbers

COLUMNS = ["estimate", "std_error", "ci_lower", "ci_upper", "p_value", "n", "note"]
MOST_UNBINNED_VALUES = 12
DEFAULT_BINS = 4
MISSING = "(missing)"


def average_effect(population: Population, level: float) -> Effect:
    note = population.vet()
    return as_effect(population.project(), population, level, note)


def source_effects(scores: Scores, level: float) -> pd.DataFrame:
    data = scores.data
    parts = (
        (partial(own_population, scores, s), len(rows)) for s, rows in enumerate(data.source_rows)
    )
    return _table(parts, level).set_axis(data.labels.rename("source"))


def group_effects(population: Population, by: Any, bins: int | None, level: float) -> pd.DataFrame:
    named = np.ndim(by) == 0
    if named:
        column = population.column(find_column(population.scores, by))
    else:
        column = _given_values(population, by)
    codes, labels = _groups(column, len(population.rows), bins, named)
    return effects_by_code(population, codes, labels, level)


def effects_by_code(
    population: Population, codes: np.ndarray, labels: pd.Index, level: float
) -> pd.DataFrame:
    """The average effect in each group that has rows in the population."""
    sizes = np.bincount(codes[: len(population.rows)], minlength=len(labels))
    members, present = split_by(codes, len(labels)), np.flatnonzero(sizes)
    parts = (
        (partial(population.take, members[g], f"group {shown(labels[g])}"), sizes[g])
        for g in present
    )
    return _table(parts, level).set_axis(labels[present])


def as_effect(
    fit: LinearFit, population: Population, level: float, note: str = "", inflation: float = 1.0
) -> Effect:
    """The last coefficient of a fit."""
    row = {k: float(v[-1]) for k, v in fit.intervals(level, inflation=inflation).items()}
    return Effect(**row, n=len(population.rows), level=level, population=population.name, note=note)


def find_column(scores: Scores, name: Any) -> Any:
    """The column of X with this name; an array's columns are 0, 1, ... or "x0", "x1", ..."""
    columns = scores.data.frame.columns
    if name in columns:
        return name
    numbered = {f"x{column}": column for column in columns if not isinstance(column, str)}
    if name in numbered:
        return numbered[name]
    hint = "source_effects() gives each source's effect." if name == "source" else ""
    raise ValueError(f"X has no column {shown(name)}. {hint or suggestion(name, columns)}")


def check_bins(bins: int) -> None:
    if not isinstance(bins, Integral) or bins < 1:
        raise ValueError(f"bins must be a positive whole number, but is {bins!r}.")


def _table(parts: Iterable[tuple[Callable[[], Population], int]], level: float) -> pd.DataFrame:
    records = []
    for build, size in parts:
        try:
            part = build()
            caution = part.check()
            records.append(vars(as_effect(part.project(), part, level, caution)))
        except NotEstimableError as error:
            records.append({"n": size, "note": str(error)})
    return pd.DataFrame(records, columns=COLUMNS)


def _given_values(population: Population, by: Any) -> pd.Series:
    data = population.scores.data
    if population.external:
        raise ValueError(
            "With X_target, by= must name a column of X: the groups are needed in the sources too."
        )
    if len(by) == len(data.kept) and not data.kept.all():  # it includes the rows of other arms
        by = by[data.kept] if isinstance(by, pd.Series | pd.DataFrame) else np.array(by)[data.kept]
    check_same_index({"X": data.frame, "by": by})
    column = as_column(by, "by", data.frame.index)
    if column.dtype.kind == "O":
        column = read_column(column.astype("category"))
    return column.iloc[population.data_rows()]


def _groups(
    column: pd.Series, size: int, bins: int | None, named: bool
) -> tuple[np.ndarray, pd.Index]:
    """Each position's group. Bins are quantiles of the first `size` values: the population's."""
    if _needs_bins(column.iloc[:size], bins, named):
        quantiles = np.linspace(0, 1, (bins or DEFAULT_BINS) + 1)
        edges = column.iloc[:size].quantile(quantiles, interpolation="nearest")
        inside = column.clip(edges.iloc[0], edges.iloc[-1])
        column = pd.cut(inside, edges.drop_duplicates().to_list(), include_lowest=True)
    codes, labels = pd.factorize(column, sort=True)
    if len(labels) > LIMITS["sources"]:
        raise ValueError(f"by= has {len(labels):,} groups; the limit is {LIMITS['sources']:,}.")
    names = [*labels, MISSING] if (codes < 0).any() else list(labels)
    return np.where(codes < 0, len(labels), codes), pd.Index(names, name=column.name)


def _needs_bins(column: pd.Series, bins: int | None, named: bool) -> bool:
    if bins is not None:
        check_bins(bins)
        if is_categorical(column):
            raise ValueError(
                f"bins= needs numbers or dates, but {shown(column.name)} holds labels."
            )
        return column.nunique() > bins
    if is_categorical(column) or column.nunique() <= MOST_UNBINNED_VALUES:
        return False
    # Whole numbers passed as values may well be labels, such as school numbers.
    return named or is_date(column) or np.nansum(numbers(column) % 1) > 0
