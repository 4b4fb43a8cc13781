"""Folds, and the fitting of one model a fold."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, clone
from threadpoolctl import ThreadpoolController

from wmdl.data.dataset import Dataset
from wmdl.data.thinning import spread as spread

T = TypeVar("T")
Model = Callable[[np.ndarray], np.ndarray]
CHUNK = 16_384  # rows predicted at once, so that their features stay in the cache
_thread_pools = cache(ThreadpoolController)


def make_folds(data: Dataset, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Deal rows (or whole clusters) into folds, evenly within each source and arm."""
    unit = np.arange(len(data.y))
    if data.groups is not None:
        # A source that lies in one cluster is split, or nothing could be learnt about it.
        whole = np.array([np.ptp(data.groups[rows]) == 0 for rows in data.source_rows])
        unit = np.where(whole[data.source], len(unit) + unit, data.groups)
    first_rows = rng.permutation(np.unique(unit, return_index=True)[1])
    if len(first_rows) < n_folds:
        units = "rows" if data.groups is None else "groups"
        raise ValueError(f"Cross-fitting needs at least {n_folds} {units}; got {len(first_rows)}.")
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


def in_threads(work: Callable[[Any], T], items: Iterable[Any], n_jobs: int) -> list[T]:
    """Map `work` over `items`; NumPy and LightGBM release the interpreter lock."""
    if n_jobs == 1:
        return [work(item) for item in items]
    results: list[T] = Parallel(n_jobs, require="sharedmem")(map(delayed(work), items))
    return results


def one_blas_thread() -> AbstractContextManager[Any]:
    """Our matrices are small, and sums must not depend on the number of cores."""
    context: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return context


def seeded(learner: BaseEstimator, seed: int) -> Any:
    """A clone whose unset `random_state` parameters, nested ones too, are `seed`."""
    unset = {
        name: seed
        for name, value in learner.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    }
    return clone(learner).set_params(**unset)


@dataclass(frozen=True)
class CrossFit:
    """For each fold, a model that was trained without it. Called, it averages them."""

    models: dict[int, Model]
    halved: bool = False  # two models, for the even and for the odd folds

    @classmethod
    def fit(
        cls,
        fit_rows: Callable[[np.ndarray], Model],
        fold: np.ndarray,
        limit: int | None = None,
        halved: bool = False,
        n_jobs: int = 1,
    ) -> "CrossFit":
        """Call `fit_rows` with each model's training rows, thinned to at most `limit`."""
        halved = halved and bool(np.ptp(fold & 1))
        fold = fold & 1 if halved else fold
        folds = np.flatnonzero(np.bincount(fold)).tolist()

        def fit_without(k: int) -> Model:
            rows = np.flatnonzero(fold != k) if len(folds) > 1 else np.arange(len(fold))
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

        in_threads(fill, np.flatnonzero(np.bincount(fold)).tolist(), n_jobs)
        return prediction

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return sum((model(X) for model in self.models.values()), np.zeros(len(X))) / len(
            self.models
        )
