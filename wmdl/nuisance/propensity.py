"""The propensity given (X, Z_s), and its margin given X alone."""

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator

from wmdl.arrays import has_both_arms
from wmdl.crossfit import CrossFit, Setting
from wmdl.data.thinning import spread
from wmdl.learners.adapter import asks_for
from wmdl.learners.logistic import fit_log_odds
from wmdl.learners.ridge import fit_logistic
from wmdl.nuisance.features import own_features, shared_features
from wmdl.nuisance.overlap import clip_propensity, propensity_limits
from wmdl.parallel import in_threads
from wmdl.pooling import for_each_source, shares_by_source, shrunken_levels, source_errors
from wmdl.stack import QUICK

MAX_NEWTON_STEP = 2.0  # In log odds. A longer step overshoots where probabilities are near 0 or 1.


def fit_propensity(setting: Setting, learner: BaseEstimator | None) -> np.ndarray:
    """P(treated | X, Z_s, S), out of fold and not yet clipped; the known value where given."""
    data, known = setting.data, setting.data.known_propensity
    sources = np.unique(data.source[np.isnan(known)]).tolist()
    if not sources:
        return known
    if learner is None:
        fitted = _pooled(setting.fenced, sources)
    else:
        fitted = _source_by_source(setting, learner, sources)
        # A learner that reads the outcome gives up calibration for balance, on purpose.
        if not (setting.in_sample or asks_for(learner, "outcome")):
            fitted = _calibrated(setting, fitted)
    return np.where(np.isnan(known), fitted, known)


def _source_by_source(setting: Setting, learner: BaseEstimator, sources: list[int]) -> np.ndarray:
    data, fitted = setting.data, setting.data.known_propensity.copy()

    def fit_source(source: int) -> None:
        rows = data.source_rows[source]
        # What `BalancedPropensity` needs; a learner that does not ask for these never sees them.
        balance = {"outcome": data.y[rows], "shared": data.X[rows]} if data.Z[source].size else {}
        X, treated = own_features(data, source), 1.0 * (data.arm[rows] > 0)
        weight = None if data.sample_weight is None else data.weight_in_source[rows]
        fitted[rows] = setting.cross_predict(
            learner, X, treated, setting.fold[rows], sample_weight=weight, **balance
        )

    in_threads(fit_source, sources, setting.n_jobs)
    return fitted


def _calibrated(setting: Setting, propensity: np.ndarray) -> np.ndarray:
    """Rescale the log odds (Platt 1999), if Schwarz's criterion says that they need it.

    Class weights, resampling and overconfident trees all give scores that rank rows well but are
    no probabilities. A learner that is calibrated is left exactly as it is.
    """
    data = setting.data
    judged = np.isnan(data.known_propensity) & has_both_arms(data.source, data.arm)[data.source]
    if not judged.any():
        return propensity
    # A target whose controls are all external has a propensity of 1, and infinite log odds.
    given, treated = logit(clip_propensity(data, propensity).clip(max=1 - 1e-12)), data.arm > 0
    weight = data.weight_in_source[judged]
    line = fit_logistic(given[judged, None], 1.0 * treated[judged], given[judged], weight)
    odds = given + line(given[:, None])
    odds += _level_step(setting, odds, data.source, judged)
    gain = np.logaddexp(0, -data.arm * given) - np.logaddexp(0, -data.arm * odds)
    return expit(odds) if gain[judged] @ weight > np.log(judged.sum()) else propensity


def _pooled(setting: Setting, sources: list[int]) -> np.ndarray:
    """In each source, blend its treated share, a model of all sources, and a model of its own."""
    data, fold, n_jobs = setting.data, setting.fold, setting.n_jobs
    # A source with one arm would teach the others that its kind of rows always get that arm.
    treated, train = 1.0 * (data.arm > 0), has_both_arms(data.source, data.arm)[data.source]
    if data.controls is not None:  # Their source tells who is in the target, not who is treated.
        train &= data.source != data.target
    if not train.any():
        return treated
    weight = data.weight_in_source * train
    overall = np.average(treated[train], weights=weight[train])
    levels = shrunken_levels(treated - overall, weight, data.source, fold)
    share = (overall + levels[data.source, fold]).clip(*propensity_limits(data))
    odds = logit(share)
    if len(data.labels) > 1:
        odds = _log_odds(shared_features(data), treated, odds, fold, weight, n_jobs)
        # Shares that differ through X are now counted twice, which this step takes out.
        odds += _level_step(setting, odds, data.source, train)
    for codes in data.factors:
        odds += _level_step(setting, odds, codes, train)
    candidates = np.array([share, expit(odds), expit(odds)])

    def fit_source(source: int, n_jobs: int) -> None:
        rows = data.source_rows[source]
        X = np.column_stack([own_features(data, source), odds[rows]])
        own = _log_odds(X, treated[rows], odds[rows], fold[rows], weight[rows], n_jobs)
        candidates[2, rows] = expit(own)

    sources = [s for s in sources if train[data.source_rows[s][0]]]
    for_each_source(fit_source, data, fold, sources, n_jobs)
    shares = np.zeros((len(data.labels), len(candidates)))
    if sources:
        shares[sources] = shares_by_source(
            source_errors(candidates, treated, weight, data, sources)
        )
    return np.where(train, np.einsum("ij,ji->i", shares[data.source], candidates), treated)


def _log_odds(
    X: np.ndarray,
    treated: np.ndarray,
    offset: np.ndarray,
    fold: np.ndarray,
    weight: np.ndarray,
    n_jobs: int,
) -> np.ndarray:
    """The out-of-fold log odds of a logistic spline model that starts from `offset`."""
    train = weight > 0
    fit = CrossFit.fit(
        lambda rows: fit_log_odds(X[rows], treated[rows], offset[rows], weight[rows]),
        fold,
        train,
        QUICK.rows(int(train.sum())),
        QUICK.halved(int(train.sum())),
        n_jobs,
    )
    return offset + fit.out_of_fold(X, fold, n_jobs)


def _level_step(
    setting: Setting, odds: np.ndarray, codes: np.ndarray, train: np.ndarray
) -> np.ndarray:
    """One Newton step towards a random effect on the log odds for each code, out of fold."""
    variance = (expit(odds) * expit(-odds)).clip(1e-6)
    working = ((setting.data.arm > 0) - expit(odds)) / variance
    weight = variance * train * setting.data.weight_in_source
    levels = shrunken_levels(working, weight, codes, setting.fold)
    return levels[codes, setting.fold].clip(-MAX_NEWTON_STEP, MAX_NEWTON_STEP)


def marginal_propensity(setting: Setting, propensity: np.ndarray) -> np.ndarray:
    """P(treated | X, S), the mean of the propensity over Z_s: w_s must not depend on Z_s."""
    data, marginal = setting.data.fenced, propensity.copy()

    def fit_source(source: int) -> None:
        rows = data.source_rows[source]
        # A known propensity may depend on strata that are not in X.
        beyond_x = data.Z[source].size or not np.isnan(data.known_propensity[rows]).all()
        if data.external[rows].any():  # Their weights already bring both arms to the target.
            marginal[rows] = 0.5
        elif beyond_x and np.ptp(propensity[rows]):
            some = rows[spread(len(rows), QUICK.rows(len(rows)))]
            offset = logit(propensity[rows].mean())
            model = fit_log_odds(data.X[some], propensity[some], np.full(len(some), offset))
            marginal[rows] = expit(offset + model(data.X[rows]))

    in_threads(fit_source, range(len(data.labels)), setting.n_jobs)
    return clip_propensity(data, marginal)
