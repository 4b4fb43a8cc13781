"""A convex blend of cross-fitted learners, chosen by their out-of-fold error."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from wmdl.crossfit import CrossFit
from wmdl.learners import CHUNK, Model
from wmdl.learners.boosting import fit_boosting, fit_random_trees
from wmdl.learners.kernel import fit_kernel
from wmdl.learners.relevance import has_structure
from wmdl.learners.ridge import Linear, fit_ridge
from wmdl.learners.splines import MIN_SPLINE_ROWS, fit_splines
from wmdl.parallel import in_threads

STACK_FOLDS = 5
MIN_SHARE = 0.03  # a smaller share of a blend is not worth its time at predict


@dataclass(frozen=True)
class Effort:
    """How much of a large sample the flexible learners use."""

    enough_rows: int  # a smaller sample is used whole
    share: float  # of a larger one, for each model

    def rows(self, n_rows: int) -> int:
        return max(self.enough_rows, int(self.share * n_rows))

    def halved(self, n_rows: int) -> bool:
        return n_rows > 2 * self.enough_rows


THOROUGH = Effort(10_000, 1.0)  # the target's effect
# The error of a nuisance only adds to the noise, so a few thousand rows nearly exhaust its gain.
QUICK = Effort(2_400, 0.05)
PER_SOURCE = Effort(1_200, 0.1)


@dataclass(frozen=True)
class Member:
    """A way to fit (X, y, weight), and the sample sizes at which it is worth its time."""

    fit: Callable[[np.ndarray, np.ndarray, np.ndarray], Model]
    min_rows: int
    max_rows: int  # for each fold's model
    flexible: bool = True  # tried only if the rigid members leave some structure
    small_effects_only: bool = False  # not for nuisances, nor past `max_rows`
    refines: bool = False  # fitted to what the blend of the others leaves

    def suits(self, n_rows: int, effort: Effort) -> bool:
        if self.small_effects_only and (effort is not THOROUGH or n_rows > self.max_rows):
            return False
        return min(n_rows, effort.rows(n_rows)) >= self.min_rows

    def cross_fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        fold: np.ndarray,
        effort: Effort,
        n_jobs: int = 1,
    ) -> CrossFit:
        """Fit a model for each fold, on the rows that have weight."""
        n_rows = int(np.count_nonzero(weight))
        limit = min(self.max_rows, effort.rows(n_rows)) if self.flexible else self.max_rows
        return CrossFit.fit(
            lambda rows: self.fit(X.take(rows, axis=0), y[rows], weight[rows]),
            fold,
            weight > 0,
            limit,
            effort.halved(n_rows),
            n_jobs,
        )


def fit_constant(X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Linear:
    return Linear(float(weight @ y / weight.sum()), np.zeros(X.shape[1]))


CONSTANT = Member(fit_constant, 1, 1_000_000, flexible=False)
MEMBERS = {
    "ridge": Member(fit_ridge, 16, 500_000, flexible=False),
    "splines": Member(fit_splines, MIN_SPLINE_ROWS, 500_000),
    "kernel": Member(fit_kernel, 100, 20_000),
    "trees": Member(fit_random_trees, 1_000, 10_000, small_effects_only=True),
    "boosting": Member(fit_boosting, 8_000, 100_000, refines=True),
}


def check_members(names: Sequence[str], known: Collection[str]) -> None:
    """Refuse a `members` parameter that names an unknown learner."""
    if unknown := set(names) - set(known):
        raise ValueError(f"members must be among {list(known)}; got {sorted(unknown)}.")


@dataclass(frozen=True)
class Blend:
    """A weighted sum of cross-fitted models."""

    parts: list[tuple[float, CrossFit]] = field(default_factory=list)

    def scaled(self, factor: float) -> Blend:
        return Blend([(factor * share, fit) for share, fit in self.parts if factor > 0])

    def out_of_fold(self, X: np.ndarray, fold: np.ndarray, n_jobs: int = 1) -> np.ndarray:
        terms = (share * fit.out_of_fold(X, fold, n_jobs) for share, fit in self.parts)
        return sum(terms, np.zeros(len(X)))

    def __call__(self, X: np.ndarray, n_jobs: int = 1) -> np.ndarray:
        def predict(start: int) -> np.ndarray:
            chunk = X[start : start + CHUNK]
            return sum((share * fit(chunk) for share, fit in self.parts), np.zeros(len(chunk)))

        return np.concatenate(in_threads(predict, range(0, max(len(X), 1), CHUNK), n_jobs))


def error_products(predictions: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """E such that a blend with shares c has weighted squared error c @ E @ c."""
    errors = (predictions - y) * np.sqrt(weight)
    return errors @ errors.T


def best_shares(products: np.ndarray) -> np.ndarray:
    """Minimise c @ products @ c over shares that are not negative and sum to one."""
    count = len(products)
    root = np.linalg.cholesky(products / (products.trace() or 1) + 1e-12 * np.eye(count)).T
    shares = nnls(np.vstack([root, np.ones(count)]), np.eye(count + 1)[-1])[0]
    shares[shares < MIN_SHARE * shares.sum()] = 0
    return shares / shares.sum()


def fit_blend(
    members: Sequence[Member],
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    fold: np.ndarray,
    effort: Effort,
    n_jobs: int = 1,
) -> tuple[Blend, np.ndarray]:
    """Blend the members and a constant; also return the blend's out-of-fold predictions."""
    n_rows = int(np.count_nonzero(weight))
    able = [member for member in (CONSTANT, *members) if member.suits(n_rows, effort)]
    fits, predictions = [], np.empty((0, len(y)))
    shares, fitted = np.ones(1), np.zeros(len(y))
    for flexible in (False, True):
        stage = [m for m in able if m.flexible == flexible and not m.refines]
        if stage and (not flexible or has_structure(X, y - fitted, weight)):
            new = [member.cross_fit(X, y, weight, fold, effort, n_jobs) for member in stage]
            fits += new
            predictions = np.vstack([predictions, *(f.out_of_fold(X, fold, n_jobs) for f in new)])
            shares = best_shares(error_products(predictions, y, weight))
            fitted = shares @ predictions
    parts = [(share, fit) for share, fit in zip(shares.tolist(), fits, strict=True) if share > 0]
    for member in able:
        if member.refines and (effort is THOROUGH or has_structure(X, y - fitted, weight)):
            fit = member.cross_fit(X, y - fitted, weight, fold, effort, n_jobs)
            change = fit.out_of_fold(X, fold, n_jobs)
            both = np.array([np.zeros(len(y)), change])
            if share := best_shares(error_products(both, y - fitted, weight))[1]:
                parts.append((share, fit))
                fitted = fitted + share * change
    return Blend(parts), fitted


