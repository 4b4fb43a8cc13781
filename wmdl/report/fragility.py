"""How far the answer can be trusted."""

from collections.abc import Iterator

import pandas as pd

from wmdl.inference.sensitivity import Sensitivity
from wmdl.report.answer import is_clear
from wmdl.report.blocks import Block, Chart, Items, Paragraph, Table
from wmdl.report.words import Words, formatted

MOST_DIFFERENCES = 15  # in a chart of balance


def fragility(words: Words) -> Iterator[Block]:
    findings = words.findings
    if findings.sensitivity:
        yield from _confounding(words, findings.sensitivity)
    else:
        yield words.refusal("Hidden confounding cannot be assessed.", "sensitivity")
    if balance := findings.balance:
        yield Paragraph(balance.verdict())
        yield _balance(balance.arms, "Treated minus controls")
        if balance.target is not None:
            yield _balance(balance.target, f"The sources minus {balance.population}")
    else:
        yield words.refusal("Balance cannot be assessed.", "balance")
    sources = findings.diagnostics
    if (sources["propensity_min"] < sources["propensity_max"]).any():
        caption = "Each row's chance of being treated. Near 0 or 1, the arms cannot be compared."
        yield Chart("plot_overlap", None, caption, rows=len(sources))
    yield Items("What the numbers assume", list(_assumptions(words)), in_text=False)


def _confounding(words: Words, found: Sensitivity) -> Iterator[Block]:
    if found.randomised:
        text = "The chances of treatment were given, so nothing hidden can confound the answer"
        yield Paragraph(f"{text}, unless randomisation failed or outcomes were lost.", "lead")
        return
    if is_clear(found.effect):
        text = (
            f"To explain the effect away, a hidden confounder would have to explain "
            f"{found.robustness_value:.1%} of what the covariates leave of both the outcome and "
            f"the treatment. At {found.interval_robustness_value:.1%}, the interval would reach "
            "zero."
        )
    else:
        text = "The interval holds zero even if nothing hidden confounds the treatment."
    yield Paragraph(text, "lead")
    table, error = found.benchmarks, found.effect.std_error
    bounds = [" to ".join(words.numbers(pair, error)) for pair in table[["lower", "upper"]].values]
    yield Paragraph(
        f"A hidden confounder as strong as {table.index[0]}, the strongest covariate, would leave "
        f"the estimate within {bounds[0]}{words.unit}. {found.note}".strip()
    )
    columns = {
        "Share of the outcome": formatted(table["outcome"], ".1%"),
        "Share of the treatment": formatted(table["treatment"], ".1%"),
        "Bounds on the estimate": bounds,
    }
    cells = pd.DataFrame(columns, table.index.rename("Covariate"))
    yield Table("Table of how strong each covariate would be if hidden", cells, folded=True)


def _balance(table: pd.DataFrame, contrast: str) -> Chart:
    largest = table.loc[table.abs().max(axis=1).nlargest(MOST_DIFFERENCES).index]
    caption = f"{contrast}, in standard deviations. Within the band counts as balanced."
    if len(largest) < len(table):
        caption += f" These are the {len(largest)} largest of {len(table):,} differences."
    return Chart("plot_balance", largest, caption, rows=len(largest))


def _assumptions(words: Words) -> Iterator[tuple[str, str]]:
    findings, run = words.findings, words.findings.run
    yield (
        "No hidden confounding.",
        "Within a source, among people alike in the covariates, who was treated is as good as "
        "random. Randomisation ensures this. Otherwise the covariates must include everything that "
        "drives both treatment and outcome.",
    )
    yield (
        "Covariates come before treatment.",
        "Adjusting for something that the treatment changed distorts its effect.",
    )
    yield "Overlap.", "Within a source, every kind of person could have been in either arm."
    yield (
        "One treatment, one outcome.",
        "Both mean the same in every source, and one person's treatment does not change another's "
        "outcome.",
    )
    if groups := words.setting("groups"):
        yield "Independent clusters.", f"Rows with different values of {groups} are unrelated."
    else:
        yield (
            "Independent rows.",
            "If rows come in households, classes or repeated visits, the intervals may be too "
            f"narrow: name the clusters with {words.option('groups')}.",
        )
    if words.setting("target_file"):
        yield (
            "The effect carries over.",
            "People in the target file respond as people with the same covariates in the sources "
            "do, and the sources include such people.",
        )
    elif findings.fusion == "homogeneous":
        yield (
            "The sources share one effect.",
            "People with the same covariates respond alike in every source. The intervals rely on "
            f"this, because {words.option('fusion', 'homogeneous')} was given.",
        )
    if findings.outcome.unknown:
        yield (
            "Outcomes are lost at random.",
            "Among people alike in the covariates, the arm and the source, those whose outcome is "
            "unknown fared as the others did.",
        )
    if run and run.left_out["reason"].str.startswith("missing").any():
        yield (
            "The rows left out are like the rest.",
            "If a value is missing because of how someone fared, and more so in one arm, the "
            "effect is biased.",
        )
