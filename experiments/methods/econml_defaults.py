"""EconML's estimators as they come: its own choice of nuisance models, on two folds."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.rival_inputs import Table
from wmdl_study.experiments.methods.rivals_extra import require_econml
from wmdl_study.experiments.methods.target_rows import is_binary


@dataclass
class DefaultDML:
    """A class of `econml.dml`. The effect may vary with X and with being in the target."""

    estimator: str
    settings: dict[str, Any] = field(default_factory=dict)
    interval: bool = False  # whether to give its 95% interval for each test row

    def __post_init__(self) -> None:
        require_econml()

    def __call__(self, task: Task) -> Estimate:
        from econml import dml

        table = Table.of(task)
        in_target = np.ones((len(table.X_test), min(table.n_sources - 1, 1)))
        X_test = np.hstack([table.X_test, in_target])
        X, W = np.hsplit(table.controls, [X_test.shape[1]])
        model = getattr(dml, self.estimator)(
            discrete_treatment=True,
            discrete_outcome=is_binary(table.y),
            random_state=task.seed,
            **self.settings,
        )
        # Its search over models sets off hundreds of scikit-learn's warnings.
        with warnings.catch_warnings(action="ignore"):
            model.fit(table.y, table.treatment, X=X, W=W if W.size else None)
        intervals = {}
        if self.interval:
            lower, upper = model.effect_interval(X_test)
            intervals["delta"] = (lower.ravel() / 2, upper.ravel() / 2)
        return Estimate(model.effect(X_test).ravel() / 2, intervals)
