"""Find the rows of a population that lie outside the covariates seen in the sources."""

import warnings

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical, is_date, read_days, read_numbers
from wmdl.data.dataset import Dataset
from wmdl.data.labels import listing, shown
from wmdl.exceptions import Argument, OverlapWarning

ROWS_A_LEVEL = 20  # With fewer, a category is an identifier, and new levels are to be expected.
MAX_EXTRAPOLATED_SHARE = 0.1  # Beyond this part of a population, an average would be a guess.


def warn_of_extrapolation(data: Dataset) -> None:
    """Say so if much of `X_target` lies where no source has rows."""
    if data.target_frame is None:
        return
    outside, cause = outside_range(data.target_frame, data.frame, data.source)
    if outside.mean() > MAX_EXTRAPOLATED_SHARE:
        warning = OverlapWarning(
            "Predictions for {share:.0%} of {target} are extrapolated: {cause}.",
            share=outside.mean(),
            target=Argument("X_target", in_python="X_target"),
            cause=cause,
        )
        warnings.warn(warning, stacklevel=3)


def numbers(column: pd.Series) -> np.ndarray:
    """A numeric or date column as floats, NaN where missing."""
    return read_days(column) if is_date(column) else read_numbers(column)


def outside_range(
    population: pd.DataFrame, evidence: pd.DataFrame, source: np.ndarray
) -> tuple[np.ndarray, str]:
    """Flag the rows outside every source's range in some column, and describe the worst column."""
    outside, most, cause = np.zeros(len(population), dtype=bool), 0, ""
    for name, column in evidence.items():
        if is_categorical(column):
            flagged, detail = _new_levels(population[name], column)
        else:
            flagged, detail = _beyond(population[name], column, source)
        outside |= flagged
        if flagged.sum() > most:
            most = flagged.sum()
            cause = f"column {shown(name)} lies outside every source's range ({detail})"
    return outside, cause


def _new_levels(wanted: pd.Series, seen: pd.Series) -> tuple[np.ndarray, str]:
    levels = seen.dropna().unique()
    known = {level.casefold() for level in levels}
    new = [level for level in wanted.dropna().unique() if level.casefold() not in known]
    flagged = wanted.isin(new).to_numpy() & (len(seen) >= ROWS_A_LEVEL * len(levels))
    return flagged, f"it holds {listing(new, 5)}, and the sources hold {listing(levels, 5)}"


def _beyond(wanted: pd.Series, seen: pd.Series, source: np.ndarray) -> tuple[np.ndarray, str]:
    values = numbers(wanted)
    spans = pd.Series(numbers(seen)).groupby(source).agg(["min", "max"]).dropna().sort_values("min")
    if spans.empty:
        return np.zeros(len(values), dtype=bool), ""
    low, high = spans["min"].to_numpy(), np.maximum.accumulate(spans["max"].to_numpy())
    # A fresh sample from the same population passes the extremes a little, the more so if few.
    margin = (high[-1] - low[0]) * (0.05 + 1 / np.sqrt(len(seen)))
    below = np.searchsorted(low - margin, values, side="right") - 1
    flagged = ~np.isnan(values) & ((below < 0) | (values > high[below] + margin))
    return flagged, f"it runs from {_span(wanted)}, and in the sources from {_span(seen)}"


def _span(column: pd.Series) -> str:
    if column.isna().all():
        return ""
    spelling = "%Y-%m-%d" if is_date(column) else ".4g"
    return f"{column.min():{spelling}} to {column.max():{spelling}}"
