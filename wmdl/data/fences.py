"""Pull in wild covariate values, such as a 9999 code, before the default learners scale them."""

from dataclasses import replace

import numpy as np

from wmdl.crossfit import spread
from wmdl.data.dataset import Dataset

WILD = 20  # widths of a column's central range, beyond it
SAMPLE_ROWS = 5_000


def find_fences(X: np.ndarray) -> np.ndarray:
    """The least and greatest value to allow in each column, as two rows."""
    fences = np.tile([[-np.inf], [np.inf]], X.shape[1])
    least, greatest = X.min(axis=0), X.max(axis=0)
    for j, column in enumerate(X[spread(len(X), SAMPLE_ROWS)].T):
        # Distinct values, so that neither a frequent code nor a mass of zeros sets the range.
        values = np.unique(column)
        tenth = -(-len(values) // 10)
        central = values[tenth:-tenth]
        if len(central) < 2:
            continue
        width = central[-1] - central[0]
        low, high = central[0] - WILD * width, central[-1] + WILD * width
        # Wild values stay just apart from the others, so that a step can still single them out.
        if least[j] < low:
            low = X[X[:, j] >= low, j].min() - width / 10
        if greatest[j] > high:
            high = X[X[:, j] <= high, j].max() + width / 10
        fences[:, j] = low, high
    return fences


def within(X: np.ndarray, fences: np.ndarray) -> np.ndarray:
    """X with its values inside the fences; not a copy, if they were."""
    return X.clip(*fences) if (fences[0] > X).any() or (fences[1] < X).any() else X


def fenced(data: Dataset, fences: np.ndarray) -> Dataset:
    """The data with X inside `fences`, and each source's Z inside its own."""
    return replace(
        data,
        X=within(data.X, fences),
        Z=[within(Z, find_fences(Z)) for Z in data.Z],
        X_target=None if data.X_target is None else within(data.X_target, fences),
    )
