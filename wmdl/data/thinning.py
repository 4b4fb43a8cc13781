"""Bound the cost of a step by giving it only some of the rows."""

import numpy as np


def spread(n_rows: int, limit: int) -> np.ndarray | slice:
    """An index for at most `limit` evenly spaced rows."""
    return slice(None) if n_rows <= limit else np.linspace(0, n_rows - 1, limit).astype(int)


def representative(weight: np.ndarray, limit: int | None = None) -> np.ndarray:
    """Row positions, each about as often as its weight says; each once if the weights are equal.

    This is systematic sampling. It lets quantiles and other rough summaries ignore the weights.
    """
    points = (np.arange(len(weight)) + 0.5) * weight.mean()
    return np.searchsorted(np.cumsum(weight), points[spread(len(weight), limit or len(weight))])
