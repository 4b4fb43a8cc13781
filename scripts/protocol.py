"""How near each reading of the paper's open points comes to the published values."""

import numpy as np

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import style, wording
from wmdl_study.scripts.published import KEYS, published

TITLE = "Which reading of the paper comes nearest to its published errors?"
N_SOURCES = 10


def draw(results: Results) -> str:
    """Methods are named METHOD_change, and compared with the published METHOD."""
    summary = results.summary.dropna(subset="mse_mean")
    per_source = ~summary["n"].isin(published()["n"])
    table = summary.assign(
        reading=summary["method"].mask(per_source, summary["method"] + "_n-per-source"),
        method=summary["method"].str.partition("_")[0],
        n=summary["n"].mask(per_source, summary["n"] // N_SOURCES),
    ).merge(published(), on=KEYS)
    if table.empty:
        return "No cell here has a published value."
    table = table.sort_values("method", kind="stable", ascending=False)
    table["ratio"] = table["mse_mean"] / table["published_mean"]
    table["cell"] = table["fusion"] + " " + table["scenario"] + " " + table["n"].astype(str)
    readings = list(table["reading"].unique())

    figure, (axes,) = style.panels(width=6.5, height=1.2 + 0.22 * len(readings))
    axes.axvspan(1 / 1.25, 1.25, color="#EEEEEE")
    axes.axvline(1, color=style.BLACK, linewidth=0.6)
    for k, (cell, part) in enumerate(table.groupby("cell")):
        position = part["reading"].map(readings.index) + 0.25 * k - 0.125
        error = part["mse_mcse"] / part["published_mean"]
        axes.errorbar(part["ratio"], position, xerr=error, fmt="os"[k % 2], lw=1, label=cell)
    axes.set_yticks(range(len(readings)), [name.replace("_", ": ") for name in readings])
    for label in axes.get_yticklabels():
        label.set_fontweight("normal" if ":" in label.get_text() else "bold")
    axes.invert_yaxis()
    axes.set_xlabel("Our mean MSE over the published one, with one Monte Carlo error")
    style.log_scale(axes, "x")
    figure.legend(loc="outside upper center", ncols=2)

    ratios = table.pivot(index="reading", columns="cell", values="ratio").loc[readings]
    miss = np.exp(np.log(ratios).abs().mean(axis="columns"))
    ratios["typical factor"] = miss
    ratios["CPU seconds"] = table.groupby("reading")["seconds_mean"].mean()
    nearer = [name for name in readings if miss[name] < miss.get(name.partition("_")[0], 0)]
    ours = miss[~miss.index.str.contains("_")]
    finding = ""
    if len(ours):
        finding = (
            "The paper leaves some settings open. With ours, a method's error is typically a "
            f"factor of {wording.span(ours)} from the published one. Another reading comes nearer "
            f"in {len(nearer)} of {wording.counted(len(miss) - len(ours), 'case')} tried."
        )
    return wording.paragraphs(
        finding,
        "Each row changes one choice of our protocol, which is in bold. The band is a factor "
        "of 1.25. The seed is not the one that the other results use.",
        style.save(figure, results.folder, "protocol", "Readings against published values"),
        style.markdown_table(ratios.reset_index()),
        "The typical factor is the geometric mean distance from the published values. "
        f"Readings that come nearer than ours: {', '.join(nearer) or 'none'}.",
    )
