"""How the effect varies from source to source."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from wmdl.data.labels import shown
from wmdl.inference.between import BetweenSources
from wmdl.report.blocks import Block, Chart, Paragraph, Table
from wmdl.report.words import Words, formatted

MOST_IN_TEXT = 15  # so that the text stays short


def sites(words: Words) -> Iterator[Block]:
    findings, scale = words.findings, words.findings.request.scale
    if len(findings.diagnostics) == 1:
        return
    if not findings.homogeneity:
        yield words.refusal("The sources cannot be compared.", "homogeneity")
        return
    yield Paragraph(str(findings.homogeneity), "lead")
    yield Paragraph(
        "That test compares people with the same covariates. The averages below can also differ "
        "because the sources enrol different people.",
        "aside",
    )
    if between := findings.between_sources:
        yield Paragraph(_spread(words, between))
    elif len(findings.diagnostics) > 2:
        yield words.refusal("The effect in a new source cannot be predicted.", "between_sources")
    if (effects := findings.on_scale.sources) is None:
        yield words.refusal("The sources have no effects on this scale.", "sources on scale")
        return
    order = np.argsort(effects["estimate"].to_numpy(), kind="stable")
    effects, known = effects.iloc[order], effects.iloc[order].dropna(subset="estimate")
    if len(known):
        pooled, lacking = _pooled_rows(words), len(effects) - len(known)
        yield Chart(
            "plot_effects",
            words.scaled(known, scale).rename_axis(None),
            f"Each source's average effect from its own rows, with its {words.interval_name}."
            + f" Sources with no estimate: {lacking:,}. The table says why." * (lacking > 0),
            {"pooled": words.scaled(pooled, scale), "scale": scale},
            {"xlabel": words.title(scale)},
            rows=len(known) + len(pooled),
            wide=True,
        )
    cells = words.table(effects, scale).rename_axis("Source")
    cells.insert(0, "Rows", formatted(effects["n"], ","))
    if between and scale == "difference":
        without = between.leave_one_out["estimate"].reindex(effects.index)
        cells["Mean without it"] = words.numbers(without, between.mean.std_error)
    cells["Note"] = effects["note"]
    yield Table("Table of effects by source", cells, _notable(words, effects), folded=True)


def _spread(words: Words, between: BetweenSources) -> str:
    without, error = between.leave_one_out["estimate"], between.mean.std_error
    values = between.sd, between.sd_lower, between.sd_upper, without.min(), without.max()
    sd, least, most, lowest, highest = words.numbers(values, error)
    lower, upper = words.numbers([between.prediction_lower, between.prediction_upper], error)
    mover = (without - between.mean.estimate).abs().idxmax()
    return (
        f"In the average source the effect is {words.estimate(between.mean)}. The sources' effects "
        f"have an SD of {sd} ({least} to {most}), and {between.i_squared:.0%} of the variation "
        f"seen is beyond chance (I squared). In a new source, expect {lower} to {upper}. Without "
        f"any one source the mean is {lowest} to {highest}; {shown(mover)} moves it most. "
        f"{between.mean.note}"
    ).strip()


def _pooled_rows(words: Words) -> pd.DataFrame:
    findings, rows = words.findings, {}
    if together := findings.on_scale.all_sources:
        rows["All sources' rows"] = vars(together)
    if (between := findings.between_sources) and findings.request.scale == "difference":
        rows["The average source"] = vars(between.mean) | {"n": np.nan}
        limits = {"ci_lower": between.prediction_lower, "ci_upper": between.prediction_upper}
        rows["A new source"] = limits
    table = pd.DataFrame(rows.values(), list(rows))
    return table.reindex(columns=["estimate", "ci_lower", "ci_upper", "n"])


def _notable(words: Words, effects: pd.DataFrame) -> list[int]:
    """The positions of the target, the sources that differ, and the largest."""
    findings = words.findings
    assert findings.homogeneity is not None
    keys = (
        effects["n"],
        effects.index.isin(findings.homogeneity.differing),
        effects.index == findings.target_source,
    )
    return sorted(np.lexsort(keys)[-MOST_IN_TEXT:].tolist())
