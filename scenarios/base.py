"""What a scenario returns: data for the estimators, and the truth to score them against."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Data:
    """All that an estimator may see. Arrays have one row a unit."""

    X: np.ndarray
    y: np.ndarray
    treatment: np.ndarray  # 1 treated, 0 control
    source: np.ndarray  # 1 to K
    Z: np.ndarray | None = None  # a column is NaN in the sources that lack it
    target: int | None = 1  # None when the target is X_target
    X_target: np.ndarray | None = None
    groups: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    event: np.ndarray | None = None  # with it, `y` is a time and the next two say what is wanted
    horizon: float | None = None
    measure: str = "survival"
    controls_from: int | None = None


@dataclass(frozen=True)
class Truth:
    """What only the metrics and the labelled oracle methods may see."""

    delta: np.ndarray  # half the target's CATE, at X_test
    main_effect: np.ndarray  # m_s(X, Z_s), at the rows of the data
    propensity: np.ndarray  # P(treated | X, Z_s, S), at the rows of the data
    weight: np.ndarray | None = None  # w_s(X), where it has a closed form
    # True values by name. "average" is the target's average effect, treated minus control.
    estimands: Mapping[str, float | np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """One replicate: training data, fresh covariates from the target, and the truth."""

    data: Data
    X_test: np.ndarray
    truth: Truth


class Scenario(Protocol):
    """A data generator."""

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows in total: parameters from `design`, units from `rng`.

        The replicates of one draw get the same `design` stream.
        """
        ...
