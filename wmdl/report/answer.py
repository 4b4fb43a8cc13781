"""The report's opening: the average effect in plain words."""

from collections.abc import Iterator

import pandas as pd

from wmdl.inference import Effect
from wmdl.inference.results import show_p
from wmdl.report.blocks import Block, Paragraph, Table
from wmdl.report.words import Words


def answer(words: Words) -> Iterator[Block]:
    findings = words.findings
    if not (effect := findings.average_effect):
        reason = findings.not_estimable["average_effect"]
        yield Paragraph(f"The average effect is not estimable. {reason}", "lead")
    else:
        yield Paragraph(_headline(words, effect), "lead")
        yield Paragraph(_direction(words, effect))
        yield _scales(words, effect)
        yield from _other_unit(words)
        yield from _conditions(words, effect)
    if findings.run:
        yield from (Paragraph(warning, "caution") for warning in findings.run.warnings)


def is_clear(effect: Effect) -> bool:
    """Whether the interval of a difference leaves out zero."""
    return effect.ci_lower > 0 or effect.ci_upper < 0


def _headline(words: Words, effect: Effect) -> str:
    findings = words.findings
    weighted = ", with survey weights" * findings.weighted
    where = f"In {effect.population} (n = {effect.n:,}{weighted})"
    contrast = f"{words.arms[0]} rather than {findings.names.control}"
    scale = findings.request.scale
    shown = effect if scale == "difference" else getattr(findings, scale) or effect
    size = f"the {shown.scale.replace('_', ' ')} is {words.estimate(shown, shown.scale)}"
    if not is_clear(effect):
        return (
            f"{where}, the data do not show whether {contrast} raises or lowers "
            f"{words.measure}: {size}."
        )
    change = f"{'raises' if effect.estimate > 0 else 'lowers'} {words.measure}"
    if findings.arm_means is not None:
        after, before = (mean for mean, _ in _means(words, findings.arm_means))
        change += f" from {before} to {after}"
    return f"{where}, {contrast} {change}: {size}."


def _direction(words: Words, effect: Effect) -> str:
    outcome = words.findings.outcome
    other = "lower" if outcome.better == "higher" else "higher"
    good = f"a {outcome.better} value of {words.outcome} is better"
    unless = f"If a {other} one is"
    if outcome.horizon is not None:
        kinds = {"higher": "bad, such as death", "lower": "good, such as recovery"}
        good, unless = f"the event is {kinds[outcome.better]}", f"If it is {kinds[other]}"
    if is_clear(effect):
        helps = (effect.estimate > 0) == (outcome.better == "higher")
        verdict = f"That is {'a benefit' if helps else 'a harm'}, assuming that {good}."
    else:
        verdict = f"The interval holds both benefit and harm. Below, it is assumed that {good}."
    return f"{verdict} {unless}, give {words.option('better', other)}."


def _means(words: Words, means: pd.DataFrame) -> list[tuple[str, str]]:
    sign = "%" * words.findings.outcome.is_chance
    return [words.cells(arm, sign=sign) for arm in means.itertuples()]


def _scales(words: Words, effect: Effect) -> Table:
    findings = words.findings
    rows: dict[str, tuple[str, str]] = {}
    if findings.arm_means is not None:
        names = (f"If all had {arm}" for arm in words.arms)
        rows |= dict(zip(names, _means(words, findings.arm_means), strict=True))
    difference = f"Difference{' in' * bool(words.unit)}{words.unit} ({show_p(effect.p_value)})"
    rows[difference] = words.cells(effect)
    ratio_names = {"probability": "Risk ratio", "survival": "Ratio of the chances"}
    ratio = ratio_names.get(findings.outcome.kind, "Ratio of the means")
    notes = {}
    for name, scale in ((ratio, "ratio"), ("Odds ratio", "odds_ratio")):
        if found := getattr(findings, scale):
            rows[name] = words.cells(found, scale)
        elif scale == findings.request.scale:
            rows[name], notes[name] = ("-", "-"), findings.not_estimable[scale]
    if needed := findings.number_needed_to_treat:
        order = 1 if needed.estimate > 0 else -1
        result, opposite = ("help", "harm")[::order]
        numbers = needed.estimate, *(needed.ci_lower, needed.ci_upper)[::order]
        estimate, least, most = (f"{abs(number):,.1f}" for number in numbers)
        if needed.through_infinity:
            most = f"infinity, or {opposite}"
        rows[f"Number treated to {result} one"] = estimate, f"{least} to {most}"
    cells = pd.DataFrame.from_dict(rows, "index", columns=["Estimate", words.interval_name])
    cells["Note"] = [notes.get(name, "") for name in rows]
    return Table("", cells, in_text=list(range(len(rows))))


def _other_unit(words: Words) -> Iterator[Block]:
    findings = words.findings
    unit = "cluster" if findings.request.per == "row" else "row"
    if other := findings.effect_per.get(unit):
        yield Paragraph(
            f"If every {unit} counts once, whatever the clusters' sizes, the difference is "
            f"{words.estimate(other)}."
            + " The sections below count rows."
            * (findings.request.per == "cluster")
        )


def _conditions(words: Words, effect: Effect) -> Iterator[Block]:
    """What the reader must know before acting on the answer."""
    findings, test = words.findings, words.findings.homogeneity
    if not (findings.sensitivity and findings.sensitivity.randomised):
        yield Paragraph(
            "This is the treatment's effect only if treatment was randomised, or as good as "
            "random among people who are alike in the covariates."
        )
    means = findings.arm_means
    if note := (effect.note if means is None else means["note"].iloc[0]):
        yield Paragraph(note, "caution")
    if effect.note not in note:
        yield Paragraph(effect.note.removeprefix(note).strip(), "caution")
    if findings.assumes_homogeneity and test and test.p_value <= test.alpha:
        yield Paragraph(f"{test} The average effect above assumes that they do not.", "caution")
