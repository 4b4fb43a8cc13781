"""Describe a fitted predictor in the kinds of function that a model file may hold.

This is the only part of saving that knows the estimator's classes, and it changes with them.
"""

from collections.abc import Iterable
from functools import singledispatch
from typing import Any

import numpy as np

from wmdl.crossfit import CrossFit
from wmdl.data.encoding import CategoryCode, Encoder
from wmdl.effect.baseline import IDENTITY, LOG, LOGIT, Baseline
from wmdl.effect.default import DefaultPredictor
from wmdl.effect.fit import EffectPredictor
from wmdl.effect.fusion import Layers, TargetBlend
from wmdl.effect.linear import LinearPredictor
from wmdl.learners.boosting import Trees
from wmdl.learners.kernel import Kernel
from wmdl.learners.relevance import Scaler
from wmdl.learners.ridge import Linear
from wmdl.learners.splines import Splines
from wmdl.saving import kinds
from wmdl.saving.columns import Category, Column, Number
from wmdl.saving.kinds import POPULATION, Function
from wmdl.saving.model import SavedModel, Sources
from wmdl.stack import Blend

_SLOPES = {IDENTITY: "one", LOG: "exp", LOGIT: "logistic_slope"}
_SHAPES = {code: name for name, code in kinds.SHAPES.items()}


def saved_model(predictor: EffectPredictor, encoder: Encoder, sources: Sources) -> SavedModel:
    """Translate a predictor with the default last step, and the encoding of its columns."""
    level_effects = dict(zip(encoder.factors, predictor.levels, strict=False))
    shift = kinds.LinearBySource(predictor.shift[:, None])
    terms = [(2.0, _translate(predictor.delta)), (1.0, shift)]
    columns: list[Column] = []
    factors: list[int] = []
    for j, (name, code) in enumerate(zip(encoder.columns.tolist(), encoder.codes, strict=True)):
        if not isinstance(code, CategoryCode):
            columns.append(Number.of(name, code))
            continue
        effects, own = np.zeros(len(code.slots)), level_effects.get(name, [])
        effects[: len(own)] = own
        named = _levels_to_name(code, effects[:-2])
        columns.append(Category.of(name, code, named))
        if effects.any():
            values = effects[np.append(named, [True, True])]
            terms.append((2.0, kinds.Lookup(len(encoder.output_names) + len(factors), values)))
            factors.append(j)
    effect = kinds.Curve("identity", -predictor.limit, predictor.limit, _sum(terms))
    return SavedModel(columns, np.array(factors, dtype=int), sources, effect)


def _levels_to_name(code: CategoryCode, effects: np.ndarray) -> np.ndarray:
    """The levels that predict otherwise than a new one, and those that differ from them in case."""
    distinct = (code.slots[:-2] != code.slots[-1]) | (effects != 0)
    folded = code.levels.str.casefold()
    return np.asarray(folded.isin(folded[distinct]))


def _constant(value: float) -> Function:
    return kinds.Linear(value, np.empty(0))


def _sum(terms: Iterable[tuple[float, Function]]) -> Function:
    used = [(weight, term) for weight, term in terms if weight]
    return kinds.Sum(np.array([weight for weight, _ in used]), [term for _, term in used])


def _plus(*terms: Function) -> Function:
    return _sum((1.0, term) for term in terms)


def _by_source(cases: dict[int, Function], otherwise: Function) -> Function:
    return kinds.BySource(np.array(list(cases), dtype=int), list(cases.values()), otherwise)


def _standardised(scaler: Scaler, of: Function) -> Function:
    return kinds.Standardised(
        scaler.columns, scaler.mean, scaler.scale, scaler.low, scaler.high, of
    )


@singledispatch
def _translate(part: Any) -> Function:
    raise TypeError(f"A model file cannot hold a {type(part).__name__}.")


@_translate.register
def _linear(part: Linear) -> Function:
    return kinds.Linear(part.intercept, np.trim_zeros(part.coef, "b"))


