"""WMDL+ against twelve set-ups of EconML's estimators."""

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, overview, ranking, style

TITLE = "Is the default estimator more accurate than EconML on handwritten scenarios?"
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


def draw(results: Results) -> str:
    """Every MSE over the best peer's, a peer being one set-up of EconML."""
    table = ranking.against_best(results)
    if table.empty:
        return overview.draw(results)
    figure = ranking.figure(table, LOOKS, "MSE of δ over the best peer's")
    for blank in (" ", "  "):  # fill the legend's last column, so that each peer keeps its own
        figure.axes[-1].errorbar([], [], fmt=" ", label=blank)
    comparisons.add_legend(figure, 5)
    finding = ranking.opening(table, "EconML set-up")
    caption = (
        "The peers are EconML's estimators, each run pooled, with the source as a feature (-s) "
        "and on the target alone (-t)"
    )
    found = ranking.findings(results, table, "peer")
    return comparisons.page(finding, figure, results, "handwritten", caption, *found)
