"""Put every question to a fit."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical
from wmdl.exceptions import NotEstimableError, OverlapWarning
from wmdl.inference import Calibration, Effect
from wmdl.inference.averages import all_sources_effect, source_shares
from wmdl.inference.importance import VariationTest
from wmdl.inference.scales import NumberNeeded
from wmdl.report.findings import Findings, Heterogeneity, OnScale, Outcome, Request

if TYPE_CHECKING:
    from wmdl.estimator import WMDL

MIN_VALUES_FOR_A_CURVE = 8  # fewer read better as groups
MOST_COVARIATES = 8  # without a list of them; their plots fill a page


@dataclass(frozen=True)
class Asker:
    """Puts questions, and keeps the reason for each that the data cannot answer."""

    reasons: dict[str, str] = field(default_factory=dict)

    def __call__[T](
        self, name: str, question: Callable[..., T], *args: Any, **named: Any
    ) -> T | None:
        try:
            # Each result carries its own note of any lack of overlap.
            with warnings.catch_warnings(action="ignore", category=OverlapWarning):
                return question(*args, **named)
        except NotEstimableError as error:
            self.reasons[name] = error.message
            return None


def collect_findings(model: WMDL, request: Request) -> Findings:
    """Ask every question of a fit."""
    scores, ask, level = model._fitted(), Asker(), request.level
    data, outcome = scores.data, _outcome(model)
    everyone: dict[str, Any] = {"level": level, "trim": request.trim}
    population = everyone | {"among": request.among}
    rule = request.cost, request.budget
    answer = _answer(model, request, outcome, ask)
    variation = ask("variation", model.test_variation, trim=request.trim)
    importance = ask("importance", model.importance, trim=request.trim)
    calibration = ask("calibration", model.calibration, **everyone)
    heterogeneity = _heterogeneity(variation, calibration, importance, request.alpha)
    groups, curves, shown = _by_covariates(model, request, heterogeneity, ask)
    sources = scaled = ask("source_effects", model.source_effects, level=level)
    if request.scale != "difference":
        scaled = ask("sources on scale", model.source_effects, scale=request.scale, level=level)
    together = ask("all_sources", all_sources_effect, scores, level, request.trim, request.scale)
    return Findings(
        request=request,
        names=data.names,
        outcome=outcome,
        fusion=scores.fusion,
        level=level,
        target_source=None if data.target is None else data.labels[data.target],
        controls_source=data.controls and data.controls.label,
        assumes_homogeneity=scores.pooled or data.X_target is not None,
        weighted=data.sample_weight is not None,
        rows_used=len(data.y),
        clusters=None if data.groups is None else int(data.groups.max()) + 1,
        **answer,
        compare_fusion=ask("compare_fusion", model.compare_fusion, **population),
        check_controls=ask("check_controls", model.check_controls, level=level),
        source_shares=ask("source_shares", source_shares, scores, per=request.per, **population),
        heterogeneity=heterogeneity,
        variation=variation,
        importance=importance,
        group_effects=groups,
        effect_curves=curves,
        calibration=calibration,
        targeting=ask("targeting", model.targeting_curve, **everyone),
        policy=ask("policy", model.policy, *rule, depth=request.depth, **everyone),
        source_effects=sources,
        on_scale=OnScale(scaled, together, shown),
        homogeneity=ask("homogeneity", model.test_homogeneity, alpha=request.alpha),
        between_sources=ask("between_sources", model.between_sources, level=level),
        balance=ask("balance", model.balance, among=request.among, trim=request.trim),
        sensitivity=ask("sensitivity", model.sensitivity, **population),
        diagnostics=model.diagnostics(),
        not_estimable=ask.reasons,
    )


def _outcome(model: WMDL) -> Outcome:
    data, better = model.data_, model._parameters_at_fit["better"]
    unknown = int(np.count_nonzero(~data.known))
    if data.follow_up is not None:
        return Outcome(data.follow_up.measure, data.follow_up.horizon, better, unknown)
    kind = "probability" if data.binary and data.outcome_range == (0, 1) else "mean"
    return Outcome(kind, None, better, unknown)


def _answer(model: WMDL, request: Request, outcome: Outcome, ask: Asker) -> dict[str, Any]:
    """The average effect, on each scale that means something for this outcome."""
    data, scores = model.data_, model._fitted()
    terms: dict[str, Any] = {name: getattr(request, name) for name in ("level", "trim", "among")}

    def effect(name: str, scale: str = "difference", per: str = request.per) -> Effect | None:
        return ask(name, model.average_effect, scale=scale, per=per, **terms)

    average = effect("average_effect")
    usual = {"ratio": data.outcome_range[0] >= 0, "odds_ratio": outcome.is_chance}
    units = () if data.groups is None else ("row", "cluster")
    each = {unit: effect(f"effect per {unit}", per=unit) for unit in units}
    return {
        "average_effect": average,
        "arm_means": ask("arm_means", model.arm_means, per=request.per, **terms),
        **{s: effect(s, s) if usual[s] or s == request.scale else None for s in usual},
        "number_needed_to_treat": (
            NumberNeeded.invert(average, scores.benefit_sign)
            if average and outcome.is_chance
            else None
        ),
        "effect_per": {unit: found for unit, found in each.items() if found},
    }


def _heterogeneity(
    variation: VariationTest | None,
    calibration: Calibration | None,
    importance: pd.DataFrame | None,
    alpha: float,
) -> Heterogeneity | None:
    """One test looks along each covariate, and one at the predictions. Bonferroni joins them."""
    p_values = [test.p_value for test in (variation, calibration) if test]
    if not p_values:
        return None
    p_value = min(len(p_values) * min(p_values), 1.0)
    if p_value > alpha or importance is None:
        return Heterogeneity(p_value, p_value <= alpha, [])
    # Covariates that go together can hide each other, so that each shows only alone.
    named = importance.index[importance["p_value"] <= alpha].tolist()
    named = named or importance.index[importance["p_value_alone"] <= alpha].tolist()
    return Heterogeneity(p_value, True, named)


def _by_covariates(
    model: WMDL, request: Request, heterogeneity: Heterogeneity | None, ask: Asker
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """Effects by group and along curves, and the groups to draw.

    Only a modifier is drawn as a curve, since that of another covariate is mostly noise.
    """
    if request.by is None:
        return {}, {}, {}
    frame, terms = model.data_.frame, {"level": request.level, "trim": request.trim}
    modifiers = heterogeneity.modifiers if heterogeneity else []
    shown = list(request.by or modifiers[:MOST_COVARIATES])
    groups: dict[str, pd.DataFrame] = {}
    curves: dict[str, pd.DataFrame] = {}
    for name in request.by or dict.fromkeys([*shown, *frame.columns[:MOST_COVARIATES]]):
        smooth = not is_categorical(frame[name]) and frame[name].nunique() >= MIN_VALUES_FOR_A_CURVE
        question: Callable[..., Any] = model.effect_curve if smooth else model.group_effects
        if (table := ask(f"effect by {name}", question, name, **terms)) is not None:
            (curves if smooth else groups)[name] = table.rename_axis("value" if smooth else "group")
    drawn = {
        name: ask(f"effect by {name}", model.group_effects, name, scale=request.scale, **terms)
        for name in shown
        if not (name in curves and name in modifiers and request.scale == "difference")
    }
    return groups, curves, {n: t.rename_axis("group") for n, t in drawn.items() if t is not None}
