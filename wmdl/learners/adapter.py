"""Check, seed and fit any scikit-learn estimator that the user gives as a learner."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from wmdl.learners import Model
from wmdl.learners.ridge import Linear


@dataclass(frozen=True)
class Fitted:
    """A fitted scikit-learn estimator as a function. A classifier gives P(1)."""

    learner: Any

    def __call__(self, X: np.ndarray) -> np.ndarray:
        if is_classifier(self.learner):
            return np.asarray(self.learner.predict_proba(X)[:, 1], dtype=float)
        return np.asarray(self.learner.predict(X), dtype=float).reshape(len(X))


def check_learner(name: str, learner: Any) -> None:
    """Refuse, before any work, what cannot play the role of the parameter `name`."""
    if isinstance(learner, type) or not all(hasattr(learner, m) for m in ("fit", "get_params")):
        raise TypeError(f"{name} must be a scikit-learn estimator or None; got {learner!r}.")
    if is_classifier(learner) and not hasattr(learner, "predict_proba"):
        raise TypeError(f"{name} must give probabilities, but {learner!r} has no predict_proba.")
    may_weigh = _forwards_parameters(_final_estimator(learner)[1])
    if name == "effect_learner" and not (may_weigh or asks_for(learner, "sample_weight")):
        raise TypeError(f"{name} must accept sample_weight in fit; {learner!r} does not.")


def asks_for(learner: BaseEstimator, name: str) -> bool:
    """Whether the estimator at the end of any pipelines and searches has this fit parameter."""
    return bool(has_fit_parameter(_final_estimator(learner)[1], name))


def fit_learner(
    learner: BaseEstimator,
    seed: int,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray | None = None,
    **offered: np.ndarray,
) -> Model:
    """Fit a seeded clone. With nothing to learn from, return a constant.

    The weight, and each of `offered` that it asks for, reach the estimator at the end of any
    pipelines and searches.
    """
    if is_classifier(learner):
        if not np.isin(y, (0, 1)).all():
            raise ValueError(f"{learner!r} is a classifier, but its target is not 0/1.")
        if len(np.unique(y)) < 2:
            return Linear((y.sum() + 0.5) / (len(y) + 1), np.zeros(X.shape[1]))
        y = y.astype(int)
    elif len(y) < 2:
        return Linear(float(y.sum()), np.zeros(X.shape[1]))
    model = clone(learner)
    _seed(model, seed)
    prefix = _final_estimator(model)[0]
    extras = {name: values for name, values in offered.items() if asks_for(model, name)}
    if weight is not None:
        extras["sample_weight"] = weight * len(weight) / weight.sum()
    with config_context(enable_metadata_routing=False):
        return Fitted(model.fit(X, y, **{prefix + name: v for name, v in extras.items()}))


def _seed(part: Any, seed: int) -> None:
    """Seed all that is unseeded in a clone: estimators, their splitters and their candidates."""
    if isinstance(part, type):
        return
    if getattr(part, "random_state", seed) is None:
        part.random_state = seed
    if hasattr(part, "get_params"):
        part = part.get_params(deep=False)
    if isinstance(part, dict | list | tuple):
        for inner in part.values() if isinstance(part, dict) else part:
            _seed(inner, seed)


def _final_estimator(model: Any) -> tuple[str, Any]:
    """The estimator that does the learning, and the prefix that addresses its fit parameters."""
    if hasattr(model, "steps"):
        step, last = model.steps[-1]
        prefix, final = _final_estimator(last)
        return f"{step}__{prefix}", final
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    passes_on = _forwards_parameters(model) and not has_fit_parameter(model, "sample_weight")
    if inner is not None and passes_on:
        return _final_estimator(inner)
    return "", model


def _forwards_parameters(model: Any) -> bool:
    return any(p.kind == p.VAR_KEYWORD for p in signature(model.fit).parameters.values())
