"""Bound the cost of a step by giving it only some of the rows."""

import numpy as np


def spread(n_rows: int, limit: int) -> np.ndarray | slice:
    """An index for at most `limit` evenly spaced rows."""
    return slice(None) if n_rows <= limit else np.linspace(0, n_rows - 1, limit).astype(int)
