"""The coverage experiment: do intervals cover, how wide are they, and does the test hold size?"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import coverage_questions, style, wording
from wmdl_study.scripts.coverage_questions import NEAR_95

TITLE = "Do the intervals cover, and do the tests hold their size?"
ESTIMANDS = {
    "average": "Average effect",
    "groups": "Group effects",
    "slope": "Projection slope",
    "band": "Curve's band",
}
METHODS = {
    "default": ("WMDL, default", style.RED, "o"),
    "pooled": ('WMDL, fusion="homogeneous"', style.BLUE, "s"),
    "EconML": ("EconML, target alone", style.GREY, "^"),
}
EQUAL, DIFFERING = "equal", "differing"


def tabulate(replicates: pd.DataFrame) -> pd.DataFrame:
    """One row a cell and method, with the mean of each metric."""
    rows = replicates[replicates["method"].isin(METHODS)].copy()
    rates = [f"covered_{name}" for name in ESTIMANDS] + ["rejected_homogeneity"]
    metrics = rates + [f"width_{name}" for name in ESTIMANDS]
    rows = rows.reindex(columns=rows.columns.union(metrics, sort=False))
    # The engine records the share of points covered; a band must hold at all of them.
    rows["covered_band"] = np.floor(rows["covered_band"])
    rows["width_band"] = rows.get("extra_band_width", np.nan)
    variant = rows["scenario"].str.removeprefix("coverage").str.strip("-")
    differing = rows["fusion"] == "heterogeneous"
    plain = differing.map({False: EQUAL, True: DIFFERING})
    rows["cell"] = variant.where(variant != "", plain)
    rows.loc[differing & (variant != ""), "cell"] += f", {DIFFERING}"
    if rows["n"].nunique() > 1:
        rows["cell"] += ", n = " + rows["n"].astype(str)
    rows = rows.assign(differing=differing, failed=rows["status"] != "ok")
    order = rows.assign(variant=variant).sort_values(["variant", "differing"], kind="stable")
    cells = order.groupby(["cell", "differing", "method"], sort=False)
    table = cells[metrics].mean().assign(replicates=cells.size(), failed=cells["failed"].sum())
    return table.reset_index()


def figure(results: Results, table: pd.DataFrame) -> str:
    """Coverage of each estimand, then the average effect's width and the test's rejections."""
    cells = list(table["cell"].unique())
    fig, axes = style.panels(2, 3, width=8.5, height=5.6, sharey=True)
    for panel, (name, title) in zip(axes, ESTIMANDS.items(), strict=False):
        panel.axvspan(*NEAR_95, color=style.GREEN, alpha=0.12, linewidth=0)
        panel.axvline(0.95, color=style.GREEN, linewidth=0.8)
        _dots(panel, table, cells, f"covered_{name}", rate=True)
        panel.set_title(f"{title}: coverage")
    _dots(axes[4], table, cells, "width_average", rate=False)
    axes[4].set(title="Average effect: width", xlim=(0, None))
    axes[5].axvline(0.05, color=style.GREEN, linewidth=0.8)
    _dots(axes[5], table, cells, "rejected_homogeneity", rate=True)
    axes[5].set(title="Homogeneity test: rejections", xlim=(0, 1))
    axes[0].set_yticks(range(len(cells)), cells)
    axes[0].set_ylim(len(cells) - 0.5, -0.5)
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    fig.supxlabel("Bars are two Monte Carlo errors; the shading spans 93% to 97%.", fontsize=9)
    return style.save(fig, results.folder, "coverage", "Coverage, width, size and power")


def _dots(panel: Axes, table: pd.DataFrame, cells: list[str], metric: str, rate: bool) -> None:
    for offset, (method, (label, colour, marker)) in enumerate(METHODS.items()):
        rows = table[table["method"] == method]
        value, y = rows[metric], rows["cell"].map(cells.index) + 0.22 * (offset - 1)
        error = 2 * np.sqrt(value * (1 - value) / rows["replicates"]) if rate else None
        if len(rows):
            panel.errorbar(value, y, xerr=error, fmt=marker, color=colour, label=label, lw=1)
    for boundary in range(1, len(cells)):
        panel.axhline(boundary - 0.5, color="#E5E5E5", linewidth=0.8)
    if rate:
        panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _misused(table: pd.DataFrame) -> pd.Series:
    return (table["method"] == "pooled") & table["differing"]


def _valid(table: pd.DataFrame) -> pd.DataFrame:
    """Our own methods, where their assumptions hold."""
    return table[~_misused(table) & (table["method"] != "EconML")]


def opening(table: pd.DataFrame, further: pd.DataFrame) -> str:
    """The range of every coverage and size in both tables, where the assumptions hold."""
    valid, further = _valid(table), coverage_questions.assumptions_hold(further)
    covered, size = (further.loc[further["kind"] == kind, "rate"] for kind in ("coverage", "size"))
    rates = {
        "95% intervals for the target's average effect hold the truth in {} of data sets": [
            *valid["covered_average"]
        ],
        "the other 95% intervals hold it in {}": [
            *valid.filter(like="covered_").drop(columns="covered_average").stack(),
            *covered,
        ],
        "5% tests reject a true null in {}": [
            *valid.loc[~valid["differing"], "rejected_homogeneity"],
            *size,
        ],
    }
    clauses = [
        clause.format(wording.span(measured, "{:.1%}".format))
        for clause, values in rates.items()
        if len(measured := pd.Series(values, dtype=float).dropna())
    ]
    return f"Where their assumptions hold, {wording.listed(clauses)}." if clauses else ""


def findings(table: pd.DataFrame) -> list[str]:
    """Each sentence is computed from the table, and left out if its cells were not run."""
    misused, valid = _misused(table), _valid(table)
    lines = []
    for name, title in ESTIMANDS.items():
        rows = valid.dropna(subset=f"covered_{name}")
        if len(rows):
            covered = rows[f"covered_{name}"]
            missed = rows[~covered.between(*NEAR_95)]
            outside = _each(missed, f"covered_{name}", with_method=True) or "none"
            lines.append(
                f"{title}: coverage is {covered.min():.1%} to {covered.max():.1%} where the "
                f"method's assumptions hold. Outside 93% to 97%: {outside}."
            )
    if misused.any():
        lines.append(
            "Pooling sources that differ breaks its assumption, and the average effect's interval "
            f"then covers: {_each(table[misused], 'covered_average')}."
        )
    widths = table.pivot(index="cell", columns="method", values="width_average")
    widths = widths.loc[table.loc[~table["differing"], "cell"].unique()]
    for method, other in (("pooled", "default"), ("default", "EconML")):
        if {method, other} <= set(widths) and len(
            ratio := (widths[method] / widths[other]).dropna()
        ):
            each = ", ".join(f"{value:.2f} ({cell})" for cell, value in ratio.items())
            lines.append(f"Width for the average effect, {method} over {other}: {each}.")
    if len(peer := table[table["method"] == "EconML"]):
        lines.append(
            f"EconML on the target alone covers: {_each(peer, 'covered_average')}. It has no "
            "cluster-robust error, and cannot be fitted to a target without outcomes."
        )
    tested = table.dropna(subset="rejected_homogeneity")
    if len(null := tested[~tested["differing"]]):
        lines.append(
            f"Size of the 5% homogeneity test, with covariates shifted in every cell: "
            f"{_each(null, 'rejected_homogeneity')}."
        )
    if len(power := tested[tested["differing"]]):
        lines.append(f"Its power: {_each(power, 'rejected_homogeneity')}.")
    fewest = table["replicates"].min()
    lines.append(
        f"With {wording.counted(fewest, 'replicate')} a cell, the Monte Carlo error of a 95% rate "
        f"is {np.sqrt(0.95 * 0.05 / fewest):.1%}. Failed fits: {table['failed'].sum():,}."
    )
    return lines


def _each(rows: pd.DataFrame, metric: str, with_method: bool = False) -> str:
    names = rows["cell"] + (", " + rows["method"] if with_method else "")
    return ", ".join(
        f"{value:.1%} ({name})" for name, value in zip(names, rows[metric], strict=True)
    )


def draw(results: Results) -> str:
    """One figure, the findings and the table."""
    rows = results.replicates
    table, further = (
        tabulate(rows),
        coverage_questions.tabulate(rows[~rows["method"].isin(METHODS)]),
    )
    parts = []
    if len(table):
        shown = table.drop(columns="differing").rename(columns=lambda name: name.replace("_", " "))
        parts = [
            figure(results, table),
            wording.bullets(findings(table)),
            style.markdown_table(shown),
        ]
    page = wording.paragraphs(opening(table, further), *parts, coverage_questions.section(further))
    return page or f"None of the methods {', '.join(METHODS)} was run."
