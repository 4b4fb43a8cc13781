"""Plots of a fit and of its inference. Each draws on `ax`, or on new axes, and returns them."""

# Without this, inspect.signature fails on names that are imported only for the type checker.
from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from wmdl.data.labels import shortened
from wmdl.inference import Calibration, Effect, Targeting
from wmdl.inference.balance import USUAL_LIMIT

if TYPE_CHECKING:
    from wmdl.estimator import WMDL

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#777777"
MAX_LABELS = 40  # more would overlap on a page
LABEL_LENGTH_AN_INCH = 5.5  # of the figure's width; longer labels would squeeze the axes
MAX_TICKS = 5  # so that long numbers do not collide on narrow axes


def plot_effects(
    table: pd.DataFrame,
    reference: Effect | None = None,
    *,
    pooled: pd.DataFrame | None = None,
    scale: str = "difference",
    ax: Axes | None = None,
) -> Axes:
    """Draw a forest plot, with each row's `n` at the right.

    Parameters
    ----------
    table : DataFrame
        From `source_effects`, `group_effects` or `best_linear_projection`. Over 40 rows are
        sorted by estimate and not labelled, and those with no estimate are left out.
    reference : Effect, optional
        Drawn as a band behind them.
    pooled : DataFrame, optional
        Rows that sum up the table, with its columns. They are drawn below it, as diamonds.
    scale : {"difference", "ratio", "odds_ratio"}, default="difference"
        The scale of the table. Ratios get a logarithmic axis.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if len(table) > MAX_LABELS:
        table = table.dropna(subset="estimate").sort_values("estimate")
    labelled, pooled = len(table) <= MAX_LABELS, table[:0] if pooled is None else pooled
    ax, y = _rows(ax, table.index, pooled.index)
    y, below = y[: len(table)], y[len(table) :]
    ax.axvline(0 if scale == "difference" else 1, color=GREY, linewidth=0.8)
    if reference is not None:
        label = f"Average in {reference.population}"
        ax.axvspan(reference.ci_lower, reference.ci_upper, color=ORANGE, alpha=0.15, linewidth=0)
        ax.axvline(reference.estimate, color=ORANGE, linestyle="--", linewidth=1, label=label)
        _legend(ax)
    ax.hlines(y, table["ci_lower"], table["ci_upper"], color=BLUE, lw=1.5 if labelled else 0.6)
    ax.plot(table["estimate"], y, "o", color=BLUE, markersize=5 if labelled else 2)
    if len(pooled):
        ax.hlines(below, pooled["ci_lower"], pooled["ci_upper"], color=ORANGE, lw=2)
        ax.plot(pooled["estimate"], below, "D", color=ORANGE, markersize=6)
    position = ax.get_yaxis_transform()
    for row in y[table["estimate"].isna().to_numpy()]:
        ax.text(0.02, row, "not estimable", color=GREY, va="center", transform=position)
    for rows, heights in ((table, y), (pooled, below))[not labelled :]:
        for size, height in zip(rows.get("n", []), heights, strict=False):
            text = "" if pd.isna(size) else f"n = {size:,.0f}"
            ax.text(1.02, height, text, color=GREY, va="center", transform=position)
    if scale != "difference":
        _log_axis(ax)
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
    if isinstance(curve.index, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=MAX_TICKS + 1))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    ax.set_xlabel(shortened(str(curve.index.name), 2 * _label_length(ax)), parse_math=False)
    ax.set_ylabel("Treatment effect")
    _legend(ax)
    return ax


def plot_overlap(model: WMDL, *, ax: Axes | None = None) -> Axes:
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


def plot_weights(model: WMDL, *, ax: Axes | None = None) -> Axes:
    """Draw each source's share of the weight in the last regression, and its share of the rows.

    Parameters
    ----------
    model : fitted WMDL
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    return plot_shares(model.diagnostics(), ax=ax)


