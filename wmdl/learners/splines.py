"""Adaptive regression splines: a sparse sum of products of up to three one-covariate factors.

They are of the family of Friedman's MARS, with steps and smooth shapes besides its hinges.
"""

from dataclasses import dataclass

import numpy as np

from wmdl.data.thinning import spread
from wmdl.learners import CHUNK
from wmdl.learners.factors import Factors
from wmdl.learners.relevance import Scaler
from wmdl.learners.search import Search, products

MIN_SPLINE_ROWS = 60  # With fewer, no term beyond a line ever pays for itself.
SEARCH_ROWS, MAX_SEARCH_ROWS = 10_000, 40_000


@dataclass(frozen=True)
class Splines:
    """A fitted model. A term is three positions in `factors`, padded with the constant, 0."""

    scaler: Scaler
    factors: Factors
    terms: np.ndarray
    coef: np.ndarray

    def basis(self, X: np.ndarray) -> np.ndarray:
        """The terms' values, one row a term. The first is the constant."""
        return products(self.factors.evaluate(self.scaler(X)), self.terms)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        starts = range(0, max(len(X), 1), CHUNK)
        return np.concatenate([self.coef @ self.basis(X[i : i + CHUNK]) for i in starts])


def fit_splines(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, min_noise: float = 0.0
) -> Splines:
    """Choose terms on a part of a large sample, and their coefficients on all.

    `min_noise` is a floor on the variance of y at weight 1, for when that is known.
    """
    rows = spread(len(y), max(SEARCH_ROWS, min(len(y) // 8, MAX_SEARCH_ROWS)))
    scaler = Scaler.of(X[rows])
    search = Search(scaler(X[rows]), y[rows], weight[rows], min_noise)
    search.run()
    used = np.unique(search.terms)
    used = used[np.argsort(search.kind[used], kind="stable")]
    position = np.zeros(search.count, dtype=int)
    position[used] = np.arange(len(used))
    columns, column = np.unique(search.column[used], return_inverse=True)
    factors = Factors(search.kind[used], column, search.knot[used])
    model = Splines(scaler.take(columns), factors, position[search.terms], search.coef)
    if len(y) > SEARCH_ROWS:
        gram, cross = 0.0, 0.0
        for i in range(0, len(y), CHUNK):
            basis = model.basis(X[i : i + CHUNK])
            weighted = basis * weight[i : i + CHUNK]
            gram, cross = gram + weighted @ basis.T, cross + weighted @ y[i : i + CHUNK]
        model.coef[:] = np.linalg.lstsq(gram, cross, rcond=1e-10)[0]
    return model
