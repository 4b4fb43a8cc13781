"""The average effect in a population and in each source, and the arms' means behind it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wmdl.exceptions import Argument, NotEstimableError
from wmdl.inference.arms import TRANSPORTED, arm_intervals
from wmdl.inference.implied import score_weights
from wmdl.inference.population import ARMS, Population, choose_population, own_population
from wmdl.inference.results import Effect
from wmdl.inference.scales import NumberNeeded, check_probability, check_scale, scaled_effect
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request, sentences

COLUMNS = ["estimate", "std_error", "ci_lower", "ci_upper", "p_value", "n"]
UNITS = ("row", "cluster")


def average_effect(
    scores: Scores,
    source: Any,
    level: float,
    trim: bool,
    among: str | None = None,
    scale: str = "difference",
    per: str = "row",
) -> Effect:
    check_scale(scores, scale)
    population = _population(scores, source, level, trim, among, per)
    return scaled_effect(population, scale, level, population.vet())


def arm_means(
    scores: Scores, source: Any, level: float, trim: bool, among: str | None, per: str
) -> pd.DataFrame:
    population = _population(scores, source, level, trim, among, per)
    note = sentences(population.vet(), TRANSPORTED if population.external else "")
    table = pd.DataFrame(arm_intervals(population, level), pd.Index(list(ARMS), name="arm"))
    notes = pd.Series([note] * len(ARMS), table.index, dtype=object)
    return table.assign(n=int(population.members.sum()), note=notes)


def number_needed_to_treat(
    scores: Scores, source: Any, level: float, trim: bool, among: str | None
) -> NumberNeeded:
    check_probability(scores, "The number needed to treat")
    population = _population(scores, source, level, trim, among, "row")
    difference = scaled_effect(population, "difference", level, population.vet())
    return NumberNeeded.invert(difference, scores.benefit_sign)


def source_effects(scores: Scores, level: float, scale: str = "difference") -> pd.DataFrame:
    check_request(scores, level)
    check_scale(scores, scale)
    data = scores.data
    parts = (
        (partial(own_population, scores, s), len(rows)) for s, rows in enumerate(data.source_rows)
    )
    return effects_table(parts, level, scale).set_axis(data.labels.rename("source"))


def all_sources_effect(scores: Scores, level: float, trim: bool, scale: str) -> Effect:
    """The average effect in the rows of all sources, whatever the target."""
    check_request(scores, level)
    check_scale(scores, scale)
    population = own_population(scores, None)
    population = population.trimmed() if trim else population
    return scaled_effect(population, scale, level, population.vet())


def source_shares(
    scores: Scores, level: float, trim: bool, among: str | None, per: str
) -> pd.Series:
    """How much of the average effect is each source's effect. The shares sum to 1."""
    population, data = _population(scores, None, level, trim, among, per), scores.data
    if population.evidence is None:
        weight = population.weights * population.members
    else:
        weight = score_weights(population.mean())
    total = np.bincount(data.source[population.scored_rows], weight, len(data.labels))
    return pd.Series(total / total.sum(), data.labels.rename("source"), name="share")


def effects_table(
    parts: Iterable[tuple[Callable[[], Population], int]], level: float, scale: str = "difference"
) -> pd.DataFrame:
    """One row for each (maker of a population, its size): its average effect, or why not."""

    def row(build: Callable[[], Population]) -> dict[str, Any]:
        part = build()
        return vars(scaled_effect(part, scale, level, part.check()))

    return results_table((partial(row, build), size) for build, size in parts)


def results_table(
    rows: Iterable[tuple[Callable[[], dict[str, Any]], int]], extra: Sequence[str] = ()
) -> pd.DataFrame:
    """One row for each (maker of a row, its size). A refusal leaves NaN, and its reason."""
    records = []
    for build, size in rows:
        try:
            records.append(build())
        except NotEstimableError as error:
            records.append({"n": size, "note": error.message})
    # As objects, the notes stay messages whose arguments the command can respell.
    notes = pd.Series([record["note"] for record in records], dtype=object)
    return pd.DataFrame(records, columns=[*COLUMNS, *extra]).assign(note=notes)


def check_among(among: str | None) -> None:
    if among not in (None, *ARMS):
        raise ValueError(f"among must be 'treated', 'control' or None, but is {among!r}.")


def _population(
    scores: Scores, source: Any, level: float, trim: bool, among: str | None, per: str
) -> Population:
    """The population asked for. If it lacks overlap, the refusal offers an arm that has it."""
    check_request(scores, level)
    check_among(among)
    if per not in UNITS:
        raise ValueError(f"per must be one of {UNITS}, but is {per!r}.")
    if per == "cluster":
        scores = _clusters_alike(scores, source)
    population = choose_population(scores, source, trim, among)
    try:
        population.check()
    except NotEstimableError as error:
        for arm in ARMS if among is None and population.evidence is None else ():
            if _estimable_in_arm(population, arm):
                raise NotEstimableError(
                    "{reason} {among} estimates the effect on the {arm} rows, which have overlap.",
                    reason=error.message,
                    among=Argument("among", arm),
                    arm=arm,
                    trimmable=error.trimmable,
                ) from None
        raise
    if per == "cluster":
        return replace(population, name=f"the average cluster of {population.name}")
    return population


def _estimable_in_arm(population: Population, arm: str) -> bool:
    try:
        return population.in_arm(arm).estimable()
    except NotEstimableError:
        return False


def _clusters_alike(scores: Scores, source: Any) -> Scores:
    """The scores with weights under which every cluster of the population counts once."""
    data, per = scores.data, Argument("per", "cluster")
    if data.groups is None:
        raise NotEstimableError("{per} needs {groups}.", per=per, groups=Argument("groups"))
    if source is None and data.target_frame is not None:
        target = Argument("X_target")
        raise NotEstimableError("{per} needs clusters; {target} has none.", per=per, target=target)
    if data.sample_weight is not None or data.controls is not None:
        raise NotEstimableError(
            "{per} cannot be used with {other}, whose weights stand for rows and not for clusters.",
            per=per,
            other=Argument("controls_from" if data.controls else "sample_weight"),
        )
    # In one source's effect, a cluster is only those of its rows that lie in the source.
    of_one_source = source is not None or data.target is not None
    unit = pd.factorize(data.groups * len(data.labels) + data.source * of_one_source)[0]
    return replace(scores, data=replace(data, sample_weight=1 / np.bincount(unit)[unit]))
