"""Whether fusing is safe: its error over the target's alone, as the other sources move away."""

import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, overview, style, wording
from wmdl_study.scripts.fusing import LOOKS
from wmdl_study.scripts.ranking import OURS

TITLE = "How much can fusing harm when the sources differ?"
ALONE = "target-alone"
DESIGN = ["n_sources", "target_rows", "n", "slope", "where"]


def draw(results: Results) -> str:
    """One panel and one finding for each design."""
    ratios = {method: comparisons.contrast(results, method, ALONE) for method in LOOKS}
    if ratios[OURS].empty or not {*DESIGN, "gap"} <= set(results.cell_columns):
        return overview.draw(results)
    both = pd.concat(ratios, names=["method"]).reset_index("method").sort_values("gap")
    designs = both[both["method"] != ALONE].groupby(DESIGN)
    figure, axes = style.panels(1, len(designs), width=10, height=3.4, sharey=True)
    lines = []
    for panel, (_, cells) in zip(axes, designs, strict=True):
        for method, rows in cells.groupby("method"):
            label, colour, form = LOOKS[str(method)]
            errors = comparisons.error_bars(rows["ratio"], rows["mcse"] / rows["mse_mean_y"])
            panel.errorbar(rows["gap"], rows["ratio"], errors, fmt=form, color=colour, label=label)
        panel.axhline(1, color=style.BLACK, linewidth=0.6)
        panel.set_title(_name(cells.iloc[0]).replace(", ", ",\n"), fontsize=9)
        if len(ours := cells[cells["method"] == OURS]):
            lines.append(_worst(ours))
    style.log_scale(axes[0])
    axes[0].set_ylabel("MSE over the target's alone")
    axes[0].set_xlabel("Gap, in standard errors")
    comparisons.add_legend(figure, 2)
    caption = "The gap is in standard errors of the target's own average effect"
    finding = comparisons.sentences(
        {
            "When the sources agree, the default estimator has {} times the error of a fit to the "
            "target alone.": ratios[OURS].query("gap == 0"),
            "At the worst gap between their effects and the target's, it has {} times the error "
            "of the target alone.": ratios[OURS].nlargest(1, "ratio"),
            "Plain pooling has up to {} times.": ratios["always-pool"].nlargest(1, "ratio"),
        }
    )
    return comparisons.page(finding, figure, results, "gaps", caption, wording.bullets(lines))


def _name(cell: pd.Series) -> str:
    effect = "varying" if cell["slope"] else "constant"
    rows = f"{cell['n_sources']:.0f} sources, target of {cell['target_rows']:,.0f} rows"
    return f"{rows}, {effect} effect, gap in the {cell['where']}"


def _worst(cells: pd.DataFrame) -> str:
    worst = cells.iloc[cells["ratio"].argmax()]
    agreeing = "".join(f"{ratio:.2f} with no gap, and " for ratio in cells.query("gap == 0").ratio)
    return (
        f"{_name(worst)}: the MSE of {OURS} over the target's alone is {agreeing}at most "
        f"{worst['ratio']:.2f} (at a gap of {worst['gap']:g})."
    )
