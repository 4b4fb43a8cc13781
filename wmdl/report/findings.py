"""Everything that a summary or a report shows."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from wmdl.data.columns import is_categorical
from wmdl.exceptions import NotEstimableError, OverlapWarning
from wmdl.inference import Calibration, Effect, HomogeneityTest, Targeting
from wmdl.inference.averages import average_effect, source_effects
from wmdl.inference.calibration import calibration
from wmdl.inference.curve import effect_curve
from wmdl.inference.diagnostics import diagnostics
from wmdl.inference.groups import group_effects
from wmdl.inference.homogeneity import homogeneity_test
from wmdl.inference.scores import Scores
from wmdl.inference.targeting import targeting_curve

T = TypeVar("T")
MIN_VALUES_FOR_A_CURVE = 8  # fewer read better as groups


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
class Findings:
    """A fit's results. One that is None or absent has its reason in `not_estimable`."""

    fusion: str
    level: float
    target_source: Any
    assumes_homogeneity: bool  # whether the average effect may rest on the sources' agreement
    rows_used: int
    clusters: int | None
    average_effect: Effect | None
    source_effects: pd.DataFrame | None
    homogeneity: HomogeneityTest | None
    diagnostics: pd.DataFrame
    group_effects: dict[str, pd.DataFrame]
    effect_curves: dict[str, pd.DataFrame]
    calibration: Calibration | None
    targeting: Targeting | None
    not_estimable: dict[str, str]
    run: Run | None = None

    def homogeneity_verdict(self) -> str:
        """The test's result, and what it means for the average effect."""
        test = self.homogeneity
        if test and test.p_value <= test.alpha and self.assumes_homogeneity and self.average_effect:
            return f"{test} The average effect above assumes that they do not."
        return str(test)

    def source_notes(self) -> list[tuple[list[Any], str]]:
        """Each distinct note of the diagnostics with its sources, those with no weight first."""
        table = self.diagnostics
        noted = table[table["note"] != ""].sort_values("weight_share", kind="stable")
        return [(list(rows.index), note) for note, rows in noted.groupby("note", sort=False)]


def collect_findings(
    scores: Scores,
    level: float,
    *,
    trim: bool = False,
    among: str | None = None,
    by: Iterable[str] = (),
) -> Findings:
    """Ask every question of a fit, with the effect along or within each column of `by`."""
    data = scores.data
    reasons: dict[str, str] = {}

    def attempt(name: str, question: Callable[..., T], *arguments: Any) -> T | None:
        try:
            # Each result carries its own note of any lack of overlap.
            with warnings.catch_warnings(action="ignore", category=OverlapWarning):
                return question(scores, *arguments)
        except NotEstimableError as error:
            reasons[name] = error.message
            return None

    average = attempt("average_effect", average_effect, None, level, trim, among)
    groups: dict[str, pd.DataFrame] = {}
    curves: dict[str, pd.DataFrame] = {}
    for name in by:
        column = data.frame[name]
        smooth = not is_categorical(column) and column.nunique() >= MIN_VALUES_FOR_A_CURVE
        question, tables = (effect_curve, curves) if smooth else (group_effects, groups)
        table = attempt(f"effect by {name}", question, name, None, None, level, trim)
        if table is not None:
            tables[name] = table.rename_axis("value" if smooth else "group")
    return Findings(
        fusion=scores.fusion,
        level=level,
        target_source=None if data.target is None else data.labels[data.target],
        assumes_homogeneity=scores.pooled or data.X_target is not None,
        rows_used=len(data.y),
        clusters=None if data.groups is None else int(data.groups.max()) + 1,
        average_effect=average,
        source_effects=attempt("source_effects", source_effects, level),
        homogeneity=attempt("homogeneity", homogeneity_test, round(1 - level, 12)),
        diagnostics=diagnostics(scores),
        group_effects=groups,
        effect_curves=curves,
        calibration=attempt("calibration", calibration, 5, None, level, trim),
        targeting=attempt("targeting", targeting_curve, None, level, trim),
        not_estimable=reasons,
    )
