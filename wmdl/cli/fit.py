"""`wmdl fit`: from files to an output folder."""

import sys
import warnings
from argparse import Namespace
from dataclasses import fields, is_dataclass, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wmdl.cli import as_option, in_command_terms
from wmdl.cli.gather import Sample, gather, why_z
from wmdl.cli.new_rows import NewRows, read_new_rows
from wmdl.cli.outputs import check_folder, staged, write_rows
from wmdl.data.encoding import Encoder
from wmdl.exceptions import DataError, Message

if TYPE_CHECKING:
    from wmdl.estimator import WMDL
    from wmdl.report.findings import Findings

LIMITS = ("ci_lower", "ci_upper")
ROWS_FOR_PROGRESS = 50_000  # a smaller fit ends before a bar is worth reading


def run(options: Namespace) -> str:
    """Fit, write the outputs, and return the summary to print."""
    check_folder(options)
    sample = gather(options)
    target, new = (
        path and read_new_rows(path, Encoder(sample.X), options)
        for path in (options.target_file, options.predict)
    )

    # These take seconds to import, which a mistake in the input should not have to wait for.
    from wmdl.report.collect import collect_findings
    from wmdl.report.findings import Request, Run
    from wmdl.report.outline import outline
    from wmdl.report.page import render_page
    from wmdl.report.record import to_json
    from wmdl.report.text import summarise

    with staged(options) as folder, warnings.catch_warnings(record=True) as caught:
        model, notes = _fit(sample, target, options), list(sample.notes)
        try:
            model.save(folder / "model.wmdl")
        except DataError as refusal:
            notes.append(str(refusal))
        request = Request(**{field.name: getattr(options, field.name) for field in fields(Request)})
        findings = collect_findings(model, request)
        used = NewRows(sample.X, sample.roles.filter(["file", "row", "id", "source"]))
        files = {"effects.csv": used, "target_effects.csv": target, "predictions.csv": new}
        for name, rows in files.items():
            if rows:
                own = {"own_source_effect": model.oof_effect_} if rows is used else {}
                write_rows(_effects(rows, own, model, findings), folder / name)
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
        sections = outline(findings, as_option)
        title = f"Effect of {options.treatment} on {options.event or options.outcome}"
        (folder / "summary.json").write_text(to_json(findings), encoding="utf-8")
        (folder / "report.html").write_text(render_page(title, sections, model), encoding="utf-8")
        written = sorted(path.name for path in folder.iterdir())
    return f"{summarise(sections)}\n\nWrote {', '.join(written)} in {options.out}"


def _fit(sample: Sample, target: NewRows | None, options: Namespace) -> WMDL:
    from wmdl import WMDL

    def column(role: str) -> pd.Series | None:
        """A role's column under the user's name for it, by which errors name it."""
        return sample.roles[role].rename(getattr(options, role)) if role in sample.roles else None

    return WMDL(
        sample.target,
        fusion=options.fusion,
        treated=sample.treated,
        control=sample.control,
        better=options.better or "higher",
        controls_from=sample.controls_from,
        horizon=options.horizon,
        measure=options.measure or "survival",
        n_jobs=options.jobs,
        random_state=options.seed,
        verbose=sys.stderr.isatty() and len(sample.roles) >= ROWS_FOR_PROGRESS,
    ).fit(
        sample.X,
        column("outcome"),
        treatment=column("treatment"),
        source=sample.roles["source"],
        Z=sample.Z,
        propensity=column("propensity") if "propensity" in sample.roles else options.propensity,
        X_target=target and target.X,
        groups=column("groups"),
        sample_weight=column("weights"),
        event=column("event"),
    )


def _effects(
    rows: NewRows, own: dict[str, np.ndarray], model: WMDL, findings: Findings
) -> pd.DataFrame:
    """Each row's effect, with its interval and the rule's decision where the data give them."""
    from wmdl.report.collect import Asker

    ask = Asker(findings.not_estimable)
    found = ask("predict_interval", model.predict_interval, rows.X, level=findings.level)
    if found is None:
        found = pd.DataFrame({"estimate": model.predict(rows.X), **dict.fromkeys(LIMITS, np.nan)})
    return rows.keys.assign(
        effect=found["estimate"].to_numpy(),
        **own,
        **{limit: found[limit].to_numpy() for limit in LIMITS},
        treat=1 * findings.policy.predict(rows.X) if findings.policy else np.nan,
    )


def _with_options(finding: Any) -> Any:
    """A finding whose messages, at any depth, name options in place of arguments."""
    if isinstance(finding, Message):
        return finding.reworded(as_option)
    if isinstance(finding, pd.DataFrame) and "note" in finding:
        return finding.assign(note=[_with_options(note) for note in finding["note"]])
    if isinstance(finding, dict):
        return {name: _with_options(part) for name, part in finding.items()}
    if is_dataclass(finding) and not isinstance(finding, type):
        parts = {field.name: getattr(finding, field.name) for field in fields(finding)}
        return replace(finding, **_with_options(parts))
    return finding
