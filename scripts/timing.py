"""The timing benchmark's page: each goal beside what was measured."""

import argparse
from pathlib import Path

import pandas as pd

from wmdl_study.scripts import style

KEYS = ["case", "method", "threads"]
MEASURES = ["rows", "sources", "covariates", "seconds", "peak_mb", "mse"]


def goals(timings: pd.DataFrame) -> pd.DataFrame:
    """One row a goal: a quantity, its upper limit, and its measured value."""
    median = timings.groupby(KEYS)[[*MEASURES, "difference"]].median()
    ours = median.xs(("WMDL+", 1), level=["method", "threads"])
    size = ours["rows"].map("{:,.0f} rows".format)
    rows = []
    for case, peer in timings.loc[timings["method"] != "WMDL+", KEYS[:2]].drop_duplicates().values:
        ratio = ours.loc[case] / median.loc[case, peer, 1]
        limit = 0.2 if peer == "BCF" else 0.5
        rows.append((f"{size[case]}: time over {peer}'s", limit, ratio["seconds"]))
        rows.append((f"{size[case]}: MSE over {peer}'s", 1.0, ratio["mse"]))
    rows.append((f"{size['rows']}: peak memory in GB", 1.0, ours.loc["rows", "peak_mb"] / 1000))
    for case, limit in {"rows": 10.0, "sources": 4.0, "covariates": 10.0}.items():
        ratio = ours.loc[case] / ours.loc["base"]
        rows.append((f"Ten times the {case}: growth of time", limit, ratio["seconds"]))
        rows.append((f"Ten times the {case}: growth of peak memory", 10.0, ratio["peak_mb"]))
    threaded = median.loc["rows", "WMDL+", 2]
    speed = threaded["seconds"] / ours.loc["rows", "seconds"]
    rows.append((f"{size['rows']}: time with n_jobs=2 over n_jobs=1", 1 / 1.7, speed))
    rows.append(("Largest change of a prediction with n_jobs=2", 0.0, threaded["difference"]))
    table = pd.DataFrame(rows, columns=["WMDL+", "goal, at most", "measured"])
    met = table["measured"] <= table["goal, at most"]
    return table.assign(met=met.map({True: "yes", False: "**no**"}))


def page(timings: pd.DataFrame) -> str:
    """The goals, then the measurements and the machine."""
    shown = timings.groupby([*MEASURES[:3], *KEYS[1:]])[MEASURES[3:]].median().reset_index()
    machine = timings.iloc[0]
    return (
        f"# Time and memory\n\n{style.markdown_table(goals(timings))}\n\n"
        f"{style.markdown_table(shown)}\n\n"
        "Wall time of fit and predict in a fresh process, without imports; the median where a "
        "run is repeated. Peak memory is the whole process's. The MSE is of one data set. "
        f"Measured on {machine['processor']}, {machine['cores']} cores, {machine['memory_gb']} GB; "
        f"{machine['software']}. Data: [timing.csv](timing.csv).\n"
    )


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
    return "\n\n".join(["\n## Each method and command", note, *map(style.markdown_table, tables)])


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
