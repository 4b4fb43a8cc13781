"""What the study asks of a method and of a metric."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from wmdl_study.scenarios.base import Data, Sample, Truth


@dataclass(frozen=True)
class Task:
    """One replicate, as every method sees it."""

    data: Data
    X_test: np.ndarray
    fusion: str  # the paper's methods are told this; WMDL+ is not
    seed: int
    truth: Truth | None = None  # given only to methods whose `oracle` attribute is true
    fits: dict[Hashable, Any] = field(default_factory=dict)

    def shared[T](self, key: Hashable, fit: Callable[[], T]) -> T:
        """Return `fit()`, computed once a replicate. `key` must name all that it depends on."""
        if key not in self.fits:
            self.fits[key] = fit()
        result: T = self.fits[key]
        return result


@dataclass(frozen=True)
class Estimate:
    """A method's answer. Intervals are scored against the scenario's estimands of that name.

    A scalar's estimate and standard error, if left out, are those of a normal 95% interval.
    """

    delta: np.ndarray  # half the CATE, at X_test
    intervals: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    p_values: Mapping[str, float] = field(default_factory=dict)
    extras: Mapping[str, float] = field(default_factory=dict)  # recorded as extra_<name>
    estimates: Mapping[str, float] = field(default_factory=dict)
    std_errors: Mapping[str, float] = field(default_factory=dict)


class Method(Protocol):
    """An estimator in the study."""

    def __call__(self, task: Task) -> Estimate: ...


class Metric(Protocol):
    """One number that says how good an estimate is."""

    def __call__(self, estimate: Estimate, sample: Sample) -> float: ...
