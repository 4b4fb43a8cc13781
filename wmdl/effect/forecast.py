"""Predictions of the effect from earlier rows alone: the sequential folds of Wager (2024).

Ordinary folds train on each other, so they can all pick up the same fluke, and a check of their
predictions finds heterogeneity in noise. Here no row reaches the predictions of an earlier one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np

from wmdl.crossfit import make_folds
from wmdl.effect.problem import Predictor, Problem
from wmdl.parallel import one_blas_thread

# Four fifths of the rows are checked, by two models whose training rows add up to less than the
# fit's. A model for each fifth would cost two and a half times as much, for little more power.
STEP_OF_FIFTH = np.array([0, 1, 1, 2, 2])


@dataclass(frozen=True)
class Forecast:
    """For each row, tau as predicted from the rows of earlier steps; NaN in step 0."""

    step: np.ndarray
    own: np.ndarray  # in the row's own source
    target: np.ndarray
    models: dict[int, Predictor] = field(default_factory=dict)  # of delta, for each step predicted


class Forecaster:
    """Fits the last step again on ever more of the rows, the first time that it is run."""

    def __init__(self, problem: Problem, fit: Callable[[Problem], Predictor]) -> None:
        self._problem, self._fit = problem, fit
        self._forecast: Forecast | None = None

    def run(self) -> Forecast:
        if self._forecast is None:
            with one_blas_thread():
                self._forecast = _forecast(self._problem, self._fit)
        return self._forecast


def _forecast(problem: Problem, fit: Callable[[Problem], Predictor]) -> Forecast:
    setting, data = problem.setting, problem.setting.data
    rng = np.random.default_rng(setting.seed + 1)
    step = STEP_OF_FIFTH[make_folds(data, len(STEP_OF_FIFTH), rng)]
    own, target = np.where(step > 0, np.zeros((2, 1)), np.nan)
    models: dict[int, Predictor] = {}
    for k in range(1, step.max() + 1):
        rows, weight = np.flatnonzero(step == k), problem.weight * (step < k)
        if not weight.any():
            continue
        models[k] = predict = fit(_without_idle_rows(replace(problem, weight=weight)))
        source = None if data.target is None else np.full(len(rows), data.target)
        own[rows] = target[rows] = 2 * predict(data.X[rows], source, setting.n_jobs)
        if len(others := rows[data.source[rows] != data.target]):
            own[others] = 2 * predict(data.X[others], data.source[others], setting.n_jobs)
    return Forecast(step, own, target, models)


def _without_idle_rows(problem: Problem) -> Problem:
    """Drop the rows of no weight, which a solver would spend most of its time predicting.

    Each source keeps its first row, so that the sources keep their numbers.
    """
    data, kept = problem.setting.data, problem.weight > 0
    kept[[rows[0] for rows in data.source_rows]] = True

    Z = [Z[kept[rows]] for Z, rows in zip(data.Z, data.source_rows, strict=True)]
    fewer = _cut(problem, kept)
    # These are not by row, though they may happen to be as long.
    data = replace(fewer.setting.data, Z=Z, Z_columns=data.Z_columns, X_target=data.X_target)
    return replace(fewer, setting=replace(fewer.setting, data=data))


def _cut(value: Any, kept: np.ndarray) -> Any:
    """The value with only the `kept` rows, in every array within it that has one entry a row."""
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _cut(getattr(value, f.name), kept) for f in fields(value)})
    if type(value) in (list, tuple):
        return type(value)(_cut(item, kept) for item in value)
    by_row = isinstance(value, np.ndarray) and value.shape[:1] == kept.shape
    return value[kept] if by_row else value
