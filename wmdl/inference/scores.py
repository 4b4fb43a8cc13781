"""The doubly robust scores, with all that inference needs to know about their rows."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from wmdl.algorithm import doubly_robust_score, outcome_residual
from wmdl.arrays import mean_by
from wmdl.data.dataset import Dataset
from wmdl.effect.forecast import Forecast, Forecaster
from wmdl.inference.fallback import MIN_VARIANCE_KEPT, mix_adjusted, mix_randomised
from wmdl.nuisance.adjustment import Adjustment, has_fixed_effect
from wmdl.nuisance.hazard import cells
from wmdl.nuisance.nuisances import Nuisances
from wmdl.parallel import one_blas_thread

# A source or level in which the covariates leave next to nothing of the arm would get boundless
# weights. So it is taken to keep at least this part of what the others keep on average.
MIN_RELATIVE_CONTRAST = 0.1
NEGLIGIBLE_SHARE = 0.02  # of a population; extrapolating to fewer rows can hardly move its average


class _Left(NamedTuple):
    """What the adjustment leaves of each row."""

    arm: np.ndarray
    residual: np.ndarray
    variance_kept: np.ndarray


@dataclass(frozen=True)
class Scores:
    """All that a fit leaves for inference. Each array has one value a row, unless it says so."""

    data: Dataset
    nuisances: Nuisances
    own_effect: np.ndarray  # tau of the row's own source, out of fold
    target_effect: np.ndarray  # tau of the target, out of fold
    external_effect: np.ndarray | None  # tau of the target at each row of X_target
    fusion: str
    held_out: bool  # False if the nuisances have seen their own rows
    weights: np.ndarray  # in the last step for the target
    borrowing: np.ndarray  # (K,)
    forecaster: Forecaster
    benefit_sign: int = 1  # +1 if a higher outcome is better, and -1 if a lower one is
    members: np.ndarray | None = None  # the rows that the estimate is about, if only one arm's
    caveat: str = ""  # goes with every estimate that uses external controls

    @property
    def pooled(self) -> bool:
        """Whether the user declared that the sources share one CATE."""
        return self.fusion == "homogeneous"

    @property
    def forecast(self) -> Forecast:
        """Tau as predicted from earlier rows alone."""
        return self.forecaster.run()

    @cached_property
    def residual(self) -> np.ndarray:
        """The outcome minus its prediction for the arm received."""
        data = self.data
        return outcome_residual(data.arm, data.y, self.nuisances.main_effect, self.own_effect)

    @cached_property
    def recorded_residual(self) -> np.ndarray:
        """The same where the outcome is known, scaled so that its mean square is everyone's."""
        data = self.data
        residual = np.nan_to_num(self.residual + (data.recorded - data.y))
        return residual * np.sqrt(data.outcome_weight)

    @cached_property
    def value(self) -> np.ndarray:
        """Scores whose mean given X and the source is that source's CATE; NaN if unusable.

        The arm and the residual in them are what `Adjustment` leaves.
        """
        left, weight = self._left, self.nuisances.row_weight()
        weight = np.where(self.nuisances.adjusted, self._normalised(weight, left.arm), weight)
        value = doubly_robust_score(self.own_effect, left.arm, left.residual, weight)
        return np.where(self.nuisances.usable, value, np.nan)

    @cached_property
    def error_scale(self) -> np.ndarray:
        """The factor that gives a score's error back what the adjustment's own fit took from it."""
        return self._left.variance_kept.clip(MIN_VARIANCE_KEPT) ** -0.5

    @cached_property
    def comparable(self) -> np.ndarray:
        """False in the levels of a large category that saw one arm only.

        Like a source with one arm, such a level says nothing about the effect in it. If such
        levels hold next to no rows, they stay in the population and the model speaks for them.
        """
        data, comparable = self.data, self.nuisances.usable.copy()
        for codes in data.factors:
            fixed = self.nuisances.adjusted & self.nuisances.usable & has_fixed_effect(data, codes)
            comparable &= ~fixed | (np.abs(mean_by(codes, data.arm, 1.0 * fixed)) < 1)[codes]
        negligible = comparable.sum() >= (1 - NEGLIGIBLE_SHARE) * self.nuisances.usable.sum()
        return self.nuisances.usable if negligible else comparable

    @cached_property
    def _left(self) -> _Left:
        data, nuisances, adjusted = self.data, self.nuisances, self.nuisances.adjusted
        # A wild outcome stays in its own score, but does not bend the slopes of other sources.
        wild = data.y - data.fenced.y
        with one_blas_thread():
            weight = nuisances.row_weight(data.weight_in_source)
            adjustment = Adjustment.fit(data.fenced, weight * adjusted)
            arm = adjustment.residual(data.arm)
            # The fixed effects take the place of the shrunken levels.
            residual = adjustment.residual(self.residual + adjusted * nuisances.level - wild)
            y = self.residual + nuisances.main_effect - wild  # with the effect taken out
            residual = mix_adjusted(data, adjustment, arm, residual, y)
            residual = mix_randomised(data.fenced, weight * ~adjusted, residual, y)
            return _Left(arm, residual + wild, adjustment.variance_kept(arm, data.groups))

    def _normalised(self, weight: np.ndarray, arm: np.ndarray) -> np.ndarray:
        """Scale the weights to reproduce a constant effect exactly, as in Hajek's estimator.

        That is done in each level of the finest category and then in each source, so that they
        count by their members and not by how evenly they split the arms.
        """
        data, counted = self.data, self.data.weight_in_source * self.comparable

        def scaled(weight: np.ndarray, codes: np.ndarray) -> np.ndarray:
            contrast = mean_by(codes, weight * arm**2 / 2, counted)[codes]
            least = MIN_RELATIVE_CONTRAST * (contrast @ counted) / max(counted.sum(), 1)
            return weight / contrast.clip(least + 1e-12)

        if data.factors:
            finest = max(data.factors, key=np.max)
            members = 1.0 * self.comparable if self.members is None else self.members
            by_level = scaled(weight, finest) * mean_by(finest, members, counted)[finest]
            weight = np.where(has_fixed_effect(data, finest), by_level, weight)
        return scaled(weight, data.source)

    @cached_property
    def overlap(self) -> np.ndarray:
        """True where a row could have received either arm."""
        return self.nuisances.overlap & self.comparable

    @cached_property
    def arm_counts(self) -> np.ndarray:
        """(K, 2): the controls and the treated of each source, without external controls."""
        cell = cells(self.data)[~self.data.external]
        return np.bincount(cell, minlength=2 * len(self.data.labels)).reshape(-1, 2)

    def with_values(self, **values: Any) -> Self:
        """A copy with other values of some fields or properties. Nothing is computed again."""
        other = copy(self)
        vars(other).update({"value": self.value, "error_scale": self.error_scale} | values)
        return other

    def as_one_study(self) -> Self:
        """Scores in which external controls have an ordinary weight and size.

        Their usual vanishing weight suits sums, but not squares or ranks. Here every row of the
        joined source counts by its chance of being the target's, which gives the same population.
        """
        data, nuisances = self.data, self.nuisances
        if data.controls is None:
            return self
        factor = np.where(data.source == data.target, data.controls.membership, 1)
        factor *= data.survey_weight / data.population_weight
        return self.with_values(
            data=replace(data, sample_weight=data.survey_weight * factor),
            nuisances=replace(nuisances, own_propensity=nuisances.own_propensity * factor),
            value=self.own_effect + (self.value - self.own_effect) / factor,
        )

    def clusters(self, rows: np.ndarray) -> np.ndarray:
        """The independent unit that each of `rows` belongs to."""
        return rows if self.data.groups is None else self.data.groups[rows]
