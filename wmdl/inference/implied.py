"""The weights that an average effect gives to the rows, read off the regression that made it."""

import numpy as np
import pandas as pd

from wmdl.inference.population import Population
from wmdl.inference.regression import LinearFit


def frame_of(population: Population) -> pd.DataFrame:
    """The covariates of the population's rows, as the user gave them."""
    data = population.scores.data
    frame = data.target_frame if population.external else data.frame
    assert frame is not None
    return frame.iloc[population.rows]


def score_weights(average: LinearFit) -> np.ndarray:
    """The weight of each scored row's score in `Population.mean`. They sum to 1."""
    part = average.parts[-1]
    weight = part.root * (part.basis @ part.to_coef[0])
    return weight / weight.sum()


def tilt(population: Population) -> np.ndarray:
    """The factors, beyond survey weights, that make the scored rows stand for the population."""
    if population.evidence is None:
        return np.ones(len(population.rows))
    survey = population.sampling().weight
    return score_weights(population.mean()) * np.sum(survey) / survey


def outcome_weights(population: Population, average: LinearFit) -> np.ndarray:
    """The weight of each scored row's outcome in the mean of its arm. Each arm's sum to 1."""
    scores, rows = population.scores, population.scored_rows
    noise, treated = average.parts[-1].sampling.noise, 1 * (scores.data.arm[rows] > 0)
    if not np.any(noise):  # The outcome is constant, as when only the design is being checked.
        noise = scores.nuisances.row_weight()[rows]
    weight = score_weights(average) * noise
    return weight / np.bincount(treated, weight)[treated]
