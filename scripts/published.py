"""Our means against the values that the paper prints."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from wmdl_study.experiments.grid import CELL_COLUMNS
from wmdl_study.scripts import style, wording
from wmdl_study.scripts.table1 import by_column

KEYS = [*CELL_COLUMNS, "method"]


def published() -> pd.DataFrame:
    """The paper's Table 1, with the columns published_mean and published_sd."""
    with files("wmdl_study.scripts").joinpath("published_table1.csv").open("rb") as file:
        table = pd.read_csv(file, comment="#")
    return table.rename(columns={"mse_mean": "published_mean", "mse_sd": "published_sd"})


def _compared(summary: pd.DataFrame) -> pd.DataFrame:
    """The means that the paper has too, with the ratio to it and the factor between the two."""
    both = summary.merge(published(), on=KEYS)
    ratio = both["mse_mean"] / both["published_mean"]
    central = both["method"].isin(["WMDL", "MDL"])
    return both.assign(ratio=ratio, factor=np.maximum(ratio, 1 / ratio), central=central)


def finding(summary: pd.DataFrame) -> str:
    """How many of our means lie near the published ones."""
    both = _compared(summary)
    if both.empty:
        return ""
    central = both.loc[both["central"], "factor"]
    text = (
        f"With settings chosen to fit them, {(both['factor'] <= 1.5).sum()} of {len(both)} "
        "published mean errors are matched within a factor of 1.5"
    )
    if len(central):
        text += (
            f", and {(central <= 1.25).sum()} of the {len(central)} for WMDL and its unweighted "
            "form, MDL, within 1.25"
        )
    return f"{text}."


def draw(summary: pd.DataFrame, folder: Path) -> str:
    """The table of ratios, its plot, and the misses."""
    both = _compared(summary)
    if both.empty:
        return ""
    columns = [*KEYS, "mse_mean", "mse_mcse", "mse_draw_min", "mse_draw_max", "published_mean"]
    both[[*columns, "ratio"]].to_csv(folder / "ratios.csv", index=False, float_format="%.4g")
    missed = both["factor"] > np.where(both["central"], 1.25, 1.5)
    in_range = both["published_mean"].between(both["mse_draw_min"], both["mse_draw_max"])
    parts = [
        "## Against the published values",
        "The paper's draw of (μ, β) is unpublished. Its value lies inside the range of our draws "
        f"for {in_range.sum()} of the {len(both)} means.",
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
            f"We miss {wording.counted(missed.sum(), 'mean')} by more than a factor of 1.25 (WMDL "
            f"and MDL) or 1.5 (the others). In {(missed & (both['ratio'] < 1)).sum() or 'none'} of "
            f"them our error is the lower, and in {(missed & in_range).sum() or 'none'} the "
            "published value is inside the range of our draws.",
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
    return wording.paragraphs(*parts, _gain_of_weighting(both))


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


def tuned(summary: pd.DataFrame) -> str:
    """The default estimator against the published WMDL."""
    reference = published().query("method == 'WMDL'").drop(columns="method")
    ours = summary[summary["method"] == "WMDL+"].merge(reference, on=CELL_COLUMNS)
    if ours.empty:
        return ""
    gain = wording.span(ours["published_mean"] / ours["mse_mean"])
    return (
        f"On this design the published WMDL has {gain} times the error of the default estimator, "
        "which is not in the paper and is not told whether the sources agree."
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
