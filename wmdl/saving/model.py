"""A predictor that needs none of the training data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wmdl.data.encoding import CategoryCode, Encoding
from wmdl.data.frames import check_same_index
from wmdl.data.sources import find_sources
from wmdl.learners import CHUNK
from wmdl.parallel import one_blas_thread
from wmdl.saving.columns import Column
from wmdl.saving.kinds import Function, Integers


@dataclass(frozen=True)
class Sources:
    """The sources' labels, and the position of the target among them or `POPULATION`."""

    labels: list[str]
    target: int
    target_only: bool

    def of_rows(self, source: Any, n_rows: int) -> np.ndarray:
        """Each row's position, from one label, one a row, or None for the target."""
        if source is None:
            return np.full(n_rows, self.target)
        positions = find_sources(pd.Index(self.labels), source, n_rows)
        if self.target_only and (positions != self.target).any():
            raise ValueError("fusion='target_only' learns no effect for other sources.")
        return positions


@dataclass(frozen=True, repr=False)
class SavedModel:
    """What `wmdl.load` returns: the predictions of a fitted `WMDL`, without its data.

    Attributes
    ----------
    feature_names : list
        The columns that `predict` needs.
    sources : Sources
        Its `labels` are the values that `source` may take.
    """

    columns: list[Column]
    factors: Integers  # the columns whose levels' positions follow the encoded columns
    sources: Sources
    effect: Function

    @property
    def feature_names(self) -> list[Any]:
        return [column.name for column in self.columns]

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding(pd.Index(self.feature_names), [column.code() for column in self.columns])

    def predict(self, X: Any, source: Any = None) -> np.ndarray:
        """Predict tau, the outcome if treated minus the outcome if not.

        Parameters
        ----------
        X : DataFrame or array of shape (m, p)
            Covariates; a DataFrame's columns are matched by name.
        source : label or array-like of shape (m,), default=None
            The source in which the effect is wanted, or one for each row. None is the target.

        Returns
        -------
        ndarray of shape (m,)
        """
        check_same_index({"X": X, "source": source})
        self.encoding.check(frame := self.encoding.select(X))
        return self.evaluate(self.effect, frame, self.sources.of_rows(source, len(frame)))

    def evaluate(self, function: Function, frame: pd.DataFrame, source: np.ndarray) -> np.ndarray:
        """Apply a function to a table that has just the model's columns, whatever its values."""
        blocks, values = [self.encoding.encode(frame)], np.empty(len(frame))
        for j in self.factors:
            if isinstance(code := self.encoding.codes[j], CategoryCode):
                blocks.append(code.positions(frame.iloc[:, j]))
        with one_blas_thread():
            for start in range(0, len(frame), CHUNK):
                rows = slice(start, start + CHUNK)
                values[rows] = function(np.column_stack([b[rows] for b in blocks]), source[rows])
        return values

    def __repr__(self) -> str:
        return f"<SavedModel of {len(self.columns)} columns in {len(self.sources.labels)} sources>"
