"""Appendix A: the error in a target that has covariates only, as it moves from the sources."""

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, style

TITLE = "Can a target without outcomes be reached?"
LOOKS = {
    "linear-no-transfer": ("linear, no transfer term", style.BLUE, "o:"),
    "linear": ("linear", style.BLUE, "s-"),
    "linear-true-weights": ("linear, true weights (oracle)", style.BLACK, "x--"),
    "WMDL+": ("WMDL+, which has no transfer term", style.RED, "o:"),
    "WMDL+transfer": ("WMDL+ with the transfer term", style.RED, "s-"),
}


def draw(results: Results) -> str:
    """The MSE against the shift, with and without the transfer term."""
    figure, (panel,) = style.panels(width=6, height=4)
    comparisons.draw_curves(panel, results.summary.dropna(subset="mse_mean"), "shift", LOOKS)
    style.log_scale(panel)
    panel.set(xlabel="distance of the target from the sources, in SDs", ylabel="MSE of δ")
    comparisons.add_legend(figure, 2)
    linear, weights, default, between = (
        comparisons.contrast(results, *pair).query("shift > 0")
        for pair in (
            ("linear", "linear-no-transfer"),
            ("linear", "linear-true-weights"),
            ("WMDL+transfer", "WMDL+"),
            ("WMDL+", "linear"),
        )
    )
    opening = {
        "Weighting the sources' rows towards the target (the transfer term) multiplies a too "
        "simple linear model's error by {}.": linear,
        "The term multiplies the default estimator's error by {}.": default,
        "Without it, the default has {} times the error of the weighted linear model.": between,
    }
    found = {
        "With the transfer term against none, for a linear effect model": linear,
        "With estimated weights against the true ones": weights,
        "With the transfer term against none, for WMDL+": default,
        "With WMDL+ against the linear model": between,
    }
    caption = "The effect is curved. The findings are over the cells with a shift"
    finding, details = comparisons.sentences(opening), comparisons.findings(found)
    return comparisons.page(finding, figure, results, "transfer", caption, details)
