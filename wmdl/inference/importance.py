"""Which covariates change the effect, and whether any does.

The scores are regressed on a broken line in each number and on the levels of each category. A
covariate's test is a score test of its terms, cleared of the others' (Shah and Peters, 2020).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from wmdl.arrays import mean_by, sum_by
from wmdl.data.columns import is_categorical
from wmdl.data.encoding import learn_code
from wmdl.data.fences import find_fences, within
from wmdl.data.thinning import spread
from wmdl.inference.population import ROWS_PER_TERM, Population, tested_population
from wmdl.inference.projection import independent
from wmdl.inference.regression import ROUNDING, Sampling, regress
from wmdl.inference.scores import Scores
from wmdl.inference.support import check_held_out, column_label

MAX_BENDS = 6
MAX_CELLS = 20_000_000  # rows times terms; beyond this, evenly spaced rows stand for the rest
MIN_OWN_PART = 1e-6  # A term with less of its variance left by the others is a copy of them.
PRODUCT_BAR = 3.0  # A product of two covariates is adjusted for if its z-score is beyond this.


@dataclass(frozen=True)
class VariationTest:
    """A test of whether the effect is the same at all values of the covariates."""

    p_value: float
    n: int
    population: str

    def __str__(self) -> str:
        return (
            f"Test of a constant effect in {self.population} ({self.n:,} rows): "
            f"p = {self.p_value:.2g}"
        )


@dataclass(frozen=True)
class _Evidence:
    """The scores and each covariate's terms, centred in each source and weighted by precision."""

    population: Population
    response: np.ndarray
    sources: np.ndarray
    root: np.ndarray  # the square root of the weight, by which the rows are already multiplied
    sampling: Sampling
    terms: dict[str, np.ndarray]  # orthonormal, with a number's line first
    ordered: list[bool]  # for each covariate, whether it has a line

    @classmethod
    def gather(cls, scores: Scores, columns: Any, source: Any, trim: bool) -> Self:
        check_held_out(scores)
        scores = scores.as_one_study()
        population = tested_population(scores, source, trim)[0]
        population.vet()
        columns = scores.data.frame.columns if columns is None else columns
        columns = [columns] if np.ndim(columns) == 0 else list(columns)
        if not columns:
            raise ValueError("columns is empty. Name at least one column of X, or pass None.")
        size = len(population.rows)
        # Bends grow slowly with the rows, and take at most half of the room for terms.
        room = size // (2 * ROWS_PER_TERM * len(columns)) - 1
        bends = int(np.clip(min(round(size**0.25 / 2 + 0.5), room), 0, MAX_BENDS))
        width = scores.data.X.shape[1] + bends * len(columns)
        most = max(MAX_CELLS // width, 2 * ROWS_PER_TERM * width)
        population = population.take(np.arange(size)[spread(size, most)])

        rows, clusters = population.rows, scores.clusters(population.rows)
        sources = scores.data.source[rows]
        weight = scores.nuisances.information[rows] * scores.data.weight_in_source[rows]
        root = np.sqrt(weight / weight.mean())
        units = pd.Series(clusters).groupby(sources).transform("nunique").to_numpy()
        scale = scores.error_scale[rows] * np.sqrt(units / np.maximum(units - 1, 1))
        given = {column_label(column): column for column in map(population.column, columns)}
        return cls(
            population,
            _centred(scores.value[rows], sources, root),
            sources,
            root,
            Sampling(clusters, error_scale=scale),
            {
                name: _orthonormal(_centred(_terms(c, bends), sources, root))
                for name, c in given.items()
            },
            [not is_categorical(column) for column in given.values()],
        )

    def lines(self) -> tuple[np.ndarray, np.ndarray]:
        """The line of each number and two-level category, and the covariate that it is of."""
        first = {
            j: terms[:, :1]
            for j, terms in enumerate(self.terms.values())
            if terms.shape[1] == 1 or (self.ordered[j] and terms.size)
        }
        return np.hstack([np.empty((len(self.root), 0)), *first.values()]), np.array(list(first))


class _Regression:
    """The scores on some terms, of which any part can be tested given the rest."""

    def __init__(self, evidence: _Evidence, design: np.ndarray) -> None:
        self.evidence, self.design = evidence, design
        self.fit = regress(design, evidence.response, evidence.sampling)
        self.residual = evidence.response - design @ self.fit.coef
        # The ridge lets columns be copies of each other.
        self.inverse = np.linalg.inv(design.T @ design + ROUNDING * np.eye(design.shape[1]))
        self.to_basis = self.fit.parts[0].basis.T @ design

    def test(self, dropped: np.ndarray, tested: int, ordered: bool) -> tuple[float, float]:
        """The p-value of the first `tested` of the `dropped` columns, and their variance of tau."""
        evidence, part = self.evidence, self.fit.parts[0]
        left = np.linalg.inv(self.inverse[np.ix_(dropped, dropped)])
        cleared = self.to_basis @ (self.inverse[:, dropped] @ left)
        directions = _orthonormal(cleared[:, :tested])
        if not directions.size:
            return np.nan, np.nan
        # Residuals under the null hypothesis keep a few wild rows from making a finding.
        residual = self.residual + part.basis @ (cleared @ self.fit.coef[dropped])
        errors = sum_by(
            part.unit, part.adjusted @ directions, residual * evidence.sampling.error_scale
        )
        # Rows that happen to be quiet, like a rare level without events, would look certain.
        pull = residual * evidence.root
        usual = pull @ pull / (len(pull) - len(directions) + directions.shape[1])
        values, vectors = np.linalg.eigh(errors.T @ errors)
        covariance = vectors * np.maximum(values, usual + np.finfo(float).tiny) @ vectors.T

        terms = part.basis @ directions
        coef = evidence.response @ terms
        p_values = [special.chdtrc(len(coef), coef @ np.linalg.solve(covariance, coef))]
        if ordered:
            p_values.append(special.chdtrc(1, coef[0] ** 2 / covariance[0, 0]))
        weights = evidence.population.weights
        moments = np.atleast_2d(np.cov(terms.T / evidence.root, aweights=weights, bias=True))
        return _simes(np.array(p_values)), coef @ moments @ coef - np.sum(moments * covariance)


def importance(scores: Scores, columns: Any, source: Any, trim: bool) -> pd.DataFrame:
    evidence = _Evidence.gather(scores, columns, source, trim)
    widths = [terms.shape[1] for terms in evidence.terms.values()]
    evidence.population.check_room(sum(widths), "Name fewer columns")
    alone, given = _each_alone(evidence), np.full((len(widths), 2), np.nan)
    if sum(widths):
        products, parents = _telling_products(evidence)
        regression = _Regression(evidence, np.hstack([*evidence.terms.values(), products]))
        owner = np.repeat(np.arange(len(widths)), widths)
        for j in np.flatnonzero(widths):
            dropped = np.flatnonzero(np.append(owner == j, (parents == j).any(axis=1)))
            given[j] = regression.test(dropped, widths[j], evidence.ordered[j])
    # No covariate is named more surely than the effect is found to vary at all.
    overall = _overall(evidence, alone)
    table = pd.DataFrame(
        {
            "importance": np.sqrt(given[:, 1].clip(0)),
            "p_value": np.maximum(_holm(given[:, 0]), overall),
            "importance_alone": np.sqrt(alone[:, 1].clip(0)),
            "p_value_alone": np.maximum(_holm(alone[:, 0]), overall),
        },
        index=pd.Index(evidence.terms, name="covariate"),
    )
    return table.sort_values(["importance", "importance_alone"], ascending=False)


def variation(scores: Scores, columns: Any, source: Any, trim: bool) -> VariationTest:
    evidence = _Evidence.gather(scores, columns, source, trim)
    p_value = _overall(evidence, _each_alone(evidence))
    return VariationTest(p_value, len(evidence.response), evidence.population.name)


def _each_alone(evidence: _Evidence) -> np.ndarray:
    """A row for each covariate: its p-value and its variance of tau, with the others ignored."""
    pairs = zip(evidence.terms.values(), evidence.ordered, strict=True)
    return np.array([_test_all(evidence, terms, ordered) for terms, ordered in pairs])


def _test_all(evidence: _Evidence, terms: np.ndarray, ordered: bool) -> tuple[float, float]:
    width = terms.shape[1]
    if not 0 < ROWS_PER_TERM * width <= len(terms):
        return np.nan, np.nan
    return _Regression(evidence, terms).test(np.arange(width), width, ordered)


def _overall(evidence: _Evidence, alone: np.ndarray) -> float:
    """One strong covariate shows best alone, and many weak ones in a test of all their lines."""
    together = _test_all(evidence, evidence.lines()[0], ordered=False)[0]
    return _simes(np.array([_simes(alone[:, 0]), together]))


def _telling_products(evidence: _Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The products of two lines that the scores follow, and the two covariates of each.

    Left out, an interaction would be credited to any covariate that is correlated with both.
    """
    lines, owners = evidence.lines()
    response = (evidence.response / evidence.root)[:, None]
    noise = np.square(lines * response).T @ np.square(lines)
    size = np.abs(np.triu((lines * response).T @ lines, 1)) / np.sqrt(noise + np.finfo(float).tiny)
    best = np.argsort(-size, axis=None)[: len(owners)]
    first, second = np.unravel_index(best[size.flat[best] > PRODUCT_BAR], np.maximum(size.shape, 1))
    products = lines[:, first] * lines[:, second] / evidence.root[:, None] ** 2
    products = _centred(products, evidence.sources, evidence.root)
    products /= np.linalg.norm(products, axis=0) + np.finfo(float).tiny
    return products, np.column_stack([owners[first], owners[second]])


def _terms(column: pd.Series, bends: int) -> np.ndarray:
    """The estimator's encoding of a column and, for a number, a hinge at each bend."""
    code = learn_code(column, column_label(column))
    values = np.empty((len(column), len(code.names)))
    code.write(column, values)
    if is_categorical(column):
        return values
    values = within(values, find_fences(values))
    number = (values[:, :1] - values[0, 0]) / (values[:, 0].std() or 1)
    knots = np.quantile(number, np.linspace(0, 1, 2 * bends + 1)[1::2], method="lower")
    return np.hstack([number, values[:, 1:], np.maximum(number - knots, 0)])


def _centred(values: np.ndarray, sources: np.ndarray, root: np.ndarray) -> np.ndarray:
    """The weighted rows less their source's mean, so that no covariate stands in for the source."""
    return ((values - mean_by(sources, values, root**2)[sources]).T * root).T


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Gram and Schmidt's basis, without the columns that the earlier ones determine."""
    columns = columns[:, independent(columns, MIN_OWN_PART)]
    return columns @ np.linalg.inv(np.linalg.cholesky(columns.T @ columns)).T


def _simes(p_values: np.ndarray) -> float:
    """Simes's (1986) p-value for all the hypotheses at once; 1 if none could be tested."""
    ordered = np.sort(p_values[~np.isnan(p_values)])
    return float(np.min(ordered * len(ordered) / np.arange(1, len(ordered) + 1), initial=1))


def _holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's (1979) adjusted p-values. A NaN stays, and is not counted."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    remaining = np.isfinite(p_values).sum() - np.arange(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * remaining).clip(max=1)
    return adjusted
