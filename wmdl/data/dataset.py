"""The checked input that every later stage reads."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from wmdl.arrays import effective_weight, split_by
from wmdl.data.encoding import Covariate
from wmdl.data.fences import find_fences, tamed, within


@dataclass(frozen=True)
class Dataset:
    """Aligned, numeric and finite training data: n rows from K sources."""

    X: np.ndarray  # (n, p) encoded covariates, numbers in the user's units
    y: np.ndarray  # (n,)
    arm: np.ndarray  # (n,) +1.0 treated, -1.0 control
    source: np.ndarray  # (n,) positions in `labels`
    labels: pd.Index  # (K,) the user's source labels
    Z: list[np.ndarray]  # for each source, (its rows, its encoded Z columns)
    Z_columns: list[np.ndarray]  # for each source, ids of those columns, equal where shared
    target: int | None  # position in `labels`; None for all rows, or for `X_target`
    X_target: np.ndarray | None  # (m, p) encoded
    groups: np.ndarray | None  # (n,) cluster codes from 0
    known_propensity: np.ndarray  # (n,) NaN where unknown
    known_main_effect: np.ndarray | None  # (n,)
    known_weight: np.ndarray | None  # (n,) w_s(X)
    frame: pd.DataFrame  # X as the user gave it, for the rows used
    target_frame: pd.DataFrame | None  # X_target as the user gave it
    kept: np.ndarray  # (rows given,) False for the rows of other arms, or of no weight
    own_covariates: list[Covariate]  # the columns of Z as the user gave them
    # For each category whose levels share an indicator, (n,) codes from 0, one for every level.
    factors: list[np.ndarray] = field(default_factory=list)
    n_shared_factors: int = 0  # so many of `factors`, the first, are columns of X; the rest of Z
    sample_weight: np.ndarray | None = None  # (n,) positive survey weights

    @cached_property
    def population_weight(self) -> np.ndarray:
        """How many units of the population each row stands for, up to a common factor."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        return self.sample_weight / self.sample_weight.mean()

    @cached_property
    def weight_in_source(self) -> np.ndarray:
        """`population_weight`, scaled in each source to what its rows are worth as evidence."""
        return effective_weight(self.population_weight, self.source)

    @cached_property
    def source_rows(self) -> list[np.ndarray]:
        """Each source's row positions, ascending."""
        return split_by(self.source, len(self.labels))

    @cached_property
    def outcome_range(self) -> tuple[float, float]:
        """The least and the greatest outcome."""
        return float(self.y.min()), float(self.y.max())

    @cached_property
    def binary(self) -> bool:
        """Whether the outcome has at most two values, whatever their coding."""
        return bool(np.isin(self.y, self.outcome_range).all())

    @cached_property
    def fences(self) -> np.ndarray:
        """The least and greatest value that `fenced` allows in each column of X, as two rows."""
        return find_fences(self.X)

    @cached_property
    def fenced(self) -> "Dataset":
        """The data on which the default learners train, with wild values pulled in.

        Outcomes are pulled in only outside a named target, as the population's own are part of
        the estimand.
        """
        y = self.y
        if self.target is not None:
            y = np.where(self.source == self.target, y, tamed(y, self.source))
        return replace(
            self,
            X=within(self.X, self.fences),
            y=y,
            Z=[within(Z, find_fences(Z)) for Z in self.Z],
            X_target=None if self.X_target is None else within(self.X_target, self.fences),
        )
