"""Logistic regression on the covariates and on the spline terms that they miss."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wmdl.learners.relevance import Scaler, has_structure
from wmdl.learners.ridge import Linear, fit_logistic
from wmdl.learners.splines import MIN_SPLINE_ROWS, Splines, fit_splines

MAX_SCORE = 3.0  # A cap keeps an outlier or a rare level from getting a probability of 0 or 1.


@dataclass(frozen=True)
class LogOdds:
    """A fitted model."""

    scaler: Scaler
    splines: Splines | None
    linear: Linear

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.linear(_features(X, self.scaler, self.splines))


def _features(X: np.ndarray, scaler: Scaler, splines: Splines | None) -> np.ndarray:
    scores = scaler(X).clip(-MAX_SCORE, MAX_SCORE).T
    return scores if splines is None else np.hstack([scores, splines.basis(scores)[1:].T])


def fit_log_odds(
    X: np.ndarray, share: np.ndarray, offset: np.ndarray, trials: np.ndarray | float = 1.0
) -> LogOdds:
    """Fit the log odds, beyond `offset`, of a `share` of so many `trials`."""
    scaler, splines = Scaler.of(X), None
    scores = _features(X, scaler, None).astype(float)
    linear = fit_logistic(scores, share, offset, trials)
    p = expit(offset + linear(scores))
    overall = np.mean(trials * share) / np.mean(trials)
    variance = (p * (1 - p)).clip(0.1 * overall * (1 - overall) + 1e-6)
    working, weight = (share - p) / variance, trials * variance
    if len(share) >= MIN_SPLINE_ROWS and has_structure(scores, working, weight):
        splines = fit_splines(scores, working, weight, min_noise=1.0)
        if len(splines.terms) == 1:
            return LogOdds(scaler, None, linear)
        linear = fit_logistic(_features(X, scaler, splines).astype(float), share, offset, trials)
    return LogOdds(scaler, splines, linear)
