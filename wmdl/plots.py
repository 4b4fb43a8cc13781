"""Plots of a fit and of its inference. Each draws on `ax`, or on new axes, and returns them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wmdl.inference import Calibration, Effect, Targeting

if TYPE_CHECKING:
    from wmdl.estimator import WMDL

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#777777"
MAX_LABELS = 40  # more would overlap on a page
MAX_LABEL_LENGTH = 30  # longer ones would squeeze the axes


def plot_effects(
    table: pd.DataFrame, reference: Effect | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a forest plot.

    Parameters
    ----------
    table : DataFrame
        From `source_effects`, `group_effects` or `best_linear_projection`. Over 40 rows are
        sorted by estimate and not labelled, and those with no estimate are left out.
    reference : Effect, optional
        Drawn as a band behind them.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if len(table) > MAX_LABELS:
        table = table.dropna(subset="estimate").sort_values("estimate")
    labelled = len(table) <= MAX_LABELS
    ax, y = _rows(ax, table.index)
    ax.axvline(0, color=GREY, linewidth=0.8)
    if reference is not None:
        label = f"Average in {reference.population}"
        ax.axvspan(reference.ci_lower, reference.ci_upper, color=ORANGE, alpha=0.15, linewidth=0)
        ax.axvline(reference.estimate, color=ORANGE, linestyle="--", linewidth=1, label=label)
        _legend(ax)
    ax.hlines(y, table["ci_lower"], table["ci_upper"], color=BLUE, lw=1.5 if labelled else 0.6)
    ax.plot(table["estimate"], y, "o", color=BLUE, markersize=5 if labelled else 2)
    for row in y[table["estimate"].isna().to_numpy()]:
        position = ax.get_yaxis_transform()
        ax.text(0.02, row, "not estimable", color=GREY, va="center", transform=position)
    ax.set_xlabel("Coefficient" if table.index.name == "term" else "Average treatment effect")
    return ax


def plot_effect_curve(curve: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the effect along one covariate, with its pointwise and simultaneous bands.

    Parameters
    ----------
    curve : DataFrame
        From `effect_curve`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = _axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(curve.index, curve["estimate"], color=BLUE, label="Estimate")
    for name, alpha, label in (("ci", 0.3, "Pointwise"), ("band", 0.12, "Simultaneous")):
        limits = curve[f"{name}_lower"], curve[f"{name}_upper"]
        ax.fill_between(curve.index, *limits, color=BLUE, alpha=alpha, linewidth=0, label=label)
    ax.set_xlabel(str(curve.index.name), parse_math=False)
    ax.set_ylabel("Treatment effect")
    _legend(ax)
    return ax


def plot_overlap(model: "WMDL", *, ax: Axes | None = None) -> Axes:
    """Draw the range, middle half and median of the propensities in each source and arm.

    Parameters
    ----------
    model : fitted WMDL
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    data, propensity = model.data_, pd.Series(model.nuisances_.propensity)
    labelled, order = len(data.labels) <= MAX_LABELS, np.arange(len(data.labels))
    if not labelled:
        order = np.argsort(propensity.groupby(data.source).median().to_numpy())
    ax, y = _rows(ax, data.labels[order].rename("source"))
    for sign, colour, name in ((1, BLUE, "Treated"), (-1, ORANGE, "Control")):
        rows, height = data.arm == sign, y - 0.15 * sign
        shares = propensity[rows].groupby(data.source[rows]).quantile(np.linspace(0, 1, 5))
        least, low, median, high, most = shares.unstack().reindex(order).to_numpy().T
        ax.hlines(height, least, most, color=colour, linewidth=0.8 if labelled else 0.3)
        ax.hlines(height, low, high, color=colour, linewidth=3.5 if labelled else 1)
        ax.plot(median, height, "o", color=colour, markersize=6 if labelled else 2, label=name)
    ax.set(xlim=(0, 1), xlabel="Probability of treatment")
    _legend(ax)
    return ax


def plot_weights(model: "WMDL", *, ax: Axes | None = None) -> Axes:
    """Draw each source's share of the weight in the last regression, and its share of the rows.

    Parameters
    ----------
    model : fitted WMDL
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    table = model.diagnostics()
    labelled = len(table) <= MAX_LABELS
    table = table if labelled else table.sort_values("weight_share", ascending=False)
    ax, y = _rows(ax, table.index)
    ax.barh(y, table["weight_share"], 0.6 if labelled else 1, color=BLUE, label="Share of weight")
    rows = table["rows"] / table["rows"].sum()
    ax.plot(rows, y, "D", color=ORANGE, markersize=5 if labelled else 2, label="Share of rows")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Share of the total")
    _legend(ax)
    return ax


def plot_calibration(calibration: Calibration, *, ax: Axes | None = None) -> Axes:
    """Draw the effect found in each bin of predictions against their mean.

    Parameters
    ----------
    calibration : Calibration
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax, table = _axes(ax), calibration.table
    centre = table["predicted"].mean()
    ax.axline((centre, centre), slope=1, color=GREY, linestyle="--", label="Perfect calibration")
    ax.vlines(table["predicted"], table["ci_lower"], table["ci_upper"], color=BLUE)
    ax.plot(table["predicted"], table["estimate"], "o", color=BLUE, label="Bin of predictions")
    ax.set(xlabel="Predicted effect", ylabel="Effect found")
    _legend(ax)
    return ax


def plot_targeting(targeting: Targeting, kind: str = "toc", *, ax: Axes | None = None) -> Axes:
    """Draw the TOC or Qini curve with its simultaneous band.

    Parameters
    ----------
    targeting : Targeting
    kind : {"toc", "qini"}, default="toc"
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    titles = {"toc": "Effect above the average (TOC)", "qini": "Gain over random order (Qini)"}
    if kind not in titles:
        raise ValueError(f"kind must be 'toc' or 'qini', but is {kind!r}.")
    ax, curve = _axes(ax), targeting.curve
    ax.plot(curve.index, curve[kind], color=BLUE, label="Largest predicted effects first")
    ax.axhline(0, color=GREY, linestyle="--", label="Random order")
    limits = curve[f"{kind}_lower"], curve[f"{kind}_upper"]
    ax.fill_between(curve.index, *limits, color=BLUE, alpha=0.2, linewidth=0)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1), xlabel="Share treated", ylabel=titles[kind])
    _legend(ax)
    return ax


def _axes(ax: Axes | None, height: float = 3.8) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, so that a caller's own Figure needs no backend

        ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _rows(ax: Axes | None, labels: pd.Index) -> tuple[Axes, np.ndarray]:
    """Axes with one row a label, the first on top."""
    y = np.arange(len(labels))
    if len(labels) <= MAX_LABELS:
        ax = _axes(ax, 1.6 + 0.28 * len(labels))
        ax.set_yticks(y, [_short(label) for label in labels], parse_math=False)
        title = "" if labels.name is None else str(labels.name)
    else:
        ax = _axes(ax, 4.8)
        ax.set_yticks([])
        title = f"{labels.name} ({len(labels):,}, sorted)"
    margin = 0.6 + len(labels) / 100
    ax.set_ylabel(title, parse_math=False)
    ax.set_ylim(len(labels) - 1 + margin, -margin)
    return ax, y


def _short(label: Any) -> str:
    text = str(label)
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


def _legend(ax: Axes) -> None:
    legend = ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
