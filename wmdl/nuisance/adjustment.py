"""Least squares without a penalty, to remove the confounding that shrinkage leaves behind.

Cross-fitted learners shrink. When confounding is spread thinly over many columns, levels or sites,
both nuisances shrink it away, and double robustness no longer helps (Hahn, Carvalho, Puelz and He
2018). So the arm and the out-of-fold residual are both regressed on the covariates, with a fixed
effect for each source and each level of a large category, and the arms are compared in what is
left (Frisch, Waugh and Lovell). If the propensity was right, this changes next to nothing.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse.linalg import LinearOperator, cg
from scipy.stats import rankdata

from wmdl.arrays import has_both_arms, indicators, mean_by
from wmdl.data.dataset import Dataset
from wmdl.learners.ridge import moments
from wmdl.nuisance.features import own_features, shared_features, shared_z_columns

# Each slope costs one unit's worth of precision. A source has slopes of its own where that is at
# most an eighth of its units; smaller sources share theirs, unless those differ by more than
# `MAX_EXCESS` standard errors.
UNITS_PER_OWN_SLOPE = 8
MAX_EXCESS = 2.5
# Where there are more columns than half the units, only their leading components are taken out.
MIN_UNITS_PER_SLOPE = 2
# Squares take out curved confounding too, where they cost at most a fortieth of the precision.
UNITS_PER_SQUARE = 40
MAX_SCORE = 3.0  # An outlier's square would otherwise have a slope to itself.


@dataclass(frozen=True)
class Adjustment:
    """A weighted regression on covariates and fixed effects, in the rows that need it."""

    weight: np.ndarray
    # Each block is some rows and an orthonormal basis, dense or sparse, of their weighted columns.
    blocks: list[tuple[np.ndarray, Any]]
    has_own_slopes: np.ndarray  # (K,)

    @classmethod
    def fit(cls, data: Dataset, weight: np.ndarray) -> Self:
        """Lay out the regression. Rows of no weight take no part in it."""
        rows, own = np.flatnonzero(weight), np.zeros(len(data.labels), dtype=bool)
        if not len(rows):
            return cls(weight, [], own)
        blocks = [(rows, _level_basis(data.source[rows], weight[rows]))]
        for codes in data.factors:
            if len(fixed := rows[has_fixed_effect(data, codes)[rows]]):
                blocks.append((fixed, _level_basis(codes[fixed], weight[fixed])))
        sources, shared_z = np.unique(data.source[rows]), shared_z_columns(data)
        for source in sources:
            n_slopes = data.X.shape[1] + data.Z[source].shape[1]
            own[source] = _units(data, data.source_rows[source]) >= UNITS_PER_OWN_SLOPE * n_slopes
        small = rows[~own[data.source[rows]]]
        differ = _slopes_differ(data, small)
        for source in sources:
            its, Z = data.source_rows[source], data.Z[source]
            if own[source] or differ:
                blocks.append(_slope_block(data, its, own_features(data, source), weight))
            elif Z.size and (private := ~np.isin(data.Z_columns[source], shared_z)).any():
                blocks.append(_slope_block(data, its, Z[:, private], weight))
        if len(small):
            blocks.append(_slope_block(data, small, shared_features(data)[small], weight))
        return cls(weight, blocks, own)

    def residual(self, values: np.ndarray) -> np.ndarray:
        """What the regression leaves of `values`."""

        def projections(vector: np.ndarray) -> np.ndarray:
            total = np.zeros(len(vector))
            for rows, basis in self.blocks:
                total[rows] += basis @ (basis.T @ vector[rows])
            return total

        # The fit is the vector in the blocks' span that each block projects as it does the values.
        # Conjugate gradients find it in one step if the blocks are orthogonal, and else in a few.
        root = np.sqrt(self.weight)
        operator = LinearOperator((len(root), len(root)), projections, dtype=float)
        target = root * values
        rounding = 1e-10 * np.linalg.norm(target)
        fitted = cg(operator, projections(target), rtol=1e-8, atol=rounding, maxiter=500)[0]
        return values - fitted / np.where(root > 0, root, 1)

    def variance_kept(self, arm_left: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        """One minus the leverage of each row, or of its cluster's comparison of the arms.

        The regression shrinks the variance of that unit's residual by this factor.
        """
        if groups is None:
            kept = np.ones(len(arm_left))
            for rows, basis in self.blocks:
                kept[rows] *= 1 - (basis * basis).sum(axis=1)
            return kept
        direction = np.sqrt(self.weight) * arm_left
        direction /= np.sqrt(np.bincount(groups, direction**2) + 1e-300)[groups]
        kept = np.ones(groups.max() + 1)
        for rows, basis in self.blocks:
            unit, clusters = pd.factorize(groups[rows])
            along = indicators(unit, direction[rows]).T @ basis
            kept[clusters] *= 1 - (along * along).sum(axis=1)
        return kept[groups]


def has_fixed_effect(data: Dataset, codes: np.ndarray) -> np.ndarray:
    """False in the levels that only name a cluster which was assigned whole to one arm.

    Such a level is the cluster's own noise, and a fixed effect for it would absorb the arm.
    """
    if data.groups is None:
        return np.ones(len(codes), dtype=bool)
    by_cluster = np.array([assigned_by_cluster(data, rows) for rows in data.source_rows])
    clusters = pd.Series(data.groups).groupby(codes).transform("nunique").to_numpy()
    return (clusters > 1) | ~by_cluster[data.source]


def assigned_by_cluster(data: Dataset, rows: np.ndarray) -> bool:
    """Whether all of a cluster's rows, among these, are in one arm."""
    if data.groups is None:
        return False
    unit = pd.factorize(data.groups[rows])[0]
    return not has_both_arms(unit, data.arm[rows]).any()


