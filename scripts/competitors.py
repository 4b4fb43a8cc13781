"""WMDL+ against three newer multi-source learners."""

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, overview, ranking, style

TITLE = "How do newer multi-source learners compare?"
LOOKS = {
    "MSR": ("multi-study R-learner (MSR)", style.SKY, "o"),
    "MSR-c": ("MSR with controls (MSR-c)", style.BLUE, "s"),
    "TMA": ("tree-based averaging (TMA)", style.GREEN, "^"),
    "QR": ("QR-learner (QR)", style.PURPLE, "v"),
    ranking.OURS: (ranking.OURS, style.RED, "D"),
}


def draw(results: Results) -> str:
    """Every MSE over the best competitor's, and WMDL+ against each of them."""
    table = ranking.against_best(results)
    if table.empty:
        return overview.draw(results)
    figure = ranking.figure(table, LOOKS, "MSE of δ over the best competitor's")
    comparisons.add_legend(figure, 3)
    each = {
        f"With WMDL+ against {method}": comparisons.contrast(results, ranking.OURS, method)
        for method in LOOKS
        if method != ranking.OURS
    }
    found = [comparisons.findings(each), *ranking.findings(results, table, "competitor")]
    caption = "The competitors on the handwritten scenarios and on the paper's design"
    finding = ranking.opening(table, "newer learner")
    return comparisons.page(finding, figure, results, "competitors", caption, *found)
