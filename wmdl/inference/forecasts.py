"""Predictions that can be tested: each comes from the rows of earlier steps only.

Out-of-fold predictions will not do. Each fold's model has seen the other folds' scores, so all of
them can pick up one fluke and confirm it. Taken in sequence, each step's scores are new, and sums
over the steps have ordinary standard errors (Wager, 2024).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wmdl.arrays import mean_by
from wmdl.inference.population import Population, tested_population
from wmdl.inference.results import Effect
from wmdl.inference.scores import Scores


@dataclass(frozen=True)
class Forecasts:
    """The rows that have a prediction. Each step has its own model, so rows are compared in it."""

    population: Population
    predicted: np.ndarray
    step: np.ndarray

    def centred(self, values: np.ndarray) -> np.ndarray:
        """The values less their mean in the step."""
        return values - mean_by(self.step, values, self.population.weights)[self.step]

    def ranks(self, sign: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many rows of its step have a larger prediction, one as large, and any.

        Rows count by their weights. With a `sign` of -1, the smallest prediction ranks first.
        """
        above, through, size = np.zeros((3, len(self.step)))
        for step in np.unique(self.step):
            rows = self.step == step
            place = np.unique(-sign * self.predicted[rows], return_inverse=True)[1]
            ends = np.append(0, np.bincount(place, self.population.weights[rows]).cumsum())
            above[rows], through[rows], size[rows] = ends[place], ends[place + 1], ends[-1]
        return above, through, size


def forecasts(scores: Scores, source: Any, trim: bool) -> Forecasts:
    """The forecasts for the rows of `tested_population`."""
    population, position = tested_population(scores, source, trim)
    population.check()  # before the cost of the fits
    predicted = scores.forecast.target if position is None else scores.forecast.own
    population = population.take(np.flatnonzero(~np.isnan(predicted[population.rows])))
    return Forecasts(population, predicted[population.rows], scores.forecast.step[population.rows])


def one_sided(effect: Effect) -> float:
    """The p-value against a true value of at most 0; 1 if there is no estimate."""
    if np.isnan(effect.p_value):
        return 1.0
    return effect.p_value / 2 if effect.estimate > 0 else 1 - effect.p_value / 2
