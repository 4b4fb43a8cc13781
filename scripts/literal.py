"""The algorithm as the paper writes it, beside the protocol that the reproduction uses."""

import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import comparisons, style, wording
from wmdl_study.scripts.published import KEYS, published

TITLE = "How does the algorithm do exactly as the paper writes it?"
SUFFIX = "_literal"
LOOKS = {"fitted": ("fitted protocol", style.ORANGE), "literal": ("as written", style.BLUE)}


def draw(results: Results) -> str:
    """Compare each METHOD_literal with METHOD, and both with the published METHOD."""
    summary = results.summary.dropna(subset="mse_mean")
    literal = summary[summary["method"].str.endswith(SUFFIX)]
    both = summary.merge(
        literal.assign(method=literal["method"].str.removesuffix(SUFFIX)),
        on=[*results.cell_columns, "method"],
        suffixes=("_fitted", "_literal"),
    ).merge(published(), on=KEYS, how="left")
    if both.empty:
        return "No method was run with both settings."
    both = both.sort_values(["fusion", "method"], ascending=False, kind="stable", ignore_index=True)

    figure, (axes,) = style.panels(width=6.5, height=1.2 + 0.45 * len(both))
    for offset, (key, (label, colour)) in zip((-0.12, 0.12), LOOKS.items(), strict=True):
        mean, mcse = both[f"mse_mean_{key}"], both[f"mse_mcse_{key}"]
        bars = comparisons.error_bars(mean, mcse.fillna(0))
        axes.errorbar(mean, both.index + offset, xerr=bars, fmt="o", color=colour, label=label)
    axes.plot(both["published_mean"], both.index, "|", c=style.BLACK, ms=16, label="published")
    labels = [f"{r.method}: {r.fusion}, {r.scenario}, n = {r.n}" for r in both.itertuples()]
    axes.set_yticks(both.index, labels)
    axes.set(xlabel="MSE of δ", ylim=(len(both) - 0.5, -0.5))
    style.log_scale(axes, "x")
    comparisons.add_legend(figure, columns=3)

    shown = both[KEYS].assign(published=both["published_mean"])
    for key, (label, _) in LOOKS.items():
        shown[label] = _with_error(both[f"mse_mean_{key}"], both[f"mse_mcse_{key}"])
    for key, (label, _) in LOOKS.items():
        shown[f"CPU seconds, {label}"] = both[f"seconds_mean_{key}"]
    findings = {
        f"{method}: as written, against the fitted protocol": comparisons.contrast(
            results, method + SUFFIX, method
        )
        for method in both["method"].unique()
    }
    ratio = wording.span(both["mse_mean_literal"] / both["mse_mean_fitted"])
    finding = (
        f"With the paper's cross-fitting and slow boosting, the error is {ratio} times that under "
        "our protocol, the cheaper settings that we fitted to the published errors."
    )
    if len(to_published := (both["mse_mean_literal"] / both["published_mean"]).dropna()):
        finding += f" It is {wording.span(to_published)} times the published error."
    return comparisons.page(
        finding,
        figure,
        results,
        "literal",
        "The paper's stated settings and the fitted protocol, on the same data",
        style.markdown_table(shown),
        "Monte Carlo errors are in brackets. Nuisances are timed with WMDL, not MDL.",
        comparisons.findings(findings),
    )


def _with_error(mean: pd.Series, mcse: pd.Series) -> pd.Series:
    return mean.map("{:.3f}".format) + mcse.map(lambda e: "" if pd.isna(e) else f" ({e:.3f})")
