"""Predictions of the effect from earlier rows alone: the sequential folds of Wager (2024).

Ordinary folds train on each other, so they can all pick up the same fluke, and a check of their
predictions finds heterogeneity in noise. Here no row reaches the predictions of an earlier one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from wmdl.crossfit import make_folds
from wmdl.effect.problem import Predictor, Problem
from wmdl.parallel import one_blas_thread

N_STEPS = 5  # Four fifths of the rows are checked, each by a model of half the rows on average.


@dataclass(frozen=True)
class Forecast:
    """For each row, tau as predicted from the rows of earlier steps; NaN in step 0."""

    step: np.ndarray
    own: np.ndarray  # in the row's own source
    target: np.ndarray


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
    step = make_folds(data, N_STEPS, np.random.default_rng(setting.seed + 1))
    own, target = np.where(step > 0, np.zeros((2, 1)), np.nan)
    for k in range(1, step.max() + 1):
        rows, weight = np.flatnonzero(step == k), problem.weight * (step < k)
        if weight.any():
            predict = fit(replace(problem, weight=weight))
            source = None if data.target is None else np.full(len(rows), data.target)
            own[rows] = 2 * predict(data.X[rows], data.source[rows], setting.n_jobs)
            target[rows] = 2 * predict(data.X[rows], source, setting.n_jobs)
    return Forecast(step, own, target)
