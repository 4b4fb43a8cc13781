import numpy as np
import pytest
from sklearn.metrics import rand_score
from sklearn.tree import DecisionTreeRegressor

from wmdl_study.experiments.contract import Task
from wmdl_study.experiments.methods.causal_forest import CausalForest
from wmdl_study.experiments.methods.forest_tree import leaves
from wmdl_study.experiments.methods.readings import EconMLForest
from wmdl_study.scenarios.paper import Paper


def grow(X, y, a, splitting, estimating):
    order = np.argsort(X[: len(y)].T, axis=1)
    return leaves(X, order, y, a, splitting, estimating, X.shape[1], np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(5))
def test_a_regression_tree_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(100, 2)), rng.integers(4, size=100)])
    y, every = X[:, 0] + X[:, 2] + rng.normal(size=100), np.ones(100, dtype=bool)
    theirs = DecisionTreeRegressor(min_samples_leaf=5).fit(X, y).apply(X)
    assert rand_score(grow(X, y, np.zeros(100), every, every), theirs) == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_causal_split_is_a_regression_split_on_the_influences(seed):
    """Fourteen rows allow one split and no more."""
    rng = np.random.default_rng(seed)
    X, (y, a), every = rng.normal(size=(214, 1)), rng.normal(size=(2, 14)), np.ones(14, dtype=bool)
    influence = (a - a.mean()) * (y - np.polyval(np.polyfit(a, y, 1), a))
    theirs = DecisionTreeRegressor(min_samples_leaf=5).fit(X[:14], influence).apply(X)
    np.testing.assert_array_equal(grow(X, y, a, every, every), theirs)


def test_an_honest_tree_ignores_the_outcomes_that_fill_its_leaves():
    rng = np.random.default_rng(0)
    X, (y, a), half = rng.normal(size=(600, 3)), rng.normal(size=(2, 600)), np.arange(600) < 300
    leaf = grow(X, y, a, half, ~half)
    np.testing.assert_array_equal(leaf, grow(X, np.where(half, y, 9 * X[:, 0]), a, half, ~half))
    assert len(set(leaf)) > 10
    assert min(np.sum(leaf[rows] == k) for k in set(leaf) for rows in (half, ~half)) >= 5


def test_the_forest_is_as_near_to_econmls_as_that_is_to_itself():
    rng = np.random.default_rng(0)
    sample = Paper(with_z=True).sample(2000, 300, "heterogeneous", rng, rng)
    ours, theirs, reseeded = (
        forest(64, 0.6, with_source=True)(Task(sample.data, sample.X_test, "", seed)).delta
        for seed, forest in enumerate([CausalForest, EconMLForest, EconMLForest])
    )
    assert np.mean((ours - theirs) ** 2) < 1.5 * np.mean((reseeded - theirs) ** 2)


@pytest.mark.parametrize(("n_trees", "max_features"), [(1, 0.5), (64, 0), (64, 3)])
def test_an_impossible_forest_is_refused(n_trees, max_features):
    with pytest.raises(ValueError, match="Need n_trees"):
        CausalForest(n_trees, max_features)
