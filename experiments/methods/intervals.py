"""The library's intervals and homogeneity test, as methods."""

import warnings
from typing import Any

import numpy as np

from wmdl.exceptions import OverlapWarning
from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.direct import Direct
from wmdl_study.scenarios.coverage import CURVE_POINTS

UNBOUNDED = 1000.0


class AverageEffect(Direct):
    """`Direct`, with the target's average effect and its 95% interval. It suits any scenario."""

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        with warnings.catch_warnings(action="ignore", category=OverlapWarning):
            average = model.average_effect()
        return Estimate(
            model.predict(task.X_test) / 2,
            intervals={"average": (average.ci_lower, average.ci_upper)},
            estimates={"average": average.estimate},
            std_errors={"average": average.std_error},
        )


class Intervals(Direct):
    """`Direct`, with 95% intervals for the estimands of the coverage scenario.

    Parameters
    ----------
    test : bool
        Also run the homogeneity test.
    **arguments
        Arguments of `Direct`.
    """

    def __init__(self, test: bool = True, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.test = test

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        with warnings.catch_warnings(action="ignore", category=OverlapWarning):
            average, groups = model.average_effect(), model.group_effects(2)
            slope, curve = model.best_linear_projection().loc["x0"], model.effect_curve(0)
        # The band claims nothing beyond its ends, so there it is made too wide to miss.
        lower = np.interp(CURVE_POINTS, curve.index, curve.band_lower, -UNBOUNDED, -UNBOUNDED)
        upper = np.interp(CURVE_POINTS, curve.index, curve.band_upper, UNBOUNDED, UNBOUNDED)
        intervals = {
            "average": (average.ci_lower, average.ci_upper),
            "groups": (groups.ci_lower, groups.ci_upper),
            "slope": (slope.ci_lower, slope.ci_upper),
            "band": (lower, upper),
        }
        p_values = {"homogeneity": model.test_homogeneity().p_value} if self.test else {}
        extras = {"band_width": (curve.band_upper - curve.band_lower).mean()}
        errors = {"average": average.std_error, "slope": slope.std_error}
        delta = model.predict(task.X_test) / 2
        return Estimate(delta, intervals, p_values, extras, std_errors=errors)
