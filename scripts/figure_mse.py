"""Table 1 as a figure, with the published means beside ours."""

from pathlib import Path

import pandas as pd

from wmdl_study.scripts import comparisons, style
from wmdl_study.scripts.published import KEYS, published
from wmdl_study.scripts.ranking import OURS


def draw(summary: pd.DataFrame, folder: Path) -> str:
    """One panel a cell. Where WMDL+ would stretch the axis, its mean is printed, not plotted."""
    if summary.empty:
        return ""
    table = summary.merge(published(), on=KEYS, how="left")
    methods = list(table["method"].unique())
    table["position"] = table["method"].map(methods.index)
    table["off_axis"] = table["mse_mean"] < table.loc[table["method"] != OURS, "mse_mean"].min()
    cells = table.groupby(["fusion", "scenario", "n"], sort=False)
    columns = min(4, len(cells))
    rows = -(-len(cells) // columns)
    figure, axes = style.panels(
        rows,
        columns,
        width=1.5 + 2.2 * columns,
        height=0.6 + rows * (0.7 + 0.17 * len(methods)),
        sharex=True,
        sharey=True,
    )
    for panel, ((fusion, scenario, n), cell) in zip(axes, cells, strict=False):
        shown, theirs = cell[~cell["off_axis"]], cell.dropna(subset="published_mean")
        if len(shown):
            bars = comparisons.error_bars(shown["mse_mean"], shown["mse_mcse"].fillna(0))
            label = "ours, with two Monte Carlo errors"
            panel.errorbar(shown["mse_mean"], shown["position"], xerr=bars, fmt="o", label=label)
        if len(theirs):
            mark = {"color": style.BLACK, "markersize": 8, "label": "published"}
            panel.plot(theirs["published_mean"], theirs["position"], "|", **mark)
        for row in cell[cell["off_axis"]].itertuples():
            look = {"color": style.RED, "va": "center", "transform": panel.get_yaxis_transform()}
            panel.text(0.02, row.position, f"◀ {row.mse_mean:#.2g}", **look)
        panel.set_title(f"{fusion}, {scenario}\nn = {n}", fontsize=9)
        panel.grid()
    for panel in axes[len(cells) :]:
        panel.set_visible(False)
    for panel in axes[-columns:]:
        panel.set_xlabel("MSE of δ")
    axes[0].set_yticks(range(len(methods)), methods)
    axes[0].set_ylim(len(methods) - 0.5, -0.5)
    if (table["mse_mean"] > 0).all():
        style.log_scale(axes[0], "x")
    comparisons.add_legend(figure, columns=min(2, columns))
    return style.save(figure, folder, "mse", "Mean MSE of each method in each cell")
