"""One tree of a generalized random forest (Athey, Tibshirani and Wager, 2019, Algorithm 2).

The loops are compiled by Numba, and each column is sorted once a forest, not once a node.
"""

import numpy as np
from numba import njit

MIN_LEAF_ROWS = 5  # grf's min.node.size
MIN_CHILD_SHARE = 0.05  # grf's alpha


@njit(cache=True)
def leaves(
    X: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    treatment: np.ndarray,
    splitting: np.ndarray,
    estimating: np.ndarray,
    n_candidates: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Grow a tree, and return the number of the leaf of each row of X.

    Parameters
    ----------
    X : ndarray of shape (n + m, p)
        The training rows, then any others.
    order : ndarray of shape (p, k)
        The tree's sample of the training rows, sorted by each column. It is overwritten.
    y, treatment : ndarray of shape (n,)
        A constant treatment gives a regression tree.
    splitting, estimating : boolean ndarray of shape (n,)
        The rows that choose the splits, and those that will give the leaves their values.
        Each leaf has enough of both.
    n_candidates : int
        The number of random columns that a split may choose from.
    rng : Generator
    """
    size = 2 * order.shape[1] + 1
    column, left_child = np.zeros(size, np.int64), np.zeros(size, np.int64)
    threshold, label = np.zeros(size), np.zeros(len(y))
    candidates = np.arange(len(order))
    # A node's rows are one stretch of each row of `order`. The loop visits what it appends.
    nodes = [(0, order.shape[1])]
    for node, (start, end) in enumerate(nodes):
        if end - start < 2 * MIN_LEAF_ROWS:
            continue
        _relabel(label, order[0, start:end], y, treatment, splitting)
        best_gain, best_count = 0.0, 0
        for k in range(n_candidates):
            other = k + int(rng.random() * (len(order) - k))
            candidates[k], candidates[other] = candidates[other], candidates[k]
            j = candidates[k]
            gain, count = _best_cut(X[:, j], order[j, start:end], label, splitting, estimating)
            if gain > best_gain:
                best_gain, best_count, column[node] = gain, count, j
        if best_count:
            x, rows, middle = X[:, column[node]], order[column[node]], start + best_count
            threshold[node] = (x[rows[middle - 1]] + x[rows[middle]]) / 2
            _partition(order[:, start:end], x, x[rows[middle - 1]])
            left_child[node] = len(nodes)
            nodes.append((start, middle))
            nodes.append((middle, end))

    leaf = np.zeros(len(X), np.int64)
    for row in range(len(X)):
        node = 0
        while left_child[node]:
            node = left_child[node] + (X[row, column[node]] > threshold[node])
        leaf[row] = node
    return leaf


@njit(cache=True)
def _relabel(
    label: np.ndarray, rows: np.ndarray, y: np.ndarray, treatment: np.ndarray, splitting: np.ndarray
) -> None:
    """Label each splitting row by its influence on the node's slope of y on the treatment."""
    count = sum_a = sum_y = sum_aa = sum_ay = 0.0
    for row in rows:
        a = splitting[row] * treatment[row]
        count += splitting[row]
        sum_y += splitting[row] * y[row]
        sum_a, sum_aa, sum_ay = sum_a + a, sum_aa + a * a, sum_ay + a * y[row]
    mean_a, mean_y = sum_a / max(count, 1), sum_y / max(count, 1)
    spread = sum_aa - sum_a * mean_a
    slope = (sum_ay - sum_a * mean_y) / spread if spread > 0 else 0.0
    for row in rows:
        a = treatment[row] - mean_a
        residual = y[row] - mean_y - slope * a
        label[row] = splitting[row] * residual * (a if spread > 0 else 1.0)


@njit(cache=True)
def _best_cut(
    x: np.ndarray,
    rows: np.ndarray,
    label: np.ndarray,
    splitting: np.ndarray,
    estimating: np.ndarray,
) -> tuple[float, int]:
    """The largest fall in the squares of labels that sum to 0, and how many rows then go left."""
    n_splitting = n_estimating = 0
    for row in rows:
        n_splitting += splitting[row]
        n_estimating += estimating[row]
    least = max(MIN_LEAF_ROWS, MIN_CHILD_SHARE * n_splitting)
    best_gain, best_count, total, left, left_estimating = 0.0, 0, 0.0, 0, 0
    for count in range(1, len(rows)):
        row = rows[count - 1]
        total += label[row]
        left += splitting[row]
        left_estimating += estimating[row]
        if (
            min(left, n_splitting - left) >= least
            and min(left_estimating, n_estimating - left_estimating) >= MIN_LEAF_ROWS
            and x[row] < x[rows[count]]
        ):
            gain = total**2 / (left * (n_splitting - left))
            if gain > best_gain:
                best_gain, best_count = gain, count
    return best_gain, best_count


@njit(cache=True)
def _partition(order: np.ndarray, x: np.ndarray, last_left: float) -> None:
    """Move the rows with x up to `last_left` to the front, keeping each side sorted."""
    right = np.empty(order.shape[1], order.dtype)
    for rows in order:
        n_left = n_right = 0
        for row in rows:
            # Writing to both sides spares the processor a branch that it cannot predict.
            rows[n_left] = right[n_right] = row
            goes_left = x[row] <= last_left
            n_left += goes_left
            n_right += not goes_left
        for k in range(n_right):
            rows[n_left + k] = right[k]
