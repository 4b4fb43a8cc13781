"""What the other sources add to a source's average effect, and at the price of what assumption."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.inputs import find_source
from wmdl.exceptions import Argument, DataError, NotEstimableError
from wmdl.inference.averages import check_among, results_table
from wmdl.inference.population import Population, choose_population
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request, sentences

ASSUMPTIONS = {
    "target_alone": "In the target, treatment is as good as random given the covariates.",
    "borrowed_models": (
        "The same as for the target alone. The other sources only help to predict outcomes, so "
        "they may be confounded or have another effect."
    ),
    "pooled": (
        "In every source, treatment is as good as random given the covariates, and people with "
        "the same covariates have the same effect as in the target."
    ),
}
EXTERNAL = "The external controls must also fare as the target's would, at equal covariates."
NOT_POOLED = "Pooling does not narrow the interval, so the target's own rows are used."


def compare_fusion(
    scores: Scores,
    fit_alone: Callable[[int], Scores],
    source: Any,
    level: float,
    trim: bool,
    among: str | None,
) -> pd.DataFrame:
    """`fit_alone` fits a source, given by its position, without the others."""
    check_request(scores, level)
    check_among(among)
    target = _target(scores, source)
    label, size = scores.data.labels[target], scores.arm_counts[target].sum()

    def row(fitted: Scores) -> dict[str, Any]:
        population = choose_population(fitted, label, trim, among)
        note = sentences(population.left_out, population.check())
        fit = population.mean()
        effect = population.effect(fit, level, note)
        if population.evidence is None:
            return vars(effect) | {"note": sentences(note, NOT_POOLED if fitted.pooled else "")}
        share = _biased(population, target).mean().coef[0] - effect.estimate
        nearest = min(effect.ci_lower, effect.ci_upper, key=abs)
        bias = nearest / share if share > 0 else np.inf
        return vars(effect) | {"borrowed_share": share, "bias_to_overturn": bias}

    def alone() -> dict[str, Any]:
        try:
            return row(fit_alone(target))
        except DataError as error:
            template = "The target cannot be analysed alone. {reason}"
            raise NotEstimableError(template, reason=error.message) from error

    ways = (
        alone,
        lambda: row(scores.with_values(fusion="auto")),
        lambda: row(scores.with_values(fusion="homogeneous")),
    )
    table = results_table([(way, size) for way in ways], ["borrowed_share", "bias_to_overturn"])
    table["borrowed_share"] = table["borrowed_share"].fillna(0 * table["estimate"].abs())
    width = table["ci_upper"] - table["ci_lower"]
    table.insert(6, "effective_rows_gained", table["n"][0] * ((width[0] / width) ** 2 - 1))
    assumptions = list(ASSUMPTIONS.values())
    if scores.data.external[scores.data.source_rows[target]].any():
        assumptions[1:] = [sentences(text, EXTERNAL) for text in assumptions[1:]]
    table.insert(table.shape[1] - 1, "assumption", assumptions)
    return table.set_axis(pd.Index(list(ASSUMPTIONS), name="borrowing"))


def _target(scores: Scores, source: Any) -> int:
    data = scores.data
    if len(data.labels) == 1 and data.controls is None:
        raise NotEstimableError("There is only one source, so nothing is borrowed.")
    target = data.target if source is None else find_source(data.labels, source)
    if target is None:
        raise NotEstimableError(
            "Borrowing is measured against one source's own rows. Name that source as {target}.",
            target=Argument("target", in_python="source= or target="),
        )
    return target


def _biased(population: Population, target: int) -> Population:
    """The population if every other source overstated the effect by 1."""
    scores = population.scores
    value = scores.value + (scores.data.source != target)
    return replace(population, scores=scores.with_values(value=value))
