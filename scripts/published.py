"""Our means against the values that the paper prints."""

from importlib.resources import files
from pathlib import Path

import pandas as pd

from wmdl_study.experiments.grid import CELL_COLUMNS
from wmdl_study.scripts import style
from wmdl_study.scripts.table1 import by_column

KEYS = [*CELL_COLUMNS, "method"]


def published() -> pd.DataFrame:
    """The paper's Table 1, with the columns published_mean and published_sd."""
    with files("wmdl_study.scripts").joinpath("published_table1.csv").open("rb") as file:
        table = pd.read_csv(file, comment="#")
    return table.rename(columns={"mse_mean": "published_mean", "mse_sd": "published_sd"})


def draw(summary: pd.DataFrame, folder: Path) -> str:
    """The table of ratios, its plot, and the misses."""
    both = summary.merge(published(), on=KEYS)
    if both.empty:
        return ""
    both["ratio"] = both["mse_mean"] / both["published_mean"]
    columns = [*KEYS, "mse_mean", "mse_mcse", "mse_draw_min", "mse_draw_max", "published_mean"]
    both[[*columns, "ratio"]].to_csv(folder / "ratios.csv", index=False, float_format="%.4g")
    factor = both["ratio"].combine(1 / both["ratio"], max)
    central = both["method"].isin(["WMDL", "MDL"])
    missed = factor > central.map({True: 1.25, False: 1.5})
    in_range = both["published_mean"].between(both["mse_draw_min"], both["mse_draw_max"])
    parts = [
        "## Against the published values",
        f"{(factor[central] <= 1.25).sum()} of the {central.sum()} WMDL and MDL means are within a "
        f"factor of 1.25 of the published ones, and {(factor <= 1.5).sum()} of all {len(both)} "
        "means are within 1.5. The paper's draw of (μ, β) is unpublished; its value lies inside "
        f"the range of our draws in {in_range.sum()} cells.",
        _figure(both, folder),
        "Our mean divided by the published mean ([ratios.csv](ratios.csv)):",
        style.markdown_table(by_column(both, both["ratio"].map("{:.2f}".format))),
    ]
    if missed.any():
        misses = both.loc[missed, KEYS].assign(
            ours=both["mse_mean"],
            lowest_draw=both["mse_draw_min"],
            highest_draw=both["mse_draw_max"],
            published=both["published_mean"],
        )
        parts += [
            f"{missed.sum()} means miss those factors. In {(missed & (both['ratio'] < 1)).sum()} "
            f"of them our error is the lower, and in {(missed & in_range).sum()} the published "
            "value is inside the range of our draws.",
            style.markdown_table(misses.rename(columns=lambda name: name.replace("_", " "))),
        ]
    if (spread := both.dropna(subset="mse_sd_within")).size:
        within, overall = (
            (spread[column] / spread["published_sd"]).median()
            for column in ("mse_sd_within", "mse_sd")
        )
        parts.append(
            f"In the median cell our SD is {within:.2f} times the published one within a draw, "
            f"and {overall:.2f} times it over all draws."
        )
    return "\n\n".join(filter(None, [*parts, _gain_of_weighting(both), _tuned(summary)]))


def _gain_of_weighting(both: pd.DataFrame) -> str:
    means = both.pivot(index=CELL_COLUMNS, columns="method", values=["mse_mean", "published_mean"])
    sentences = []
    for weighted, plain in (("WMDL", "MDL"), ("WDL", "DL")):
        if {weighted, plain} <= set(both["method"]):
            ratio = means.xs(weighted, axis=1, level=1) / means.xs(plain, axis=1, level=1)
            ours, theirs = (f"{r.min():.2f} to {r.max():.2f}" for _, r in ratio.items())
            sentences.append(
                f"The error of {weighted} is {ours} times that of {plain} here, and {theirs} times "
                "in the paper."
            )
    return " ".join(sentences)


def _tuned(summary: pd.DataFrame) -> str:
    reference = published().query("method == 'WMDL'").drop(columns="method")
    tuned = summary[summary["method"] == "WMDL+"].merge(reference, on=CELL_COLUMNS)
    if tuned.empty:
        return ""
    gain = tuned["published_mean"] / tuned["mse_mean"]
    return (
        "WMDL+, the library's default, is not in the paper and is not told the fusion. The "
        f"published WMDL's error is {gain.min():.1f} to {gain.max():.1f} times its error, and at "
        f"least 10 times in {(gain >= 10).sum()} of {len(gain)} columns."
    )


def _figure(both: pd.DataFrame, folder: Path) -> str:
    figure, (axes,) = style.panels(width=6.2, height=4.6)
    ends = pd.Series([both["published_mean"].min() / 1.3, both["published_mean"].max() * 1.3])
    for factor, shade in ((1.5, "#EEEEEE"), (1.25, "#DADADA")):
        axes.fill_between(ends, ends / factor, ends * factor, color=shade, label=f"within {factor}")
    axes.plot(ends, ends, color=style.BLACK, linewidth=0.6)
    families = {
        "WMDL, MDL": (["WMDL", "MDL"], style.BLUE, "o"),
        "WDL, DL": (["WDL", "DL"], style.SKY, "s"),
        "TL, SL, XL": (["TL", "SL", "XL"], style.GREEN, "^"),
        "TL-s, SL-s, XL-s": (["TL-s", "SL-s", "XL-s"], style.ORANGE, "v"),
        "CF, CF-s": (["CF", "CF-s"], style.PURPLE, "D"),
    }
    for label, (methods, colour, marker) in families.items():
        if (part := both[both["method"].isin(methods)]).size:
            x = part["published_mean"]
            axes.vlines(x, part["mse_draw_min"], part["mse_draw_max"], colour, lw=0.7, alpha=0.6)
            axes.plot(x, part["mse_mean"], marker, color=colour, label=label)
    axes.set(xlabel="Published mean MSE", ylabel="Our mean MSE, with its range over draws")
    style.log_scale(axes, "x")
    style.log_scale(axes, "y")
    axes.legend()
    return style.save(figure, folder, "published", "Our means against the published ones")
