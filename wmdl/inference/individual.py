"""An interval for the effect at each person's covariates.

A Bayesian model is fitted to the scores, apart from the last step and whatever learner that used.
A prediction's expected squared error is taken as the posterior variance of tau plus a share of the
squared distance from the prediction to the posterior mean.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from wmdl.arrays import mean_by
from wmdl.data.thinning import spread
from wmdl.exceptions import NotEstimableError
from wmdl.inference.regression import ROUNDING
from wmdl.inference.scores import Scores
from wmdl.inference.support import never_varies
from wmdl.learners import CHUNK
from wmdl.learners.posterior import Posterior, fit_posterior
from wmdl.learners.relevance import SCREEN_ROWS
from wmdl.learners.ridge import fit_ridge
from wmdl.learners.waves import LINE, Waves

MAX_DEPARTURES = 16  # A source has its own level, and slopes in the most relevant columns.
MAX_ALL_DEPARTURES = 20_000  # With very many sources, each has fewer.
DISTANCE_SHARE = 0.5  # The Bayesian model is as likely as the prediction to be the one that is off.
NOISE_ROWS = 20  # A source's noise is pulled to the usual as if by so many rows.
MAX_CORRELATION = 0.95  # within clusters; at 1, differences inside them would count without bound
SIZE_IN_VARIANCES = 3  # Tau may be near two standard errors of its average, whatever was fitted.


@dataclass(frozen=True)
class ErrorModel:
    """What the data leave unknown about tau. It holds sums over rows, and no row."""

    terms: Waves
    posterior: Posterior

    @classmethod
    def fit(cls, scores: Scores, by_source: bool) -> Self:
        """Fit with a departure for each source, or else to all rows as one population."""
        data = scores.data
        wanted = scores.comparable
        if scores.fusion == "target_only":
            wanted = wanted & (data.source == data.target)
        if never_varies(scores, rows := np.flatnonzero(wanted)):
            raise NotEstimableError("The outcome never varies, so its noise is unknown.")
        group = data.source[rows] * by_source
        unit = np.unique(group * len(data.y) + scores.clusters(rows), return_inverse=True)[1]
        precision, correlation = _noise(scores, rows, unit)
        terms = _choose_terms(scores, rows, precision)

        n_groups, width = len(data.labels) if by_source else 1, len(terms.family) + 1
        most = np.clip(MAX_ALL_DEPARTURES // n_groups, 1, MAX_DEPARTURES)
        departures = min((terms.family <= LINE).sum(), most) * (n_groups > 1)
        total, by_group = np.zeros((width, width)), np.zeros((n_groups, departures, width))
        for chunk in _chunks(group, unit):
            table = np.column_stack([terms(data.fenced.X[rows[chunk]]), scores.value[rows[chunk]]])
            table = _whitened(table, precision[chunk], unit[chunk], correlation)
            total += (products := table.T @ table)
            by_group[group[chunk[0]]] += products[:departures]
        size = np.mean(scores.own_effect[rows] ** 2) + SIZE_IN_VARIANCES / total[0, 0]
        return cls(terms, fit_posterior(total, by_group, terms.family, terms.block, size))

    def std_error(self, X: np.ndarray, group: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        """The root of the expected squared error of these estimates of tau."""
        error = np.empty(len(X))
        for chunk in _chunks(group, np.arange(len(X))):
            mean, variance = self.posterior(self.terms(X[chunk]), group[chunk[0]])
            error[chunk] = np.sqrt(variance + DISTANCE_SHARE * (estimate[chunk] - mean) ** 2)
        return error


def interval_table(
    estimate: np.ndarray, error: np.ndarray, level: float, limit: float
) -> pd.DataFrame:
    """Normal intervals, within the `limit` that no effect can exceed."""
    reach = special.ndtri((1 + level) / 2) * error
    lower, upper = np.clip([estimate - reach, estimate + reach], -limit, limit)
    return pd.DataFrame(
        {"estimate": estimate, "std_error": error, "ci_lower": lower, "ci_upper": upper}
    )


def _noise(scores: Scores, rows: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, float]:
    """The precision of each row's score, and the correlation of the scores in a cluster."""
    source = scores.data.source[rows]
    weight = scores.nuisances.information[rows] * scores.data.weight_in_source[rows]
    residual = (scores.value - scores.own_effect)[rows] * scores.error_scale[rows]
    noise = mean_by(source, weight * residual**2, weight)[source]
    # Scores that are fitted exactly are still no more precise than their rounding.
    noise += ROUNDING * weight.mean() * (np.mean(scores.own_effect[rows] ** 2) or 1)
    own = np.bincount(source)[source]
    precision = weight * (own + NOISE_ROWS) / (own * noise + NOISE_ROWS * np.median(noise))

    def over_pairs(values: np.ndarray) -> float:
        return float(np.sum(np.bincount(unit, values) ** 2 - np.bincount(unit, values**2)))

    correlation = over_pairs(precision * residual) / (over_pairs(np.sqrt(precision)) or np.inf)
    return precision, float(np.clip(correlation, 0, MAX_CORRELATION))


def _choose_terms(scores: Scores, rows: np.ndarray, precision: np.ndarray) -> Waves:
    """Effects often follow the main effect, so its trend in X counts as one more column."""
    some = spread(len(rows), SCREEN_ROWS)
    rows, precision = rows[some], precision[some]
    X, source, one = scores.data.fenced.X[rows], scores.data.source[rows], np.ones(len(rows))
    main = scores.nuisances.main_effect[rows]
    trend = fit_ridge(X, main - mean_by(source, main, one)[source], one)
    return Waves.choose(X, scores.value[rows], precision, trend)


def _chunks(group: np.ndarray, unit: np.ndarray) -> list[np.ndarray]:
    """Positions in batches that each lie in one group and split no unit."""
    order = np.lexsort((unit, group))
    starts = np.flatnonzero(np.diff(unit[order], prepend=-1))
    batch = np.diff(starts // CHUNK, prepend=0) | np.diff(
        group[order[starts]], prepend=group[order[:1]]
    )
    return [chunk for chunk in np.split(order, starts[batch != 0]) if len(chunk)]


def _whitened(
    table: np.ndarray, precision: np.ndarray, unit: np.ndarray, correlation: float
) -> np.ndarray:
    """Rows whose noise is independent and of variance 1 (Fuller and Battese, 1973)."""
    if correlation:
        unit = unit - unit.min()
        part = 1 - np.sqrt((1 - correlation) / (1 + (np.bincount(unit) - 1) * correlation))
        table = table - (part[:, None] * mean_by(unit, table, precision))[unit]
    return table * np.sqrt(precision / (1 - correlation))[:, None]
