"""The data and the settings from which the findings come."""

from collections.abc import Iterator

import pandas as pd

from wmdl.data.labels import listing
from wmdl.report.blocks import Block, Items, Paragraph, Table
from wmdl.report.findings import Run
from wmdl.report.sites import MOST_IN_TEXT
from wmdl.report.words import Words, formatted

COUNTS = {
    "treated": "Treated",
    "control": "Control",
    "external_controls": "External controls",
    **{
        f"{kind}_{arm}": f"{kind.capitalize()}, {arm}"
        for kind in ("events", "censored", "missing")
        for arm in ("treated", "control", "external")
    },
}
DIAGNOSTICS = {
    "propensity_min": ("Least propensity", ".2f"),
    "propensity_max": ("Greatest propensity", ".2f"),
    "clipped": ("Clipped", ","),
    "effective_rows": ("Effective rows", ",.0f"),
    "weight_share": ("Weight in predictions", ".1%"),
    "borrowing": ("Borrowing", ".2f"),
    "outcome_r2": ("Outcome R²", ".2f"),
}
# The options that change a result, in the order in which they are listed.
SETTINGS = (
    *("target", "target_file", "controls_from", "fusion", "propensity", "groups", "weights"),
    *("event", "horizon", "measure", "better", "among", "per", "trim", "seed"),
)


def provenance(words: Words) -> Iterator[Block]:
    findings, table = words.findings, words.findings.diagnostics
    count = len(table) + (findings.controls_source is not None)
    clusters = "" if findings.clusters is None else f" in {findings.clusters:,} clusters"
    size = f"{findings.rows_used:,} rows{clusters} from {count:,} source{'s' * (count > 1)}"
    if run := findings.run:
        yield Paragraph(f"Read {run.rows_read:,} rows, and used {size}.")
        yield from _input(run)
    else:
        yield Paragraph(f"Fitted to {size}, with {words.option('fusion', findings.fusion)}.")
    index = table.index.rename("Source")
    counts = {title: formatted(table[name], ",") for name, title in COUNTS.items() if name in table}
    yield Table("Table of rows by source and arm", pd.DataFrame(counts, index))
    noted = table[table["note"] != ""].sort_values("weight_share", kind="stable")
    notes = [
        (f"Source {listing(rows.index)}{' (each)' * (len(rows) > 1)}:", note)
        for note, rows in noted.groupby("note", sort=False)
    ]
    if notes:
        yield Items("Notes on what sources contributed", notes)
    cells = {title: formatted(table[name], style) for name, (title, style) in DIAGNOSTICS.items()}
    yield Table("Table of diagnostics by source", pd.DataFrame(cells, index), folded=True)
    yield Paragraph(
        "The diagnostics describe the model that predicts each row's effect. Clipped rows had a "
        "propensity too extreme to use as it was. Effective rows are how many equally weighted "
        "rows would carry the same information. Borrowing is the part of a source's weight that "
        "is kept.",
        "aside",
    )
    if run:
        yield Items("How this was made", list(_settings(words, run)), in_text=False)


def _input(run: Run) -> Iterator[Block]:
    if len(run.left_out):
        totals = run.left_out.groupby("reason")["rows"].sum()
        yield Paragraph(f"Left out: {', '.join(f'{n:,} ({why})' for why, n in totals.items())}.")
        counts = run.left_out.sort_values("rows", ascending=False, kind="stable")
        cells = counts.assign(rows=formatted(counts["rows"], ",")).rename(columns=str.capitalize)
        gaps = counts["reason"].str.startswith("missing").to_numpy().nonzero()[0]
        in_text = gaps[:MOST_IN_TEXT].tolist()
        yield Table("Table of rows left out", cells.set_index("Source"), in_text, folded=True)
    if run.source_covariates:
        lead = "Adjusted for where recorded, but not used to predict effects (Z)"
        yield Paragraph(f"{lead}: {run.source_covariates_note}")


def _settings(words: Words, run: Run) -> Iterator[tuple[str, str]]:
    yield "Data:", ", ".join(path.name for path in run.settings["files"])
    yield "Shared covariates:", ", ".join(run.covariates)
    if run.source_covariates:
        yield "Adjusted for only (Z):", ", ".join(run.source_covariates)
    given = {name: getattr(run.settings[name], "name", run.settings[name]) for name in SETTINGS}
    options = [words.option(n, v) for n, v in given.items() if v is not None and v is not False]
    yield "Settings:", " ".join(options)
    yield (
        "Method:",
        "Weighted multi-source direct learner (Li, Li, Cui, Li and Zhou, ACML 2022), with "
        f"intervals from cross-fitted doubly robust scores; wmdl {run.version}",
    )
