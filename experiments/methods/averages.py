"""The library's intervals for ways of borrowing, for other scales, and across sites or clusters."""

import warnings
from typing import Any

from wmdl import WMDL, OverlapWarning
from wmdl.inference.comparison import ASSUMPTIONS
from wmdl_study.experiments.config import check_choice
from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.direct import Direct


class Borrowing(Direct):
    """`Direct`, with one row of `compare_fusion` as the target's average effect.

    Parameters
    ----------
    way : {"target_alone", "borrowed_models", "pooled"}
    **arguments
        Arguments of `Direct`.
    """

    def __init__(self, way: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        check_choice("way of borrowing", way, ASSUMPTIONS)
        self.way = way

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        table = task.shared(("compare_fusion", self._key, str(self.effect)), model.compare_fusion)
        return _estimate(model, task, {"average": table.loc[self.way]})


class Scales(Direct):
    """`Direct`, with the arms' risks, their ratios and the effect on the treated."""

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        with warnings.catch_warnings(action="ignore", category=OverlapWarning):
            results = {f"{arm}_mean": row for arm, row in model.arm_means().iterrows()} | {
                "risk_ratio": model.average_effect(scale="ratio"),
                "odds_ratio": model.average_effect(scale="odds_ratio"),
                "on_treated": model.average_effect(among="treated"),
            }
        return _estimate(model, task, results)


class AcrossSites(Direct):
    """`Direct`, with the mean and SD of the sites' effects, and the interval for a new site."""

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        sites = model.between_sources()
        return _estimate(
            model,
            task,
            {"mean_across_sites": sites.mean},
            new_site=(sites.prediction_lower, sites.prediction_upper),
            site_sd=(sites.sd_lower, sites.sd_upper),
        )


class AverageCluster(Direct):
    """`Direct`, with the effect in the average cluster."""

    def __call__(self, task: Task) -> Estimate:
        model = self.fit(task)
        with warnings.catch_warnings(action="ignore", category=OverlapWarning):
            return _estimate(model, task, {"average_cluster": model.average_effect(per="cluster")})


def _estimate(
    model: WMDL, task: Task, results: dict[str, Any], **intervals: tuple[float, float]
) -> Estimate:
    """The model's predictions, with these results and any further intervals."""
    return Estimate(
        model.predict(task.X_test) / 2,
        intervals={name: (r.ci_lower, r.ci_upper) for name, r in results.items()} | intervals,
        estimates={name: result.estimate for name, result in results.items()},
        std_errors={name: result.std_error for name, result in results.items()},
    )
