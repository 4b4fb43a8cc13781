"""The library's tests of which covariates change the effect, as a method."""

from typing import Any

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.direct import Direct
from wmdl_study.scenarios.modifiers import MODIFIERS


class Importance(Direct):
    """`Direct`, with the p-values of `importance` and `test_variation` in the modifiers scenario.

    Parameters
    ----------
    varies : bool
        Whether the scenario's effect varies. It decides only what the p-values are called.
    **arguments
        Arguments of `Direct`.
    """

    def __init__(self, varies: bool = False, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.varies = varies

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        overall, each = model.test_variation(trim=True).p_value, model.importance(trim=True).p_value
        if self.varies:
            modifiers = {f"x{j}": shape for j, shape in enumerate(MODIFIERS)}
            p_values = {f"modifier_{shape}": each[name] for name, shape in modifiers.items()}
            p_values |= {"variation": overall, "null_any_decoy": each.drop(list(modifiers)).min()}
        else:
            p_values = {"null_variation": overall, "null_any_covariate": each.min()}
        return Estimate(model.predict(task.X_test) / 2, p_values=p_values)
