"""Keep copies of a row together, or each would help to predict the others across folds."""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom

from wmdl.data.encoding import Covariate
from wmdl.exceptions import Argument, DataWarning

FALSE_ALARM = 1e-6  # the chance of taking ties for copies
# Covariates that predict the arm and the outcome make tied rows agree more often than chance, but
# only copies close this share of the way from chance to always.
AGREEMENT_OF_COPIES = 0.8


def cluster_repeats(
    covariates: list[Covariate], y: np.ndarray, arm: np.ndarray, groups: np.ndarray | None
) -> np.ndarray | None:
    """Return `groups`, joined so that rows that are equal beyond chance share a cluster."""
    outcome = _codes(y)
    if outcome.max() + 1 == len(y):
        return groups
    hashes = np.zeros(len(y), dtype=np.uint64)
    for column, rows in covariates:
        own = pd.util.hash_pandas_object(column, index=False).to_numpy()
        hashes[rows] = pd.util.hash_array(hashes[rows]) + own
    profile = _codes(hashes)
    cell = _codes(outcome, _codes(profile, arm > 0))
    if cell.max() + 1 == len(y):
        return groups
    unit = np.arange(len(y)) if groups is None else groups
    # Copies within a cluster are already together, so they count as one.
    rows = np.flatnonzero(~pd.Series(_codes(unit, cell)).duplicated())
    original = _originals(cell[rows], profile[rows], outcome[rows], arm[rows] > 0)
    repeats = len(rows) - len(np.unique(original))
    if not repeats:
        return groups
    warning = DataWarning(
        "{repeats:,} rows repeat another in every covariate, the arm and the outcome, which is too "
        "many for chance. Copies are kept together as one cluster. Remove them if they are a slip, "
        "or give {groups} if the rows come in clusters.",
        repeats=repeats,
        groups=Argument("groups"),
    )
    warnings.warn(warning, stacklevel=4)
    nodes = len(y) + len(rows)
    links = coo_array((np.ones(len(rows)), (unit[rows], len(y) + original)), shape=(nodes, nodes))
    return _codes(connected_components(links, directed=False)[1][unit])


def _originals(
    cell: np.ndarray, profile: np.ndarray, outcome: np.ndarray, treated: np.ndarray
) -> np.ndarray:
    """A code for each row, which only copies share. Rows of one `cell` are equal throughout."""
    sizes = np.bincount(cell)
    # In a table that was stacked on itself, every count has the same divisor, however coarse it is.
    times = np.gcd.reduce(sizes)
    if times > 1 and float(times) ** -len(sizes) < FALSE_ALARM:
        return _codes(cell, pd.Series(cell).groupby(cell).cumcount().to_numpy() // times)
    situation, size = _codes(profile, treated), sizes[cell]
    # An outcome that the covariates and the arm determine is tied without any copying.
    free = np.bincount(situation)[situation] > size
    most = max(
        _most_copies(profile, size, chance=np.bincount(treated).max() / len(cell)),
        _most_copies(outcome[free], size[free], chance=np.bincount(situation).max() / len(cell)),
    )
    # A larger cell is a common kind of row, such as one of all zeros.
    return _codes(np.where(size <= most, cell, len(sizes) + np.arange(len(cell))))


def _most_copies(key: np.ndarray, cell_size: np.ndarray, chance: float) -> int:
    """The most copies of a row, if rows that tie in `key` nearly always tie in all else; or 1.

    `chance` bounds the probability that two unrelated rows tie in all else.
    """
    _, first, tied = np.unique(key, return_index=True, return_counts=True)
    first, tied = first[tied > 1], tied[tied > 1]
    agree, expected = tied == cell_size[first], (chance ** (tied - 1)).sum()
    if agree.sum() - expected <= AGREEMENT_OF_COPIES * (len(tied) - expected):
        return 1
    by_chance = binom.sf(agree.sum() - 1, len(tied), min(1, expected / len(tied)))
    return int(tied[agree].max()) if by_chance < FALSE_ALARM else 1


def _codes(values: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
    """Number the distinct values from 0, or the distinct pairs of two such codes."""
    pairs = values if others is None else values * (int(others.max()) + 1) + others
    return np.asarray(pd.factorize(pairs, use_na_sentinel=False)[0])