@_translate.register
def _splines(part: Splines) -> Function:
    factors = part.factors
    shapes = [_SHAPES[kind] for kind in factors.kind]
    splines = kinds.Splines(shapes, factors.column, factors.knot, part.terms, part.coef)
    return _standardised(part.scaler, splines)


@_translate.register
def _kernel(part: Kernel) -> Function:
    kernel = kinds.Kernel(part.metric, part.landmarks.T, part.intercept, part.coef)
    return _standardised(part.scaler, kernel)


@_translate.register
def _trees(part: Trees) -> Function:
    # LightGBM's own text is not kept: it holds each column's extremes, and native code parses it.
    trees = part.booster.dump_model()["tree_info"]
    return _standardised(part.scaler, _sum((part.unit, _tree(tree)) for tree in trees))


def _tree(tree: dict[str, Any]) -> Function:
    leaves: list[float] = []
    splits: list[tuple[int, float, int, int]] = []

    def number(node: dict[str, Any]) -> int:
        if "leaf_value" in node:
            leaves.append(node["leaf_value"])
            return len(leaves) - 1
        children = number(node["left_child"]), number(node["right_child"])
        splits.append((node["split_feature"], node["threshold"], *children))
        return int(tree["num_leaves"] + len(splits) - 1)

    number(tree["tree_structure"])
    return kinds.Tree(np.array(leaves), *(np.array([row[k] for row in splits]) for k in range(4)))


@_translate.register
def _cross_fit(part: CrossFit) -> Function:
    return _sum((1 / len(part.models), _translate(model)) for model in part.models.values())


@_translate.register
def _blend(part: Blend) -> Function:
    return _sum((share, _translate(fit)) for share, fit in part.parts)


@_translate.register
def _layers(part: Layers) -> Function:
    shared = _translate(part.shared)
    if part.departures is None:
        return shared
    own = {s: _translate(blend) for s, blend in enumerate(part.departures.blends) if blend.parts}
    own[POPULATION] = _translate(part.mixture)
    levels = kinds.LinearBySource(np.append(part.departures.levels[:, -1], 0)[:, None])
    return kinds.Extended(shared, _plus(kinds.Value(-1), levels, _by_source(own, _constant(0))))


@_translate.register
def _target_blend(part: TargetBlend) -> Function:
    pooled, share = _translate(part.all), part.near_share
    if not share:
        return pooled
    # Scaling by source spares the file a second copy of the pooled model.
    kept = _by_source({part.target: _constant(1 - share)}, _constant(1))
    near = _by_source({part.target: _sum([(share, _translate(part.near))])}, _constant(0))
    return _plus(kinds.Product([kept, pooled]), near)


@_translate.register
def _linear_effect(part: LinearPredictor) -> Function:
    table = part.coefficients.table.copy()
    if part.mixture is not None:
        table[POPULATION] += part.mixture.coef[:-1]
        table[POPULATION, 0] += part.mixture.intercept + POPULATION * part.mixture.coef[-1]
    levels = kinds.LinearBySource(part.baseline.levels[:, None])
    own = _slope(part.baseline, _plus(kinds.Value(-1), levels))
    overall = _plus(_translate(part.overall.trend), _constant(part.overall.levels[0]))
    slope = _by_source({POPULATION: _slope(part.overall, overall)}, own)
    on_link = _standardised(part.scaler, kinds.LinearBySource(np.delete(table, 1, axis=1)))
    additive = kinds.LinearBySource(part.mean_slope * table[:, 1:2])
    return _plus(kinds.Product([slope, on_link]), additive)


def _slope(baseline: Baseline, predictor: Function) -> Function:
    return _sum([(baseline.unit, kinds.Curve(_SLOPES[baseline.link], *baseline.limits, predictor))])


@_translate.register
def _default(part: DefaultPredictor) -> Function:
    parts = _sum((share, _translate(predict)) for share, predict in part.parts if share)
    low, high = part.fences
    return kinds.Fenced(low, high, kinds.Extended(_translate(part.trend), parts))
