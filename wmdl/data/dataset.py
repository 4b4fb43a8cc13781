"""The checked input that every later stage reads."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wmdl.arrays import effective_weight, split_by
from wmdl.data.encoding import Covariate
from wmdl.data.fences import find_fences, tamed, within
from wmdl.data.follow_up import FollowUp

# External controls are no part of the population, but their residuals belong in each of its sums.
# So they get this weight in it, and their residuals are divided by the same.
VANISHING_WEIGHT = 1e-9


@dataclass(frozen=True)
class Completion:
    """What lies behind outcomes that were completed because some are missing or censored."""

    recorded: np.ndarray  # NaN where unknown
    weight: np.ndarray  # one over the chance that the outcome is known, or 0 if it is not
    observable: np.ndarray  # False where nearly no row like this one has a known outcome


@dataclass(frozen=True)
class ExternalControls:
    """Rows of another source that have joined the target's, to serve as its controls."""

    label: Any  # of that source
    rows: np.ndarray  # True for them
    propensity: np.ndarray  # in the joined source, the chance of treatment within the target
    membership: np.ndarray  # there, the chance that a row like this one is the target's own
    weight: np.ndarray  # there, what takes the place of 1 / p_A
    own_share: np.ndarray  # there, the share of the controls like this row that are the target's
    matched: np.ndarray  # False where rows like this one are not seen in both arms
    learning_weight: np.ndarray  # in the outcome model


@dataclass(frozen=True)
class Names:
    """What the user calls the columns and the arms."""

    outcome: str = "y"
    event: str = "event"
    treatment: str = "treatment"
    treated: str = "1"
    control: str = "0"


@dataclass(frozen=True)
class Dataset:
    """Aligned, numeric and finite training data: n rows from K sources."""

    X: np.ndarray  # (n, p) encoded covariates, numbers in the user's units
    y: np.ndarray  # (n,) NaN where unknown, until `complete_outcomes` has filled it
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
    follow_up: FollowUp | None = None  # if `y` is what times to an event give at a horizon
    completion: Completion | None = None
    controls: ExternalControls | None = None
    names: Names = Names()

    @property
    def recorded(self) -> np.ndarray:
        """The outcomes as they were observed; NaN where missing or censored."""
        return self.y if self.completion is None else self.completion.recorded

    @cached_property
    def known(self) -> np.ndarray:
        """False where the outcome is missing or censored."""
        return ~np.isnan(self.recorded)

    @cached_property
    def outcome_weight(self) -> np.ndarray:
        """How many rows each one's recorded outcome stands for."""
        return 1.0 * self.known if self.completion is None else self.completion.weight

    @cached_property
    def external(self) -> np.ndarray:
        """True for external controls, which lie in the target source but are not its members."""
        return np.zeros(len(self.y), dtype=bool) if self.controls is None else self.controls.rows

    @cached_property
    def survey_weight(self) -> np.ndarray:
        """`sample_weight` with mean 1, or ones."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        return self.sample_weight / self.sample_weight.mean()

    @cached_property
    def population_weight(self) -> np.ndarray:
        """How many units of the population each row stands for, up to a common factor."""
        return self.survey_weight * np.where(self.external, VANISHING_WEIGHT, 1)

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
        if self.follow_up is not None:
            return self.follow_up.bounds
        return float(np.nanmin(self.recorded)), float(np.nanmax(self.recorded))

    @cached_property
    def binary(self) -> bool:
        """Whether the outcome has at most two values, whatever their coding."""
        return bool(np.isin(self.recorded[self.known], self.outcome_range).all())

    @property
    def effect_limit(self) -> float:
        """No difference between the arms can exceed this."""
        bounded = self.binary or self.follow_up is not None
        return float(np.ptp(self.outcome_range)) if bounded else np.inf

    @cached_property
    def fences(self) -> np.ndarray:
        """The least and greatest value that `fenced` allows in each column of X, as two rows."""
        return find_fences(self.X)

    @cached_property
    def fenced(self) -> Dataset:
        """The data on which the default learners train, with wild values pulled in.

        Outcomes are pulled in only outside a named target, as the population's own are part of
        the estimand.
        """
        y, completion = self.y, self.completion
        if self.target is not None and self.follow_up is None:
            own = (self.source == self.target) & ~self.external
            y = np.where(own, self.recorded, tamed(self.recorded, self.source))
            if completion is not None:
                completion = replace(completion, recorded=y)
                y = self.y + completion.weight * np.nan_to_num(y - self.recorded)
        return replace(
            self,
            X=within(self.X, self.fences),
            y=y,
            completion=completion,
            Z=[within(Z, find_fences(Z)) for Z in self.Z],
            X_target=None if self.X_target is None else within(self.X_target, self.fences),
        )
