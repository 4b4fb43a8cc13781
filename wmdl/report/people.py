"""Who benefits, and whom to treat."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from wmdl.inference.policy import Policy
from wmdl.inference.results import show_p
from wmdl.report.answer import is_clear
from wmdl.report.blocks import Block, Chart, Paragraph, Table
from wmdl.report.collect import MOST_COVARIATES
from wmdl.report.findings import Heterogeneity
from wmdl.report.words import Words, formatted, joined

MOST_BARS = 15  # The covariates beyond these are in the table.


def who_benefits(words: Words) -> Iterator[Block]:
    findings = words.findings
    if not (found := findings.heterogeneity):
        yield words.refusal("Differences between people cannot be tested.", "variation")
    else:
        yield Paragraph(_verdict(words, found), "lead")
        if found.found:
            calibration = findings.calibration
            if calibration:
                yield Paragraph(calibration.verdict())
            else:
                yield words.refusal("The predictions cannot be checked.", "calibration")
            yield from _evidence(words, found)
    yield from _by_covariate(words)
    if findings.importance is not None:
        yield _importance(words, findings.importance)
    elif found:
        yield words.refusal("The covariates cannot be ranked.", "importance")
    if "predict_interval" in findings.not_estimable:
        yield words.refusal("Each row's effect has no interval.", "predict_interval")


def whom_to_treat(words: Words) -> Iterator[Block]:
    findings = words.findings
    if not (policy := findings.policy):
        yield words.refusal("No rule can be given.", "policy")
        return
    pays = policy.p_value <= findings.request.alpha
    yield Paragraph(f"{_advice(words, policy, pays)} {policy.verdict()}", "lead")
    cost, budget = "no cost of treating", "no budget limit"
    if policy.cost:
        cost = f"a cost of {words.factor * policy.cost:g}{words.unit} for each person treated"
    if policy.budget is not None:
        budget = f"a budget for {100 * policy.budget:g}% of people"
    yield Paragraph(
        f"With {cost} and {budget}, the rule that was learnt treats {policy.share_treated:.0%} of "
        f"{policy.value.population}:"
    )
    yield Paragraph(policy.rule, "code")
    rivals = {
        "no one": policy.value,
        "everyone": policy.against_all,
        "as many at random": policy.against_random,
    }
    gains = {f"Over treating {name}": words.cells(gain) for name, gain in rivals.items() if gain}
    columns = [words.title().replace("Effect", "Gain"), words.interval_name]
    yield Table("", pd.DataFrame.from_dict(gains, "index", columns=columns), [*range(len(gains))])
    origin = "rules that were learnt from some rows and tried on others"
    if policy.share_treated in (0, 1):
        origin = "the average effect, since the rule treats all alike"
    yield Paragraph(
        "Gains are for each member of the population, treated or not, after the cost. They come "
        f"from {origin}.",
        "aside",
    )
    if findings.targeting and findings.heterogeneity and findings.heterogeneity.found:
        yield Chart(
            "plot_targeting",
            replace(findings.targeting, curve=words.scaled(findings.targeting.curve)),
            "How far the benefit of those treated first exceeds the average. The band holds at all "
            "shares at once.",
            labels={"ylabel": words.title().replace("Effect", "Extra benefit")},
        )


def _verdict(words: Words, found: Heterogeneity) -> str:
    p_value = show_p(found.p_value)
    if not found.found:
        return (
            f"There is no evidence that the effect differs between people ({p_value}). Rely on "
            "the average, and not on differences between the rows' predictions."
        )
    text = f"The effect differs between people ({p_value})"
    if not found.modifiers:
        return f"{text}, though no single covariate stands out."
    more = len(found.modifiers) - MOST_COVARIATES
    names = found.modifiers[:MOST_COVARIATES] + [f"{more:,} more"] * (more > 0)
    return f"{text}. It changes with {joined(names)}."


def _advice(words: Words, policy: Policy, pays: bool) -> str:
    if pays:
        return "Choosing whom to treat pays."
    findings, effect = words.findings, words.findings.average_effect
    if not effect or findings.request.among or findings.request.per == "cluster":
        return "Choosing whom to treat is not shown to pay."
    sign = 1 if findings.outcome.better == "higher" else -1
    least, most = sorted(sign * v - policy.cost for v in (effect.ci_lower, effect.ci_upper))
    if not is_clear(replace(effect, ci_lower=least, ci_upper=most)):
        return "The data do not settle whether to treat, or whom."
    if most < 0:
        return "On the average effect, treating no one is better than treating everyone."
    whom = "everyone" if policy.budget is None else "as many as the budget allows"
    return f"On the average effect, treating {whom} is better than treating no one."


def _evidence(words: Words, found: Heterogeneity) -> Iterator[Block]:
    importance, calibration = words.findings.importance, words.findings.calibration
    if importance is not None and len(importance) > 1:
        top = words.scaled(importance.head(MOST_BARS))
        yield Chart(
            "plot_importance",
            top,
            "The spread (SD) of the part of the effect that a covariate explains and the others "
            "cannot.",
            {"alpha": words.findings.request.alpha},
            {"xlabel": words.title().replace("Effect", "Importance")},
            rows=len(top),
        )
    if calibration:
        caption = "New rows, grouped by predicted effect. Good predictions lie along the diagonal."
        table = words.scaled(calibration.table)
        labels = {"ylabel": words.title().replace("Effect", "Effect found")}
        yield Chart("plot_calibration", replace(calibration, table=table), caption, labels=labels)


def _by_covariate(words: Words) -> Iterator[Block]:
    findings, request = words.findings, words.findings.request
    if request.by is None:
        return
    modifiers = findings.heterogeneity.modifiers if findings.heterogeneity else []
    for name in request.by or modifiers[:MOST_COVARIATES]:
        groups = findings.on_scale.groups.get(name)
        caption = f"The effect by {name}, with the other covariates as they happen to be."
        if groups is None and name in findings.effect_curves:
            curve = words.scaled(findings.effect_curves[name]).rename_axis(name)
            yield Chart("plot_effect_curve", curve, caption, labels={"ylabel": words.title()})
        elif groups is None:
            yield words.refusal(f"There is no effect by {name}.", f"effect by {name}")
        elif groups["estimate"].isna().all():
            yield Paragraph(f"There is no effect by {name}. {groups['note'].iloc[0]}", "aside")
        else:
            yield Chart(
                "plot_effects",
                _named(words.scaled(groups, request.scale)).rename_axis(name),
                caption + " The differences may well be chance." * (name not in modifiers),
                {"scale": request.scale},
                {"xlabel": words.title(request.scale)},
                rows=len(groups),
            )


def _named(groups: pd.DataFrame) -> pd.DataFrame:
    """The table with each bin named by its inner edges."""
    bins = [group for group in groups.index if isinstance(group, pd.Interval)]
    names = {}
    for group in bins:
        style = "%Y-%m-%d" if isinstance(group.left, pd.Timestamp) else ",.10g"
        start = "up" if group == bins[0] else f"{group.left:{style}}"
        last = group == bins[-1] != bins[0]
        names[group] = f"over {start}" if last else f"{start} to {group.right:{style}}"
    return groups.set_axis([names.get(group, group) for group in groups.index])


def _importance(words: Words, importance: pd.DataFrame) -> Table:
    table = words.scaled(importance)
    columns = {
        "Importance": formatted(table["importance"], ".3g"),
        "Adjusted p": formatted(table["p_value"], ".2g"),
        "Importance alone": formatted(table["importance_alone"], ".3g"),
        "Adjusted p alone": formatted(table["p_value_alone"], ".2g"),
    }
    cells = pd.DataFrame(columns, table.index.rename("Covariate"))
    return Table("Table of covariates by importance", cells, folded=True)
