"""The average effect with external controls, and their check against the target's own."""

import warnings
from dataclasses import replace

from wmdl.exceptions import DataWarning
from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.intervals import AverageEffect


class CheckedControls(AverageEffect):
    """`AverageEffect` and `check_controls`, whose null is true under the fusion "homogeneous"."""

    def __call__(self, task: Task) -> Estimate:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            estimate, check = super().__call__(task), self.fit(task).check_controls()
        interval = {"controls_difference": (check.ci_lower, check.ci_upper)}
        name = "null_controls" if task.fusion == "homogeneous" else "controls"
        return replace(
            estimate, intervals={**estimate.intervals, **interval}, p_values={name: check.p_value}
        )
