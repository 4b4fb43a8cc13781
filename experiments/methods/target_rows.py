"""How a model of Y given X, the source and Z becomes an effect given X in the target."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from wmdl_study.experiments.methods.rival_inputs import Table

Z_PAIRS = 3


def is_binary(y: np.ndarray) -> bool:
    return bool(np.isin(y, (0, 1)).all())


def mean_over_z(table: Table, effect: Callable[[Table], np.ndarray], seed: int) -> np.ndarray:
    """The mean of `effect` at the test rows, as rows of the target, over draws of its Z given X.

    The draws are a ridge regression's predictions, plus and minus resampled residuals.
    """
    n_test, in_target = len(table.X_test), table.source == 0
    X, Z = table.X[in_target], table.Z[in_target]
    draws = [np.tile(Z[0], (n_test, 1))]
    if np.ptp(Z, axis=0).any():
        model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 4, 11))).fit(X, Z)
        expected = model.predict(table.X_test).reshape(n_test, -1)
        residuals = Z - model.predict(X).reshape(Z.shape)
        picks = np.random.default_rng(seed).integers(len(Z), size=(Z_PAIRS, n_test))
        draws = [expected + sign * residuals[rows] for rows in picks for sign in (-1, 1)]
    test = replace(table, X=table.X_test, source=np.zeros(n_test, dtype=int))
    return np.mean([effect(replace(test, Z=draw)) for draw in draws], axis=0)
