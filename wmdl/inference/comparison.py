"""What the other sources add to a source's average effect, and at the price of what assumption."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from wmdl.arrays import mean_by
from wmdl.data.inputs import find_source
from wmdl.exceptions import Argument, DataError, NotEstimableError
from wmdl.inference.averages import check_among, results_table
from wmdl.inference.population import Population, choose_population
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request, incomplete_note, sentences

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
NOT_POOLED = "Pooling does not narrow the interval, so this row is the same as the one above."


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

    def alone() -> dict[str, Any]:
        try:
            fitted = fit_alone(target)
        except DataError as error:
            template = "The target cannot be analysed alone. {reason}"
            raise NotEstimableError(template, reason=error.message) from error
        return _row(choose_population(fitted, label, trim, among), level, target=0)

    def fused(fusion: str) -> dict[str, Any]:
        fitted = scores.with_values(fusion=fusion)
        if fitted.pooled and len(scores.data.labels) == 1:
            raise NotEstimableError("There is no other source with both arms to pool.")
        return _row(choose_population(fitted, label, trim, among), level, target)

    ways = alone, partial(fused, "auto"), partial(fused, "homogeneous")
    table = results_table([(way, size) for way in ways], ["borrowed_share", "bias_to_overturn"])
    width = table["ci_upper"] - table["ci_lower"]
    gained = table["n"][0] * ((width[0] / width) ** 2 - 1)
    assumptions = list(ASSUMPTIONS.values())
    if scores.data.external[scores.data.source_rows[target]].any():
        assumptions[1:] = [f"{ASSUMPTIONS[way]} {EXTERNAL}" for way in ("target_alone", "pooled")]
    table.insert(table.columns.get_loc("borrowed_share"), "effective_rows_gained", gained)
    table.insert(table.columns.get_loc("note"), "assumption", assumptions)
    return table.set_axis(pd.Index(list(ASSUMPTIONS), name="borrowing"))


def _row(population: Population, level: float, target: int) -> dict[str, Any]:
    """The effect, and how it moves if all that is borrowed overstates the effect by 1."""
    scores, data = population.scores, population.scores.data
    note = sentences(
        NOT_POOLED if scores.pooled and population.evidence is None else "",
        population.left_out,
        population.check(),
        incomplete_note(scores, population.scored_rows),
    )
    effect, bias = population.effect(population.mean(), level, note), 1.0 * (data.source != target)
    if data.controls is not None:
        # External controls overstate it by faring worse, and count by their share of the controls.
        weight = scores.nuisances.row_weight() * (data.arm < 0)
        total = mean_by(data.source, weight, data.population_weight)[data.source]
        bias[data.external] += weight[data.external] / total[data.external]
    if not bias[population.scored_rows].any():
        return vars(effect) | {"borrowed_share": 0.0}
    biased = replace(population, scores=scores.with_values(value=scores.value + bias))
    share = biased.mean().coef[0] - effect.estimate
    nearest = min(effect.ci_lower, effect.ci_upper, key=abs)
    return vars(effect) | {"borrowed_share": share, "bias_to_overturn": nearest / share}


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
