"""Test whether the sources share one CATE, and find those that do not."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from wmdl.data.labels import listing
from wmdl.inference.contrasts import Comparison, Contrasts
from wmdl.inference.results import HomogeneityTest
from wmdl.inference.scores import Scores
from wmdl.inference.support import thin_arm

COLUMNS = ["difference", "std_error", "p_value", "adjusted_p_value"]
FEWEST_COMPARABLE_ROWS = 1.0
DROPPED_SHARE = 0.05  # of the sources in a round of the search, and at least one


def homogeneity_test(scores: Scores, alpha: float) -> HomogeneityTest:
    labels = scores.data.labels.rename("source")
    members = [rows[scores.overlap[rows]] for rows in scores.data.source_rows]
    tested = np.flatnonzero([not thin_arm(scores, rows) for rows in members])
    table = np.full((len(labels), len(COLUMNS)), np.nan)
    p_value = level_p = shape_p = np.nan
    if len(tested) > 1:
        comparison = Comparison(scores, [members[s] for s in tested])
        level, shape = comparison.contrasts()
        first = _by_source(comparison, level, shape)
        if not np.isnan(first[:, 2]).all():
            level_p, shape_p = _joint_p(level.standardised()), _joint_p(shape)
            p_value = float(_simes(np.array([level_p, shape_p, np.nanmin(first[:, 3])])))
            table[tested] = _step_down(comparison, first, p_value, alpha)
    sources = pd.DataFrame(table, index=labels, columns=COLUMNS)
    sources["differs"] = sources["adjusted_p_value"] <= alpha
    untested = labels[sources["p_value"].isna()]
    note = ""
    if len(labels) == 1:
        note = "There is only one source."
    elif len(untested):
        note = (
            f"Source {listing(untested, 5)} could not be compared: that takes two independent "
            "units in each arm, and covariates that another source shares."
        )
    return HomogeneityTest(p_value, level_p, shape_p, sources, alpha, note)


def _step_down(comparison: Comparison, first: np.ndarray, floor: float, alpha: float) -> np.ndarray:
    """Holm's procedure, comparing afresh after each rejection.

    Otherwise one outlying source would shift the pooled effect, and all would differ from it.
    """
    table, current = first.copy(), first
    while True:
        active, compared = comparison.active, ~np.isnan(current[:, 2])
        table[active[compared]] = current[compared]
        table[active, 3] = np.where(compared, np.maximum(current[:, 3], floor), np.nan)
        worst = np.argsort(current[:, 2])[: max(1, int(DROPPED_SHARE * len(active)))]
        worst = active[worst[table[active[worst], 3] <= alpha]]
        if not len(worst) or len(active) == 2:
            return table
        floor = table[worst, 3].max()
        comparison.drop(worst)
        current = _by_source(comparison, *comparison.contrasts())


def _by_source(comparison: Comparison, level: Contrasts, shape: Contrasts) -> np.ndarray:
    """The `COLUMNS` of the active sources, with Sidak's adjustment; NaN if not comparable."""
    sizes = np.array([len(comparison.members[k]) for k in comparison.active])
    unexplained = 1 - (level.fitted**2).sum(axis=(1, 2))
    comparable = unexplained * sizes >= FEWEST_COMPARABLE_ROWS
    scale = comparison.maps[comparison.active, 0, 0] / np.where(comparable, unexplained, np.nan)
    error = np.sqrt(np.maximum(level.blocks()[:, 0, 0], 0))
    p_value = _simes(np.column_stack([_source_p(level), _source_p(shape)]))
    p_value[~comparable] = np.nan
    adjusted = -np.expm1(special.xlog1py(comparable.sum(), -p_value))
    return np.column_stack([scale * level.value[:, 0], scale * error, p_value, adjusted])


def _source_p(contrasts: Contrasts) -> np.ndarray:
    blocks = contrasts.blocks()
    first, second, third = (
        np.einsum("kii->k", np.linalg.matrix_power(blocks, j)) for j in (1, 2, 3)
    )
    return _tail((contrasts.value**2).sum(axis=1) - first, 2 * second, second, third)


def _joint_p(contrasts: Contrasts) -> float:
    """The p-value of the sum of all squared contrasts.

    Less its estimated mean, that is a sum over pairs of distinct units. So it is centred however
    few or skewed a source's scores are, which Cochran's Q over many small sources is not.
    """
    if not contrasts.own.any():
        return 1.0
    first, second, third = contrasts.traces()
    same_unit = contrasts.fourth.sum() * (first / np.einsum("kii->", contrasts.own)) ** 2
    variance = 2 * max(second - same_unit, second / 4)
    return float(_tail((contrasts.value**2).sum() - first, variance, second, third))


def _tail(excess: Any, variance: Any, second: Any, third: Any) -> np.ndarray:
    """The tail of a centred quadratic form, from a chi-square with its variance and skewness."""
    with np.errstate(divide="ignore", invalid="ignore"):
        degrees = np.maximum(second**3 / third**2, 1)
        statistic = np.maximum(degrees + excess * np.sqrt(2 * degrees / variance), 0)
    return np.nan_to_num(special.chdtrc(degrees, statistic), nan=1.0)


def _simes(p_values: np.ndarray) -> np.ndarray:
    count = p_values.shape[-1]
    return (np.sort(p_values) * count / np.arange(1, count + 1)).min(axis=-1)
