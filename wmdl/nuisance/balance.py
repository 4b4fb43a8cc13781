"""A logistic propensity model that is penalised for failing Theorem 4's partial balance."""

from typing import Any, Self

import numpy as np
from lightgbm import LGBMRegressor
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

# E[1 / p_A | X, Z] = p / p + (1 - p) / (1 - p) at the true propensity. The paper prints 1.
MEAN_INVERSE_PROPENSITY = 2.0
MAX_LOG_ODDS = 30.0


class BalancedPropensity(ClassifierMixin, BaseEstimator):
    """Logistic regression that balances the part of the effect which Z drives.

    With a right main effect and a wrong propensity q, the direct learner is biased in proportion
    to cov(1 / q_A, delta(X, Z) | X). This learner estimates d = delta(X, Z) - E[delta | X] by a
    T-learner and, for each function g of X, adds the square of mean(g(X) * (1 / q_A - 2) * d) to
    the mean log loss. The true propensity has no penalty in expectation, whatever d is.

    Parameters
    ----------
    strength : float, default=10.0
        The weight of the penalty, with d and g standardised. Zero gives a logistic regression.
    outcome_learner : regressor, default=None
        Fits each arm's outcome, and then the mean of their difference given X.
        None uses shallow boosted trees.
    basis : transformer, default=None
        Maps X to the functions g. None uses the columns of X. A constant is always added.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two arms.
    coef_ : ndarray of shape (n_features + 1,)
        The intercept, then the slopes of the standardised features.
    imbalance_ : ndarray of shape (n_functions,)
        The penalised means, at the fitted propensity. Empty when there is nothing to balance.

    Examples
    --------
    `WMDL(propensity_learner=BalancedPropensity())` passes the outcome by itself. On its own:

    >>> rng = np.random.default_rng(0)
    >>> XZ = rng.normal(size=(2000, 2))
    >>> treated = rng.random(2000) < expit(np.exp(XZ[:, 1]) - 1)
    >>> y = treated * XZ[:, 1] + rng.normal(size=2000)
    >>> model = BalancedPropensity().fit(XZ, treated, outcome=y, n_shared=1)
    >>> bool(np.abs(model.imbalance_).max() < 0.02)
    True
    """

    def __init__(
        self, strength: float = 10.0, outcome_learner: Any = None, basis: Any = None
    ) -> None:
        self.strength = strength
        self.outcome_learner = outcome_learner
        self.basis = basis

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        outcome: ArrayLike | None = None,
        n_shared: int | None = None,
        shared: ArrayLike | None = None,
    ) -> Self:
        """Fit the propensity of one source.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The shared covariates, then the source's own.
        y : array-like of shape (n_samples,)
            The arm of each row.
        outcome : array-like of shape (n_samples,), default=None
            The outcome. Needed when the source has covariates of its own.
        n_shared : int, default=None
            How many leading columns are shared. None means all, when balance holds by itself.
        shared : array-like of shape (n_samples, n_shared), default=None
            The shared covariates themselves, in place of `n_shared`. `WMDL` passes these, because
            an earlier step of a pipeline may have mixed or reordered the columns of `X`.

        Returns
        -------
        self : BalancedPropensity
        """
        features, arms = validate_data(self, X, y)
        self.classes_, treated = np.unique(arms, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"y must hold exactly two arms; got {self.classes_.tolist()}.")
        if not self.strength >= 0:
            raise ValueError(f"strength must be at least 0; got {self.strength!r}.")
        if n_shared is not None:
            if not 1 <= n_shared <= self.n_features_in_:
                raise ValueError(f"n_shared must be 1 to {self.n_features_in_}; got {n_shared!r}.")
            shared = features[:, :n_shared] if n_shared < self.n_features_in_ else None
        if (outcome is None) != (n_shared is None and shared is None):
            raise ValueError("Give outcome and n_shared together: balance needs both.")
        self.scaler_ = StandardScaler().fit(features)
        design = _with_constant(self.scaler_.transform(features))
        arm = 2.0 * treated - 1

        terms = design[:, :0]
        self.coef_ = _minimise(np.zeros(design.shape[1]), design, arm, terms, 0.0)
        if shared is not None and np.bincount(treated).min() > 1:
            check_consistent_length(features, outcome, shared)
            shared = StandardScaler().fit_transform(shared)
            terms = self._terms(design[:, 1:], arm, column_or_1d(outcome), np.asarray(shared))
            self.coef_ = _minimise(self.coef_, design, arm, terms, self.strength)
        self.imbalance_ = _imbalance(_odds_against(arm * (design @ self.coef_)), terms)
        return self

    def _terms(
        self, features: np.ndarray, arm: np.ndarray, outcome: np.ndarray, shared: np.ndarray
    ) -> np.ndarray:
        """g(X) * d, one column a function g."""
        learner = self.outcome_learner
        if learner is None:
            learner = LGBMRegressor(num_leaves=6, n_jobs=1, verbose=-1)
        treated, control = (
            clone(learner).fit(features[arm == a], outcome[arm == a]).predict(features)
            for a in (1, -1)
        )
        effect = treated - control
        # Centring matters: uncentred, the moment is partial balance only if E[1 / q_A | X] = 2.
        driven_by_z = effect - clone(learner).fit(shared, effect).predict(shared)
        g = shared if self.basis is None else clone(self.basis).fit_transform(shared)
        d = StandardScaler().fit_transform(driven_by_z[:, None])
        return _with_constant(StandardScaler().fit_transform(g)) * d

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each arm's probability, of shape (n_samples, 2), in the order of `classes_`."""
        check_is_fitted(self)
        features = self.scaler_.transform(validate_data(self, X, reset=False))
        second = expit(_with_constant(features) @ self.coef_)
        return np.column_stack([1 - second, second])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likelier arm of each row."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]


def _with_constant(X: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(X)), X])


def _odds_against(margin: np.ndarray) -> np.ndarray:
    """1 / q_A - 1, from the log odds of the arm received."""
    return np.exp(np.minimum(-margin, MAX_LOG_ODDS))


def _imbalance(odds_against: np.ndarray, terms: np.ndarray) -> np.ndarray:
    return (1 + odds_against - MEAN_INVERSE_PROPENSITY) @ terms / len(terms)


def _minimise(
    start: np.ndarray, design: np.ndarray, arm: np.ndarray, terms: np.ndarray, strength: float
) -> np.ndarray:
    """Minimise the log loss, scikit-learn's default ridge on the slopes, and the penalty."""

    def loss_and_gradient(coef: np.ndarray) -> tuple[float, np.ndarray]:
        margin, slopes = arm * (design @ coef), np.r_[0, coef[1:]]
        odds = _odds_against(margin)
        imbalance = _imbalance(odds, terms)
        fit = np.logaddexp(0, -margin).sum() + slopes @ slopes / 2
        pull = expit(-margin) + 2 * strength * odds * (terms @ imbalance)
        gradient = (slopes - (arm * pull) @ design) / len(arm)
        return fit / len(arm) + strength * imbalance @ imbalance, gradient

    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x
