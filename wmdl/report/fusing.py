"""What the other sources added to the answer."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from wmdl.data.labels import shown
from wmdl.inference.results import show_p
from wmdl.report.answer import is_clear
from wmdl.report.blocks import Block, Chart, Paragraph, Table
from wmdl.report.words import Words, formatted


def fusing(words: Words) -> Iterator[Block]:
    findings = words.findings
    if findings.controls_source is not None:
        yield from _controls(words)
    if findings.compare_fusion is not None:
        yield from _ways(words, findings.compare_fusion)
    elif len(findings.diagnostics) > 1:
        yield words.refusal("This was not measured.", "compare_fusion")
    if findings.source_shares is not None and len(findings.diagnostics) > 1:
        yield from _weights(words, findings.source_shares)


def _controls(words: Words) -> Iterator[Block]:
    findings = words.findings
    count = findings.diagnostics["external_controls"].sum()
    yield Paragraph(
        f"The answer uses {count:,} controls of source {shown(findings.controls_source)} as the "
        "target's. That is right only if, untreated, people with equal covariates fare alike in "
        "both.",
        "lead",
    )
    if not (check := findings.check_controls):
        yield words.refusal("This cannot be checked.", "check_controls")
        return
    differs = check.p_value <= findings.request.alpha
    yield Paragraph(
        f"At equal covariates, their outcomes minus those of the target's own controls are "
        f"{words.estimate(check)}, {show_p(check.p_value)}. "
        + (
            f"So they differ. Fit again without {words.option('controls_from')}."
            if differs
            else "That shows no difference, though any within the interval is possible."
        ),
        "caution" if differs else "plain",
    )


def _ways(words: Words, table: pd.DataFrame) -> Iterator[Block]:
    alone, borrowed, pooled = table.itertuples()
    external, pools = words.findings.controls_source is not None, pooled.borrowed_share > 0
    way = "Adding the external controls" if external else "Borrowing the others' outcome models"
    sentences = _gain(way, borrowed, alone), _gain("Pooling all sources", pooled, alone) * pools
    if text := " ".join(filter(None, sentences)):
        yield Paragraph(text, "plain" if external else "lead")
    names = [
        "Target alone",
        "With external controls" if external else "Borrowed outcome models",
        "All sources pooled",
    ]
    names[2 if words.findings.fusion == "homogeneous" and pools else 1] += " (the answer)"
    cells = words.table(table)
    cells["Rows gained"] = formatted(table["effective_rows_gained"], "z,.0f")
    cells["What it assumes"] = table["assumption"]
    # Other notes repeat what came with the answer.
    unusual = table["estimate"].isna() | ((table.index == "pooled") & (not pools))
    cells["Note"] = table["note"].where(unusual, "")
    yield Table("", cells.set_axis(names), [0, 1, 2], ("What it assumes", "Note"))
    if external and borrowed.borrowed_share > 0:
        yield Paragraph(_price(words, "This", "the external controls", borrowed))
    if pools:
        yield Paragraph(_price(words, "Pooling", "the other sources", pooled))


def _gain(way: str, row: Any, alone: Any) -> str:
    if pd.isna(row.effective_rows_gained):
        return (
            "" if pd.isna(row.estimate) else f"{way} gives an estimate; the target alone has none."
        )
    change = round(100 * (1 - (row.ci_upper - row.ci_lower) / (alone.ci_upper - alone.ci_lower)))
    if change == 0:
        return f"{way} does not narrow the interval."
    if change < 0:
        return f"{way} widens the interval by {-change}%."
    return (
        f"{way} narrows the interval by {change}%, as {row.effective_rows_gained:,.0f} more rows "
        "of the target would."
    )


def _price(words: Words, way: str, lenders: str, row: Any) -> str:
    """What a bias in the borrowed rows would do."""
    text = f"{way} passes on {row.borrowed_share:.0%} of any bias in {lenders}."
    if not is_clear(row):
        return f"{text} Its interval holds zero even without one."
    bias = words.amount(abs(row.bias_to_overturn), row.std_error)
    return f"{text} If they exaggerate the effect by {bias} or more, its finding is overturned."


def _weights(words: Words, shares: pd.Series) -> Iterator[Block]:
    if (shares > 0).sum() == 1:
        text = f"The answer compares the arms only in source {shown(shares.idxmax())}."
        yield Paragraph(text, "aside")
        return
    rows = words.findings.diagnostics["rows"]
    table = pd.DataFrame({"weight_share": shares, "rows": rows})
    if (shares - rows / rows.sum()).abs().max() < 1e-9:
        yield Paragraph("In the answer, each source counts by its number of rows.", "aside")
        return
    caption = "Each source's share of the weight in the answer above."
    ordered = table.sort_values("weight_share", ascending=False)
    yield Chart("plot_shares", ordered, caption, rows=len(table), wide=True)
