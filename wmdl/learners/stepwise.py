"""Stepwise least squares on a Gram matrix, by the sweep operator."""

import numpy as np
from scipy.linalg.blas import dger

from wmdl.learners.ties import precedence

MAX_TERMS = 50
MIN_NOVELTY = 1e-4  # of a term's sum of squares that the model must not yet span
OVERSHOOT = 0.2
MIN_GAIN = 0.05  # keeps rounding from swapping equal terms for ever


def select(
    gram: np.ndarray,
    n_start: int,
    cost: np.ndarray,
    n_rows: int,
    noise_per_error: float,
    min_noise: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the terms that lower the squared error by more than `cost` noise levels.

    `gram` holds the terms, with the constant first, and last the response; it is overwritten.
    The search starts from the first `n_start` terms. Returns a mask and the coefficients.
    """
    pivots, pulls = gram.diagonal()[:-1], gram[-1, :-1]
    floor = MIN_NOVELTY * pivots
    side = np.ones(len(cost))  # -1 for terms in the model, whose pivots are negative too

    def sweep(j: int) -> None:
        pivot, row = float(gram[j, j]), gram[j].copy()
        dger(-1 / pivot, row, row, 1, 1, gram.T, 1, 1, 1)  # in place
        gram[j] = gram[:, j] = row / abs(pivot)
        gram[j, j] = -1 / pivot
        side[j] = -side[j]

    count, limit, order = 0, min(MAX_TERMS, n_rows // 4), precedence(len(cost))
    for j in range(n_start):
        if pivots[j] > floor[j]:
            sweep(j)
            count += 1
    # Going too far and then back lets terms that only pay together replace a near miss.
    for factor in (OVERSHOOT, 1):
        price = factor * cost * side
        price[0] = np.inf
        for _ in range(len(cost)):
            error = float(gram[-1, -1]) * n_rows / (n_rows - count)
            gain = pulls * pulls / (pivots * max(noise_per_error * error, min_noise) + 1e-300)
            gain = gain * order - price
            gain[(pivots <= (floor if count < limit else np.inf)) & (side > 0)] = 0
            best = gain.argmax()
            if gain[best] <= MIN_GAIN:
                break
            count += int(side[best])
            price[best] = -price[best]
            sweep(best)
    return side < 0, pulls[side < 0]
