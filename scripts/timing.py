"""The timing benchmark's page."""

import argparse
from pathlib import Path

import pandas as pd

from wmdl_study.scripts import style, wording
from wmdl_study.scripts.ranking import OURS

TITLE = "How fast is the default estimator, and how does it scale?"
KEYS = ["case", "method", "threads"]
MEASURES = ["rows", "sources", "covariates", "seconds", "peak_mb", "mse"]
RATIOS = {"seconds": "time", "peak_mb": "peak memory", "mse": "MSE"}


def against_rivals(median: pd.DataFrame) -> pd.DataFrame:
    """The default's time, peak memory and MSE over each rival's, on one thread."""
    records = []
    for (case, method, threads), rival in median.sort_values("rows", kind="stable").iterrows():
        if method != OURS:
            ratios = (median.loc[case, OURS, threads] / rival)[list(RATIOS)].rename(RATIOS)
            records.append({"rows": f"{rival['rows']:,.0f}", "rival": method, **ratios})
    return pd.DataFrame(records)


def scaling(median: pd.DataFrame) -> list[str]:
    """What ten times the data cost, and what a second thread saves."""
    ours = median.xs((OURS, 1), level=["method", "threads"])
    growth = ours / ours.loc["base"]
    lines = [
        f"Ten times the {case} take {growth.loc[case, 'seconds']:.3g} times as long, and "
        f"{growth.loc[case, 'peak_mb']:.3g} times the peak memory."
        for case in ("rows", "sources", "covariates")
    ]
    one, two = ours.loc["rows"], median.loc["rows", OURS, 2]
    change = f"change by at most {two['difference']:.2g}" if two["difference"] else "are the same"
    return [
        *lines,
        f"On {one['rows']:,.0f} rows, two threads (`n_jobs=2`) take "
        f"{two['seconds'] / one['seconds']:.2f} of the time of one, and "
        f"{two['peak_mb'] / one['peak_mb']:.3g} times the peak memory. The predictions {change}.",
    ]


def page(timings: pd.DataFrame) -> str:
    """The findings, then the measurements and the machine."""
    median = timings.groupby(KEYS)[[*MEASURES, "difference"]].median()
    ours, ratios = median.xs((OURS, 1), level=["method", "threads"]), against_rivals(median)
    times = (
        f"{wording.number(run.seconds)} s for {run.rows:,.0f} rows"
        for run in ours.loc[["small", "base", "rows"]].itertuples()
    )
    shown = timings.groupby([*MEASURES[:3], *KEYS[1:]])[MEASURES[3:]].median().reset_index()
    machine = timings.iloc[0]
    return wording.paragraphs(
        f"# {TITLE}",
        f"On one thread, a fit and its predictions take {wording.listed(times)}, where memory "
        f"peaks at {wording.number(ours.loc['rows', 'peak_mb'] / 1000)} GB. That is "
        f"{wording.span(ratios['time'])} times the time of its rivals, with "
        f"{wording.span(ratios['peak memory'])} times their peak memory.",
        wording.bullets(scaling(median)),
        "## Against its rivals",
        f"Each number is that of the default estimator, {OURS}, over the rival's. Below 1, {OURS} "
        "is better. The data are the paper's Scenario I, and the MSE is the mean squared error of "
        "the estimated effect on one data set.",
        style.markdown_table(ratios),
        "## The measurements",
        style.markdown_table(shown),
        "Wall time of fit and predict in a fresh process, without imports; the median where a "
        "run is repeated. Peak memory is the whole process's. "
        f"Measured on {machine['processor']}, {machine['cores']} cores, {machine['memory_gb']} GB; "
        f"{machine['software']}. Data: [timing.csv](timing.csv).\n",
    )


def steepest_growth(measured: pd.DataFrame) -> list[str]:
    """For each way of growing, the call that grows most between its last two sizes."""
    lines = []
    for grows, rows in measured.groupby("grows", sort=False):
        table = rows.pivot_table("value", "call", "size")
        small, large = table.columns[-2:]
        # The ratio of two very short times is mostly noise.
        growth = (table[large] / table[small])[table[large] >= 1].dropna()
        if len(growth):
            lines.append(
                f"From {small:,} to {large:,} {grows}: {wording.number(growth.max())} times "
                f"({growth.idxmax()})."
            )
    return lines


def interfaces_section(measured: pd.DataFrame) -> str:
    """Every call's time on every input: the library's methods, and then the commands."""
    case = measured["size"].map("{:,}".format) + " " + measured["grows"].str.removeprefix("file ")
    tables = (
        rows.pivot_table("value", "call", "case", sort=False, dropna=False).reset_index()
        for _, rows in measured.assign(case=case).groupby(measured["grows"] == "file rows")
    )
    note = (
        "Seconds of wall time on one thread, measured once. Where a column does not say otherwise, "
        "the data have 30,000 rows, 8 numbers, a category of 4 levels and 5 sources. `calibration` "
        "pays for the sequential fits that `targeting_curve` and `policy` then reuse. A blank is a "
        "question that the data could not answer. The commands' times include starting Python. "
        "Data: [interfaces.csv](interfaces.csv)."
    )
    return wording.paragraphs(
        "\n## Each method and command",
        "The steepest growth of peak memory, or of any call that reaches a second:",
        wording.bullets(steepest_growth(measured)),
        note,
        *map(style.markdown_table, tables),
    )


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds timing.csv, and gets README.md")
    folder = parser.parse_args().folder
    text = page(pd.read_csv(folder / "timing.csv"))
    if (interfaces := folder / "interfaces.csv").exists():
        text += interfaces_section(pd.read_csv(interfaces)) + "\n"
    (folder / "README.md").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
