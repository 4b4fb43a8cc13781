"""A sweep's ranked table: all that was tried on the same data, against the best of it."""

from pathlib import Path

import pandas as pd
from scipy import stats

from wmdl_study.experiments.grid import changes_methods
from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import mean_with_error
from wmdl_study.scripts import style, sweep, wording


def rank(results: Results) -> pd.DataFrame:
    """Rank methods and their settings by MSE, with 95% intervals for the paired differences."""
    settings = list(filter(changes_methods, results.cell_columns))
    data = [column for column in results.cell_columns if column not in settings]
    entrant = [*data, "method", *settings]
    table = results.summary.sort_values("mse_mean", kind="stable")
    table = table[[*entrant, "replicates", "failed", "mse_mean", "mse_mcse"]]

    rows = results.replicates.query("status == 'ok'")
    best = rows.merge(table.drop_duplicates(data)[entrant])
    pairs = rows.merge(best[[*data, "replicate", "mse"]], on=[*data, "replicate"])
    gaps = mean_with_error(pairs.assign(gap=pairs["mse_x"] - pairs["mse_y"]), entrant, "gap")
    reach = stats.t.ppf(0.975, gaps["df"].astype(float)) * gaps["mcse"]
    table = table.merge(
        gaps[entrant].assign(
            difference=gaps["mean"],
            difference_mcse=gaps["mcse"],
            difference_lower=gaps["mean"] - reach,
            difference_upper=gaps["mean"] + reach,
        ),
        how="left",
    )

    # A method that no setting touches has the same rows under each, and is listed once.
    marks = results.replicates.groupby(entrant, dropna=False)["fingerprint"].first()
    table = table.merge(marks.reset_index())
    for key in settings:
        is_free = table.groupby("fingerprint")[key].transform("nunique", dropna=False) > 1
        table[key] = table[key].map(sweep.value_text).mask(is_free, "any")
    table = table.drop_duplicates("fingerprint").drop(columns="fingerprint")
    table.insert(len(data), "rank", table.groupby(data, dropna=False).cumcount() + 1)
    return results.summary[data].drop_duplicates().merge(table)


def finding(table: pd.DataFrame) -> str:
    """Who comes first in a table from `rank`, and by how much."""
    table = table.assign(cell=(table["rank"] == 1).cumsum()).dropna(subset="mse_mean")
    first, second = (table[table["rank"] == place].set_index("cell") for place in (1, 2))
    if first.empty:
        return ""
    if second.empty:
        return f"The error is {wording.span(first['mse_mean'])}, with no other method to compare."
    names = first["method"].map("`{}`".format)
    for key in table.loc[:, "method":"replicates"].columns[1:-1]:
        names += (f" at {key} = " + first[key].astype(str)).where(first[key] != "any", "")
    winners = (f"{name} in {count}" for name, count in names.value_counts().items())
    ratio = (second["mse_mean"] / first["mse_mean"]).dropna()
    return (
        f"The least error is that of {wording.listed(winners)} of "
        f"{wording.counted(len(first), 'cell')}. The next best has {wording.span(ratio)} times "
        f"that error, and is clearly worse in {(second['difference_lower'] > 0).sum() or 'none'}."
    )


def draw(table: pd.DataFrame, folder: Path) -> str:
    """Write a table from `rank` as ranking.csv, and return its part for each set of data."""
    table.to_csv(folder / "ranking.csv", index=False, float_format="%.6g")
    data = list(table.loc[:, :"rank"].columns[:-1])
    parts = [
        "## Ranking",
        "Each difference is from the first row's MSE, paired by replicate. The intervals are not "
        "adjusted for the first row having been chosen as the best. Also as [CSV](ranking.csv).",
    ]
    names = sweep.titles(table, sweep.varied(table, data) or data)
    for name, rows in table.groupby(names, sort=False):
        rest = rows[rows["rank"] > 1]
        bounds = rest[["difference_lower", "difference_upper"]].dropna()
        intervals = [f"{low:.3g} to {high:.3g}" for low, high in bounds.to_numpy()]
        shown = rows.loc[:, "rank":"failed"].assign(
            **{
                "MSE": rows["mse_mean"],
                "Monte Carlo error": rows["mse_mcse"],
                "difference": rest["difference"],
                "95% interval": pd.Series(intervals, bounds.index, dtype=object),
            }
        )
        parts += [f"### {str(name).replace('<', '&lt;')}", style.markdown_table(shown)]
    return "\n\n".join(parts)
