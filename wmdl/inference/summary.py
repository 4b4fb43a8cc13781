"""A fit in one screen of text."""

import textwrap
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

from wmdl.data.labels import label_text, listing
from wmdl.inference.results import Calibration, NotEstimableError, OverlapWarning, show_p

if TYPE_CHECKING:
    from wmdl.inference.mixin import InferenceMixin

WIDTH = 96
MOST_SOURCES = 15
MOST_NOTES = 10
FORMATS: dict[str, str] = {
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


def summarise(model: "InferenceMixin", level: float) -> Summary:
    table, data = model.diagnostics(), model.data_
    clusters = "" if data.groups is None else f" in {data.groups.max() + 1:,} clusters"
    sources = "1 source" if len(table) == 1 else f"{len(table):,} sources"
    lines = [f"WMDL, fusion={model.fusion!r}: {len(data.y):,} rows{clusters} from {sources}", ""]
    try:
        test = model.test_homogeneity(alpha=1 - level)
    except NotEstimableError as error:
        return Summary("\n".join([*lines, _wrap("", str(error)), *_notes(table)]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OverlapWarning)  # the text carries the same notes
        findings = {
            "Average effect": _or_reason(lambda: repr(model.average_effect(level=level))),
            "Homogeneity": repr(test),
            "Heterogeneity": _or_reason(lambda: _heterogeneity(model.calibration(level=level))),
        }
    if test.p_value <= test.alpha and (model.fusion == "homogeneous" or data.X_target is not None):
        findings["Homogeneity"] += " The average effect above assumes that they do not."
    lines += [_wrap(f"{title:<16}", text) for title, text in findings.items()]
    lines += ["", f"Each source on its own rows, with {100 * level:g}% intervals:"]
    notable = 2 * test.sources["differs"] + table["weight_share"]
    if data.target is not None:
        notable.iloc[data.target] += 4
    listed = (notable.rank(method="first", ascending=False) <= MOST_SOURCES).to_numpy()
    lines.append(
        _sources(table.join(model.source_effects(level=level).drop(columns="note"))[listed])
    )
    if not listed.all():
        lines.append(f"... and {(~listed).sum():,} more: see source_effects() and diagnostics().")
    return Summary("\n".join(lines + _notes(table)))


def _or_reason(finding: Callable[[], str]) -> str:
    try:
        return finding()
    except NotEstimableError as error:
        return f"Not estimable. {error}"


def _heterogeneity(calibration: Calibration) -> str:
    slope = calibration.slope
    if pd.isna(slope.estimate):
        return "The model predicts the same effect for everyone."
    verdict = "holds up" if calibration.p_value <= 1 - slope.level else "is not confirmed"
    return (
        f"The variation in predicted effects {verdict} out of fold "
        f"({show_p(calibration.p_value)}). Calibration slope {slope.interval()}."
    )


def _sources(table: pd.DataFrame) -> str:
    short = {"estimate": "effect", "weight_share": "weight", "effective_rows": "eff_rows"}
    formatters = {name: f"{{:{spec}}}".format for name, spec in FORMATS.items()}
    table = table.rename(columns=short)[list(FORMATS)].rename(index=label_text).rename_axis(None)
    return table.to_string(formatters=formatters, na_rep="-", col_space=9)


def _notes(table: pd.DataFrame) -> list[str]:
    # Sources that got no weight come first.
    noted = table[table["note"] != ""].sort_values("weight_share", kind="stable")
    alike = noted.groupby("note", sort=False).groups
    lines = [
        _wrap("- ", f"Source {listing(labels)}{' (each)' * (len(labels) > 1)}: {note}")
        for note, labels in alike.items()
    ]
    if len(lines) > MOST_NOTES:
        lines[MOST_NOTES:] = ["- More notes are in diagnostics()."]
    return ["", *lines] if lines else []


def _wrap(lead: str, text: str) -> str:
    return textwrap.fill(text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead))
