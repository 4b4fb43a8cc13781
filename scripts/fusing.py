"""When fusing pays: more sources, sources that disagree, and a hidden confounder."""

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, style, wording

TITLE = "When does fusing sources beat the target alone?"
LOOKS = {
    "target-alone": ("the target alone", style.GREY, "^--"),
    "always-pool": ('fusion="homogeneous"', style.BLUE, "o-"),
    "WMDL+": ('WMDL+ (fusion="auto")', style.RED, "s-"),
}
# For each panel's parameter: its label, its cells, and what the sources then do.
PANELS = {
    "n_sources": ("number of sources", "disagreement == 0 and hidden == 0", "agree"),
    "disagreement": ("disagreement (RMS of δ)", "n_sources == 4 and hidden == 0", "disagree"),
    "hidden": (
        "hidden confounding",
        "n_sources == 4 and disagreement == 0",
        "include a confounded one",
    ),
}


def draw(results: Results) -> str:
    """The MSE against each parameter, fused and alone."""
    summary = results.summary.dropna(subset="mse_mean")
    figure, axes = style.panels(1, 3, sharey=True)
    found, spans, pooled = {}, [], []
    for panel, (parameter, (label, cells, sources)) in zip(axes, PANELS.items(), strict=True):
        comparisons.draw_curves(panel, summary.query(cells), parameter, LOOKS)
        panel.set_xlabel(label)
        ours, plain = (
            comparisons.contrast(results, method, "target-alone").query(
                f"{cells} and {parameter} > 0"
            )
            for method in ("WMDL+", "always-pool")
        )
        for name, ratios in (("WMDL+", ours), ("plain pooling", plain)):
            found[f"When the sources {sources}, with {name} against the target alone"] = ratios
        if len(ours):
            spans.append(f"{wording.span(ours['ratio'])} when the sources {sources}")
        pooled += list(plain["ratio"])
    style.log_scale(axes[0])
    axes[0].set_xticks(summary["n_sources"].unique())
    axes[0].set_ylabel("MSE of δ")
    comparisons.add_legend(figure, 3)
    caption = "Sources of equal size, four of them unless their number is varied"
    finding = ""
    if spans:
        finding = (
            "Against a fit to the target alone, the default estimator multiplies the error by "
            f"{wording.listed(spans)}."
        )
        if pooled:
            finding += f" Plain pooling multiplies it by up to {wording.number(max(pooled))}."
    details = comparisons.findings(found)
    return comparisons.page(finding, figure, results, "fusing", caption, details)