class Stack(RegressorMixin, BaseEstimator):
    """A blend of simple learners, weighted by out-of-fold error.

    This is the super learner of van der Laan, Polley and Hubbard (2007), with the members from
    which `WMDL` builds its default outcome and effect models.

    Parameters
    ----------
    members : tuple of str, default=("ridge", "splines", "kernel", "trees", "boosting")
        The learners to blend with a constant.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> y = X[:, 0] * (X[:, 1] > 0)
    >>> bool(Stack().fit(X, y).score(X, y) > 0.99)
    True
    """

    def __init__(self, members: Sequence[str] = tuple(MEMBERS)) -> None:
        self.members = members

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X of shape (n, p) and y of shape (n,)."""
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        weight = np.ones(len(y))
        if sample_weight is not None:
            weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        if weight.shape != y.shape or (weight < 0).any() or not weight.any():
            raise ValueError(
                f"sample_weight must hold {len(y)} weights, none negative and not all zero."
            )
        # Equal rows become one, so that none lies in two folds and their order does not matter.
        rows, copy_of = np.unique(np.column_stack([X, y])[weight > 0], axis=0, return_inverse=True)
        total = np.bincount(copy_of.ravel(), weight[weight > 0])
        check_members(self.members, MEMBERS)
        members, fold = [MEMBERS[name] for name in self.members], np.arange(len(rows)) % STACK_FOLDS
        self.blend_ = fit_blend(members, rows[:, :-1], rows[:, -1], total, fold, THOROUGH)[0]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict for X of shape (m, p)."""
        check_is_fitted(self)
        return self.blend_(validate_data(self, X, dtype=float, reset=False))
