"""What each part of the default estimator is worth."""

import numpy as np
import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, overview, style, wording
from wmdl_study.scripts.ranking import OURS

TITLE = "Which changes take the paper's WMDL to the default estimator?"
PATH = {
    "WMDL": "The paper's WMDL",
    "cross-fitting": "+ cross-fitting",
    "stacked-outcome": "+ stacked, partly pooled main effect",
    "stacked-effect": "+ stacked, partly pooled effect",
    "spline-propensity": "+ spline propensity",
    "pooled-variance": "+ pooled variance",
    "no-transfer-term": "+ no transfer term",
    OURS: "+ not told the fusion: WMDL+",
    "true-nuisances": "Floor: true m, p and fusion",
}


def draw(results: Results) -> str:
    """Each variant's MSE over that of WMDL+, by scenario and as a geometric mean."""
    summary = results.summary.dropna(subset="mse_mean")
    if OURS not in set(summary["method"]):
        return overview.draw(results)
    summary = summary.assign(cell=summary["scenario"] + " " + summary["n"].astype(str))
    cells, methods = summary["cell"].unique(), summary["method"].unique()
    mse = summary.pivot_table("mse_mean", "method", "cell")[cells]
    ratios = mse / mse.loc[OURS]
    path = ratios.loc[[method for method in PATH if method in methods]].rename(PATH)
    path = path.loc[:, path.notna().all()]
    parts = ratios.loc[[method for method in methods if method not in PATH]]
    parts = parts.rename(lambda name: name.replace("-", " ").capitalize())
    tables = {
        "One change at a time": path,
        "WMDL+ with one part of the last step changed, or a refit": parts,
    }
    figure, axes = style.panels(2, width=6.5, height=5.6)
    sections = []
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        if table.empty:
            panel.set_visible(False)
            continue
        mean = _mean(table)
        dots = {"color": style.GREY, "alpha": 0.45, "mew": 0, "label": "one scenario"}
        for cell in table:
            panel.plot(table[cell], table.index, "o", **dots)
        panel.plot(mean, table.index, "D", color=style.RED, label="geometric mean")
        panel.axvline(1, color=style.BLACK, linewidth=0.6)
        panel.invert_yaxis()
        panel.set_title(title)
        style.log_scale(panel, "x")
        shown = pd.concat([mean.rename("geometric mean"), table], axis="columns")
        sections += [f"## {title}", style.markdown_table(shown.reset_index())]
    axes[-1].set_xlabel("Mean MSE over that of WMDL+")
    comparisons.add_legend(figure, columns=2)
    image = style.save(figure, results.folder, "ablation", "The ablation")
    note = (
        "Every number is a mean MSE over that of WMDL+ in the same scenario and n. "
        "Each step of the path keeps the ones above."
    )
    return wording.paragraphs(_finding(path, parts), image, note, *sections)


def _mean(table: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(table).mean(axis="columns"))


def _finding(path: pd.DataFrame, parts: pd.DataFrame) -> str:
    steps, sentences = _mean(path).loc[: PATH[OURS]].dropna(), []
    if PATH["WMDL"] in steps:
        gains = steps.shift() / steps
        sentences.append(
            f"Over {wording.counted(path.shape[1], 'scenario')}, the paper's WMDL has "
            f"{wording.number(steps.iloc[0])} times the default estimator's error (geometric "
            f'mean). The best step, "{gains.idxmax().removeprefix("+ ")}", divides the error by '
            f"{wording.number(gains.max())}."
        )
    if len(changed := _mean(parts).dropna()):
        ends = dict.fromkeys([changed.idxmin(), changed.idxmax()])
        each = " to ".join(f"{wording.number(changed[end])} ({end.lower()})" for end in ends)
        sentences.append(f"Changing one part of the default multiplies its error by {each}.")
    return " ".join(sentences)
