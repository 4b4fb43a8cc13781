"""The library's interval for each person's effect, as a method."""

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.direct import Direct


class IndividualIntervals(Direct):
    """`Direct`, with a 95% interval for delta at each test row. It suits any scenario."""

    def __call__(self, task: Task) -> Estimate:
        half = self.fit(task).predict_interval(task.X_test) / 2
        return Estimate(half.estimate.to_numpy(), {"delta": (half.ci_lower, half.ci_upper)})
