"""The exhibit for any study: each method's errors in each cell, drawn and ranked."""

import math
from pathlib import Path

import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import estimands, leaderboard, style, sweep

TITLE = "Mean squared error of delta"


def cell_labels(table: pd.DataFrame, cell_columns: list[str]) -> pd.Series:
    """A name such as "homogeneous, I, n = 3000" for each row's cell."""

    def label(row: pd.Series) -> str:
        rest = [f"{key} = {value}" for key, value in row[cell_columns[2:]].dropna().items()]
        return ", ".join([row["fusion"], row["scenario"], *rest])

    return table.apply(label, axis="columns")


def mse_figure(summary: pd.DataFrame, cell_columns: list[str], folder: Path) -> str:
    """Draw the means of `summary` with two Monte Carlo errors, one panel a cell."""
    methods = list(summary["method"].unique())
    cells = summary.groupby(cell_labels(summary, cell_columns), sort=False)
    columns = min(4, len(cells))
    rows = math.ceil(len(cells) / columns)
    figure, axes = style.panels(
        rows,
        columns,
        width=1.5 + 2.2 * columns,
        height=0.3 + rows * (0.7 + 0.17 * len(methods)),
        sharex=True,
        sharey=True,
    )
    for panel, (label, cell) in zip(axes, cells, strict=False):
        for row in cell.itertuples():
            colour = {"WMDL+": style.RED, "WMDL": style.BLUE}.get(row.method, style.GREY)
            position = methods.index(row.method)
            panel.errorbar(row.mse_mean, position, xerr=2 * row.mse_mcse, fmt="o", color=colour)
        panel.set_title(str(label).replace(", n", "\nn", 1), fontsize=9)
        panel.grid()
    for panel in axes[len(cells) :]:
        panel.set_visible(False)
    axes[0].set_yticks(range(len(methods)), methods)
    axes[0].set_ylim(len(methods) - 0.5, -0.5)
    if (summary["mse_mean"] > 0).all():
        style.log_scale(axes[0], "x")
    figure.supxlabel("MSE of δ, with two Monte Carlo errors", fontsize=9)
    return style.save(figure, folder, "mse", "Mean MSE of each method in each cell")


def draw(results: Results) -> str:
    """A figure for each metric, the ranking, and the performance on each estimand."""
    summary, cells, folder = results.summary, results.cell_columns, results.folder
    x = results.run.get("config", {}).get("against")
    if x not in cells:  # the job that sweeps it may be yet to run
        x = sweep.swept_variable(summary, cells)
    metrics = ["mse", *(m for m in results.run.get("metrics", {}) if f"{m}_mean" in summary)]
    if x is None:
        figures = [mse_figure(summary.dropna(subset="mse_mean"), cells, folder)]
    else:
        figures = [sweep.figure(summary, cells, x, metric, folder) for metric in metrics]
    parts = [*figures, leaderboard.draw(results), estimands.draw(results)]
    reported = results.replicates.filter(regex="^(rejected|extra)_")
    if further := [*metrics[1:], *(name for name in reported if name not in cells)]:
        columns = [f"{metric}_{part}" for metric in further for part in ("mean", "mcse")]
        shown = summary[[*sweep.varied(summary, cells), "method", *columns]]
        parts += ["## Further metrics", style.markdown_table(shown)]
    return "\n\n".join(filter(None, parts))
