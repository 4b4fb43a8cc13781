"""The library's treatment rules and sensitivity bounds, for the scenario `Decisions`."""

import warnings
from typing import Any

from wmdl.exceptions import OverlapWarning
from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.direct import Direct
from wmdl_study.scenarios.decisions import BUDGET, EFFECT, STRENGTH


class Decisions(Direct):
    """`Direct`, with 95% intervals for a rule's value under a budget and for the effect's bounds.

    Parameters
    ----------
    constant : bool
        The effect is constant, so also test rules against treating all. At a cost equal to the
        effect all rules are worth the same, which is the hardest case for the test's size.
    **arguments
        Arguments of `Direct`.
    """

    def __init__(self, constant: bool = False, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.constant = constant

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        with warnings.catch_warnings(action="ignore", category=OverlapWarning):
            policy, bounds = model.policy(budget=BUDGET), model.sensitivity().bounds(STRENGTH)
            depths = {"policy": None, "tree": 2} if self.constant else {}
            p_values = {
                f"null_{name}_against_all": model.policy(EFFECT, depth=depth).against_all.p_value
                for name, depth in depths.items()
            }
        found: dict[str, Any] = {
            "policy_value": policy.value,
            "policy_gain_over_random": policy.against_random,
            "sensitivity_lower_bound": bounds.loc["lower"],
            "sensitivity_upper_bound": bounds.loc["upper"],
        }
        return Estimate(
            model.predict(task.X_test) / 2,
            {name: (result.ci_lower, result.ci_upper) for name, result in found.items()},
            p_values,
            estimates={name: result.estimate for name, result in found.items()},
            std_errors={name: result.std_error for name, result in found.items()},
        )
