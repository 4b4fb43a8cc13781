"""The library's estimator as a method: the paper's four direct learners, WMDL+ and its variants."""

from collections.abc import Sequence
from typing import Any

import joblib

from wmdl import WMDL
from wmdl_study.experiments.config import check_choice
from wmdl_study.experiments.contract import Estimate, Task

# What an oracle may be told: the field of `Truth`, and the argument of `WMDL.fit`.
ORACLES = {"main_effect": "main_effect", "propensity": "propensity", "weight": "source_weight"}


class Direct:
    """`WMDL` with any constructor arguments.

    Parameters
    ----------
    tell_fusion : bool
        Pass the cell's fusion to the estimator.
    oracle : sequence of {"main_effect", "propensity", "weight"}
        The true nuisances to hand over.
    effect : dict, optional
        Arguments of `WMDL.with_effect`. Methods that differ only here share one fit.
    **parameters
        Arguments of `WMDL`; the task supplies `target` and `random_state`.
    """

    def __init__(
        self,
        tell_fusion: bool = False,
        oracle: Sequence[str] = (),
        effect: dict[str, Any] | None = None,
        **parameters: Any,
    ) -> None:
        for name in oracle:
            check_choice("oracle", name, ORACLES)
        for name in [*parameters, *(effect or {})]:
            check_choice("argument of WMDL", name, WMDL().get_params())
        self.tell_fusion = tell_fusion
        self.oracle = tuple(oracle)
        self.effect = effect
        self.parameters = parameters
        self._key = ("direct", joblib.hash((tell_fusion, sorted(oracle), parameters)))

    def fit(self, task: Task) -> WMDL:
        """Return the fitted estimator."""
        model = task.shared(self._key, lambda: self._fit(task))
        return model.with_effect(**self.effect) if self.effect else model

    def _fit(self, task: Task) -> WMDL:
        data = task.data
        known = {ORACLES[name]: getattr(task.truth, name) for name in self.oracle}
        if unknown := [name for name in self.oracle if known[ORACLES[name]] is None]:
            raise ValueError(f"This scenario gives no true {', '.join(unknown)}.")
        fusion = {"fusion": task.fusion} if self.tell_fusion else {}
        asked = {name: getattr(data, name) for name in ("controls_from", "horizon", "measure")}
        parameters = {"random_state": task.seed, **asked, **fusion, **self.parameters}
        model = WMDL(data.target, **parameters)
        return model.fit(
            data.X,
            data.y,
            treatment=data.treatment,
            source=data.source,
            Z=data.Z,
            X_target=data.X_target,
            groups=data.groups,
            sample_weight=data.sample_weight,
            event=data.event,
            **known,
        )

    def __call__(self, task: Task) -> Estimate:
        return Estimate(self.fit(task).predict(task.X_test) / 2)
