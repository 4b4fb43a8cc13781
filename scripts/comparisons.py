"""What the exhibits of the benchmark and the extended experiments share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import style, wording
from wmdl_study.scripts.claims import verdict

Looks = Mapping[str, tuple[str, str, str]]  # for each method: its label, colour and format


def error_bars(mean: pd.Series, mcse: pd.Series) -> np.ndarray:
    """Two Monte Carlo errors each way, cut short where a log axis could not show them."""
    return np.array([np.minimum(2 * mcse, 0.8 * mean), 2 * mcse])


def draw_curves(panel: Axes, summary: pd.DataFrame, x: str, looks: Looks) -> None:
    """Each method's mean MSE against the column `x`."""
    for method, (label, colour, form) in looks.items():
        rows = summary[summary["method"] == method].sort_values(x)
        if len(rows):
            errors = error_bars(rows["mse_mean"], rows["mse_mcse"])
            panel.errorbar(rows[x], rows["mse_mean"], errors, fmt=form, color=colour, label=label)
    panel.grid(axis="y")


def add_legend(figure: Figure, columns: int) -> None:
    """One legend under all panels, with each label once."""
    entries = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def contrast(results: Results, first: str, second: str) -> pd.DataFrame:
    """For each cell with both methods: the ratio of their mean MSEs, and the paired difference."""
    cells, summary = results.cell_columns, results.summary.dropna(subset="mse_mean")
    one, other = (
        summary.loc[summary["method"] == method, [*cells, "mse_mean"]] for method in (first, second)
    )
    both = one.merge(other, on=cells)
    both["ratio"] = both["mse_mean_x"] / both["mse_mean_y"]
    if both.empty:
        return both.assign(mean=np.nan, mcse=np.nan, df=np.nan)
    return both.merge(results.paired(first, second), on=cells)


def describe(ratios: pd.DataFrame) -> str:
    """Rows of `contrast` in words, to follow "the MSE is"."""
    span = wording.span(ratios["ratio"], "{:.3g}".format)
    counts = verdict(ratios, "all")
    sides = {"lower": counts["for"], "higher": counts["against"]}
    total = len(ratios)
    clear = [
        f"clearly {side}" + (f" in {count} of {total} cells" if total > 1 else "")
        for side, count in sides.items()
        if count
    ]
    return f"{span} times as large ({'; '.join(clear) or 'not clearly different'})"


def findings(comparisons: Mapping[str, pd.DataFrame]) -> str:
    """One line for each comparison that has cells."""
    return wording.bullets(
        f"{subject}, the MSE is {describe(ratios)}."
        for subject, ratios in comparisons.items()
        if len(ratios)
    )


def sentences(templates: Mapping[str, pd.DataFrame]) -> str:
    """Each sentence whose comparison has cells, with the range of its ratios in place of {}."""
    return " ".join(
        template.format(wording.span(ratios["ratio"]))
        for template, ratios in templates.items()
        if len(ratios)
    )


def page(
    finding: str, figure: Figure, results: Results, name: str, caption: str, *parts: str
) -> str:
    """Save the figure, and return the finding, the figure with its caption, and the details."""
    image = style.save(figure, results.folder, name, caption)
    note = "Bars are two Monte Carlo errors."
    if any("clearly" in part for part in parts):
        note += ' "Clearly" means that the 95% interval of the paired difference excludes zero.'
    return wording.paragraphs(finding, image, f"{caption}. {note}", *parts)
