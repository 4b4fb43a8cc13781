"""The causal forest of Athey, Tibshirani and Wager (2019), on the pooled rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.forest_tree import leaves
from wmdl_study.experiments.methods.pooled import pooled_features


@dataclass(frozen=True)
class CausalForest:
    """An honest forest, on a treatment and outcome centred out of bag, as R's grf does.

    Parameters
    ----------
    n_trees : int
        Each grows on half of the rows. The two centring forests have half as many trees.
    max_features : float
        The share of the predictors that each split may choose from.
    with_source : bool
    """

    n_trees: int
    max_features: float
    with_source: bool = False

    def __post_init__(self) -> None:
        if self.n_trees < 2 or not 0 < self.max_features <= 1:
            raise ValueError(f"Need n_trees >= 2 and 0 < max_features <= 1; got {self}.")

    def __call__(self, task: Task) -> Estimate:
        X, X_test = pooled_features(task, self.with_source)
        rng, n = np.random.default_rng(task.seed), len(X)
        a, y = (self._centred(X, values, rng) for values in (task.data.treatment, task.data.y))
        # The forest's weighted means of these four give the local slope of y on a.
        moments, means = (a, y, a * a, a * y), np.zeros((4, len(X_test)))
        for leaf, rows in self._trees(np.vstack([X, X_test]), y, a, rng, honest=True):
            for mean, values in zip(means, moments, strict=True):
                mean += _leaf_means(values, leaf, rows)[n:] / self.n_trees
        mean_a, mean_y, mean_aa, mean_ay = means
        return Estimate((mean_ay - mean_a * mean_y) / (mean_aa - mean_a**2) / 2)

    def _centred(self, X: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each value minus its prediction by the regression trees that did not see it."""
        values = values - values.mean()
        total, count = np.zeros((2, len(X)))
        for leaf, rows in self._trees(X, values, np.zeros(len(X)), rng, honest=False):
            total += ~rows * _leaf_means(values, leaf, rows)
            count += ~rows
        return values - total / count.clip(1)

    def _trees(
        self, X: np.ndarray, y: np.ndarray, a: np.ndarray, rng: np.random.Generator, honest: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each tree, the leaf of each row of X, and which training rows fill the leaves."""
        X = np.ascontiguousarray(X, dtype=float)
        order = np.argsort(X[: len(y)].T, axis=1, kind="stable")
        n_candidates = max(1, int(self.max_features * X.shape[1]))
        for _ in range(self.n_trees if honest else self.n_trees // 2):
            quarter = rng.permutation(len(y)) % 4
            drawn = quarter < 2
            splitting, estimating = (quarter == 0, quarter == 1) if honest else (drawn, drawn)
            sample = order[drawn[order]].reshape(len(order), -1)
            yield leaves(X, sample, y, a, splitting, estimating, n_candidates, rng), estimating


def _leaf_means(values: np.ndarray, leaf: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The mean of `values` over the marked training rows in each row's leaf."""
    own = leaf[: len(rows)]
    return (np.bincount(own, values * rows) / np.bincount(own, rows).clip(1))[leaf]
