"""Predictions that can be tested: each comes from the rows of earlier steps only.

Out-of-fold predictions will not do. Each fold's model has seen the other folds' scores, so all of
them can pick up one fluke and confirm it. Taken in sequence, each step's scores are new, and sums
over the steps have ordinary standard errors (Wager, 2024).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.inputs import find_source
from wmdl.inference.population import Population, own_population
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
        return values - pd.Series(values).groupby(self.step).transform("mean").to_numpy()

    def ranks(self, sign: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many rows of its step have a larger prediction, one as large, and any.

        With a `sign` of -1, the predictions are ranked from the smallest.
        """
        by_step = pd.Series(-sign * self.predicted).groupby(self.step)
        above, through = by_step.rank("min").to_numpy() - 1, by_step.rank("max").to_numpy()
        return above, through, by_step.transform("size").to_numpy()


def forecasts(scores: Scores, source: Any, trim: bool) -> Forecasts:
    """The forecasts for `source`; by default for the target, or for all rows if they are pooled."""
    position = None if scores.pooled else scores.data.target
    if source is not None:
        position = find_source(scores.data.labels, source)
    population = own_population(scores, position)
    population = population.trimmed() if trim else population
    population.check()  # before the cost of the fits
    predicted = scores.forecast.target if position is None else scores.forecast.own
    population = population.take(np.flatnonzero(~np.isnan(predicted[population.rows])))
    return Forecasts(population, predicted[population.rows], scores.forecast.step[population.rows])


def one_sided(effect: Effect) -> float:
    """The p-value against a true value of at most 0; 1 if there is no estimate."""
    if np.isnan(effect.p_value):
        return 1.0
    return effect.p_value / 2 if effect.estimate > 0 else 1 - effect.p_value / 2
