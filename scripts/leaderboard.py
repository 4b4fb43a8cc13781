"""A sweep's ranked table: all that was tried on the same data, against the best of it."""

import pandas as pd
from scipy import stats

from wmdl_study.experiments.grid import changes_methods
from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import mean_with_error
from wmdl_study.scripts import style, sweep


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


def draw(results: Results) -> str:
    """Write ranking.csv, and return a table for each set of data."""
    table = rank(results)
    table.to_csv(results.folder / "ranking.csv", index=False, float_format="%.6g")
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
