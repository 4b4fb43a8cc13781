"""The average effect in a population, and in each source."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pandas as pd

from wmdl.exceptions import Argument, NotEstimableError
from wmdl.inference.population import ARMS, Population, choose_population, own_population
from wmdl.inference.results import Effect
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request

COLUMNS = ["estimate", "std_error", "ci_lower", "ci_upper", "p_value", "n"]


def average_effect(
    scores: Scores, source: Any, level: float, trim: bool, among: str | None = None
) -> Effect:
    check_request(scores, level)
    if among not in (None, *ARMS):
        raise ValueError(f"among must be 'treated', 'control' or None, but is {among!r}.")
    population = choose_population(scores, source, trim, among)
    try:
        note = population.vet()
    except NotEstimableError as error:
        own = among is None and population.evidence is None
        for arm in ARMS if own else ():
            if population.in_arm(arm).estimable():
                raise NotEstimableError(
                    "{reason} {among} estimates the effect on the {arm} rows, which have overlap.",
                    reason=error.message,
                    among=Argument("among", arm),
                    arm=arm,
                    trimmable=error.trimmable,
                ) from None
        raise
    return population.effect(population.mean(), level, note)


def source_effects(scores: Scores, level: float) -> pd.DataFrame:
    check_request(scores, level)
    data = scores.data
    parts = (
        (partial(own_population, scores, s), len(rows)) for s, rows in enumerate(data.source_rows)
    )
    return effects_table(parts, level).set_axis(data.labels.rename("source"))


def effects_table(
    parts: Iterable[tuple[Callable[[], Population], int]], level: float
) -> pd.DataFrame:
    """One row for each (maker of a population, its size): its average effect, or why not."""
    records = []
    for build, size in parts:
        try:
            part = build()
            caution = part.check()
            records.append(vars(part.effect(part.mean(), level, caution)))
        except NotEstimableError as error:
            records.append({"n": size, "note": error.message})
    # As objects, the notes stay messages whose arguments the command can respell.
    notes = pd.Series([record["note"] for record in records], dtype=object)
    return pd.DataFrame(records, columns=COLUMNS).assign(note=notes)
