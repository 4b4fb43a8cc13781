"""The weighted multi-source direct learner as a scikit-learn estimator."""

from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pandas.api.types import is_list_like
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from wmdl.crossfit import make_folds, one_blas_thread
from wmdl.data.dataset import Dataset, Nuisances
from wmdl.data.fences import within
from wmdl.data.inputs import check_fit_input, check_same_index, find_source
from wmdl.effect.direct import Effect, fit_effect
from wmdl.inference import InferenceMixin
from wmdl.nuisance.outcome import fit_outcome
from wmdl.nuisance.overlap import clip_propensity, usable_rows, warn_of_extrapolation
from wmdl.nuisance.propensity import fit_propensity, marginal_propensity
from wmdl.nuisance.weights import fit_information, fit_transfer
from wmdl.settings import Problem, Setting, check_learner, is_ours

CHOICES = {
    "fusion": ("auto", "homogeneous", "heterogeneous", "target_only"),
    "weighting": ("auto", "both", "transfer", "information", "none"),
}
LAST_STEP_PARAMETERS = ("fusion", "weighting", "effect_learner")
MIN_ROWS_FOR_THREADS = 20_000  # below this, threads mostly wait for the interpreter lock


class WMDL(InferenceMixin, BaseEstimator):
    """Estimate who benefits from a treatment in a target population, from several data sets.

    The estimand is tau(x), the mean of the outcome if treated minus the outcome if not, among
    the target's units with covariates x. Within each source, treatment must be as good as
    random given X and that source's own columns Z.

    Parameters
    ----------
    target : label, default=None
        The source whose effect is wanted. With None, the population of all rows together, or
        that of `X_target`.
    fusion : {"auto", "homogeneous", "heterogeneous", "target_only"}, default="auto"
        Whether the sources share one tau(x). "auto" learns how much to borrow from each.
    treated, control : label, default=None
        The arms to compare. Neither is needed for 0/1, -1/1 or booleans; `control` only with
        more than two arms.
    weighting : {"auto", "both", "transfer", "information", "none"}, default="auto"
        The terms of the weight w_s(X). "auto" is "information", or "both" given a
        `source_learner` or an `effect_learner` other than a `Stack`.
    outcome_learner : estimator, default=None
        Learns the outcome from [X, Z_s], in each source and arm. None is a `Stack`.
    propensity_learner : classifier, default=None
        Learns the treatment from [X, Z_s], in each source. None is logistic splines.
    variance_learner : regressor, default=None
        Learns squared held-out residuals from X, in each source and arm. None is one shape for
        all sources, times a factor for each.
    source_learner : classifier, default=None
        Tells the target's X from each source's. None is a quadratic logistic ridge.
    effect_learner : regressor, default=None
        The last step; its `fit` must take `sample_weight`. None is a `Stack`.
    n_folds : int, default=4
        Cross-fitting folds. With 1, the nuisance learners that you give predict in sample.
    n_refits : int, default=0
        Times to learn the main effect again with the estimated effect taken out. One refit
        doubles the time; the default outcome learner gains nothing from it.
    n_jobs : int, default=None
        Threads for 20,000 rows or more; None is one. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the folds and every learner whose own `random_state` is None.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    data_ : Dataset
        The checked training data, which inference needs; a pickled model contains it.
    nuisances_ : Nuisances
        Each row's fold, main effect, propensity and weight terms.
    weights_ : ndarray of shape (n,)
        Each row's weight in the last step for the target.
    borrowing_ : ndarray of shape (n_sources,)
        From 0 to 1, the part of each source's weight that the target's fit keeps, in the order
        of `data_.labels`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, site = rng.normal(size=(2000, 3)), rng.choice(["NY", "MN"], 2000)
    >>> a = rng.integers(2, size=2000)
    >>> y = X[:, 1] + a * (1 + X[:, 0]) + rng.normal(0, 0.2, 2000)
    >>> model = WMDL(target="NY", random_state=0).fit(X, y, treatment=a, source=site)
    >>> model.predict([[0, 0, 0], [1, 0, 0]]).round(1)
    array([1., 2.])
    """

    def __init__(
        self,
        target: Any = None,
        *,
        fusion: str = "auto",
        treated: Any = None,
        control: Any = None,
        weighting: str = "auto",
        outcome_learner: BaseEstimator | None = None,
        propensity_learner: BaseEstimator | None = None,
        variance_learner: BaseEstimator | None = None,
        source_learner: BaseEstimator | None = None,
        effect_learner: BaseEstimator | None = None,
        n_folds: int = 4,
        n_refits: int = 0,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.fusion = fusion
        self.treated = treated
        self.control = control
        self.weighting = weighting
        self.outcome_learner = outcome_learner
        self.propensity_learner = propensity_learner
        self.variance_learner = variance_learner
        self.source_learner = source_learner
        self.effect_learner = effect_learner
        self.n_folds = n_folds
        self.n_refits = n_refits
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any,
        source: Any = None,
        Z: Any = None,
        propensity: Any = None,
        X_target: Any = None,
        groups: Any = None,
        main_effect: Any = None,
        source_weight: Any = None,
    ) -> Self:
        """Run Algorithm 1.

        Parameters
        ----------
        X : DataFrame or array of shape (n, p)
            Covariates that all sources have. Text, dates and missing values are fine.
        y, treatment : array-like of shape (n,)
            The outcome and the arm.
        source : array-like of shape (n,), default=None
            Each row's data set. None is one source.
        Z : DataFrame or array of shape (n, q), default=None
            Further covariates; a column is empty in the sources that lack it.
        propensity : float or array-like of shape (n,), default=None
            The known probability of treatment; missing where it is unknown.
        X_target : DataFrame or array of shape (m, p), default=None
            A target population of which only the covariates are known.
        groups : array-like of shape (n,), default=None
            Cluster ids, for the folds and the standard errors.
        main_effect, source_weight : array-like of shape (n,), default=None
            Known values of m_s(X, Z_s) and of w_s(X), used in place of estimates.

        Returns
        -------
        self
        """
        self._check_parameters(X_target is not None)
        data, encoder = check_fit_input(
            X,
            y,
            treatment=treatment,
            source=source,
            Z=Z,
            propensity=propensity,
            X_target=X_target,
            groups=groups,
            main_effect=main_effect,
            source_weight=source_weight,
            target=self.target,
            treated=self.treated,
            control=self.control,
        )
        warn_of_extrapolation(data)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        in_sample = self.n_folds == 1
        # In sample, variances still come from a held-out third.
        fold = make_folds(data, 3 if in_sample else self.n_folds, np.random.default_rng(seed))
        setting = Setting(data, fold, in_sample, seed, self._threads(len(fold)))
        with one_blas_thread():
            self._store(*self._run(setting))
        self.encoder_, self.n_features_in_ = encoder, encoder.n_features_in
        self.__dict__.pop("feature_names_in_", None)
        if encoder.feature_names_in is not None:
            self.feature_names_in_ = np.asarray(encoder.feature_names_in, dtype=object)
        return self

    def predict(self, X: Any, source: Any = None) -> np.ndarray:
        """Predict tau, the outcome if treated minus the outcome if not.

        Parameters
        ----------
        X : DataFrame or array of shape (m, p)
            Covariates; a DataFrame's columns are matched by name.
        source : label or array-like of shape (m,), default=None
            The source in which the effect is wanted, or one for each row. None is the target.

        Returns
        -------
        ndarray of shape (m,)
        """
        check_is_fitted(self)
        check_same_index({"X": X, "source": source})
        X = self.encoder_.transform(X)
        if is_ours(self.effect_learner):
            X = within(X, self._setting.fences)
        if not is_list_like(source):
            return self._predict_in(source, X)
        codes, labels = pd.factorize(pd.Series(source), use_na_sentinel=False)
        if len(codes) != len(X):
            raise ValueError(f"source has {len(codes)} labels, but X has {len(X)} rows.")
        tau = np.empty(len(X))
        for code, rows in pd.Series(codes).groupby(codes).indices.items():
            tau[rows] = self._predict_in(labels[code], X[rows])
        return tau

    def _predict_in(self, source: Any, X: np.ndarray) -> np.ndarray:
        code = self.data_.target if source is None else find_source(self.data_.labels, source)
        if self.fusion == "target_only" and code != self.data_.target:
            raise ValueError(f"fusion='target_only' learns no effect for source {source!r}.")
        with one_blas_thread():
            return 2 * self._effect.predict(X, code, self._threads(len(X)))

    def with_effect(self, **params: Any) -> Self:
        """Return a fitted copy that keeps the nuisances and runs only the last step again.

        Parameters
        ----------
        **params
            New values of `fusion`, `weighting` or `effect_learner`.
        """
        check_is_fitted(self)
        if others := sorted(set(params) - set(LAST_STEP_PARAMETERS)):
            raise ValueError(f"with_effect takes {LAST_STEP_PARAMETERS}; {others} need a new fit.")
        other, setting, nuisances = copy(self).set_params(**params), self._setting, self.nuisances_
        other._check_parameters(setting.data.X_target is not None)
        with one_blas_thread():
            if other._uses("transfer") and not self._uses("transfer"):
                nuisances = replace(nuisances, transfer=other._transfer(setting))
            other._store(setting, nuisances, other._last_step(setting, nuisances))
        return other

    @property
    def oof_effect_(self) -> np.ndarray:
        """Each training row's out-of-fold tau in its own source."""
        return 2 * self._effect.own

    @property
    def oof_target_effect_(self) -> np.ndarray:
        """The target's out-of-fold tau at each training row."""
        return 2 * self._effect.at_target

    def _run(self, setting: Setting) -> tuple[Setting, Nuisances, Effect]:
        data, delta = setting.data, None
        total = 2 + 3 * (self.n_refits + 1)
        with tqdm(total=total, desc="WMDL", unit="step", disable=not self.verbose) as steps:
            raw = fit_propensity(setting, self.propensity_learner)
            usable, propensity = usable_rows(data, raw), clip_propensity(data, raw)
            marginal = marginal_propensity(setting.for_learner(None), propensity)
            steps.update()
            transfer = self._transfer(setting)
            steps.update()
            for refits_left in reversed(range(self.n_refits + 1)):
                outcome = fit_outcome(setting, self.outcome_learner, delta)
                steps.update()
                nuisances = Nuisances(
                    fold=setting.fold,
                    main_effect=outcome.main_effect,
                    propensity=propensity,
                    clipped=raw != propensity,
                    usable=usable,
                    information=fit_information(
                        setting, self.variance_learner, outcome.residual, propensity, marginal
                    ),
                    transfer=transfer,
                )
                steps.update()
                effect = self._last_step(setting, nuisances)
                delta = effect.own if refits_left else None
                steps.update()
        return setting, nuisances, effect

    def _uses(self, term: str) -> bool:
        """Whether the weight has this term. The default effect learner does not gain from R_s."""
        if self.weighting == "auto":
            stacked = is_ours(self.effect_learner)
            return term == "information" or not stacked or self.source_learner is not None
        return self.weighting in (term, "both")

    def _transfer(self, setting: Setting) -> np.ndarray:
        if self._uses("transfer"):
            return fit_transfer(setting, self.source_learner)
        return np.ones(len(setting.fold))

    def _last_step(self, setting: Setting, nuisances: Nuisances) -> Effect:
        data, p = setting.data, nuisances.propensity
        weight = nuisances.usable / np.where(data.arm > 0, p, 1 - p)
        if data.known_weight is not None:
            weight *= data.known_weight
        else:
            weight *= nuisances.information if self._uses("information") else 1
            weight *= nuisances.transfer if self._uses("transfer") else 1
        if self.fusion == "target_only":
            weight *= data.source == data.target
        if not weight.any():
            raise ValueError(
                "No row has any weight: the target cannot compare the arms (with "
                "fusion='target_only'), or source_weight is zero in every source that can."
            )
        setting = setting.for_learner(self.effect_learner)
        problem = Problem(setting, nuisances.main_effect, weight / weight.mean())
        return fit_effect(problem, self.effect_learner, self.fusion)

    def _store(self, setting: Setting, nuisances: Nuisances, effect: Effect) -> None:
        self._setting, self._effect = setting, effect
        self.data_: Dataset = setting.data
        self.nuisances_: Nuisances = nuisances
        self.borrowing_ = effect.borrowing
        self.weights_ = effect.problem.weight * effect.borrowing[setting.data.source]

    def _threads(self, n_rows: int) -> int:
        return int(effective_n_jobs(self.n_jobs)) if n_rows >= MIN_ROWS_FOR_THREADS else 1

    def _check_parameters(self, external_target: bool) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}; got {getattr(self, name)!r}.")
        check_scalar(self.n_folds, "n_folds", Integral, min_val=1)
        check_scalar(self.n_refits, "n_refits", Integral, min_val=0)
        for name, learner in self.get_params(deep=False).items():
            if name.endswith("_learner") and learner is not None:
                check_learner(name, learner)
        if self.fusion == "target_only" and self.target is None:
            raise ValueError("fusion='target_only' needs target= to name a source.")
        if self.fusion == "heterogeneous" and external_target:
            raise ValueError(
                "X_target has no outcomes, so its effect must be the sources'. "
                "Use fusion='auto' or 'homogeneous', not 'heterogeneous'."
            )
