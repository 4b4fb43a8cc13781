"""A sweep's figure: a metric against the swept variable, a line a method, a panel for the rest."""

import math
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from wmdl_study.experiments.grid import CELL_COLUMNS, changes_methods
from wmdl_study.scripts import comparisons, style

PANELS_ACROSS = 4
MOST_TICKS = 8
LOG_RATIO = 10  # values that span more than this factor get a logarithmic axis


def varied(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """Those of `columns` that take more than one value."""
    return [column for column in columns if table[column].nunique(dropna=False) > 1]


def swept_variable(summary: pd.DataFrame, cell_columns: list[str]) -> str | None:
    """The best column for the horizontal axis: a quantity, with as many values as possible."""

    def merit(column: str) -> tuple[bool, int, bool, bool]:
        values = summary[column]
        further = column not in CELL_COLUMNS
        return is_quantity(values), values.nunique(), changes_methods(column), further

    return max(varied(summary, cell_columns), key=merit, default=None)


def titles(table: pd.DataFrame, columns: list[str], separator: str = ", ") -> pd.Series:
    """A name such as "scenario = I, n = 3000" for each row."""
    rows = table[columns].to_numpy(dtype=object)
    pairs = (zip(columns, row, strict=True) for row in rows)
    names = [separator.join(f"{key} = {value_text(v)}" for key, v in row) for row in pairs]
    return pd.Series(names, table.index)


def value_text(value: object) -> str:
    """A cell's value in a label. A blank stands for the default."""
    if pd.isna(value):
        return "default"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def grid_of_panels(count: int, height: float, **options: object) -> tuple[Figure, np.ndarray]:
    """A figure with `count` panels, in rows that are as full as they can be."""
    rows = math.ceil(count / PANELS_ACROSS)
    columns = math.ceil(count / rows)
    width = max(6, 1 + 2.7 * columns)
    whole, axes = style.panels(rows, columns, width=width, height=0.9 + height * rows, **options)
    for panel in axes[count:]:
        panel.remove()
    return whole, axes[:count]


def figure(
    summary: pd.DataFrame, cell_columns: list[str], x: str, metric: str, folder: Path
) -> str:
    """Draw each method's mean of `metric` against the column `x`."""
    summary = summary.dropna(subset=f"{metric}_mean")
    others = [column for column in varied(summary, cell_columns) if column != x]
    if is_quantity(summary[x]):  # a column that changes in step with x needs no panels
        by_x = summary.groupby(x)
        others = [column for column in others if by_x[column].nunique(dropna=False).max() > 1]
    panels = summary.groupby(titles(summary, others, "\n"), sort=False)
    whole, axes = grid_of_panels(len(panels), 2.5 + 0.17 * len(others), sharey=True)
    colours = style.colours(summary["method"])
    looks = {
        method: {"color": colour, "marker": marker, "label": method}
        for (method, colour), marker in zip(colours.items(), cycle("osD^vP<X>"))
    }
    for panel, (title, rows) in zip(axes, panels, strict=True):
        draw = _curves if is_quantity(summary[x]) else _dots
        draw(panel, rows.rename(columns=lambda c: c.removeprefix(f"{metric}_")), x, looks)
        panel.set_title(str(title), fontsize=9, parse_math=False)
        panel.set_xlabel(x)
        panel.grid(axis="y")
    means = summary[f"{metric}_mean"]
    if 0 < means.min() < means.max() / LOG_RATIO:
        style.log_scale(axes[0])
    name = "MSE of δ" if metric == "mse" else metric
    whole.supylabel(f"{name}, ± 2 Monte Carlo errors", fontsize=9)
    # In inches: an entry's mark and gaps, a letter, and a row of the legend.
    across = max(1, int(whole.get_figwidth() / (0.6 + 0.075 * max(map(len, looks)))))
    whole.set_figheight(whole.get_figheight() + 0.2 * (len(looks) // across))
    comparisons.add_legend(whole, across)
    return style.save(whole, folder, metric, f"{name} against {x}")


def is_quantity(values: pd.Series) -> bool:
    """Whether a line between these values has a meaning."""
    is_number = is_numeric_dtype(values) and not is_bool_dtype(values)
    return is_number and values.notna().all() and values.name != "seed"


def _band(rows: pd.DataFrame) -> np.ndarray:
    """How far the band reaches below and above the mean."""
    if (rows["mean"] > 0).all():
        return comparisons.error_bars(rows["mean"], rows["mcse"])
    return np.array([2 * rows["mcse"]] * 2)


def _curves(panel: Axes, rows: pd.DataFrame, x: str, looks: dict[str, dict]) -> None:
    for method, own in rows.sort_values(x).groupby("method", sort=False):
        below, above = _band(own)
        mean, colour = own["mean"], looks[method]["color"]
        panel.plot(own[x], mean, **looks[method])
        if len(own) > 1:
            panel.fill_between(own[x], mean - below, mean + above, color=colour, alpha=0.18, lw=0)
        else:
            panel.errorbar(own[x], mean, [below, above], color=colour)
    values = np.unique(rows[x])
    if 0 < values[0] < values[-1] / LOG_RATIO:
        panel.set_xscale("log")
    if len(values) <= MOST_TICKS:
        panel.set_xticks(values, map(value_text, values))
        panel.set_xticks([], minor=True)


def _dots(panel: Axes, rows: pd.DataFrame, x: str, looks: dict[str, dict]) -> None:
    """Values without an order get no lines, and the methods stand side by side."""
    codes, levels = pd.factorize(rows[x].map(value_text))
    for place, (method, look) in enumerate(looks.items()):
        is_own = (rows["method"] == method).to_numpy()
        if is_own.any():
            positions = codes[is_own] + 0.7 * ((place + 0.5) / len(looks) - 0.5)
            panel.errorbar(positions, rows["mean"][is_own], _band(rows[is_own]), ls="", **look)
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len("".join(levels)) > 30 else {}
    panel.set_xticks(range(len(levels)), levels, parse_math=False, **slant)
    panel.set_xlim(-0.5, len(levels) - 0.5)
