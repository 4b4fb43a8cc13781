"""How strong a confounder each covariate would be if it were hidden, without a refit.

Hiding a covariate replaces each nuisance by its mean given the other covariates. So the fitted
outcome and the log of the weight are regressed on all covariates, in each source and arm, and one
inverse gives the variance that each covariate alone explains. If that is v for the log weight,
hiding it divides the mean squared weight by exp(v), as it does for a log-normal factor.
"""

import numpy as np
import pandas as pd

from wmdl.arrays import mean_by, split_by
from wmdl.data.dataset import Dataset
from wmdl.data.thinning import spread
from wmdl.inference.covariates import covariates_at, terms
from wmdl.inference.scores import Scores
from wmdl.inference.support import MAX_Z_SCORE
from wmdl.learners.ridge import moments

ROWS_OF_AN_ARM = 10_000  # The responses are fitted values, which have little noise.
ROWS_PER_TERM = 5  # Sources with fewer in an arm share one regression.
RIDGE = 1e-8  # only makes the inverse exist where columns repeat each other


def strengths_if_hidden(
    scores: Scores, rows: np.ndarray, share: np.ndarray, representer: np.ndarray
) -> pd.DataFrame:
    """Each covariate's two shares, in rows with these shares of the population and weights."""
    data, size = scores.data, np.abs(representer)
    unexplained = share @ scores.recorded_residual[rows] ** 2
    arms = [np.flatnonzero(data.arm[rows] == sign) for sign in (1, -1)]
    samples = [arm[spread(len(arm), ROWS_OF_AN_ARM)] for arm in arms]
    some, share = np.concatenate(samples), share.copy()
    for arm, sample in zip(arms, samples, strict=True):
        share[sample] *= len(arm) / max(len(sample), 1)
    rows, share, size = rows[some], share[some], size[some]

    names, owner, design = _design(data, rows)
    fitted, source = (data.y - scores.residual)[rows], data.source[rows]
    cell = 2 * source + (data.arm[rows] > 0)
    large = np.bincount(cell)[cell] >= ROWS_PER_TERM * design.shape[1]
    explained, lost = np.zeros((2, len(names)))
    for at in split_by(pd.factorize(np.where(large, cell, cell % 2 - 2))[0]):
        regression = design[at], owner, pd.factorize(source[at])[0]
        explained += share[at].sum() * _own_variance(fitted[at], share[at], *regression)
        variance = _own_variance(np.log(size[at]), (share * size)[at], *regression)
        lost -= share[at] @ size[at] ** 2 * np.expm1(-variance)
    strengths = {
        "outcome": explained / (explained + unexplained + np.finfo(float).tiny),
        "treatment": (lost / (share @ size**2)).clip(max=1 - RIDGE),
    }
    return pd.DataFrame(strengths, pd.Index(names, name="covariate"))


def _design(data: Dataset, rows: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The covariates' names, the covariate of each column, and the columns, with squares."""
    names: list[str] = []
    owner, columns = [], []
    for name, column, at in covariates_at(data, rows):
        for level, values in terms(column):
            seen, scaled = ~np.isnan(values), np.zeros(len(rows))
            if seen.any():
                mean, scale = moments(values[seen])
                scaled[at[seen]] = (values[seen] - mean) / scale
            square = [] if level else [scaled.clip(-MAX_Z_SCORE, MAX_Z_SCORE) ** 2]
            columns += [scaled, *square]
            owner += [len(names)] * (1 + len(square))
        names.append(name)
    return names, np.array(owner), np.array(columns).T


def _own_variance(
    response: np.ndarray,
    weight: np.ndarray,
    design: np.ndarray,
    owner: np.ndarray,
    source: np.ndarray,
) -> np.ndarray:
    """For each covariate, the rise in the mean squared error if its columns are left out."""
    both = np.column_stack([design, response])
    both = (both - mean_by(source, both, weight)[source]) * np.sqrt(weight / weight.sum())[:, None]
    products = both.T @ both
    inverse = np.linalg.inv(products[:-1, :-1] + RIDGE * np.eye(len(owner)))
    coef = inverse @ products[:-1, -1]
    blocks = split_by(owner)
    return np.array([coef[j] @ np.linalg.solve(inverse[np.ix_(j, j)], coef[j]) for j in blocks])
