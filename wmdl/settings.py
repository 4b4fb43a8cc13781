"""What every stage of one fit shares, and the fitting of the user's own learners."""

from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import has_fit_parameter

from wmdl.crossfit import CrossFit, Model, seeded
from wmdl.data.dataset import Dataset
from wmdl.learners.ridge import Linear
from wmdl.learners.stack import Stack


@dataclass(frozen=True)
class Wrapped:
    """A fitted scikit-learn learner as a function; a classifier gives P(1)."""

    learner: Any

    def __call__(self, X: np.ndarray) -> np.ndarray:
        if is_classifier(self.learner):
            return np.asarray(self.learner.predict_proba(X)[:, 1], dtype=float)
        return np.asarray(self.learner.predict(X), dtype=float).reshape(len(X))


@dataclass(frozen=True)
class Setting:
    """The data, folds and resources of one fit."""

    data: Dataset
    fold: np.ndarray
    in_sample: bool  # the user's nuisance learners predict the rows that they were trained on
    seed: int
    n_jobs: int

    @cached_property
    def fences(self) -> np.ndarray:
        return self.data.fences

    @cached_property
    def _fenced(self) -> "Setting":
        return replace(self, data=self.data.fenced)

    def for_learner(self, learner: BaseEstimator | None) -> "Setting":
        """Our own learners see no wild values; the user's see the data as they are."""
        return self._fenced if is_ours(learner) else self

    def fit_learner(
        self,
        learner: BaseEstimator,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray | None = None,
        **extras: Any,
    ) -> Model:
        """Fit a seeded clone. With nothing to learn from, give a constant."""
        if is_classifier(learner):
            if not np.isin(y, (0, 1)).all():
                raise ValueError(f"{learner!r} is a classifier, but its target is not 0/1.")
            if len(np.unique(y)) < 2:
                return Linear((y.sum() + 0.5) / (len(y) + 1), np.zeros(X.shape[1]))
            y = y.astype(int)
        elif len(y) < 2:
            return Linear(float(y.sum()), np.zeros(X.shape[1]))
        model = seeded(learner, self.seed)
        if weight is not None:
            extras[f"{_last_step(model)[0]}sample_weight"] = weight
        with config_context(enable_metadata_routing=False):
            return Wrapped(model.fit(X, y, **extras))

    def cross_predict(
        self,
        learner: BaseEstimator,
        X: np.ndarray,
        y: np.ndarray,
        fold: np.ndarray,
        train: np.ndarray | None = None,
        outcome: np.ndarray | None = None,
    ) -> np.ndarray:
        """Predict every row from the `train` rows of the other folds, or of all if in-sample."""
        train = np.ones(len(y), dtype=bool) if train is None else train

        def fit(rows: np.ndarray) -> Model:
            if outcome is not None and has_fit_parameter(learner, "outcome"):
                extras = {"outcome": outcome[rows], "n_shared": self.data.X.shape[1]}
                return self.fit_learner(learner, X[rows], y[rows], None, **extras)
            return self.fit_learner(learner, X[rows], y[rows])

        if self.in_sample:
            return fit(train)(X)
        others = {k: train & (fold != k) for k in np.unique(fold).tolist()}
        # A tiny source, or an arm in one cluster, has no other fold to learn from.
        models = {k: fit(rows if rows.any() else train) for k, rows in others.items()}
        return CrossFit(models).out_of_fold(X, fold)

    def own_features(self, source: int) -> np.ndarray:
        """[X, Z_s] for the rows of one source."""
        return np.hstack([self.data.X[self.data.source_rows[source]], self.data.Z[source]])

    def shared_features(self, *extra: np.ndarray) -> np.ndarray:
        """X, the Z columns that sources share (centred, 0 where lacking), and `extra`."""
        data = self.data
        holders = np.bincount(np.concatenate(data.Z_columns).astype(int))
        shared = np.flatnonzero(holders >= min(len(data.labels), max(2, len(data.labels) / 20)))
        Z = np.full((len(data.y), len(shared)), np.nan)
        for rows, values, ids in zip(data.source_rows, data.Z, data.Z_columns, strict=True):
            _, there, here = np.intersect1d(shared, ids, return_indices=True)
            Z[np.ix_(rows, there)] = values[:, here]
        return np.column_stack([data.X, np.nan_to_num(Z - np.nanmean(Z, axis=0)), *extra])


@dataclass(frozen=True)
class Problem:
    """Theorem 4's loss: the sum of weight * (pseudo - delta(X)) ** 2."""

    setting: Setting
    main_effect: np.ndarray
    weight: np.ndarray

    @cached_property
    def pseudo(self) -> np.ndarray:
        data = self.setting.data
        return data.arm * (data.y - self.main_effect)

    @cached_property
    def has_weight(self) -> np.ndarray:
        """For each source, 1 if it has any weight and 0 if not."""
        return np.sign(np.bincount(self.setting.data.source, self.weight))


def is_ours(learner: BaseEstimator | None) -> bool:
    """Whether a learner parameter asks for the default, or for a variant of it."""
    return isinstance(learner, Stack | None)


def check_learner(name: str, learner: Any) -> None:
    """Refuse, before any work, what cannot play the role of the parameter `name`."""
    if isinstance(learner, type) or not all(hasattr(learner, m) for m in ("fit", "get_params")):
        raise TypeError(f"{name} must be a scikit-learn estimator or None; got {learner!r}.")
    if is_classifier(learner) and not hasattr(learner, "predict_proba"):
        raise TypeError(f"{name} must give probabilities, but {learner!r} has no predict_proba.")
    if name == "effect_learner":
        parameters = signature(_last_step(learner)[1].fit).parameters.values()
        if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
            raise TypeError(f"{name} must accept sample_weight in fit; {learner!r} does not.")


def _last_step(model: Any) -> tuple[str, Any]:
    """The end of a pipeline, and the prefix that addresses a fit parameter to it."""
    prefix = ""
    while hasattr(model, "steps"):
        step, model = model.steps[-1]
        prefix += f"{step}__"
    return prefix, model
