"""The weighted multi-source direct learner as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from wmdl.crossfit import Setting
from wmdl.data.dataset import Dataset
from wmdl.data.encoding import Encoder
from wmdl.data.follow_up import MEASURES
from wmdl.data.inputs import ESTIMAND_PARAMETERS, check_fit_input
from wmdl.effect.default import EFFECT_MEMBERS
from wmdl.effect.fit import FittedEffect, fit_effect
from wmdl.exceptions import Argument, DataError, DataWarning
from wmdl.inference.coherence import coherent_shift
from wmdl.inference.controls import controls_caveat
from wmdl.inference.scores import Scores
from wmdl.learners.adapter import check_learner
from wmdl.nuisance.completion import complete_outcomes
from wmdl.nuisance.controls import join_controls
from wmdl.nuisance.fit import fit_nuisances
from wmdl.nuisance.nuisances import Nuisances
from wmdl.nuisance.ranges import warn_of_extrapolation
from wmdl.nuisance.transfer import fit_transfer
from wmdl.parallel import one_blas_thread, threads_for
from wmdl.questions.averages import AverageQuestions
from wmdl.questions.controls import ControlQuestions
from wmdl.questions.decisions import DecisionQuestions
from wmdl.questions.modifiers import ModifierQuestions
from wmdl.questions.prediction import PredictionMixin
from wmdl.questions.scoring import ScoreMixin
from wmdl.stack import check_members
from wmdl.weights import combined_weight

CHOICES = {
    "fusion": ("auto", "homogeneous", "heterogeneous", "target_only"),
    "weighting": ("auto", "both", "transfer", "information", "none"),
    "better": ("higher", "lower"),
    "measure": MEASURES,
}
# A split's noise falls with both the rows and the repeats, so their product is held about level.
ROWS_OF_ALL_REPEATS = 3_200
MAX_REPEATS = 8
STAGES_OF_A_PASS = 4  # The propensity, the outcome, the variance and the effect.
LAST_STEP_PARAMETERS = ("fusion", "weighting", "effect_learner", "members")


class WMDL(
    PredictionMixin,
    AverageQuestions,
    ModifierQuestions,
    DecisionQuestions,
    ControlQuestions,
    ScoreMixin,
    BaseEstimator,
):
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
    better : {"higher", "lower"}, default="higher"
        Which outcomes are good. It decides whom to treat first, and changes no estimate.
    controls_from : label, default=None
        A source whose controls join the `target`'s own, if it has any. Untreated, rows with equal
        covariates must fare alike in both.
    horizon : float, default=None
        For times to an event, the time at which the arms are compared.
    measure : {"survival", "restricted_mean"}, default="survival"
        What is compared there: the chance of no event by the horizon, or the mean time without
        the event until then.
    weighting : {"auto", "both", "transfer", "information", "none"}, default="auto"
        The terms of the weight w_s(X). "auto" is "information", or "both" given a
        `source_learner` or an `effect_learner`.
    outcome_learner : estimator, default=None
        Learns the outcome from [X, Z_s], in each source and arm. None is one blend of the
        built-in learners for all sources, plus each source's departure from it.
    propensity_learner : classifier, default=None
        Learns the treatment from [X, Z_s], in each source. None is logistic splines.
    variance_learner : regressor, default=None
        Learns squared held-out residuals from X, in each source and arm. None is one shape for
        all sources, times a factor for each.
    source_learner : classifier, default=None
        Tells the target's X from each source's. None is a quadratic logistic ridge.
    effect_learner : regressor, default=None
        The last step; its `fit` must take `sample_weight`. None blends the `members`.
    members : tuple of str, default=("linear", "ridge", "splines", "kernel", "trees", "boosting")
        The built-in learners that the last step blends if there is no `effect_learner`.
    n_folds : int, default=4
        Cross-fitting folds. With 1, the learners that you give predict in sample.
    n_repeats : int, default=None
        The nuisances are averaged over this many splits into folds, which makes the result depend
        less on the seed. None is up to 8 on small data, or 1 with a nuisance learner of your own.
    n_refits : int, default=0
        Times to learn the main effect again with the estimated effect taken out. One refit
        doubles the time; the default outcome learner gains little from it.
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
        Each row's fold, arm means, main effect, propensity and weight terms.
    weights_ : ndarray of shape (n,)
        Each row's weight in the last step for the target.
    borrowing_ : ndarray of shape (n_sources,)
        From 0 to 1, the part of each source's weight that the target's fit keeps, in the order
        of `data_.labels`.
    oof_effect_, oof_target_effect_ : ndarray of shape (n,)
        Each training row's out-of-fold tau, in its own source and in the target.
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
        better: str = "higher",
        controls_from: Any = None,
        horizon: float | None = None,
        measure: str = "survival",
        weighting: str = "auto",
        outcome_learner: BaseEstimator | None = None,
        propensity_learner: BaseEstimator | None = None,
        variance_learner: BaseEstimator | None = None,
        source_learner: BaseEstimator | None = None,
        effect_learner: BaseEstimator | None = None,
        members: Sequence[str] = EFFECT_MEMBERS,
        n_folds: int = 4,
        n_repeats: int | None = None,
        n_refits: int = 0,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.fusion = fusion
        self.treated = treated
        self.control = control
        self.better = better
        self.controls_from = controls_from
        self.horizon = horizon
        self.measure = measure
        self.weighting = weighting
        self.outcome_learner = outcome_learner
        self.propensity_learner = propensity_learner
        self.variance_learner = variance_learner
        self.source_learner = source_learner
        self.effect_learner = effect_learner
        self.members = members
        self.n_folds = n_folds
        self.n_repeats = n_repeats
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
        sample_weight: Any = None,
        event: Any = None,
        main_effect: Any = None,
        source_weight: Any = None,
    ) -> Self:
        """Run Algorithm 1.

        Parameters
        ----------
        X : DataFrame or array of shape (n, p)
            Covariates that all sources have. Text, dates and missing values are fine.
        y, treatment : array-like of shape (n,)
            The outcome and the arm. A row whose outcome is missing stays in the population.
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
        sample_weight : array-like of shape (n,), default=None
            Survey weights: how many units of the population each row stands for.
        event : array-like of shape (n,), default=None
            Makes `y` a time: 1 if the event happened then, 0 if follow-up ended without it.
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
            sample_weight=sample_weight,
            event=event,
            main_effect=main_effect,
            source_weight=source_weight,
            **{name: getattr(self, name) for name in ESTIMAND_PARAMETERS},
        )
        warn_of_extrapolation(data)
        with one_blas_thread():
            setting = self._prepare(data)
            nuisances, effect = self._run_algorithm(setting)
            self._keep_columns(encoder)
            self._keep(setting, nuisances, effect)
        if caveat := self._scores.caveat:
            warnings.warn(DataWarning("{caveat}", caveat=caveat), stacklevel=2)
        return self

    def _prepare(self, data: Dataset) -> Setting:
        """Deal the folds, and give every row an outcome and the target its external controls."""
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        n_jobs = threads_for(len(data.y), self.n_jobs)
        setting = Setting.deal(data, self.n_folds, self._repeats(data), seed, n_jobs)
        setting = complete_outcomes(setting, self.outcome_learner)
        if self.controls_from is None:
            return setting
        return join_controls(setting, self.controls_from, self.propensity_learner)

    def _run_algorithm(self, setting: Setting) -> tuple[Nuisances, FittedEffect]:
        """Algorithm 1. A refit runs it again with the last estimate of the effect taken out."""
        learners = self.propensity_learner, self.outcome_learner, self.variance_learner
        transfer, delta = self._fit_transfer(setting), None
        total = STAGES_OF_A_PASS * (self.n_refits + 1)
        with tqdm(total=total, desc="WMDL", unit="step", disable=not self.verbose) as bar:
            for _ in range(self.n_refits + 1):
                # Step 1: cross-fit m_s(X, Z_s), p_A(X, Z_s) and the terms of w_s(X).
                nuisances = fit_nuisances(setting, *learners, transfer, delta, bar.update)
                # Steps 2 and 3: regress A * (Y - m_s) on X, with the weights w_s / p_A. Its mean is
                # first cleared of the confounding that shrinkage in step 1 has left.
                effect = self._fit_effect(setting, nuisances)
                delta = effect.own / 2
                bar.update()
        return nuisances, effect

    def with_effect(self, **params: Any) -> Self:
        """Return a fitted copy that keeps the nuisances and runs only the last step again.

        Parameters
        ----------
        **params
            New values of `fusion`, `weighting`, `effect_learner` or `members`.
        """
        check_is_fitted(self)
        if others := sorted(set(params) - set(LAST_STEP_PARAMETERS)):
            raise ValueError(f"with_effect takes {LAST_STEP_PARAMETERS}; {others} need a new fit.")
        other = copy(self).set_params(**self._parameters_at_fit | params)
        other._check_parameters(self.data_.X_target is not None)
        setting, nuisances = self._setting, self.nuisances_
        with one_blas_thread():
            if other._uses("transfer") and (nuisances.transfer == 1).all():
                nuisances = replace(nuisances, transfer=other._fit_transfer(setting))
            return other._keep(setting, nuisances, other._fit_effect(setting, nuisances))

    def _repeats(self, data: Dataset) -> int:
        """The seed matters most on small data, which is where a repeat is cheap."""
        if self.n_repeats is not None:
            return self.n_repeats
        if self.outcome_learner is None and self.propensity_learner is None:
            return min(max(ROWS_OF_ALL_REPEATS // len(data.y), 1), MAX_REPEATS)
        return 1

    def _uses(self, term: str) -> bool:
        """Whether the weight has this term. The default effect does not gain from R_s."""
        if self.weighting == "auto":
            by_default = self.effect_learner is None and self.source_learner is None
            return term == "information" or not by_default
        return self.weighting in (term, "both")

    def _fit_transfer(self, setting: Setting) -> np.ndarray:
        if self._uses("transfer"):
            return fit_transfer(setting, self.source_learner)
        return np.ones(len(setting.fold))

    def _fit_effect(self, setting: Setting, nuisances: Nuisances) -> FittedEffect:
        data = setting.data
        transfer = nuisances.transfer if self._uses("transfer") else 1.0
        information = nuisances.information if self._uses("information") else 1.0
        weight = (
            combined_weight(transfer, information)
            if data.known_weight is None
            else data.known_weight
        )
        if self.fusion == "target_only":
            weight = weight * (data.source == data.target)
        return fit_effect(
            setting, nuisances, weight, self.effect_learner, self.members, self.fusion
        )

    def _keep_columns(self, encoder: Encoder) -> None:
        self.encoder_, self.n_features_in_ = encoder, encoder.n_features_in
        self.__dict__.pop("feature_names_in_", None)
        if encoder.feature_names_in is not None:
            self.feature_names_in_ = np.asarray(encoder.feature_names_in, dtype=object)

    def _keep(self, setting: Setting, nuisances: Nuisances, effect: FittedEffect) -> Self:
        """Store all that later calls read, so that `set_params` acts only at the next fit."""
        self._parameters_at_fit = clone(self).get_params(deep=False)
        self._setting, self._predictor = setting, effect.predict
        self._error_models = {}
        self.data_: Dataset = setting.data
        self.nuisances_: Nuisances = nuisances
        self.borrowing_, self.weights_ = effect.borrowing, effect.weights
        self.oof_effect_, self.oof_target_effect_ = effect.own, effect.at_target
        target = self.data_.target_frame
        self._scores = Scores(
            self.data_,
            nuisances,
            own_effect=effect.own,
            target_effect=effect.at_target,
            external_effect=None if target is None else self._predict(target, None),
            fusion=self.fusion,
            benefit_sign=1 if self.better == "higher" else -1,
            held_out=not setting.in_sample,
            weights=effect.weights,
            borrowing=effect.borrowing,
            forecaster=effect.forecaster,
        )
        self._scores = replace(self._scores, caveat=controls_caveat(self._scores))
        if self.effect_learner is None:
            shift = coherent_shift(self._scores, effect.predict)
            self._predictor = replace(effect.predict, shift=shift)
        return self

    def _check_parameters(self, external_target: bool) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}; got {getattr(self, name)!r}.")
        check_members(self.members, EFFECT_MEMBERS)
        check_scalar(self.n_folds, "n_folds", Integral, min_val=1)
        if self.n_repeats is not None:
            check_scalar(self.n_repeats, "n_repeats", Integral, min_val=1)
        check_scalar(self.n_refits, "n_refits", Integral, min_val=0)
        if not (
            self.horizon is None or (isinstance(self.horizon, Real) and 0 < self.horizon < np.inf)
        ):
            raise ValueError(f"horizon must be a positive number; got {self.horizon!r}.")
        for name, learner in self.get_params(deep=False).items():
            if name.endswith("_learner") and learner is not None:
                check_learner(name, learner)
        if self.fusion == "target_only" and self.target is None:
            raise DataError(
                "{fusion} needs {target} to name a source.",
                fusion=Argument("fusion", "target_only"),
                target=Argument("target"),
            )
        if self.fusion == "heterogeneous" and external_target:
            raise DataError(
                "{target} has no outcomes, so its effect must be the sources'. "
                "Use {auto} or {homogeneous}.",
                target=Argument("X_target", in_python="X_target"),
                auto=Argument("fusion", "auto"),
                homogeneous=Argument("fusion", "homogeneous"),
            )
