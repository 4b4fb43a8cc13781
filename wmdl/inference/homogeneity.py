"""Test whether the sources share one CATE, and find those that do not.

The scores are regressed on a flexible model of one CATE. If the sources share it, the residuals of
each source sum to about zero (its level), also when multiplied by a covariate (its shape). The test
adds up the squares of these sums. Less its estimated mean, that is a sum over pairs of independent
units, so it is centred however small the sources or skewed the scores (Chen and Qin, 2010).
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from wmdl.arrays import mean_by, sum_by
from wmdl.data.labels import listing
from wmdl.data.thinning import spread
from wmdl.inference.regression import leverage_correction, whitener
from wmdl.inference.results import HomogeneityTest
from wmdl.inference.scores import Scores
from wmdl.inference.support import MAX_Z_SCORE, check_request, thin_arm
from wmdl.learners.splines import fit_splines

COLUMNS = ["difference", "std_error", "p_value", "adjusted_p_value"]
MAX_ROWS = 200_000  # bounds time and memory; the largest sources are thinned most
MAX_BUNDLES = 256  # units are merged into so many, which gives a variance to within 9%
MAX_COLUMNS = 30  # each column tested dilutes the evidence from the others
MAX_CURVED_COLUMNS = 5  # their squares and products number 15
MAX_SHARES = 10  # each brings six terms; among more sources, these stand for their neighbours
MIN_WITHIN_VARIANCE = 0.05  # of a standardised column, so that none gives infinite odds
UNITS_PER_TERM = 4  # with fewer, leverages near 1 would make the variances unstable


@dataclass(frozen=True)
class Contrasts:
    """Sums of residuals, several for each source, which have mean zero under homogeneity."""

    value: np.ndarray  # (sources, sums)
    errors: np.ndarray  # (sources, sums, bundles) the error that each bundle of units gives them

    def source_p_values(self) -> np.ndarray:
        """For each source, the p-value of its sum of squares."""
        covariance = self.errors @ self.errors.mT
        return _tail((self.value**2).sum(axis=1), covariance, (covariance**2).sum(axis=(1, 2)))

    def p_value(self) -> float:
        """The p-value of the sum of all squares, whose variance comes from pairs of bundles."""
        errors = self.errors.reshape(-1, self.errors.shape[-1])
        products = errors.T @ errors
        pairs = (products**2).sum() - (products.diagonal() ** 2).sum()
        return float(_tail((self.value**2).sum(), products, pairs))


def homogeneity_test(scores: Scores, alpha: float) -> HomogeneityTest:
    check_request(scores, alpha, "alpha")
    scores = scores.as_one_study()
    labels = scores.data.labels.rename("source")
    table = np.full((len(labels), len(COLUMNS)), np.nan)
    p_value = level_p = shape_p = np.nan
    rows = _comparable_rows(scores)
    if len(rows):
        features, n_shapes = _features(scores, rows)
        first, level, shape = _compare(scores, rows, features, n_shapes)
        if not np.isnan(first[:, 2]).all():
            level_p, shape_p = level.p_value(), shape.p_value()
            p_value = float(_simes(np.array([level_p, shape_p, np.nanmin(first[:, 3])])))
            table = _step_down(scores, rows, features, n_shapes, first, p_value, alpha)
    sources = pd.DataFrame(table, index=labels, columns=COLUMNS)
    sources["differs"] = sources["adjusted_p_value"] <= alpha
    untested, note = labels[sources["p_value"].isna()], ""
    if len(labels) == 1:
        note = "There is only one source."
    elif len(untested):
        note = (
            f"Source {listing(untested, 5)} could not be compared: that takes two independent "
            "units in each arm, and covariates that another source shares."
        )
    return HomogeneityTest(p_value, level_p, shape_p, sources, alpha, note)


def _comparable_rows(scores: Scores) -> np.ndarray:
    """The rows with overlap of the sources that have a standard error; none if only one has."""
    members = [rows[scores.overlap[rows]] for rows in scores.data.source_rows]
    members = [rows for rows in members if not thin_arm(scores, rows)]
    if len(members) < 2:
        return np.empty(0, dtype=int)
    sizes = np.array([len(rows) for rows in members])
    if sizes.sum() > MAX_ROWS:
        sizes = (MAX_ROWS * (sizes / sizes.sum() + 1 / len(sizes)) / 2).astype(int)
    return np.concatenate([m[spread(len(m), size)] for m, size in zip(members, sizes, strict=True)])


def _precision(scores: Scores, rows: np.ndarray) -> np.ndarray:
    return scores.nuisances.information[rows] * scores.data.weight_in_source[rows]


def _features(scores: Scores, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """The terms of the shared CATE: a constant, the shapes and the rest; and how many shapes."""
    X, weight = scores.data.X[rows], _precision(scores, rows)
    source = pd.factorize(scores.data.source[rows])[0]
    room = len(np.unique(scores.clusters(rows))) // UNITS_PER_TERM
    score, values = scores.value[rows], X[:, np.ptp(X, axis=0) > 0]
    values = ((values - values.mean(axis=0)) / values.std(axis=0)).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    # Terms are chosen within sources, or they would imitate the differences that are being tested.
    within = _within(score[:, None], source, weight)[:, 0]
    relevance = sum(
        (weight * within @ _within(v, source, weight)) ** 2 for v in (values, values**2 / 2)
    )
    values = values[:, np.argsort(-relevance, kind="stable")[: min(MAX_COLUMNS, room // 3)]]
    leading = values.T[:MAX_CURVED_COLUMNS]
    shapes = np.column_stack([values, *(v**2 / 2 for v in leading if len(np.unique(v)) > 2)])

    root = np.sqrt(weight)
    slopes = np.linalg.lstsq(_within(shapes, source, weight) * root[:, None], within * root)[0]
    levelled = shapes @ slopes + _within((score - shapes @ slopes)[:, None], source, weight)[:, 0]
    splines = fit_splines(X, levelled, weight).basis(X)[1:]
    # What these miss of the CATE would pass for a difference between sources whose covariates
    # differ. The sources' shares of the rows at X take it out, as a propensity does confounding.
    shares = _shares(leading.T, source, weight).T
    crossed = [share * v for v in (1, *leading) for share in shares]
    products = [u * v for u, v in combinations(leading, 2)]
    terms = [np.ones(len(rows)), *shapes.T, *splines, *crossed, *products][: max(room, 1)]
    # A source's residuals cannot show more shapes than it has rows to spare.
    return np.column_stack(terms), min(shapes.shape[1], len(rows) // (source.max() + 1) // 2)


def _shares(values: np.ndarray, source: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How like each of the largest sources a row is, by diagonal discriminant analysis."""
    sizes = np.bincount(source, weight)
    largest = np.argsort(-sizes, kind="stable")[:MAX_SHARES]
    within = _within(values, source, weight)
    values = values / np.sqrt(weight @ within**2 / sizes.sum() + MIN_WITHIN_VARIANCE)
    means = mean_by(source, values, weight)[largest]
    return special.softmax(values @ means.T - (means**2).sum(axis=1) / 2, axis=1)[:, 1:]