def plot_shares(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each source's share of some weight, and its share of the rows.

    Parameters
    ----------
    table : DataFrame
        One row a source, with `weight_share` and `rows`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    labelled = len(table) <= MAX_LABELS
    table = table if labelled else table.sort_values("weight_share", ascending=False)
    ax, y = _rows(ax, table.index)
    style: dict[str, Any] = {"color": BLUE, "label": "Share of weight"}
    if labelled:
        ax.barh(y, table["weight_share"], 0.6, **style)
    else:  # One shape draws far faster than thousands of bars.
        ax.stairs(
            table["weight_share"],
            np.append(y, len(y)) - 0.5,
            fill=True,
            orientation="horizontal",
            **style,
        )
    rows = table["rows"] / table["rows"].sum()
    ax.plot(rows, y, "D", color=ORANGE, markersize=5 if labelled else 2, label="Share of rows")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Share of the total")
    _legend(ax)
    return ax


def plot_importance(table: pd.DataFrame, alpha: float = 0.05, *, ax: Axes | None = None) -> Axes:
    """Draw how far each covariate changes the effect.

    Parameters
    ----------
    table : DataFrame
        From `importance`.
    alpha : float, default=0.05
        A covariate with a larger `p_value` is grey.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax, y = _rows(ax, table.index.rename(None))
    found = (table["p_value"] <= alpha).to_numpy()
    for rows, colour, label in (
        (found, BLUE, "Beyond chance"),
        (~found, "#BBBBBB", "May be chance"),
    ):
        if rows.any():
            ax.barh(y[rows], table["importance"][rows].fillna(0), 0.6, color=colour, label=label)
    ax.set_xlabel("Importance")
    _legend(ax)
    return ax


def plot_balance(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the standardised differences before and after weighting.

    Parameters
    ----------
    table : DataFrame
        The `arms` or the `target` of `balance`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax, y = _rows(ax, pd.Index([": ".join(filter(None, term)) for term in table.index]))
    ax.axvspan(-USUAL_LIMIT, USUAL_LIMIT, color=GREY, alpha=0.15, linewidth=0)
    ax.plot(table["before"], y, "o", color=ORANGE, fillstyle="none", label="Unweighted")
    ax.plot(table["after"], y, "o", color=BLUE, label="Weighted")
    ax.set_xlabel("Standardised difference")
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
    titles = {"toc": "Benefit above the average (TOC)", "qini": "Gain over random order (Qini)"}
    if kind not in titles:
        raise ValueError(f"kind must be 'toc' or 'qini', but is {kind!r}.")
    ax, curve = _axes(ax), targeting.curve
    ax.plot(curve.index, curve[kind], color=BLUE, label="Largest predicted benefits first")
    ax.axhline(0, color=GREY, linestyle="--", label="Random order")
    limits = curve[f"{kind}_lower"], curve[f"{kind}_upper"]
    ax.fill_between(curve.index, *limits, color=BLUE, alpha=0.2, linewidth=0)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1), xlabel="Share treated", ylabel=titles[kind])
    _legend(ax)
    return ax


def height_of(rows: int) -> float:
    """The inches that a plot with one line a label needs. Beyond the labelled ones it stays."""
    return 1.3 + 0.25 * rows if rows <= MAX_LABELS + 3 else 6.0


def _axes(ax: Axes | None, height: float = 3.8) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, so that a caller's own Figure needs no backend

        ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(MAX_TICKS, steps=[1, 2, 5, 10]))
    ax.ticklabel_format(axis="x", scilimits=(-3, 6))
    return ax


def _rows(ax: Axes | None, labels: pd.Index, more: Iterable[Any] = ()) -> tuple[Axes, np.ndarray]:
    """Axes with one row a label, the first on top, and after a gap the rows `more`."""
    more, labelled = list(more), len(labels) <= MAX_LABELS
    ax = _axes(ax, height_of(len(labels) + len(more)))
    step = 1 if labelled else len(labels) / 20  # The further rows keep the room for a label.
    below = len(labels) - 1 + step * (1.5 + np.arange(len(more)))
    y = np.append(np.arange(len(labels)), below)
    names = [shortened(str(name), _label_length(ax)) for name in [*labels] * labelled + more]
    ax.set_yticks(y[len(y) - len(names) :], names, parse_math=False)
    title = "" if labels.name is None else shortened(str(labels.name), _label_length(ax))
    if not labelled:
        title = f"{title} ({len(labels):,}, sorted)".strip()
    margin = 0.6 * step
    ax.set_ylabel(title, parse_math=False)
    ax.set_ylim(y.max(initial=0) + margin, -margin)
    return ax, y


def _label_length(ax: Axes) -> int:
    return int(LABEL_LENGTH_AN_INCH * ax.figure.bbox.width / ax.figure.dpi)


def _log_axis(ax: Axes) -> None:
    """Ratios at round numbers, as few as the range needs."""
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    if decades < 1:
        ax.xaxis.set_major_locator(MaxNLocator(MAX_TICKS, steps=[1, 2, 5, 10]))
    else:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if decades < 3 else (1,), numticks=7))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())


def _legend(ax: Axes) -> None:
    legend = ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        frameon=False,
        fontsize="small",
        columnspacing=1,
        handletextpad=0.4,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
