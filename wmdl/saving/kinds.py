"""The kinds of function that a model file is made of.

The names of the kinds, their fields and their meanings are the file format, which docs/saving.md
describes. None may ever change; a predictor that needs more gets a new kind.

A function takes a matrix and each row's source, and gives one number a row. Source -1 is the
population of all rows together, so it has the last row of any table by source.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from scipy.special import expit

from wmdl.arrays import split_by
from wmdl.learners import factors, ridge
from wmdl.learners.kernel import similarity
from wmdl.learners.relevance import Scaler
from wmdl.learners.search import products

Floats = Annotated[np.ndarray, np.float64]
Singles = Annotated[np.ndarray, np.float32]
Integers = Annotated[np.ndarray, np.intp]

POPULATION = -1
CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.positive,
    "one": np.ones_like,
    "exp": np.exp,
    "logistic_slope": lambda value: expit(value) * expit(-value),
}
SHAPES = {
    "constant": factors.CONSTANT,
    "linear": factors.LINEAR,
    "above": factors.ABOVE,
    "below": factors.BELOW,
    "rise": factors.RISE,
    "fall": factors.FALL,
    "bump": factors.BUMP,
    "wave": factors.WAVE,
}


class Function:
    """One number for each row of a matrix."""

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True)
class Value(Function):
    """A column as it is; -1 is the last."""

    column: int

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return X[:, self.column]


@dataclass(frozen=True)
class Linear(Function):
    """A linear function of the first columns, as many as there are coefficients."""

    intercept: float
    coef: Floats

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return ridge.Linear(self.intercept, self.coef)(X[:, : len(self.coef)])


@dataclass(frozen=True)
class LinearBySource(Function):
    """The same, with one row of the table a source: its intercept, then its coefficients."""

    table: Floats

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        own = self.table[source]
        return own[:, 0] + np.einsum("ij,ij->i", own[:, 1:], X[:, : own.shape[1] - 1])


@dataclass(frozen=True)
class Lookup(Function):
    """The value at the position that a column holds; -1 is the last."""

    column: int
    values: Floats

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return self.values[X[:, self.column].astype(int)]


@dataclass(frozen=True)
class Splines(Function):
    """A weighted sum of terms. Each is a product of three factors, given by their positions."""

    shapes: list[str]
    columns: Integers
    knots: Singles
    terms: Integers
    coef: Floats

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        kinds = np.array([SHAPES[shape] for shape in self.shapes])
        order = np.argsort(kinds, kind="stable")
        values = factors.Factors(kinds[order], self.columns[order], self.knots[order]).evaluate(X.T)
        return self.coef @ products(values, np.argsort(order)[self.terms])


@dataclass(frozen=True)
class Kernel(Function):
    """A weighted sum of Gaussian bumps in `metric @ x`, with one row of `centres` a bump."""

    metric: Floats
    centres: Floats
    intercept: float
    coef: Floats

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return self.coef @ similarity(self.centres.T, self.metric @ X.T) + self.intercept


@dataclass(frozen=True)
class Tree(Function):
    """Splits that send a row left if its value is at most the threshold.

    Nodes are numbered with the leaves first, then the splits, each after its children.
    """

    leaves: Floats
    columns: Integers
    thresholds: Floats
    left: Integers
    right: Integers

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        nodes = dict(enumerate(self.leaves))
        splits = zip(self.columns, self.thresholds, self.left, self.right, strict=True)
        for node, (column, threshold, left, right) in enumerate(splits, len(nodes)):
            nodes[node] = np.where(X[:, column] <= threshold, nodes.pop(left), nodes.pop(right))
        [root] = nodes.values()
        return np.full(len(X), root)


@dataclass(frozen=True)
class Sum(Function):
    """A weighted sum of functions."""

    weights: Floats
    terms: list[Function]

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        parts = zip(self.weights, self.terms, strict=True)
        return sum((weight * term(X, source) for weight, term in parts), np.zeros(len(X)))


@dataclass(frozen=True)
class Product(Function):
    """A product of functions."""

    terms: list[Function]

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return np.prod([term(X, source) for term in self.terms], axis=0)


@dataclass(frozen=True)
class Curve(Function):
    """One of the `CURVES`, at a function's value held between two limits."""

    curve: str
    low: float
    high: float
    of: Function

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return CURVES[self.curve](self.of(X, source).clip(self.low, self.high))


@dataclass(frozen=True)
class BySource(Function):
    """A function of its own for each of the listed sources, and one for all others."""

    sources: Integers
    cases: list[Function]
    otherwise: Function

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        place = pd.Index(self.sources).get_indexer(source) + 1
        values, functions = np.empty(len(X)), [self.otherwise, *self.cases]
        for function, rows in zip(functions, split_by(place), strict=False):
            if len(rows):
                values[rows] = function(X[rows], source[rows])
        return values


@dataclass(frozen=True)
class Fenced(Function):
    """A function of the first columns, each held between its two limits."""

    low: Floats
    high: Floats
    of: Function

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return self.of(X[:, : len(self.low)].clip(self.low, self.high), source)


@dataclass(frozen=True)
class Standardised(Function):
    """A function of some columns' standard scores, within limits and in single precision."""

    columns: Integers
    mean: Floats
    scale: Floats
    low: Floats
    high: Floats
    of: Function

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        scaler = Scaler(self.columns, self.mean, self.scale, self.low, self.high)
        return self.of(scaler(X).T, source)


@dataclass(frozen=True)
class Extended(Function):
    """A function of the matrix with one more column, which another function gives."""

    column: Function
    of: Function

    def __call__(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        return self.of(np.column_stack([X, self.column(X, source)]), source)


KINDS: dict[str, type[Function]] = {
    "value": Value,
    "linear": Linear,
    "linear_by_source": LinearBySource,
    "lookup": Lookup,
    "splines": Splines,
    "kernel": Kernel,
    "tree": Tree,
    "sum": Sum,
    "product": Product,
    "curve": Curve,
    "by_source": BySource,
    "fenced": Fenced,
    "standardised": Standardised,
    "extended": Extended,
}
