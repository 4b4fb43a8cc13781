"""The coverage experiment's table of every further interval and test."""

import numpy as np
import pandas as pd

from wmdl_study.scripts import style, wording

CASE = ["scenario", "fusion", "method"]
# Rates outside these ranges are named one by one.
NEAR_95 = (0.93, 0.97)
NEAR_5 = (0, 0.06)
# The first matching start of a column's name says what its rate is.
KINDS = {"covered_": "coverage", "rejected_null_": "size", "rejected_": "power"}


def tabulate(replicates: pd.DataFrame) -> pd.DataFrame:
    """One row for each interval or test in each case, with its rate and Monte Carlo error."""
    records = []
    for case, rows in replicates.groupby(CASE, sort=False):
        for column, values in rows.dropna(axis="columns", how="all").items():
            if start := next((start for start in KINDS if str(column).startswith(start)), None):
                rate = values.mean()
                records.append(
                    dict(zip(CASE, case, strict=True))
                    | {"kind": KINDS[start], "of": str(column).removeprefix(start), "rate": rate}
                    | {"error": np.sqrt(rate * (1 - rate) / values.count())}
                    | {"failed": (rows["status"] != "ok").sum()}
                )
    return pd.DataFrame(records, columns=[*CASE, "kind", "of", "rate", "error", "failed"])


def findings(table: pd.DataFrame) -> list[str]:
    """How many rates lie in their band, and each one that does not."""
    lines = []
    for kind, noun, (low, high) in (
        ("coverage", "intervals", NEAR_95),
        ("size", "tests of a true null", NEAR_5),
    ):
        if len(rows := table[table["kind"] == kind]):
            missed = rows[~rows["rate"].between(low, high)]
            outside = "; ".join(
                f"{row.rate:.1%} (`{row.of}`, {row.scenario}, {row.method})"
                for row in missed.itertuples()
            )
            lines.append(
                f"The {kind} of {len(rows) - len(missed)} of {len(rows)} {noun} lies between "
                f"{low:.0%} and {high:.0%}. Outside: {outside or 'none'}."
            )
    return lines


def assumptions_hold(table: pd.DataFrame) -> pd.DataFrame:
    """Without the case that is there to show an interval fail."""
    return table.query("not (scenario == 'coverage-confounded' and method == 'pooled-row')")


def section(table: pd.DataFrame) -> str:
    """The findings and the table, or nothing if it has no rows."""
    if table.empty:
        return ""
    note = (
        "Coverage is the share of 95% intervals that hold the truth. Size is the share of 5% tests "
        "that reject a true null, and power the share that reject a false one. In the scenario "
        "`coverage-confounded` the pooled row's assumption is false, so its interval should fail."
    )
    shown = table.drop(columns="fusion").rename(columns={"error": "Monte Carlo error"})
    parts = [note, wording.bullets(findings(table)), style.markdown_table(shown)]
    return "\n\n".join(["## The other intervals and tests", *parts])
