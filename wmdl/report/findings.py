"""Everything that a summary or a report shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wmdl.data.dataset import Names
from wmdl.inference import Calibration, Effect, HomogeneityTest, Targeting
from wmdl.inference.balance import Balance
from wmdl.inference.between import BetweenSources
from wmdl.inference.importance import VariationTest
from wmdl.inference.policy import Policy
from wmdl.inference.scales import NumberNeeded
from wmdl.inference.sensitivity import Sensitivity


@dataclass(frozen=True)
class Request:
    """How the questions are to be put."""

    level: float = 0.95
    trim: bool = False
    among: str | None = None
    per: str = "row"
    scale: str = "difference"
    cost: float = 0.0
    budget: float | None = None
    depth: int | None = None
    # The covariates to give effects by. If empty, they are chosen; if None, there are none.
    by: Sequence[str] | None = None

    @property
    def alpha(self) -> float:
        return round(1 - self.level, 12)


@dataclass(frozen=True)
class Run:
    """What the command knows beyond the fit: its options, and what it read."""

    version: str
    settings: dict[str, Any]
    treated: str
    control: str
    covariates: list[str]
    source_covariates: list[str]
    not_recorded: dict[str, list[str]]
    source_covariates_note: str
    rows_read: int
    left_out: pd.DataFrame
    warnings: list[str]


@dataclass(frozen=True)
class Outcome:
    """What is compared between the arms."""

    kind: str  # "mean", "probability", "survival" or "restricted_mean"
    horizon: float | None
    better: str
    unknown: int  # rows in which it is missing, or censored before the horizon

    @property
    def is_chance(self) -> bool:
        return self.kind in ("probability", "survival")


@dataclass(frozen=True)
class Heterogeneity:
    """Whether the effect differs between people, and with which covariates."""

    p_value: float
    found: bool
    modifiers: list[str]  # the most important first


@dataclass(frozen=True)
class OnScale:
    """The effects of sources and groups on the scale that was asked for."""

    sources: pd.DataFrame | None
    all_sources: Effect | None
    groups: dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Findings:
    """A fit's results. One that is None has its reason in `not_estimable`, or does not apply."""

    request: Request
    names: Names
    outcome: Outcome
    fusion: str
    level: float
    target_source: Any
    controls_source: Any
    assumes_homogeneity: bool  # whether the average effect may rest on the sources' agreement
    weighted: bool  # by survey weights
    rows_used: int
    clusters: int | None
    average_effect: Effect | None
    arm_means: pd.DataFrame | None
    ratio: Effect | None
    odds_ratio: Effect | None
    number_needed_to_treat: NumberNeeded | None
    effect_per: dict[str, Effect]  # in the average row and the average cluster
    compare_fusion: pd.DataFrame | None
    check_controls: Effect | None
    source_shares: pd.Series | None  # of the average effect's weight
    heterogeneity: Heterogeneity | None
    variation: VariationTest | None
    importance: pd.DataFrame | None
    group_effects: dict[str, pd.DataFrame]
    effect_curves: dict[str, pd.DataFrame]
    calibration: Calibration | None
    targeting: Targeting | None
    policy: Policy | None
    source_effects: pd.DataFrame | None
    on_scale: OnScale
    homogeneity: HomogeneityTest | None
    between_sources: BetweenSources | None
    balance: Balance | None
    sensitivity: Sensitivity | None
    diagnostics: pd.DataFrame
    not_estimable: dict[str, str]
    run: Run | None = None
