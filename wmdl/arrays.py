"""Sums and groupings of rows by integer codes."""

import numpy as np
from scipy import sparse


def indicators(codes: np.ndarray, values: np.ndarray) -> sparse.csr_array:
    """A sparse matrix with a column a code, and in each row its value under its code."""
    n_rows = len(codes)
    return sparse.csr_array((values, codes, np.arange(n_rows + 1)), (n_rows, codes.max() + 1))


def sum_by(codes: np.ndarray, values: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """Sum the rows of `values` that share a code, each times its weight if one is given."""
    return indicators(codes, np.ones(len(codes)) if weight is None else weight).T @ values


def split_by(codes: np.ndarray, n_codes: int = 0) -> list[np.ndarray]:
    """The ascending positions that hold each code."""
    ends = np.cumsum(np.bincount(codes, minlength=n_codes))
    # NumPy sorts 16-bit integers by radix, several times faster.
    small = codes.astype(np.min_scalar_type(len(ends)))
    return np.split(np.argsort(small, kind="stable"), ends[:-1])


def mean_by(codes: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weighted mean of the rows of `values` that share a code, or 0 if they have no weight."""
    total = np.bincount(codes, weight)
    return (sum_by(codes, values, weight).T / np.where(total > 0, total, 1)).T


def effective_weight(weight: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The weights, scaled to sum in each code to its effective number of rows (Kish, 1965)."""
    return weight * mean_by(codes, 1 / weight, np.square(weight))[codes]


def has_both_arms(codes: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """For each code, whether its rows hold both +1 and -1."""
    return np.abs(np.bincount(codes, arm)) < np.bincount(codes)
