"""The best linear projection of the CATE on covariates (Semenova and Chernozhukov, 2021)."""

from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical
from wmdl.data.encoding import learn_code
from wmdl.inference.population import choose_population
from wmdl.inference.regression import ROUNDING
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_request, column_label


def best_linear_projection(
    scores: Scores, columns: Any, source: Any, level: float, trim: bool
) -> pd.DataFrame:
    check_request(scores, level)
    population = choose_population(scores, source, trim)
    population.vet()
    size = len(population.rows)
    if columns is None:
        columns = scores.data.frame.columns
    columns = [columns] if np.ndim(columns) == 0 else columns
    encoded = [_terms(population.column(name)) for name in columns]
    names = ["intercept", *(name for terms, _ in encoded for name in terms)]
    design = np.hstack(
        [np.ones((len(population.data_rows()), 1)), *(values for _, values in encoded)]
    )
    population.check_room(len(names), "Name fewer columns")

    centre = np.append(0, design[:size, 1:].mean(axis=0))  # dates are far from zero
    design -= centre
    kept = independent(design[:size][population.members])
    if population.evidence is not None:
        kept &= independent(design[size:])
    fit = population.project(design[:, kept])
    uncentre = np.eye(kept.sum())
    uncentre[0] -= centre[kept]
    table = pd.DataFrame(fit.intervals(level, uncentre), index=np.flatnonzero(kept))
    return table.reindex(range(len(names))).set_axis(pd.Index(names, name="term"))


def _terms(column: pd.Series) -> tuple[list[str], np.ndarray]:
    """The estimator's encoding of a column, less the first level of a category."""
    code = learn_code(column, column_label(column))
    values = np.empty((len(column), len(code.names)))
    code.write(column, values)
    first = int(is_categorical(column) and len(code.names) > 2)
    return code.names[first:], values[:, first:]


def independent(design: np.ndarray, least: float = 0.0) -> np.ndarray:
    """False for each column that the earlier ones determine, up to a sum of squares of `least`."""
    gram = design.T @ design
    lengths, kept = np.diag(gram).copy(), np.zeros(len(gram), dtype=bool)
    for j in range(len(gram)):
        kept[j] = gram[j, j] > max(ROUNDING * lengths[j], least)
        if kept[j]:
            gram[j:, j:] -= np.outer(gram[j:, j], gram[j, j:] / gram[j, j])
    return kept
