"""The effect as a function of covariates: a linear projection, or a curve along one."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import interpolate, special

from wmdl.data.columns import is_categorical, is_date
from wmdl.data.encoding import learn_code
from wmdl.data.labels import shown
from wmdl.inference.averages import find_column
from wmdl.inference.population import Population
from wmdl.inference.results import NotEstimableError
from wmdl.inference.support import numbers

GRID_POINTS = 41
GRID_TAIL = 0.025
KNOT_TAIL = 0.01
MOST_KNOTS = 24
KNOT_COST = 4  # twice Akaike's: knots chosen to fit noise would carry it into the band
UNDERSMOOTHING = 2
SEARCH_ROWS = 50_000
BAND_DRAWS = 10_000
ROWS_A_TERM = 4


def best_linear_projection(population: Population, columns: Any, level: float) -> pd.DataFrame:
    population.vet()
    scores, size = population.scores, len(population.rows)
    if columns is None:
        columns = scores.data.frame.columns
    columns = [columns] if np.ndim(columns) == 0 else columns
    encoded = [_terms(population.column(find_column(scores, name))) for name in columns]
    names = ["intercept", *(name for terms, _ in encoded for name in terms)]
    positions = size + (0 if population.evidence is None else len(population.evidence))
    design = np.hstack([np.ones((positions, 1)), *(values for _, values in encoded)])
    _check_room(population, len(names), "Name fewer columns")

    centre = np.append(0, design[:size, 1:].mean(axis=0))  # dates are far from zero
    design -= centre
    kept = _independent(design[:size])
    if population.evidence is not None:
        kept &= _independent(design[size:])
    fit = population.project(design[:, kept])
    uncentre = np.eye(kept.sum())
    uncentre[0] -= centre[kept]
    table = pd.DataFrame(fit.intervals(level, uncentre), index=np.flatnonzero(kept))
    table = table[fit.degrees(uncentre) >= 1]  # a term that rests on a row or two
    return table.reindex(range(len(names))).set_axis(pd.Index(names, name="term"))


def effect_curve(
    population: Population, name: Any, knots: int | None, level: float
) -> pd.DataFrame:
    column = population.column(find_column(population.scores, name))
    if is_categorical(column):
        raise ValueError(f"Column {shown(name)} holds labels; use group_effects({shown(name)}).")
    if knots is not None and not (isinstance(knots, int | np.integer) and knots >= 2):
        raise ValueError(f"knots must be a whole number from 2, but is {knots!r}.")
    present = np.flatnonzero(column.notna())
    population, values = population.take(present), numbers(column)[present]
    own = values[: len(population.rows)]
    distinct = np.unique(own)
    if len(distinct) < 2:
        raise NotEstimableError(f"Column {shown(name)} does not vary in {population.name}.")
    population.vet()

    knots = knots or _enough_knots(population, values)
    if len(distinct) <= knots + 1:
        grid = positions = distinct
    else:
        positions, ends = _knots(own, knots), _quantiles(own, [GRID_TAIL, 1 - GRID_TAIL])
        grid = np.linspace(ends[0], ends[-1], GRID_POINTS)
    _check_room(population, len(positions), "Pass fewer knots=")
    fit = population.project(_natural_spline(values, positions))
    contrasts = _natural_spline(grid, positions)
    table = pd.DataFrame(fit.intervals(level, contrasts)).drop(columns="p_value")
    pointwise = _simultaneous_level(fit.covariance(), contrasts, level)
    band = fit.intervals(pointwise, contrasts)
    index = pd.to_datetime(grid, unit="D") if is_date(column) else pd.Index(grid)
    table = table.assign(band_lower=band["ci_lower"], band_upper=band["ci_upper"])
    return table.set_axis(index.rename(_label(column)))


def _label(column: pd.Series) -> str:
    return column.name if isinstance(column.name, str) else f"x{column.name}"


def _terms(column: pd.Series) -> tuple[list[str], np.ndarray]:
    """The estimator's encoding of a column, less the first level of a category."""
    code = learn_code(column, _label(column))
    values = np.empty((len(column), len(code.names)))
    code.write(column, values)
    first = int(is_categorical(column) and len(code.names) > 2)
    return code.names[first:], values[:, first:]


def _independent(design: np.ndarray) -> np.ndarray:
    """False for each column that the earlier ones determine."""
    gram = design.T @ design
    lengths, kept = np.diag(gram).copy(), np.zeros(len(gram), dtype=bool)
    for j in range(len(gram)):
        kept[j] = gram[j, j] > 1e-9 * lengths[j]
        if kept[j]:
            gram[j:, j:] -= np.outer(gram[j:, j], gram[j, j:] / gram[j, j])
    return kept


def _check_room(population: Population, terms: int, remedy: str) -> None:
    rows = population.rows if population.evidence is None else population.evidence
    size = min(len(rows), len(population.rows))
    if size < ROWS_A_TERM * terms:
        raise NotEstimableError(
            f"Too few rows ({size:,}) for {terms:,} terms in {population.name}. {remedy}."
        )


def _enough_knots(population: Population, values: np.ndarray) -> int:
    """More knots than minimise the squared error, so that bias stays small beside the band."""
    own, rows = values[: len(population.rows)], population.rows
    if population.evidence is not None:
        values, rows = values[len(own) :], population.evidence
    most = int(np.clip(len(own) // (2 * ROWS_A_TERM), 2, MOST_KNOTS))
    some = slice(None, None, len(rows) // SEARCH_ROWS + 1)
    own, values = own[:: len(own) // SEARCH_ROWS + 1], values[some]
    scores = population.scores.value[rows[some]]

    def penalised_error(knots: int) -> float:
        basis = _natural_spline(values, _knots(own, knots))
        residual = scores - basis @ np.linalg.lstsq(basis.T @ basis, scores @ basis)[0]
        return residual @ residual * np.exp(KNOT_COST * knots / len(scores))

    best = min((k for k in (2, 3, 4, 5, 6, 8, 10, 13, 16) if k <= most), key=penalised_error)
    return min(most, int(np.ceil(max(len(rows) ** 0.25, UNDERSMOOTHING * best))))


def _knots(values: np.ndarray, count: int) -> np.ndarray:
    # Evenly spaced quantiles would leave the thin tails, where curves often turn, too stiff.
    return _quantiles(values, 0.5 - (0.5 - KNOT_TAIL) * np.cos(np.linspace(0, np.pi, count)))


def _quantiles(values: np.ndarray, shares: Any) -> np.ndarray:
    """The distinct quantiles, or the extremes if nearly all values are equal."""
    found = np.unique(np.quantile(values, shares, method="nearest"))
    return found if len(found) > 1 else np.array([values.min(), values.max()])


def _natural_spline(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The natural cubic spline basis whose coefficients are the curve's values at the knots."""
    spline = interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = np.clip(values, knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (values - inside)[:, None]


def _simultaneous_level(covariance: np.ndarray, contrasts: np.ndarray, level: float) -> float:
    """The pointwise level at which all the intervals hold together (the sup-t band)."""
    values, vectors = np.linalg.eigh(covariance)
    root = contrasts @ (vectors * np.sqrt(np.maximum(values, 0)))
    root /= np.maximum(np.linalg.norm(root, axis=1, keepdims=True), np.finfo(float).tiny)
    draws = root @ np.random.default_rng(0).standard_normal((len(values), BAND_DRAWS))
    return max(level, 2 * special.ndtr(np.quantile(np.abs(draws).max(axis=0), level)) - 1)
