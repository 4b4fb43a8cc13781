"""The columns from which the nuisances are learnt."""

import numpy as np

from wmdl.data.dataset import Dataset

# A Z column that fewer of the sources have would be nearly all zeros in a model of them all.
MIN_HOLDING_SHARE = 0.05


def own_features(data: Dataset, source: int) -> np.ndarray:
    """[X, Z_s] for the rows of one source."""
    return np.hstack([data.X[data.source_rows[source]], data.Z[source]])


def shared_z_columns(data: Dataset) -> np.ndarray:
    """The ids of the Z columns that enough sources have for one model to serve them."""
    holders, count = np.bincount(np.concatenate(data.Z_columns).astype(int)), len(data.labels)
    return np.flatnonzero(holders >= min(count, max(2, MIN_HOLDING_SHARE * count)))


def shared_features(data: Dataset, *extra: np.ndarray) -> np.ndarray:
    """X, the shared Z columns (centred, and 0 where a source lacks them) and `extra`."""
    shared = shared_z_columns(data)
    Z = np.full((len(data.y), len(shared)), np.nan)
    if len(shared):
        for rows, values, ids in zip(data.source_rows, data.Z, data.Z_columns, strict=True):
            _, there, here = np.intersect1d(shared, ids, return_indices=True)
            Z[np.ix_(rows, there)] = values[:, here]
    return np.column_stack([data.X, np.nan_to_num(Z - np.nanmean(Z, axis=0)), *extra])
