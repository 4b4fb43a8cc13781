"""Other readings of what the paper leaves open, for the protocol experiment."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.causal_forest import CausalForest
from wmdl_study.experiments.methods.forest_tree import MIN_LEAF_ROWS
from wmdl_study.experiments.methods.metalearners import TLearner
from wmdl_study.experiments.methods.pooled import pooled_features
from wmdl_study.experiments.methods.rivals_extra import require_econml


@dataclass(frozen=True)
class EconMLForest(CausalForest):
    """The same forest by EconML, centred by scikit-learn's forests."""

    def __post_init__(self) -> None:
        require_econml()

    def __call__(self, task: Task) -> Estimate:
        from econml import grf  # slow to import

        X, X_test = pooled_features(task, self.with_source)
        shape = {
            "max_features": self.max_features,
            "max_samples": 0.5,
            "min_samples_leaf": MIN_LEAF_ROWS,
            "random_state": task.seed,
            "n_jobs": 1,
        }
        centring = RandomForestRegressor(self.n_trees // 2, oob_score=True, **shape)
        treatment, y = (
            values - centring.fit(X, values).oob_prediction_
            for values in (task.data.treatment, task.data.y)
        )
        forest = grf.CausalForest(self.n_trees, inference=False, **shape).fit(X, treatment, y)
        return Estimate(forest.predict(X_test).ravel() / 2)


@dataclass(frozen=True)
class TLearnerWithIndicators:
    """TL-s with one 0/1 column a source, in place of the source's number."""

    learner: Any

    def __call__(self, task: Task) -> Estimate:
        sources = np.unique(task.data.source)
        columns = task.data.source[:, None] == sources
        at_test = np.tile(sources == task.data.target, (len(task.X_test), 1))
        return TLearner(self.learner)(_widened(task, columns, at_test))


@dataclass(frozen=True)
class TLearnerWithZ:
    """TL-s that sees each source's covariate, in one column, and predicts at its mean of 0."""

    learner: Any

    def __call__(self, task: Task) -> Estimate:
        Z = task.data.Z
        if Z is not None:
            task = _widened(task, np.nansum(Z, axis=1), np.zeros(len(task.X_test)))
        return TLearner(self.learner, with_source=True)(task)


def _widened(task: Task, columns: np.ndarray, at_test: np.ndarray) -> Task:
    data = replace(task.data, X=np.column_stack([task.data.X, columns]))
    return replace(task, data=data, X_test=np.column_stack([task.X_test, at_test]), fits={})