def _within(values: np.ndarray, source: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The columns less their weighted means in each source."""
    return values - mean_by(source, values, weight)[source]


def _compare(
    scores: Scores, rows: np.ndarray, features: np.ndarray, n_shapes: int
) -> tuple[np.ndarray, Contrasts, Contrasts]:
    """Each source's `COLUMNS` among these rows, and the contrasts of level and of shape."""
    source, present = pd.factorize(scores.data.source[rows])
    unit, weight = pd.factorize(scores.clusters(rows))[0], _precision(scores, rows)
    basis = features @ whitener(features.T * weight @ features)
    residual = scores.value[rows] - basis @ (weight * scores.value[rows] @ basis)
    # This is the leverage of a shift in the whole unit, which for one row is its usual leverage.
    leverage = (sum_by(unit, basis, weight) ** 2).sum(axis=1) / np.bincount(unit, weight)
    error = residual * scores.error_scale[rows] * leverage_correction(leverage)[unit]
    bundle, total = unit % MAX_BUNDLES, np.bincount(source, weight)
    shared = sum_by(bundle, basis, weight * error)

    def contrasts(columns: np.ndarray) -> Contrasts:
        value = np.empty((len(present), columns.shape[1]))
        errors = np.empty((*value.shape, len(shared)))
        for j, column in enumerate(columns.T * weight / np.sqrt(total)[source]):
            value[:, j] = np.bincount(source, column * residual)
            own = sparse.coo_array((column * error, (source, bundle))).toarray()
            errors[:, j] = own - sum_by(source, basis, column) @ shared.T
        return Contrasts(value, errors)

    level = contrasts(np.ones((len(rows), 1)))
    shape = contrasts(_within(features[:, 1 : 1 + n_shapes], source, weight))
    # The part of a source's weight that X cannot tell from the others' must be worth a row.
    common = total - (sum_by(source, basis, weight) ** 2).sum(axis=1)
    comparable = common >= total / np.bincount(source)
    scale = np.sqrt(total) / np.where(comparable, common, np.nan)
    p_value = _simes(np.column_stack([level.source_p_values(), shape.source_p_values()]))
    p_value[~comparable] = np.nan
    sidak = -np.expm1(special.xlog1py(comparable.sum(), -p_value))
    std_error = np.linalg.norm(level.errors[:, 0], axis=1)
    table = np.full((len(scores.data.labels), len(COLUMNS)), np.nan)
    table[present] = np.column_stack([scale * level.value[:, 0], scale * std_error, p_value, sidak])
    return table, level, shape


def _step_down(
    scores: Scores,
    rows: np.ndarray,
    features: np.ndarray,
    n_shapes: int,
    first: np.ndarray,
    floor: float,
    alpha: float,
) -> np.ndarray:
    """Holm's procedure, comparing the rest afresh after each round of rejections.

    Otherwise one outlying source would shift the shared CATE, and all would differ from it. A
    round takes the sources with at least half the evidence of the worst, and never most of them.
    """
    table, current, source = first.copy(), first, scores.data.source[rows]
    kept = np.ones(len(rows), dtype=bool)
    while True:
        active = np.flatnonzero(~np.isnan(current[:, 2]))
        table[active] = current[active]
        table[active, 3] = np.maximum(current[active, 3], floor)
        worst = active[np.argsort(current[active, 2])][: (len(active) - 1) // 2]
        worst = worst[table[worst, 3] <= alpha]
        if not len(worst):
            return table
        worst = worst[table[worst, 2] <= np.sqrt(table[worst[0], 2])]
        floor = table[worst, 3].max()
        kept &= ~np.isin(source, worst)
        current = _compare(scores, rows[kept], features[kept], n_shapes)[0]


def _tail(squares: Any, products: np.ndarray, half_variance: Any) -> np.ndarray:
    """The tail of a sum of squares, from a chi-square with its mean, variance and skewness."""
    square = products @ products
    mean, second, third = (
        np.einsum("...ii->...", m) for m in (products, square, square @ products)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        degrees = second**3 / third**2
        statistic = np.maximum(degrees + (squares - mean) * np.sqrt(degrees / half_variance), 0)
    return np.nan_to_num(special.chdtrc(degrees, statistic), nan=1.0)


def _simes(p_values: np.ndarray) -> np.ndarray:
    count = p_values.shape[-1]
    return (np.sort(p_values) * count / np.arange(1, count + 1)).min(axis=-1)
