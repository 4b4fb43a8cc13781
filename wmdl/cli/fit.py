"""`wmdl fit`: from files to an output folder."""

import sys
import warnings
from argparse import Namespace
from dataclasses import is_dataclass, replace
from importlib.metadata import version
from typing import Any

import pandas as pd

from wmdl.cli import as_option, in_command_terms
from wmdl.cli.gather import gather, why_z
from wmdl.cli.new_rows import read_new_rows
from wmdl.cli.outputs import check_folder, staged, write_rows
from wmdl.data.encoding import Encoder
from wmdl.exceptions import DataError, Message

ROWS_FOR_PROGRESS = 50_000  # a smaller fit ends before a bar is worth reading
COVARIATES_SHOWN = 8  # without --by; their plots fill a page


def run(options: Namespace) -> str:
    """Fit, write the outputs, and return the summary to print."""
    check_folder(options)
    sample = gather(options)
    target, new = (
        path and read_new_rows(path, Encoder(sample.X), options)
        for path in (options.target_file, options.predict)
    )

    # These take seconds to import, which a mistake in the input should not have to wait for.
    from wmdl import WMDL
    from wmdl.report.findings import Run, collect_findings
    from wmdl.report.page import render_page
    from wmdl.report.record import to_json
    from wmdl.report.text import summarise

    roles = sample.roles
    with staged(options) as folder, warnings.catch_warnings(record=True) as caught:
        model = WMDL(
            sample.target,
            fusion=options.fusion,
            treated=sample.treated,
            control=sample.control,
            n_jobs=options.jobs,
            random_state=options.seed,
            verbose=sys.stderr.isatty() and len(roles) >= ROWS_FOR_PROGRESS,
        ).fit(
            sample.X,
            roles["outcome"].rename(options.outcome),
            treatment=roles["treatment"],
            source=roles["source"],
            Z=sample.Z,
            propensity=roles.get("propensity", options.propensity),
            X_target=target and target.X,
            groups=roles.get("groups"),
        )
        notes = list(sample.notes)
        try:
            model.save(folder / "model.wmdl")
        except DataError as refusal:
            notes.append(str(refusal))
        keys = roles.filter(["file", "row", "id", "source"])
        effects = keys.assign(effect=model.predict(sample.X), own_source_effect=model.oof_effect_)
        write_rows(effects, folder / "effects.csv")
        for name, rows in (("target_effects.csv", target), ("predictions.csv", new)):
            if rows:
                write_rows(rows.keys.assign(effect=model.predict(rows.X)), folder / name)
        by = options.by or list(sample.X)[:COVARIATES_SHOWN]
        findings = collect_findings(
            model._scores, options.level, trim=options.trim, among=options.among, by=by
        )
        details = Run(
            version=version("wmdl"),
            settings=vars(options),
            treated=sample.treated,
            control=sample.control,
            covariates=list(sample.X),
            source_covariates=list(sample.Z),
            not_recorded=sample.not_recorded,
            source_covariates_note=why_z(sample.Z, sample.not_recorded),
            rows_read=sample.rows_read,
            left_out=sample.left_out,
            warnings=notes + list(dict.fromkeys(in_command_terms(w.message) for w in caught)),
        )
        findings = replace(_with_options(findings), run=details)
        (folder / "summary.json").write_text(to_json(findings), encoding="utf-8")
        (folder / "report.html").write_text(render_page(findings, model), encoding="utf-8")
        written = sorted(path.name for path in folder.iterdir())
    return f"{summarise(findings)}\n\nWrote {', '.join(written)} in {options.out}"


def _with_options(finding: Any) -> Any:
    """A finding whose messages, at any depth, name options in place of arguments."""
    if isinstance(finding, Message):
        return finding.reworded(as_option)
    if isinstance(finding, pd.DataFrame) and "note" in finding:
        return finding.assign(note=[_with_options(note) for note in finding["note"]])
    if isinstance(finding, dict):
        return {name: _with_options(part) for name, part in finding.items()}
    if is_dataclass(finding) and not isinstance(finding, type):
        return replace(finding, **_with_options(vars(finding)))
    return finding
