"""The exhibit for any study: each method's errors in each cell, drawn and ranked."""

from pathlib import Path

import pandas as pd

from wmdl_study.experiments.grid import CELL_COLUMNS
from wmdl_study.experiments.results import Results
from wmdl_study.scripts import estimands, leaderboard, style, sweep, wording

TITLE = "Which method has the least error?"
MOST_SIDE_BY_SIDE = 6  # more methods are easier to read from a labelled axis than from a legend


def mse_figure(summary: pd.DataFrame, cell_columns: list[str], folder: Path) -> str:
    """Draw the means of `summary` with two Monte Carlo errors, one panel a cell."""
    methods = list(summary["method"].unique())
    titles = sweep.titles(summary, sweep.varied(summary, cell_columns) or CELL_COLUMNS, "\n")
    cells = summary.groupby(titles, sort=False)
    figure, axes = sweep.grid_of_panels(
        len(cells), 0.7 + 0.17 * len(methods), sharex=True, sharey=True
    )
    for panel, (label, cell) in zip(axes, cells, strict=True):
        for row in cell.itertuples():
            colour = {"WMDL+": style.RED, "WMDL": style.BLUE}.get(row.method, style.GREY)
            position = methods.index(row.method)
            panel.errorbar(row.mse_mean, position, xerr=2 * row.mse_mcse, fmt="o", color=colour)
        panel.set_title(str(label), fontsize=9, parse_math=False)
        panel.tick_params("x", labelbottom=True, labelrotation=45)
        panel.grid()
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
    is_crowded = summary["method"].nunique() > MOST_SIDE_BY_SIDE
    figures = []
    if x is None or (is_crowded and not sweep.is_quantity(summary[x])):
        figures.append(mse_figure(summary.dropna(subset="mse_mean"), cells, folder))
    if x is not None:
        figures += [sweep.figure(summary, cells, x, m, folder) for m in metrics[len(figures) :]]
    ranked = leaderboard.rank(results)
    parts = [leaderboard.finding(ranked), *figures]
    parts += [leaderboard.draw(ranked, folder), estimands.draw(results)]
    reported = results.replicates.filter(regex="^(rejected|extra)_")
    if further := [*metrics[1:], *(name for name in reported if name not in cells)]:
        columns = [f"{metric}_{part}" for metric in further for part in ("mean", "mcse")]
        shown = summary[[*sweep.varied(summary, cells), "method", *columns]]
        parts += ["## Further metrics", style.markdown_table(shown)]
    return wording.paragraphs(*parts)
