"""How well single numbers were estimated, as Morris, White and Crowther (2019) report it."""

import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import scalar_estimands
from wmdl_study.scripts import comparisons, style, sweep

MEASURES = {
    "bias": "bias",
    "empse": "empirical SE",
    "modelse": "model SE",
    "covered": "coverage",
    "width": "width",
    "power": "power",
}
MOST_ZIP_PANELS = 24  # in one figure


def draw(results: Results) -> str:
    """A table for each estimand with an interval or an estimate, and zip plots for the scalars."""
    rows = results.replicates
    scalars = scalar_estimands(rows)
    widths = [c.removeprefix("width_") for c in rows.loc[:, "status":] if c.startswith("width_")]
    parts = []
    for name in dict.fromkeys([*scalars, *widths]):
        parts += [f"## The estimand `{name}`", _table(results, name)]
        given = rows.reindex(columns=[f"width_{name}", f"covered_{name}"]).notna().to_numpy()
        if (given[:, 0] & ~given[:, 1]).any():
            parts.append(f"Coverage is blank where the scenario has no true `{name}`.")
        if {f"truth_{name}", f"lower_{name}"} <= set(rows):
            parts += _zip_plots(results, name)
    return "\n\n".join(parts)


def _table(results: Results, name: str) -> str:
    summary = results.summary
    measures = {}
    for key, title in MEASURES.items():
        if f"{key}_{name}_mean" in summary:
            pairs = summary[[f"{key}_{name}_mean", f"{key}_{name}_mcse"]].to_numpy()
            measures[title] = [_with_error(*pair) for pair in pairs]
    table = pd.DataFrame(measures, summary.index).dropna(how="all")
    labels = summary[[*sweep.varied(summary, results.cell_columns), "method"]]
    shown = labels.join(table.dropna(how="all", axis="columns"), how="inner")
    return f"Monte Carlo errors are in brackets.\n\n{style.markdown_table(shown)}"


def _with_error(mean: float, error: float) -> str | None:
    if np.isnan(mean):
        return None
    return f"{mean:.3g}" if np.isnan(error) else f"{mean:.3g} ({error:.2g})"


def _zip_plots(results: Results, name: str) -> list[str]:
    parts = {f"{part}_{name}": part for part in ("estimate", "se", "lower", "upper", "truth")}
    rows = results.replicates.dropna(subset=list(parts)).rename(columns=parts)
    cells = sweep.titles(rows, sweep.varied(rows, results.cell_columns), "\n")
    panels = list(rows.groupby((rows["method"] + "\n" + cells).str.strip(), sort=False))
    images = []
    for page, start in enumerate(range(0, len(panels), MOST_ZIP_PANELS)):
        shown = panels[start : start + MOST_ZIP_PANELS]
        figure, axes = sweep.grid_of_panels(len(shown), 2.9, sharey=True, sharex=True)
        for panel, (title, own) in zip(axes, shown, strict=True):
            _zip(panel, own)
            panel.set_title(str(title), fontsize=9, parse_math=False)
        figure.supylabel("Centile of |error| / SE", fontsize=9)
        comparisons.add_legend(figure, 3)
        file = "zip_" + re.sub(r"\W", "_", name) + (f"_{page + 1}" if page else "")
        images.append(style.save(figure, results.folder, file, "Zip plot"))
    return images


def _zip(panel: Axes, rows: pd.DataFrame) -> None:
    """Stack the intervals with the worst on top, so that those that miss should start at 95."""
    distance = (rows["estimate"] - rows["truth"]).abs() / rows["se"]
    centile = 100 * (distance.rank(method="first", na_option="top") - 0.5) / len(rows)
    lower, upper = rows["lower"] - rows["truth"], rows["upper"] - rows["truth"]
    covers = (lower <= 0) & (upper >= 0)
    width = np.clip(120 / len(rows), 0.3, 2)
    for which, colour, label in ((covers, style.BLUE, "covers"), (~covers, style.RED, "misses")):
        panel.hlines(centile[which], lower[which], upper[which], colour, lw=width, label=label)
    panel.axvline(0, color=style.BLACK, linewidth=0.8)
    panel.axhline(95, color=style.BLACK, linewidth=0.8, linestyle="--", label="95%")
    panel.set(xlabel="Interval minus the true value", ylim=(0, 100))
    panel.tick_params(labelbottom=True)
