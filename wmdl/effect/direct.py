"""Step 3 as the paper has it: one weighted regression, on X or on X and the source."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.effect.problem import Problem, Solution
from wmdl.learners import Model
from wmdl.learners.adapter import fit_learner


@dataclass(frozen=True)
class DirectPredictor:
    """The user's fitted learner."""

    model: Model
    by_source: bool  # The source's number is the model's last column.
    population: Model  # the effect in all rows together

    def __call__(self, X: np.ndarray, source: np.ndarray | None, n_jobs: int) -> np.ndarray:
        if source is None:
            return self.population(X)
        return self.model(_features(X, source, self.by_source))


def _features(X: np.ndarray, source: np.ndarray, by_source: bool) -> np.ndarray:
    return np.column_stack([X, source + 1]) if by_source else X


def predictor_on_all_rows(
    problem: Problem, learner: BaseEstimator, by_source: bool
) -> DirectPredictor:
    """Fit the learner to all rows that have weight."""
    data, seed, used = problem.setting.data, problem.setting.seed, problem.weight > 0
    features = _features(data.X, data.source, by_source)[used]
    model = fit_learner(learner, seed, features, problem.pseudo[used], problem.weight[used])
    population = model
    if by_source and data.target is None:
        # Each row's effect in its own source, regressed on X, mixes the sources by their rows.
        counted = None if data.sample_weight is None else data.population_weight[used]
        population = fit_learner(learner, seed, data.X[used], model(features), counted)
    return DirectPredictor(model, by_source, population)


def solve_directly(problem: Problem, learner: BaseEstimator, by_source: bool) -> Solution:
    """Predict from all rows, and cross-fit the same learner for the scores."""
    setting, data, used = problem.setting, problem.setting.data, problem.weight > 0
    predictor = predictor_on_all_rows(problem, learner, by_source)
    features = _features(data.X, data.source, by_source)
    folds = None
    if not setting.in_sample:
        folds = setting.cross_fit(
            learner, features, problem.pseudo, setting.fold, used, weight=problem.weight
        )

    def fitted(features: np.ndarray) -> np.ndarray:
        return folds.out_of_fold(features, setting.fold) if folds else predictor.model(features)

    own = at_target = fitted(features)
    if by_source and data.target is None:
        at_target = setting.cross_predict(
            learner, data.X, own, setting.fold, used, weight=data.sample_weight
        )
    elif by_source:
        at_target = fitted(_features(data.X, np.full(len(own), data.target), by_source))
    return Solution(predictor, own, at_target, problem.has_weight)
