"""EconML's estimators, with LightGBM nuisances on five folds and the source and Z as controls."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.rival_inputs import Table
from wmdl_study.experiments.methods.rival_learners import (
    BoostedClassifier,
    BoostedRegressor,
    FittedOnce,
)
from wmdl_study.experiments.methods.rivals_extra import require_econml


@dataclass
class Peer(ABC):
    """An EconML estimator on the pooled rows, with the source as a feature, or on the target."""

    source_as_feature: bool = False
    target_only: bool = False
    outcome_learner: Any = field(default_factory=BoostedRegressor)
    propensity_learner: Any = field(default_factory=lambda: BoostedClassifier(leaves=8))

    def __post_init__(self) -> None:
        require_econml()

    @abstractmethod
    def estimator(self, outcome: Any, propensity: Any, **settings: Any) -> Any:
        """Build the estimator. EconML is slow to import, so each peer imports it here."""

    def __call__(self, task: Task) -> Estimate:
        table = Table.of(task).only(0) if self.target_only else Table.of(task)
        # Features and controls split the same columns, so all set-ups share their nuisance fits.
        extra = table.n_sources - 1 if self.source_as_feature else 0
        X, W = np.hsplit(table.controls, [table.X.shape[1] + extra])
        X_test = np.hstack([table.X_test, np.tile(np.arange(extra) == 0, (len(table.X_test), 1))])
        model = self.estimator(
            FittedOnce(self.outcome_learner, task),
            FittedOnce(self.propensity_learner, task),
            cv=table.folds(task.seed),
            random_state=task.seed,
        )
        model.fit(table.y, table.treatment, X=X, W=W if W.size else None, inference=None)
        return Estimate(model.effect(X_test) / 2)


@dataclass
class CausalForestPeer(Peer):
    """`CausalForestDML`."""

    trees: int = 200

    def estimator(self, outcome: Any, propensity: Any, **settings: Any) -> Any:
        from econml.dml import CausalForestDML

        return CausalForestDML(
            model_y=outcome,
            model_t=propensity,
            discrete_treatment=True,
            n_estimators=self.trees,
            n_jobs=1,
            **settings,
        )


@dataclass
class NonParamPeer(Peer):
    """`NonParamDML`: the R-learner."""

    effect_learner: Any = field(default_factory=lambda: BoostedRegressor(leaves=4))

    def estimator(self, outcome: Any, propensity: Any, **settings: Any) -> Any:
        from econml.dml import NonParamDML

        return NonParamDML(
            model_y=outcome,
            model_t=propensity,
            model_final=self.effect_learner,
            discrete_treatment=True,
            **settings,
        )


@dataclass
class DoublyRobustPeer(NonParamPeer):
    """`DRLearner`, with its propensities clipped."""

    min_propensity: float = 0.05

    def estimator(self, outcome: Any, propensity: Any, **settings: Any) -> Any:
        from econml.dr import DRLearner

        return DRLearner(
            model_regression=outcome,
            model_propensity=propensity,
            model_final=self.effect_learner,
            min_propensity=self.min_propensity,
            **settings,
        )


@dataclass
class LinearPeer(Peer):
    """`LinearDML`."""

    def estimator(self, outcome: Any, propensity: Any, **settings: Any) -> Any:
        from econml.dml import LinearDML

        return LinearDML(model_y=outcome, model_t=propensity, discrete_treatment=True, **settings)
