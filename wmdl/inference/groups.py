"""The average effect in each group of a population."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from wmdl.arrays import split_by
from wmdl.data.columns import is_categorical, is_date, read_column
from wmdl.data.frames import as_column, check_same_index
from wmdl.data.labels import shown
from wmdl.data.limits import LIMITS
from wmdl.data.thinning import representative
from wmdl.inference.averages import effects_table
from wmdl.inference.population import Population, choose_population
from wmdl.inference.scales import check_scale
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request
from wmdl.nuisance.ranges import numbers

MAX_UNBINNED_VALUES = 12  # so that months and rating scales keep their own groups
DEFAULT_BINS = 4
MISSING = "(missing)"


def group_effects(
    scores: Scores,
    by: Any,
    bins: int | None,
    source: Any,
    level: float,
    trim: bool,
    scale: str = "difference",
) -> pd.DataFrame:
    check_request(scores, level)
    check_scale(scores, scale)
    population, named = choose_population(scores, source, trim), np.ndim(by) == 0
    column = population.column(by) if named else _given_values(population, by)
    codes, labels = _groups(column, representative(population.weights), bins, named)
    return effects_by_code(population, codes, labels, level, scale)


def effects_by_code(
    population: Population,
    codes: np.ndarray,
    labels: pd.Index,
    level: float,
    scale: str = "difference",
) -> pd.DataFrame:
    """The average effect in each group that has rows in the population."""
    sizes = np.bincount(codes[: len(population.rows)][population.members], minlength=len(labels))
    members, present = split_by(codes, len(labels)), np.flatnonzero(sizes)
    parts = (
        (partial(population.take, members[g], f"group {shown(labels[g])}"), sizes[g])
        for g in present
    )
    return effects_table(parts, level, scale).set_axis(labels[present])


def check_bins(bins: int) -> None:
    if not isinstance(bins, Integral) or bins < 1:
        raise ValueError(f"bins must be a positive whole number, but is {bins!r}.")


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
    column: pd.Series, own: np.ndarray, bins: int | None, named: bool
) -> tuple[np.ndarray, pd.Index]:
    """Each position's group. Bins are quantiles of the values at `own`: the population's."""
    if _needs_bins(column.iloc[own], bins, named):
        quantiles = np.linspace(0, 1, (bins or DEFAULT_BINS) + 1)
        edges = column.iloc[own].quantile(quantiles, interpolation="nearest")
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
    if is_categorical(column) or column.nunique() <= MAX_UNBINNED_VALUES:
        return False
    # Whole numbers passed as values may well be labels, such as school numbers.
    return named or is_date(column) or np.nansum(numbers(column) % 1) > 0
