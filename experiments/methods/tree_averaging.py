"""Tree-based model averaging (Tan, Chang, Zhou and Tang, arXiv 2103.06261)."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.residuals import minimise_r_loss, outcome_residual, propensity
from wmdl_study.experiments.methods.rival_inputs import Table


@dataclass
class TreeAveraging:
    """Fit each source alone, then a forest over (X, source) to those fits at the target's rows.

    The local fits are R-learners. A source with an arm of under `min_arm` rows is left out.
    """

    trees: int = 100
    max_features: float = 1.0  # with fewer, many leaves would never be split by source
    min_arm: int = 15

    def __call__(self, task: Task) -> Estimate:
        table = Table.of(task)
        target, *others = (table.only(k) for k in range(table.n_sources))
        usable = [t for t in others if np.bincount(t.treatment, minlength=2).min() >= self.min_arm]
        local = np.array([_local_effect(t, target.X, task.seed) for t in (target, *usable)])
        # Ordered by its mean response, the source can be split like a number.
        rank = local.mean(axis=1).argsort().argsort()
        stacked = np.column_stack([np.tile(target.X, (len(local), 1)), rank.repeat(len(target.X))])
        forest = RandomForestRegressor(
            self.trees, min_samples_leaf=5, max_features=self.max_features, random_state=task.seed
        ).fit(stacked, local.ravel())
        at_target = np.column_stack([table.X_test, np.full(len(table.X_test), rank[0])])
        return Estimate(forest.predict(at_target) / 2)


def _local_effect(table: Table, X: np.ndarray, seed: int) -> np.ndarray:
    outcome = outcome_residual(table, table.controls, seed)
    return minimise_r_loss(table.X, outcome, table.treatment - propensity(table, seed)).predict(X)
