"""WMDL+ against the best of its rivals in each scenario."""

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, style, wording

OURS = "WMDL+"
GROUPS = {"tuning": "used in tuning", "held_out": "held out", "paper": "the paper's design"}
OTHER = "others"


def against_best(results: Results) -> pd.DataFrame:
    """The summary, with each cell's group, label and best rival, and every MSE over that one's."""
    cells, summary = results.cell_columns, results.summary.dropna(subset="mse_mean")
    rivals = summary[summary["method"] != OURS].sort_values("mse_mean").drop_duplicates(cells)
    best = rivals[cells].assign(best=rivals["method"], best_mse=rivals["mse_mean"])
    table = summary.merge(best, on=cells)
    modules = {
        cell["columns"]["scenario"]: cell["scenario"]["config"]["_target_"].split(".")[-2]
        for cell in results.run["cells"]
    }
    group = table["scenario"].map(lambda name: GROUPS.get(modules[name], OTHER))
    label = table["scenario"].astype(str).str.replace("_", " ")
    for column in cells:
        if column != "scenario":
            varies = table.groupby("scenario")[column].transform("nunique") > 1
            label = label.mask(varies, label + ", " + table[column].astype(str))
    return table.assign(
        group=pd.Categorical(group, [*GROUPS.values(), OTHER]),
        label=label,
        ratio=table["mse_mean"] / table["best_mse"],
        ratio_mcse=table["mse_mcse"] / table["best_mse"],
    ).sort_values(["group", "label"])


def figure(table: pd.DataFrame, looks: comparisons.Looks, axis_label: str) -> Figure:
    """One line a scenario, one panel a group, and a mark for each method's ratio."""
    groups = list(table.groupby("group", observed=True))
    heights = [rows["label"].nunique() for _, rows in groups]
    whole, axes = style.panels(
        len(groups),
        height=1.1 + 0.3 * len(groups) + 0.23 * sum(heights),
        sharex=True,
        height_ratios=heights,
    )
    for panel, (group, rows) in zip(axes, groups, strict=True):
        labels = list(rows["label"].unique())
        for method, (name, colour, form) in looks.items():
            own = rows[rows["method"] == method]
            bars = comparisons.error_bars(own["ratio"], own["ratio_mcse"])
            if len(own):
                panel.errorbar(
                    own["ratio"],
                    own["label"].map(labels.index),
                    xerr=bars if method == OURS else None,
                    fmt=form,
                    color=colour,
                    markerfacecolor=colour if method == OURS else "none",
                    markersize=5,
                    label=name,
                )
        panel.axvline(1, color=style.GREY, linewidth=0.8, zorder=0)
        panel.set_yticks(range(len(labels)), labels)
        panel.set_ylim(len(labels) - 0.5, -0.5)
        panel.set_title(str(group).capitalize(), loc="left")
        panel.grid(axis="y")
    style.log_scale(axes[-1], "x")
    axes[-1].set_xlabel(axis_label)
    return whole


def losses(ratio: pd.Series) -> str:
    """How often and how far ratios to the best rival's MSE lie above 1."""
    return (
        f"That ratio is above 1.1 in {(ratio > 1.1).sum() or 'none'} of them, and at most "
        f"{ratio.max():.3g}."
    )


def opening(table: pd.DataFrame, rival: str) -> str:
    """WMDL+ against the best rival, without the paper's design, which would flatter the mean."""
    ratio = table.loc[(table["method"] == OURS) & (table["group"] != GROUPS["paper"]), "ratio"]
    if ratio.empty:
        return ""
    return (
        f"In {wording.counted(len(ratio), 'handwritten scenario')}, the default "
        f"estimator has **{gmean(ratio):.3g}** times the error of the best {rival} in each "
        f"(geometric mean). {losses(ratio)}"
    )


def findings(results: Results, table: pd.DataFrame, rival: str) -> list[str]:
    """The ratio of WMDL+ to the best rival, as a list by group and a table by scenario."""
    ours = table[table["method"] == OURS]
    if ours.empty:
        return []
    lines = [
        f"{str(group).capitalize()}: the MSE of WMDL+ over the best {rival}'s has a geometric "
        f"mean of {gmean(rows['ratio']):.3g}, and is at most {rows['ratio'].max():.3g} "
        f"({rows.loc[rows['ratio'].idxmax(), 'label']})."
        for group, rows in ours.groupby("group", observed=True)
    ]
    paired = pd.concat(results.paired(OURS, best).assign(best=best) for best in set(ours["best"]))
    ours = ours.merge(paired, how="left", on=[*results.cell_columns, "best"])
    shown = {
        "scenario": ours["label"],
        "group": ours["group"],
        f"best {rival}": ours["best"],
        "its MSE": ours["best_mse"],
        "MSE of WMDL+": ours["mse_mean"],
        "ratio": ours["ratio"],
        "paired error of the difference": ours["mcse"],
    }
    return [wording.bullets(lines), style.markdown_table(pd.DataFrame(shown))]
