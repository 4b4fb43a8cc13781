"""The optional metrics that conf/metric names."""

from dataclasses import dataclass

import numpy as np

from wmdl_study.experiments.contract import Estimate
from wmdl_study.scenarios.base import Sample


class MeanAbsoluteError:
    """The mean absolute error of delta on the test rows."""

    def __call__(self, estimate: Estimate, sample: Sample) -> float:
        return float(np.mean(np.abs(estimate.delta - sample.truth.delta)))


@dataclass(frozen=True)
class Regret:
    """The outcome lost a person by treating where the estimated effect exceeds `cost`.

    It is measured against the same rule with the true effect. Higher outcomes are better.
    """

    cost: float = 0.0

    def __call__(self, estimate: Estimate, sample: Sample) -> float:
        gain = 2 * sample.truth.delta - self.cost
        treated = 2 * np.asarray(estimate.delta) > self.cost
        return float(np.mean(np.maximum(gain, 0) - gain * treated))
