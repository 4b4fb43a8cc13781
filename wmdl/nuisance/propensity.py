"""The propensity given (X, Z_s), and its margin given X alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator

from wmdl.crossfit import CrossFit, in_threads, spread
from wmdl.learners.relevance import Scaler, has_structure
from wmdl.learners.ridge import Linear, fit_logistic
from wmdl.learners.splines import Splines, fit_splines
from wmdl.learners.stack import MEMBERS, QUICK
from wmdl.nuisance.overlap import clip_propensity, propensity_limits
from wmdl.pooling import for_each_source, shares_by_source, source_errors, source_levels
from wmdl.settings import Setting

MAX_SCORE = 3.0


@dataclass(frozen=True)
class LogOdds:
    """A logistic model on the covariates and on the spline terms that they miss."""

    scaler: Scaler
    splines: Splines | None
    linear: Linear

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.linear(_features(X, self.scaler, self.splines))


def _features(X: np.ndarray, scaler: Scaler, splines: Splines | None) -> np.ndarray:
    # Capped scores keep an outlier or a rare level from getting a propensity of 0 or 1.
    scores = scaler(X).clip(-MAX_SCORE, MAX_SCORE).T
    return scores if splines is None else np.hstack([scores, splines.basis(scores)[1:].T])


def fit_log_odds(X: np.ndarray, share: np.ndarray, offset: np.ndarray) -> LogOdds:
    """Fit the log odds of `share` beyond `offset`."""
    scaler, splines = Scaler.of(X), None
    scores = _features(X, scaler, None).astype(float)
    linear = fit_logistic(scores, share, offset)
    p = expit(offset + linear(scores))
    variance = (p * (1 - p)).clip(0.1 * share.mean() * (1 - share.mean()) + 1e-6)
    working = (share - p) / variance
    if len(share) >= MEMBERS["splines"].min_rows and has_structure(scores, working, variance):
        splines = fit_splines(scores, working, variance, min_noise=1.0)
        if len(splines.terms) == 1:
            return LogOdds(scaler, None, linear)
        linear = fit_logistic(_features(X, scaler, splines).astype(float), share, offset)
    return LogOdds(scaler, splines, linear)


def _cross_fit_log_odds(
    X: np.ndarray, treated: np.ndarray, offset: np.ndarray, fold: np.ndarray, n_jobs: int
) -> np.ndarray:
    fit = CrossFit.fit(
        lambda rows: fit_log_odds(X[rows], treated[rows], offset[rows]),
        fold,
        QUICK.rows(len(X)),
        QUICK.halved(len(X)),
        n_jobs,
    )
    return offset + fit.out_of_fold(X, fold, n_jobs)


def fit_propensity(setting: Setting, learner: BaseEstimator | None) -> np.ndarray:
    """P(treated | X, Z_s, S), out of fold and not yet clipped; the known value where given."""
    setting = setting.for_learner(learner)
    data, known = setting.data, setting.data.known_propensity
    treated = (data.arm > 0).astype(float)
    sources = np.unique(data.source[np.isnan(known)]).tolist()
    if not sources:
        return known
    if learner is None:
        return np.where(np.isnan(known), _default_propensity(setting, treated, sources), known)
    fitted = np.empty(len(treated))

    def fit_source(source: int) -> None:
        rows, X = data.source_rows[source], setting.own_features(source)
        fitted[rows] = setting.cross_predict(
            learner, X, treated[rows], setting.fold[rows], outcome=data.y[rows]
        )

    in_threads(fit_source, sources, setting.n_jobs)
    return np.where(np.isnan(known), fitted, known)


def _default_propensity(setting: Setting, treated: np.ndarray, sources: list[int]) -> np.ndarray:
    """In each source, blend its treated share, a model of all sources, and a model of its own."""
    data, fold, n_jobs = setting.data, setting.fold, setting.n_jobs
    equal, overall = np.ones(len(treated)), treated.mean()
    share = overall + source_levels(treated - overall, equal, data, fold)[data.source, fold]
    share = share.clip(*propensity_limits(data))
    odds = logit(share)
    if len(data.labels) > 1:
        odds = _cross_fit_log_odds(setting.shared_features(), treated, odds, fold, n_jobs)
        # Shares that differ through X are now counted twice; a Newton step takes that out.
        variance = (expit(odds) * expit(-odds)).clip(1e-6)
        working = (treated - expit(odds)) / variance
        odds += source_levels(working, variance, data, fold)[data.source, fold].clip(-2, 2)
    candidates = np.array([share, expit(odds), expit(odds)])

    def fit_source(source: int, n_jobs: int) -> None:
        rows = data.source_rows[source]
        X = np.column_stack([setting.own_features(source), odds[rows]])
        own = _cross_fit_log_odds(X, treated[rows], odds[rows], fold[rows], n_jobs)
        candidates[2, rows] = expit(own)

    for_each_source(fit_source, data, fold, sources, n_jobs)
    shares = np.zeros((len(data.labels), len(candidates)))
    shares[sources] = shares_by_source(source_errors(candidates, treated, equal, data, sources))
    return np.einsum("ij,ji->i", shares[data.source], candidates)


def marginal_propensity(setting: Setting, propensity: np.ndarray) -> np.ndarray:
    """P(treated | X, S), the mean of the propensity over Z_s: w_s must not depend on Z_s."""
    data, marginal = setting.data, propensity.copy()

    def fit_source(source: int) -> None:
        rows = data.source_rows[source]
        # A known propensity may depend on strata that are not in X.
        beyond_x = data.Z[source].size or not np.isnan(data.known_propensity[rows]).all()
        if beyond_x and np.ptp(propensity[rows]):
            some = rows[spread(len(rows), QUICK.rows(len(rows)))]
            offset = logit(propensity[rows].mean())
            model = fit_log_odds(data.X[some], propensity[some], np.full(len(some), offset))
            marginal[rows] = expit(offset + model(data.X[rows]))

    in_threads(fit_source, range(len(data.labels)), setting.n_jobs)
    return clip_propensity(data, marginal)
