"""The findings in one screen of text."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from wmdl.data.labels import label_text, listing
from wmdl.report.findings import Findings, Run

WIDTH = 96
MAX_LINES = 15  # of any one list, so that the text fits a screen
FORMATS = {
    "rows": ",",
    "treated": ",",
    "effect": ".4g",
    "ci_lower": ".4g",
    "ci_upper": ".4g",
    "weight": ".1%",
    "eff_rows": ",.0f",
    "clipped": ",",
    "outcome_r2": ".2f",
}


class Summary(str):
    """Text that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str.__str__(self)


def summarise(findings: Findings) -> Summary:
    count, run = len(findings.diagnostics), findings.run
    clusters = "" if findings.clusters is None else f" in {findings.clusters:,} clusters"
    size = f"{findings.rows_used:,} rows{clusters} from {count:,} source{'s' * (count > 1)}"
    notes = [
        f"Source {listing(labels)}{' (each)' * (len(labels) > 1)}: {note}"
        for labels, note in findings.source_notes()
    ]
    warnings = [f"Warning: {warning}" for warning in run.warnings] if run else []
    sections = [
        [*_input(run, size)] if run else [f"WMDL, fusion={findings.fusion!r}: {size}"],
        [_wrap(f"{title:<16}", text) for title, text in _answers(findings)],
        [*_sources(findings)],
        [_wrap("- ", note) for note in _first(warnings) + _first(notes)],
    ]
    return Summary("\n\n".join("\n".join(lines) for lines in sections if lines))


def _input(run: Run, size: str) -> Iterator[str]:
    settings = run.settings
    contrast = f"{settings['treatment']} ({run.treated} minus {run.control})"
    yield f"Effect of {contrast} on {settings['outcome']}"
    yield f"Read {run.rows_read:,} rows, and used {size}."
    if len(run.left_out):
        totals = run.left_out.groupby("reason")["rows"].sum()
        yield "Left out: " + ", ".join(f"{rows:,} ({reason})" for reason, rows in totals.items())
        gaps = run.left_out[run.left_out["reason"] != "another arm"]
        gaps = gaps.sort_values("rows", ascending=False, kind="stable").itertuples()
        for line in _first(
            [f"source {g.source}, arm {g.arm}: {g.rows:,} ({g.reason})" for g in gaps]
        ):
            yield f"  {line}"
    if run.source_covariates:
        lead = "Adjusted for where recorded, but not used to predict effects (Z)"
        yield f"{lead}: {run.source_covariates_note}"


def _answers(findings: Findings) -> Iterator[tuple[str, str]]:
    reasons = findings.not_estimable

    def missing(name: str) -> str:
        repeated = name != "average_effect" and not findings.average_effect
        return "Not estimable." if repeated else f"Not estimable. {reasons[name]}"

    effect, calibration = findings.average_effect, findings.calibration
    yield "Average effect", repr(effect) if effect else missing("average_effect")
    if findings.homogeneity and len(findings.diagnostics) > 1:
        yield "Homogeneity", findings.homogeneity_verdict()
    yield "Heterogeneity", calibration.verdict() if calibration else missing("calibration")


def _sources(findings: Findings) -> Iterator[str]:
    """A table of the target, the sources that differ, and those with the most weight."""
    if findings.source_effects is None or findings.homogeneity is None:
        return
    table = findings.diagnostics.join(findings.source_effects.drop(columns="note"))
    notable = pd.DataFrame({"target": table.index == findings.target_source})
    notable["differs"] = findings.homogeneity.sources["differs"].to_numpy()
    notable["weight"] = table["weight_share"].to_numpy()
    listed = notable.sort_values(list(notable), ascending=False).index[:MAX_LINES].sort_values()
    short = {"estimate": "effect", "weight_share": "weight", "effective_rows": "eff_rows"}
    rows = table.iloc[listed].rename(columns=short, index=label_text).rename_axis(None)
    formatters = {name: f"{{:{spec}}}".format for name, spec in FORMATS.items()}
    yield f"Each source on its own rows, with {100 * findings.level:g}% intervals:"
    yield rows[list(FORMATS)].to_string(formatters=formatters, na_rep="-", col_space=9)
    if more := len(table) - len(rows):
        where = "the report" if findings.run else "source_effects() and diagnostics()"
        yield f"... and {more:,} more: see {where}."


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_LINES
    return lines if more <= 0 else [*lines[:MAX_LINES], f"... and {more:,} more."]


def _wrap(lead: str, text: str) -> str:
    indent = " " * len(lead)
    return textwrap.fill(
        text, WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False
    )
