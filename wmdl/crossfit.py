"""The one place that makes folds and out-of-fold predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from wmdl.data.dataset import Dataset
from wmdl.data.thinning import spread
from wmdl.exceptions import DataError
from wmdl.learners import CHUNK, Model
from wmdl.learners.adapter import fit_learner
from wmdl.parallel import in_threads

IN_SAMPLE_FOLDS = 3  # With n_folds=1, variances still come from a held-out third of the rows.


def make_folds(data: Dataset, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Deal rows (or whole clusters) into folds, evenly within each source and arm.

    With fewer units than folds, the last folds stay empty.
    """
    unit = np.arange(len(data.y))
    if data.groups is not None:
        # A source that lies in one cluster is split, or nothing could be learnt about it.
        whole = np.array([np.ptp(data.groups[rows]) == 0 for rows in data.source_rows])
        unit = np.where(whole[data.source], len(unit) + unit, data.groups)
    first_rows = rng.permutation(np.unique(unit, return_index=True)[1])
    source = data.source[first_rows]
    # Order strata by chance, not by label, so that relabelling changes no fold.
    cell = _by_appearance(2 * source + (data.arm[first_rows] > 0))
    dealt = first_rows[np.lexsort((cell, _by_appearance(source)))]
    fold_of_unit = np.empty(unit.max() + 1, dtype=np.int32)
    fold_of_unit[unit[dealt]] = np.arange(len(dealt)) % n_folds
    return fold_of_unit[unit]


def _by_appearance(codes: np.ndarray) -> np.ndarray:
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first[codes]


@dataclass(frozen=True)
class CrossFit:
    """For each fold, a model that was trained without it. Called, it averages them."""

    models: dict[int, Model]
    halved: bool = False  # There are two models, for the even and for the odd folds.

    @classmethod
    def fit(
        cls,
        fit_rows: Callable[[np.ndarray], Model],
        fold: np.ndarray,
        train: np.ndarray,
        limit: int | None = None,
        halved: bool = False,
        n_jobs: int = 1,
    ) -> Self:
        """Call `fit_rows` for each fold with the `train` rows of the others, at most `limit`."""
        halved = halved and bool(np.ptp(fold[train] & 1))
        fold = fold & 1 if halved else fold
        folds = _present(fold)

        def fit_without(k: int) -> Model:
            others = train & (fold != k)
            # A tiny source, or an arm in one cluster, has no other fold to learn from.
            rows = np.flatnonzero(others if others.any() else train)
            return fit_rows(rows[spread(len(rows), limit or len(rows))])

        return cls(dict(zip(folds, in_threads(fit_without, folds, n_jobs), strict=True)), halved)

    def out_of_fold(self, X: np.ndarray, fold: np.ndarray, n_jobs: int = 1) -> np.ndarray:
        """Predict each row with a model that did not see its fold."""
        fold, prediction = fold & 1 if self.halved else fold, np.empty(len(X))

        def fill(k: int) -> None:
            unseen, rows = self.models.get(k, self), np.flatnonzero(fold == k)
            for start in range(0, len(rows), CHUNK):
                chunk = rows[start : start + CHUNK]
                prediction[chunk] = unseen(X.take(chunk, axis=0))

        in_threads(fill, _present(fold), n_jobs)
        return prediction

    def __call__(self, X: np.ndarray) -> np.ndarray:
        total = sum((model(X) for model in self.models.values()), np.zeros(len(X)))
        return total / len(self.models)


def _present(fold: np.ndarray) -> list[int]:
    return np.flatnonzero(np.bincount(fold)).tolist()


@dataclass(frozen=True)
class Setting:
    """What every stage of one fit shares: the data, their folds, the seed and the threads."""

    data: Dataset
    fold: np.ndarray
    in_sample: bool  # The user's learners predict the rows that they were trained on.
    seed: int
    n_jobs: int
    other_folds: tuple[np.ndarray, ...] = ()  # of the repeats, if cross-fitting is repeated

    @classmethod
    def deal(cls, data: Dataset, n_folds: int, n_repeats: int, seed: int, n_jobs: int) -> Self:
        """Split the data into folds."""
        count = IN_SAMPLE_FOLDS if n_folds == 1 else n_folds
        rng = np.random.default_rng(seed)
        fold, *others = (make_folds(data, count, rng) for _ in range(n_repeats))
        if fold.max() + 1 < count:
            raise DataError(
                "Cross-fitting needs at least {needed} {units}; got {found}.",
                needed=count,
                units="rows" if data.groups is None else "groups",
                found=fold.max() + 1,
            )
        return cls(data, fold, n_folds == 1, seed, n_jobs, tuple(others))

    def repeats(self) -> list[Setting]:
        """One setting for each split into folds."""
        return [replace(self, fold=fold, other_folds=()) for fold in (self.fold, *self.other_folds)]

    @cached_property
    def fenced(self) -> Setting:
        """The setting of the built-in models, which see no wild values."""
        return replace(self, data=self.data.fenced)

    def cross_fit(
        self,
        learner: BaseEstimator,
        X: np.ndarray,
        y: np.ndarray,
        fold: np.ndarray,
        train: np.ndarray | None = None,
        **columns: np.ndarray | None,
    ) -> CrossFit:
        """Cross-fit the user's learner. `columns` are further arguments of `fit_learner`."""

        def fit(rows: np.ndarray) -> Model:
            extras = {name: given[rows] for name, given in columns.items() if given is not None}
            return fit_learner(learner, self.seed, X[rows], y[rows], **extras)

        train = np.ones(len(y), dtype=bool) if train is None else train
        return CrossFit.fit(fit, 0 * fold if self.in_sample else fold, train)

    def cross_predict(
        self,
        learner: BaseEstimator,
        X: np.ndarray,
        y: np.ndarray,
        fold: np.ndarray,
        train: np.ndarray | None = None,
        **columns: np.ndarray | None,
    ) -> np.ndarray:
        """Predict every row from the `train` rows of the other folds, or of all if in sample."""
        fit = self.cross_fit(learner, X, y, fold, train, **columns)
        return fit(X) if self.in_sample else fit.out_of_fold(X, fold)
