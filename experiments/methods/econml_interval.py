"""EconML's interval for the average effect, from the target's rows alone."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.pooled import complete_covariates
from wmdl_study.experiments.methods.rivals_extra import require_econml


@dataclass
class TargetInterval:
    """`LinearDRLearner` with no effect modifiers: cross-fitted AIPW.

    Its propensity model is the true one for the coverage scenario, and its outcome model is a
    quadratic ridge regression. Clusters stay whole in its folds, but its standard error has no
    cluster-robust form.
    """

    n_folds: int = 5

    def __post_init__(self) -> None:
        require_econml()

    def __call__(self, task: Task) -> Estimate:
        from econml.dr import LinearDRLearner  # slow to import

        data = task.data
        rows = data.source == data.target
        model = LinearDRLearner(
            model_regression=make_pipeline(PolynomialFeatures(2), RidgeCV(np.logspace(-1, 3, 9))),
            model_propensity=LogisticRegression(),
            min_propensity=0.01,
            cv=self.n_folds,
            random_state=task.seed,
        )
        X, _ = complete_covariates(task)
        groups = None if data.groups is None else data.groups[rows]
        model.fit(data.y[rows], data.treatment[rows], W=X[rows], groups=groups)
        delta = np.full(len(task.X_test), model.ate() / 2)
        return Estimate(delta, {"average": model.ate_interval(alpha=0.05)})
