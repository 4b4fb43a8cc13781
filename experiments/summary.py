"""Means and Monte Carlo errors that allow for replicates sharing a draw of the parameters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wmdl_study.experiments.grid import LAST_COLUMNS, ROW_COLUMNS


def metric_columns(rows: pd.DataFrame, cell_columns: Sequence[str]) -> list[str]:
    """The measured columns of a table of replicates: mse first, seconds last."""
    others = set(rows) - {*cell_columns, *ROW_COLUMNS, *LAST_COLUMNS, "mse", "seconds"}
    return ["mse", *sorted(others), "seconds"]


def mean_with_error(rows: pd.DataFrame, by: Sequence[str], column: str) -> pd.DataFrame:
    """Describe `column` in each group of rows, which need a `draw` column.

    Returns
    -------
    DataFrame
        The columns `by`, then mean; sd; mcse, the mean's standard error with draws as clusters
        (given the draw, if there is only one); sd_within, the pooled SD within a draw; draw_min
        and draw_max, the extreme means of a draw; draws; and df, the degrees of freedom of mcse.
    """
    groups = rows.groupby(list(by), sort=False, dropna=False)
    described = _describe(rows[column], groups.ngroup(), rows["draw"])
    return pd.concat([groups.head(1)[list(by)].reset_index(drop=True), described], axis="columns")


def _describe(values: pd.Series, group: pd.Series, draw: pd.Series) -> pd.DataFrame:
    values = values.astype(float)
    whole = values.groupby(group).agg(["count", "mean", "std"])
    draws = values.groupby([group, draw]).agg(["count", "mean", "var"]).query("count > 0")
    n_draws = draws.groupby(level=0).size().reindex(whole.index)
    totals = draws["count"] * draws["mean"].sub(whole["mean"], level=0)
    between = (totals**2).groupby(level=0).sum() * n_draws / (n_draws - 1) / whole["count"] ** 2
    within = (draws["var"] * (draws["count"] - 1)).groupby(level=0).sum(min_count=1)
    # With under two replicates a draw, the pooled SD would rest on the few draws that repeat.
    within = within.where(whole["count"].reindex(within.index) >= 2 * n_draws.reindex(within.index))
    return pd.DataFrame(
        {
            "mean": whole["mean"],
            "sd": whole["std"],
            "mcse": np.sqrt(between.where(n_draws > 1, whole["std"] ** 2 / whole["count"])),
            "sd_within": np.sqrt(within / (whole["count"] - n_draws)),
            "draw_min": draws["mean"].groupby(level=0).min(),
            "draw_max": draws["mean"].groupby(level=0).max(),
            "draws": n_draws,
            "df": n_draws.where(n_draws > 1, whole["count"]) - 1,
        }
    ).reset_index(drop=True)


def summarise(rows: pd.DataFrame, cell_columns: Sequence[str]) -> pd.DataFrame:
    """One row a cell and method. `replicates` counts the successes, which the means are over."""
    by = [*cell_columns, "method"]
    groups = rows.groupby(by, sort=False, dropna=False)
    group, ok = groups.ngroup(), rows["status"] == "ok"
    counts = pd.DataFrame({"replicates": ok, "failed": ~ok}).groupby(group).sum()
    parts = [groups.head(1)[by].reset_index(drop=True), counts.reset_index(drop=True)]
    for metric in metric_columns(rows, cell_columns):
        described = _describe(rows[metric].where(ok), group, rows["draw"])
        kept = ["mean", "mcse"]
        if metric == "mse":
            kept = ["mean", "sd", "mcse", "sd_within", "draw_min", "draw_max"]
        parts.append(described[kept].add_prefix(f"{metric}_"))
    for name in scalar_estimands(rows):
        for measure, described in _performance(rows, name, group).items():
            parts.append(described[["mean", "mcse"]].add_prefix(f"{measure}_{name}_"))
    return pd.concat(parts, axis="columns")


def scalar_estimands(rows: pd.DataFrame) -> list[str]:
    """The names of the single numbers that some method estimated."""
    measured = rows.loc[:, "status":]
    return [c.removeprefix("estimate_") for c in measured if c.startswith("estimate_")]


def _performance(rows: pd.DataFrame, name: str, group: pd.Series) -> dict[str, pd.DataFrame]:
    """The measures of Morris, White and Crowther (2019) that are not means of a column.

    The empirical SE is that of the error, since the true value may change from draw to draw.
    """
    parts = [f"{part}_{name}" for part in ("estimate", "truth", "se", "lower", "upper")]
    estimate, truth, se, lower, upper = (
        values for _, values in rows.reindex(columns=parts).items()
    )
    draw, error = rows["draw"], estimate - truth
    bias = _describe(error, group, draw)
    count = error.groupby(group).count()
    squares = _describe((error - error.groupby(group).transform("mean")) ** 2, group, draw)
    # This is 1 for independent replicates, for which their formula is written.
    design_effect = (squares["mcse"] / (squares["sd"] / np.sqrt(count))).where(count > 2).fillna(1)
    variance = _describe(se**2, group, draw)
    model_se = np.sqrt(variance["mean"])
    return {
        "bias": bias,
        "empse": pd.DataFrame(
            {"mean": bias["sd"], "mcse": design_effect * bias["sd"] / (2 * (count - 1)) ** 0.5}
        ),
        "modelse": pd.DataFrame({"mean": model_se, "mcse": variance["mcse"] / (2 * model_se)}),
        "power": _describe(((lower > 0) | (upper < 0)).where(lower.notna()), group, draw),
    }


def paired_difference(
    rows: pd.DataFrame, cell_columns: Sequence[str], first: str, second: str, metric: str = "mse"
) -> pd.DataFrame:
    """`mean_with_error` of first minus second, over the replicates in which both succeeded."""
    keys = [*cell_columns, "replicate", "draw"]
    ok = rows.loc[rows["status"] == "ok", [*keys, "method", metric]]
    pairs = ok[ok["method"] == first].merge(ok[ok["method"] == second], on=keys)
    pairs["difference"] = pairs[f"{metric}_x"] - pairs[f"{metric}_y"]
    return mean_with_error(pairs, cell_columns, "difference")
