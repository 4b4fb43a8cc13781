"""Find where the data cannot compare the arms, and say why."""

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical, is_date, read_days, read_numbers
from wmdl.data.labels import listing, shown
from wmdl.inference.scores import Scores

ROWS_A_LEVEL = 20  # with fewer, a category is an identifier and new levels are to be expected


def numbers(column: pd.Series) -> np.ndarray:
    """A numeric or date column as floats, NaN where missing."""
    return read_days(column) if is_date(column) else read_numbers(column)


def why_unusable(scores: Scores, source: int) -> str:
    """The reason that the fit gave a source no weight."""
    controls, treated = scores.arm_counts[source]
    if not (controls and treated):
        return f"has only {'treated rows' if treated else 'controls'}"
    return "has a treatment that its covariates predict perfectly"


def thin_arm(scores: Scores, rows: np.ndarray) -> str:
    """Name an arm with too few independent units for a standard error, if there is one."""
    unit = "row" if scores.data.groups is None else "cluster"
    for sign, arm in ((1, "treated"), (-1, "control")):
        members = scores.clusters(rows[scores.data.arm[rows] == sign])
        if not len(members):
            return f"no {arm} {unit}"
        if members.min() == members.max():
            return f"a single {arm} {unit}"
    return ""


def overlap_cause(scores: Scores, lacking: np.ndarray) -> str:
    """Name the sources of the rows that lack overlap, and the propensities seen there."""
    data = scores.data
    counts = np.bincount(data.source[lacking])
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    seen = scores.nuisances.propensity[np.isin(data.source, worst)]
    return (
        f"treatment is almost perfectly predictable in source {listing(data.labels[worst], 5)} "
        f"(estimated propensities run from {seen.min():.3f} to {seen.max():.3f})"
    )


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
