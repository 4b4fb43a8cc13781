"""WMDL+ against twelve set-ups of EconML's estimators."""

from scipy.stats import gmean

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, overview, ranking, style

TITLE = "The default estimator against EconML, on handwritten scenarios"
COLOURS = {
    "CausalForestDML": style.GREEN,
    "NonParamDML": style.BLUE,
    "DRLearner": style.PURPLE,
    "LinearDML": style.GREY,
}
MARKS = {"": "o", "-s": "s", "-t": "^"}
LOOKS = {
    name + suffix: (name + suffix, colour, mark)
    for name, colour in COLOURS.items()
    for suffix, mark in MARKS.items()
} | {ranking.OURS: (ranking.OURS, style.RED, "D")}
MEAN_GOAL, WORST_GOAL = 0.5, 1.1


def draw(results: Results) -> str:
    """Every MSE over the best peer's, and the goals against what was measured."""
    table = ranking.against_best(results)
    if table.empty:
        return overview.draw(results)
    figure = ranking.figure(table, LOOKS, "MSE of δ over the best peer's")
    for blank in (" ", "  "):  # fill the legend's last column, so that each peer keeps its own
        figure.axes[-1].errorbar([], [], fmt=" ", label=blank)
    comparisons.add_legend(figure, 5)
    further = table["group"].isin([ranking.GROUPS["tuning"], ranking.GROUPS["held_out"]])
    ratio = table.loc[further & (table["method"] == ranking.OURS), "ratio"]
    goals = ""
    if len(ratio):
        goals = (
            f"Over {len(ratio)} further scenarios the ratio of WMDL+ to the best peer has a "
            f"geometric mean of **{gmean(ratio):.3g}** (goal: at most {MEAN_GOAL}). It is above "
            f"{WORST_GOAL} in **{(ratio > WORST_GOAL).sum()}** of them (goal: none)."
        )
    caption = "Each peer is run pooled, with the source as a feature (-s) and on the target (-t)"
    found = ranking.findings(results, table, "peer")
    return comparisons.page(figure, results, "handwritten", caption, goals, *found)
