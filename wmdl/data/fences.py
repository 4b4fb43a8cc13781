"""Pull in wild values, such as a 9999 code, before the default learners train on them."""

import numpy as np

from wmdl.data.thinning import spread

WILD = 20  # widths of a column's central range, beyond it
SAMPLE_ROWS = 5_000
# An outcome this many times the others' range beyond them all is no part of their tail.
WILD_GAP_IN_RANGES = 5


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


def tame_range(y: np.ndarray) -> tuple[float, float]:
    """The least and greatest outcome, apart from a few that a wide gap cuts off from the rest."""
    values = np.unique(y)
    return -_upper_edge(-values[::-1]), _upper_edge(values)


def _upper_edge(values: np.ndarray) -> float:
    """The last of the ascending values before a wild gap among their top tenth."""
    tenth = -(-len(values) // 10)
    tail = values[-tenth - 1 :]
    ranges = tail[:-1] - values[min(tenth, len(values) // 4)]
    cut = (np.diff(tail) > WILD_GAP_IN_RANGES * ranges) & (ranges > 0)
    return float(tail[cut.argmax()] if cut.any() else values[-1])
