"""How alike the compared groups are, before and after weighting (Austin and Stuart, 2015)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wmdl.inference.averages import check_among
from wmdl.inference.covariates import Recorded, covariates_at, terms
from wmdl.inference.implied import outcome_weights, score_weights
from wmdl.inference.population import Population, choose_population
from wmdl.inference.regression import ROUNDING, LinearFit
from wmdl.inference.scores import Scores
from wmdl.inference.support import column_label

USUAL_LIMIT = 0.1  # By convention, a smaller standardised difference counts as balanced.


@dataclass(frozen=True, repr=False, eq=False)
class Balance:
    """Standardised differences in the covariates, `before` and `after` weighting.

    Each table has one row for each `covariate` and `level`. The level is empty for a number, and
    "(missing)" for the share of missing values.

    Attributes
    ----------
    arms : DataFrame
        Treated minus controls, in the rows and with the weights of the average effect.
    sources : DataFrame
        Treated minus controls in each `source` that compares the arms.
    target : DataFrame or None
        The sources minus the population, if they are reweighted to stand for it.
    population : str
        Whom the average effect is about.
    """

    arms: pd.DataFrame
    sources: pd.DataFrame
    target: pd.DataFrame | None
    population: str

    def verdict(self) -> str:
        """How many differences are large before and after weighting, and the largest left."""
        text = _summary(self.arms, "the arms")
        if self.target is None:
            return text
        return f"{text} {_summary(self.target, f'the sources and {self.population}')}"

    def __repr__(self) -> str:
        return f"{self.arms.round(3)}\n{self.verdict()}"


def balance(scores: Scores, source: Any, among: str | None, trim: bool) -> Balance:
    check_among(among)
    population, data = choose_population(scores, source, trim, among), scores.data
    average, rows = population.mean(), population.scored_rows
    arms = _differences(
        covariates_at(data, rows),
        1 * (data.arm[rows] > 0),
        data.survey_weight[rows],
        outcome_weights(population, average),
    )
    target = None if population.evidence is None else _against_target(population, average)
    return Balance(arms.droplevel(0), _by_source(population), target, population.name)


def _by_source(population: Population) -> pd.DataFrame:
    nuisances, data = population.scores.nuisances, population.scores.data
    rows, scored = np.flatnonzero(nuisances.usable), population.scored_rows
    # Rows that the estimate leaves out of one of its sources have no weight.
    counted = ~np.isin(data.source, np.unique(data.source[scored]))
    counted[scored] = True
    table = _differences(
        covariates_at(data, rows),
        (2 * data.source + (data.arm > 0))[rows],
        data.survey_weight[rows],
        (data.population_weight * nuisances.row_weight() * counted)[rows],
    )
    labels = data.labels[table.index.levels[0]]
    return table.set_axis(table.index.set_levels(labels, level=0))


def _against_target(population: Population, average: LinearFit) -> pd.DataFrame:
    data, rows, own = population.scores.data, population.scored_rows, population.weights
    side = np.repeat([0, 1], [len(own), len(rows)])
    columns = map(population.column, data.frame)
    table = _differences(
        (Recorded(column_label(column), column, np.arange(len(side))) for column in columns),
        side,
        np.append(own, data.population_weight[rows]),
        np.append(own, score_weights(average)),
    )
    return table.droplevel(0)


def _differences(
    covariates: Iterable[Recorded], cell: np.ndarray, before: np.ndarray, after: np.ndarray
) -> pd.DataFrame:
    """Cell 2k + 1 minus cell 2k, for each k that records the covariate in both.

    Both differences are in the two cells' pooled SD before weighting, so only the means can move.
    """
    pairs, tables = cell.max() // 2 + 1, {}

    def means(values: np.ndarray, cell: np.ndarray, weight: np.ndarray) -> np.ndarray:
        total = np.bincount(cell, weight, 2 * pairs)
        sums = np.bincount(cell, weight * values, 2 * pairs)
        return (sums / np.where(total == 0, np.nan, total)).reshape(pairs, 2)

    for name, column, at in covariates:
        held = cell[at], before[at], after[at]
        for level, values in terms(column):
            seen = ~np.isnan(values)
            if not seen.any():
                continue
            cells, plain, weighted = held if seen.all() else (part[seen] for part in held)
            values = values[seen] - values[seen.argmax()]
            mean = means(values, cells, plain)
            scale = np.sqrt(means((values - mean.ravel()[cells]) ** 2, cells, plain).mean(axis=1))
            gaps = np.hstack([np.diff(mean), np.diff(means(values, cells, weighted))])
            gaps[np.abs(gaps) <= ROUNDING * np.abs(mean).max(axis=1, keepdims=True)] = 0
            with np.errstate(divide="ignore", invalid="ignore"):  # Each cell may be constant.
                tables[name, level] = np.where(gaps == 0, 0, gaps / scale[:, None])
    index = [(k, *term) for k in range(pairs) for term in tables]
    table = pd.DataFrame(
        np.stack(list(tables.values()), axis=1).reshape(-1, 2),
        pd.MultiIndex.from_tuples(index, names=["source", "covariate", "level"]),
        ["before", "after"],
    )
    return table.dropna(subset="before")


def _summary(table: pd.DataFrame, between: str) -> str:
    before, after = (table.abs() > USUAL_LIMIT).sum()
    worst = table["after"].abs().fillna(0).argmax()
    return (
        f"Of {len(table):,} standardised differences between {between}, {before:,} exceed "
        f"{USUAL_LIMIT} before weighting and {after:,} after. The largest left is "
        f"{table['after'].iloc[worst]:z.2f}, in {' '.join(table.index[worst]).strip()}."
    )
