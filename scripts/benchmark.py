"""WMDL+ against the methods that a statistician would pick, on problems drawn at random."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean

from wmdl_study.experiments.results import Results
from wmdl_study.scenarios.random_covariates import TABLES
from wmdl_study.scenarios.random_traits import Traits
from wmdl_study.scripts import handwritten, overview, ranking, style, wording
from wmdl_study.scripts.ranking import OURS

TITLE = "Is the default estimator more accurate than its rivals on random problems?"
PROBLEM = ["stream", "problem", "n"]
BEST = "best rival"


def draw(results: Results) -> str:
    """The ratios of MSEs overall and by kind of problem, and every loss."""
    if not set(PROBLEM) <= set(results.cell_columns):
        return handwritten.draw(results)  # its older folders name this script
    mse = results.summary.pivot_table("mse_mean", PROBLEM, "method")
    rivals = mse.drop(columns=OURS, errors="ignore").dropna(how="all")
    if rivals.empty:
        return overview.draw(results)
    standing = ["## The rivals", style.markdown_table(_standing(rivals))]
    ours = mse.reindex(index=rivals.index, columns=[OURS])[OURS].dropna()
    if ours.empty:
        return "\n\n".join([f"{OURS} has no rows here.", *standing])

    traits = pd.DataFrame([asdict(Traits.draw(*key)) for key in ours.index], ours.index)
    against = rivals.assign(**{BEST: rivals.min(axis=1)}).loc[ours.index, [BEST, *rivals]]
    ratios = against.rdiv(ours, axis=0)
    kinds = _kinds(traits)
    losses = traits.assign(**{BEST: rivals.idxmin(axis=1)}, ratio=ratios[BEST]).query("ratio > 1")
    losses = losses.sort_values("ratio", ascending=False).reset_index("problem")
    caption = f"The MSE of {OURS} over the best rival's: a dot a problem, and their geometric mean"
    parts = [
        _finding(ratios, len(rivals)),
        "The best rival is chosen after the fact on the same replicates, which favours the "
        "rivals. With few replicates, one problem's ratio is noisy.",
        style.save(_figure(ratios[BEST], kinds), results.folder, "benchmark", caption),
        f"{caption}.",
        "## By kind of problem",
        f"Geometric means of the MSE of {OURS} over each rival's. Below 1, {OURS} is better.",
        style.markdown_table(_by_kind(ratios, kinds), digits=2),
        "## Losses",
        style.markdown_table(losses) if len(losses) else "None.",
    ]
    return "\n\n".join([*parts, *standing])


def _finding(ratios: pd.DataFrame, problems: int) -> str:
    logs = np.log(ratios)
    means = np.exp(logs.mean())
    each = (f"{wording.number(mean)} times {name}'s" for name, mean in means.drop(BEST).items())
    low, high = means[BEST] * np.exp(np.array([-2, 2]) * logs[BEST].sem())
    error = f" ({low:.2f} to {high:.2f} within two standard errors)" if len(ratios) > 1 else ""
    scope = f"{len(ratios)} of " * (len(ratios) < problems) + wording.counted(problems, "problem")
    return (
        f"On {scope}, the default estimator's error is {wording.listed(each)} (geometric means). "
        f"It is **{means[BEST]:.3g}** times that of each problem's best rival, picked "
        f"afterwards{error}. {ranking.losses(ratios[BEST])}"
    )


def _kinds(traits: pd.DataFrame) -> pd.DataFrame:
    """The traits in a few classes each."""

    def classes(column: str, ends: list[float], labels: list[str]) -> pd.Series:
        return pd.cut(traits[column], [-np.inf, *ends, np.inf], labels=labels)

    return traits[["family", "link", "effect", "design"]].assign(
        rotated=traits["rotated"].map({True: "yes", False: "no"}),
        covariates=traits["covariates"].replace(list(TABLES), "real"),
        rows=classes("n", [999, 2999], ["under 1,000", "1,000 to 2,999", "3,000 or more"]),
        SNR=classes("snr", [0.1, 1], ["up to 0.1", "0.1 to 1", "over 1"]),
        sources=classes("sources", [1, 6], ["1", "2 to 6", "7 or more"]),
        gap=classes("gap", [0], ["none", "some"]),
    )


def _by_kind(ratios: pd.DataFrame, kinds: pd.DataFrame) -> pd.DataFrame:
    groups = {"all": ratios} | {
        f"{trait}: {kind}": rows
        for trait in kinds
        for kind, rows in ratios.groupby(kinds[trait], observed=True)
    }
    return pd.DataFrame(
        {"kind": name, "problems": len(rows), **np.exp(np.log(rows).mean())}
        for name, rows in groups.items()
    )


def _standing(rivals: pd.DataFrame) -> pd.DataFrame:
    excess = np.exp(np.log(rivals.div(rivals.min(axis=1), axis=0)).mean())
    columns = {
        "problems": rivals.count(),
        "best in": rivals.idxmin(axis=1).value_counts().reindex(rivals.columns, fill_value=0),
        "MSE over the best rival's, geometric mean": excess,
    }
    return pd.DataFrame(columns).loc[excess.sort_values().index].reset_index(names="rival")


def _figure(ratio: pd.Series, kinds: pd.DataFrame) -> Figure:
    figure, axes = style.panels(2, 2, height=4.6, sharex=True)
    for panel, trait in zip(axes, ["family", "link", "design", "SNR"], strict=True):
        for kind, values in ratio.groupby(kinds[trait], observed=True):
            panel.plot(values, [kind] * len(values), "o", color=style.GREY, alpha=0.5)
            panel.plot([gmean(values)], [kind], "D", color=style.RED, markersize=6)
        panel.axvline(1, color=style.BLACK, linewidth=0.8, zorder=0)
        panel.set_title(f"By {trait}", loc="left")
        panel.invert_yaxis()
    style.log_scale(axes[-1], "x")
    figure.supxlabel(f"MSE of {OURS} over the best rival's", fontsize="medium")
    return figure