def _units(data: Dataset, rows: np.ndarray) -> int:
    """How many times an arm was assigned among these rows."""
    if data.groups is not None and assigned_by_cluster(data, rows):
        return len(pd.unique(data.groups[rows]))
    return len(rows)


def _slopes_differ(data: Dataset, rows: np.ndarray) -> bool:
    """Whether the sources of these rows need their own slopes, for the arm or for the outcome.

    Either is enough, as in the double selection of Belloni, Chernozhukov and Hansen (2014). If one
    set of slopes will do, the share of the rest that a source's own explain has a beta
    distribution. The outcome enters by its ranks, so that a long tail does not pass for a slope.
    """
    sources, equal = np.unique(data.source[rows]), np.ones(len(data.y))
    if len(sources) < 2:
        return False
    left = np.column_stack([data.arm, rankdata(data.y)])
    left -= mean_by(data.source, left, equal)[data.source]
    for values, extra in ((left[:, 0], ()), (left[:, 1], (data.arm,))):
        shared = _slope_block(data, rows, shared_features(data, *extra)[rows], equal)[1]
        values[rows] -= shared @ (shared.T @ values[rows])
    excess, variance = np.zeros(2), 0.0
    for source in sources:
        its, basis = _slope_block(data, data.source_rows[source], own_features(data, source), equal)
        if basis.shape[1] and (total := np.square(left[its]).sum(axis=0)).all():
            freedom = _units(data, its) - 1
            by_chance = basis.shape[1] / freedom
            excess += np.square(basis.T @ left[its]).sum(axis=0) / total - by_chance
            variance += 2 * by_chance * (1 - by_chance) / (freedom + 2)
    return bool(excess.max() > MAX_EXCESS * np.sqrt(variance))


def _level_basis(codes: np.ndarray, weight: np.ndarray) -> Any:
    return indicators(codes, np.sqrt(weight / np.bincount(codes, weight)[codes]))


def _slope_block(
    data: Dataset, rows: np.ndarray, columns: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The principal components of the columns' variation within sources. Overwrites `columns`."""
    units = _units(data, rows)
    if units >= UNITS_PER_SQUARE * columns.shape[1]:
        mean, scale = moments(columns)
        scores = ((columns - mean) / scale).clip(-MAX_SCORE, MAX_SCORE)
        columns = np.hstack([columns, np.square(scores)])
    weight, source = weight[rows], pd.factorize(data.source[rows])[0]
    means = mean_by(source, columns, weight)
    columns -= means[source]
    columns *= np.sqrt(weight)[:, None]
    gram = columns.T @ columns
    scale = np.sqrt(gram.diagonal())
    rounding = 1e-11 * np.abs(means).max(axis=0) * np.sqrt(weight.sum())
    scale = np.where(scale > rounding, scale, np.inf)
    sizes, axes = np.linalg.eigh(gram / np.outer(scale, scale))
    room = (units - len(means)) // MIN_UNITS_PER_SLOPE
    kept = np.flatnonzero(sizes > 1e-10)[::-1][:room]
    return rows, columns @ (axes[:, kept] / np.sqrt(sizes[kept]) / scale[:, None])
