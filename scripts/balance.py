"""The bias when partial balance fails, and how much of it the balance penalty removes."""

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, style, wording

TITLE = "Does the balance penalty remove the bias of a wrong propensity?"
LOOKS = {
    "logistic": ("logistic propensity", style.ORANGE, "o-"),
    "balanced": ("with the balance penalty", style.BLUE, "s-"),
    "true-propensity": ("true propensity (oracle)", style.GREY, "^--"),
}


def draw(results: Results) -> str:
    """Bias and MSE against the effect's dependence on Z."""
    summary = results.summary.dropna(subset="mse_mean").sort_values("modification")
    figure, (left, right) = style.panels(1, 2, sharex=True)
    for method, (_, colour, form) in LOOKS.items():
        rows = summary[summary["method"] == method]
        left.errorbar(
            rows["modification"], rows["bias_mean"], 2 * rows["bias_mcse"], fmt=form, color=colour
        )
    left.grid(axis="y")
    comparisons.draw_curves(right, summary, "modification", LOOKS)
    style.log_scale(right)
    for panel, measure in ((left, "bias of δ"), (right, "MSE of δ")):
        panel.set(xlabel="slope of the effect in Z", ylabel=measure)
    comparisons.add_legend(figure, 3)

    plain, balanced = (summary[summary["method"] == name] for name in ("logistic", "balanced"))
    rows = list(plain.merge(balanced, on=results.cell_columns).itertuples())
    finding, lines = "", []
    for row in rows:
        line = (
            f"At slope {row.modification:g} the bias is {row.bias_mean_x:.3f} ± "
            f"{2 * row.bias_mcse_x:.3f} without the penalty and {row.bias_mean_y:.3f} ± "
            f"{2 * row.bias_mcse_y:.3f} with it"
        )
        if row.modification and abs(row.bias_mean_x) > 2 * row.bias_mcse_x:
            line += f": {1 - abs(row.bias_mean_y / row.bias_mean_x):.0%} is removed"
        lines.append(f"{line}.")
    if rows:
        finding = (
            "Where the effect depends most on a source's own covariate Z, a wrong propensity "
            f"model gives a bias of {rows[-1].bias_mean_x:.3f}. With the penalty the bias is "
            f"{rows[-1].bias_mean_y:.3f}."
        )
    against_truth = comparisons.contrast(results, "balanced", "true-propensity")
    found = comparisons.findings({"With the penalty, against the true propensity": against_truth})
    caption = "The main effect is right and the propensity is wrong"
    text = f"{wording.bullets(lines)}\n{found}"
    return comparisons.page(finding, figure, results, "balance", caption, text)
