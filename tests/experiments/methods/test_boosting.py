import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from xgboost import XGBRegressor

from wmdl_study.experiments.methods.boosting import Boosting

SETTINGS = {"n_estimators": 30, "learning_rate": 0.15, "n_jobs": 1, "random_state": 3}


def sample(n):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, 3))
    return X, X[:, 0] * X[:, 1] + rng.normal(size=n), rng.exponential(size=n)


@pytest.mark.parametrize(("n", "bins"), [(150, 30), (1280, 256), (3000, 256), (4, 2)])
def test_the_model_is_xgboosts(n, bins):
    X, y, weight = sample(n)
    ours = clone(Boosting(min_rows_per_bin=5, max_depth=6, subsample=0.8, **SETTINGS))
    theirs = XGBRegressor(max_bin=bins, max_depth=3, subsample=0.8, **SETTINGS)
    ours.set_params(max_depth=3).fit(X, y, sample_weight=weight)
    theirs.fit(X, y, sample_weight=weight)
    np.testing.assert_array_equal(ours.predict(-X), theirs.predict(-X))


def test_early_stopping_keeps_the_round_of_least_weighted_held_out_error():
    X, y, weight = sample(600)
    settings = SETTINGS | {"n_estimators": 500, "early_stopping_rounds": 10}
    train, held = train_test_split(np.arange(600), test_size=0.2, random_state=3)
    theirs = XGBRegressor(**settings).fit(
        X[train],
        y[train],
        sample_weight=weight[train],
        eval_set=[(X[held], y[held])],
        sample_weight_eval_set=[weight[held]],
        verbose=False,
    )
    assert 0 < theirs.best_iteration < 400
    ours = Boosting(**settings).fit(X, y, sample_weight=weight)
    np.testing.assert_allclose(ours.predict(-X), theirs.predict(-X), atol=1e-6)
