"""Theorem 4: the error vanishes when each source has one right working model."""

import numpy as np
import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, style

TITLE = "Is the estimator doubly robust?"
# By the number of the four sources with a wrong main effect, and with a wrong propensity.
CASES = {
    (0, 0): ("both right", style.BLACK, "o-"),
    (0, 4): ("propensity wrong", style.BLUE, "s-"),
    (4, 0): ("main effect wrong", style.SKY, "^-"),
    (2, 2): ("one or the other wrong, by source", style.GREEN, "D-"),
    (3, 2): ("both wrong in one source", style.ORANGE, "v--"),
    (4, 4): ("both wrong in all", style.RED, "x--"),
}
N_SOURCES = 4
VANISHING_SLOPE = -0.5  # half way between a parametric rate and a plateau


def rates(summary: pd.DataFrame) -> pd.DataFrame:
    """For each case, the slope of log MSE on log n, against what the theorem says."""
    rows = []
    for case, cells in summary.groupby(["wrong_main", "wrong_propensity"]):
        if case in CASES and len(cells) > 1:
            slope = np.polyfit(np.log(cells["n"]), np.log(cells["mse_mean"]), 1)[0]
            last = cells.loc[cells["n"].idxmax()]
            rows.append(
                {
                    "working models": CASES[case][0],
                    "theorem": "vanishes" if sum(case) <= N_SOURCES else "stays",
                    "measured": "vanishes" if slope < VANISHING_SLOPE else "stays",
                    "slope": slope,
                    "MSE at the largest n": last["mse_mean"],
                    "Monte Carlo error": last["mse_mcse"],
                }
            )
    return pd.DataFrame(rows)


def draw(results: Results) -> str:
    """The MSE against n in each case, and whether it vanishes."""
    summary = results.summary.dropna(subset="mse_mean").query("method == 'linear'")
    figure, (panel,) = style.panels(width=6, height=4)
    for (main, propensity), look in CASES.items():
        case = (summary["wrong_main"] == main) & (summary["wrong_propensity"] == propensity)
        comparisons.draw_curves(panel, summary[case], "n", {"linear": look})
    sizes = summary["n"].unique()
    panel.set_xscale("log")
    panel.set_xticks(sizes, [f"{n:,}" for n in sizes])
    panel.set_xticks([], minor=True)
    style.log_scale(panel)
    panel.set(xlabel="rows in all four sources", ylabel="MSE of δ")
    comparisons.add_legend(figure, 2)
    table, finding, parts = rates(summary), "", []
    if len(table):
        agreed = (table["theorem"] == table["measured"]).sum()
        finding = (
            "The paper's Theorem 4 says that the error vanishes with more rows if each source has "
            "a right model of its main effect or of its propensity. The error vanishes or stays "
            f"as the theorem says in {agreed} of {len(table)} cases."
        )
        parts = [
            "The slope is of log MSE on log n: -1 is the parametric rate, and below "
            f"{VANISHING_SLOPE} counts as vanishing.",
            style.markdown_table(table, 2),
        ]
    caption = "Algorithm 1 with linear working models, right or wrong"
    return comparisons.page(finding, figure, results, "robustness", caption, *parts)
