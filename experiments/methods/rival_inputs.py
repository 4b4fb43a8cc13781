"""A replicate as finite numeric columns, which EconML and the linear learners need."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.impute import SimpleImputer

from wmdl_study.experiments.contract import Task
from wmdl_study.experiments.methods.pooled import complete_covariates


@dataclass(frozen=True)
class Table:
    """Training rows, with missing values replaced by the mean and flagged."""

    X: np.ndarray
    Z: np.ndarray  # unflagged: the source already says which columns are missing
    y: np.ndarray
    treatment: np.ndarray
    source: np.ndarray  # 0 is the target
    X_test: np.ndarray

    @classmethod
    def of(cls, task: Task) -> Self:
        data = task.data
        if data.target is None:
            raise ValueError("This method needs a target source with outcomes; got only X_target.")
        Z = data.X[:, :0] if data.Z is None else SimpleImputer().fit_transform(data.Z)
        others = np.unique(data.source[data.source != data.target])
        source = np.where(data.source == data.target, 0, 1 + np.searchsorted(others, data.source))
        X, X_test = complete_covariates(task)
        return cls(X, Z, data.y, data.treatment, source, X_test)

    @property
    def n_sources(self) -> int:
        return int(self.source.max()) + 1

    @property
    def indicators(self) -> np.ndarray:
        """One column for each source but the last, the target first."""
        return (self.source[:, None] == np.arange(self.n_sources - 1)).astype(float)

    @property
    def controls(self) -> np.ndarray:
        """X, the source and Z."""
        return np.hstack([self.X, self.indicators, self.Z])

    def only(self, source: int) -> Self:
        """One source as a table of its own, with the Z columns that it records."""
        rows = self.source == source
        Z = self.Z[rows]
        return replace(
            self,
            X=self.X[rows],
            Z=Z[:, np.ptp(Z, axis=0) > 0],
            y=self.y[rows],
            treatment=self.treatment[rows],
            source=np.zeros(len(Z), dtype=int),
        )

    def folds(self, seed: int, n_folds: int = 5) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and test rows, stratified by source and arm."""
        shuffle = np.random.default_rng(seed).random(len(self.y))
        fold = np.argsort(np.lexsort((shuffle, self.treatment, self.source))) % n_folds
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
