"""The effect along one covariate, as a natural cubic spline through the scores."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import interpolate

from wmdl.data.columns import is_categorical, is_date
from wmdl.data.labels import shown
from wmdl.data.thinning import representative, spread
from wmdl.exceptions import NotEstimableError
from wmdl.inference.population import ROWS_PER_TERM, Population, choose_population
from wmdl.inference.regression import simultaneous_level
from wmdl.inference.scores import Scores
from wmdl.inference.support import SEARCH_ROWS, check_request, column_label
from wmdl.nuisance.ranges import numbers

GRID_POINTS = 41  # enough to draw a smooth line
GRID_TAIL = 0.025  # the curve is shown over the central 95% of the rows
KNOT_TAIL = 0.01  # the outer knots lie beyond that, but not at an outlier
MAX_KNOTS = 24  # the grid could show little more
KNOT_COST = 4  # twice Akaike's: knots chosen to fit noise would carry it into the band
UNDERSMOOTHING = 2  # twice the knots cut a cubic spline's bias to a sixteenth


def effect_curve(
    scores: Scores, name: Any, knots: int | None, source: Any, level: float, trim: bool
) -> pd.DataFrame:
    check_request(scores, level)
    population = choose_population(scores, source, trim)
    column = population.column(name)
    if is_categorical(column):
        raise ValueError(f"Column {shown(name)} holds labels; use group_effects({shown(name)}).")
    if knots is not None and not (isinstance(knots, int | np.integer) and knots >= 2):
        raise ValueError(f"knots must be a whole number from 2, but is {knots!r}.")
    present = np.flatnonzero(column.notna())
    population, values = population.take(present), numbers(column)[present]
    own = values[representative(population.weights)]
    distinct = np.unique(own)
    if len(distinct) < 2:
        raise NotEstimableError(
            "Column {column} does not vary in {population}.",
            column=shown(name),
            population=population.name,
        )
    population.vet()

    knots = knots or _enough_knots(population, values)
    if len(distinct) <= knots + 1:
        grid = positions = distinct
    else:
        positions, ends = _knots(own, knots), _quantiles(own, [GRID_TAIL, 1 - GRID_TAIL])
        grid = np.linspace(ends[0], ends[-1], GRID_POINTS)
    population.check_room(len(positions), "Use fewer knots")
    fit = population.project(_natural_spline(values, positions))
    contrasts = _natural_spline(grid, positions)
    table = pd.DataFrame(fit.intervals(level, contrasts)).drop(columns="p_value")
    covariance = fit.parts[-1].map(contrasts).expected_covariance()
    band = fit.intervals(simultaneous_level(covariance, level), contrasts)
    index = pd.to_datetime(grid, unit="D") if is_date(column) else pd.Index(grid)
    table = table.assign(band_lower=band["ci_lower"], band_upper=band["ci_upper"])
    return table.set_axis(index.rename(column_label(column)))


def _enough_knots(population: Population, values: np.ndarray) -> int:
    """More knots than minimise the squared error, so that bias stays small beside the band."""
    own, rows = values[representative(population.weights)], population.rows
    if population.evidence is not None:
        values, rows = values[len(own) :], population.evidence
    most = int(np.clip(len(own) // (2 * ROWS_PER_TERM), 2, MAX_KNOTS))
    some = spread(len(rows), SEARCH_ROWS)
    own, values = own[spread(len(own), SEARCH_ROWS)], values[some]
    study = population.scores.as_one_study()
    root = np.sqrt(study.data.weight_in_source[rows[some]])
    scores = root * study.value[rows[some]]

    def penalised_error(knots: int) -> float:
        basis = root[:, None] * _natural_spline(values, _knots(own, knots))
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
