"""What each part of the default estimator is worth."""

import pandas as pd
from scipy.stats import gmean

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, overview, style
from wmdl_study.scripts.ranking import OURS

TITLE = "From the paper's WMDL to WMDL+"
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
        mean = table.apply(gmean, axis="columns", nan_policy="omit")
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
    return "\n\n".join([image, note, *sections])
