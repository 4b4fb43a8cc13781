"""WMDL as a scikit-learn estimator."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from wmdl import WMDL, BalancedPropensity, OverlapWarning, Stack


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X, a = rng.normal(size=(400, 2)), rng.integers(2, size=400)
    y = X[:, 1] + a * X[:, 0] + 0.1 * rng.normal(size=400)
    return {"X": X, "y": y, "treatment": a, "source": rng.choice(["a", "b"], 400)}


def test_the_constructor_only_stores():
    estimator_checks.check_no_attributes_set_in_init("WMDL", WMDL())
    estimator_checks.check_parameters_default_constructible("WMDL", WMDL())
    estimator_checks.check_set_params("WMDL", WMDL())


@pytest.mark.parametrize("fusion", ["auto", "heterogeneous"])
def test_unseeded_learners_repeat_after_clone_and_pickle(data, fusion):
    forest = make_pipeline(StandardScaler(), ExtraTreesRegressor(3))
    model = WMDL("a", fusion=fusion, outcome_learner=forest, effect_learner=forest, random_state=1)
    expected = model.fit(**data).predict(data["X"])
    for twin in (clone(model).fit(**data), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(data["X"]), expected)
    assert forest[-1].random_state is None
    assert (model.set_params(random_state=2).fit(**data).predict(data["X"]) != expected).any()


def test_the_default_pickles(data):
    model = WMDL(random_state=0).fit(**data)
    assert pickle.loads(pickle.dumps(model)).average_effect() == model.average_effect()


@pytest.mark.parametrize(
    "settings",
    [
        {"outcome_learner": Ridge()},
        {"outcome_learner": Ridge(), "n_folds": 1},
        {"outcome_learner": Ridge(), "n_refits": 1},
        {"propensity_learner": LogisticRegression()},
        {"variance_learner": Ridge()},
        {"source_learner": LogisticRegression()},
        {"effect_learner": LinearRegression()},
        {"effect_learner": LinearRegression(), "fusion": "heterogeneous"},
        {"n_folds": 2},
    ],
    ids=str,
)
def test_each_learner_combines_with_the_other_defaults(data, settings):
    data["source"][:3], data["treatment"][:3] = "c", (1, 0, 0)
    model = WMDL(random_state=0, **settings).fit(**data)
    np.testing.assert_allclose(model.predict([[-1, 0], [1, 0]]), [-1, 1], atol=0.15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fusion": "pooled"}, "fusion must be one of .*got 'pooled'"),
        ({"weighting": True}, "weighting must be one of"),
        ({"n_folds": 0}, "n_folds == 0"),
        ({"n_folds": 500}, "at least 500 rows; got 400"),
        ({"fusion": "target_only"}, "needs target="),
        ({"outcome_learner": Ridge}, "outcome_learner must be a scikit-learn estimator"),
        ({"propensity_learner": LinearSVC()}, "no predict_proba"),
        ({"effect_learner": KNeighborsRegressor()}, "must accept sample_weight"),
        ({"outcome_learner": LogisticRegression()}, "classifier, but its target is not 0/1"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_the_model_unfitted(data, settings, message):
    model = WMDL(**settings)
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(**data)
    with pytest.raises(NotFittedError):
        model.predict(data["X"])


def test_folds_keep_clusters_whole_and_balance_the_arms(data):
    groups = np.arange(400) // 5
    fold = WMDL(random_state=0).fit(**data, groups=groups).nuisances_.fold
    assert (fold.reshape(-1, 5) == fold[::5, None]).all()
    fold = WMDL(random_state=0).fit(**data).nuisances_.fold
    for arm in (0, 1):
        assert np.ptp(np.bincount(fold[(data["source"] == "a") & (data["treatment"] == arm)])) <= 1


def test_progress_shows_only_when_asked(data, capsys):
    WMDL().fit(**data)
    assert capsys.readouterr().err == ""
    WMDL(verbose=True).fit(**data)
    assert "4/4" in capsys.readouterr().err


@pytest.mark.parametrize("n_folds", [1, 4])
def test_a_single_treated_row_does_not_make_the_outcomes_origin_matter(data, n_folds):
    data["source"][:8], data["treatment"][:8] = "c", np.arange(8) == 0
    model = WMDL(outcome_learner=Ridge(), n_folds=n_folds, random_state=0)
    expected = model.fit(**data).nuisances_.main_effect
    moved = model.fit(**data | {"y": data["y"] + 1000}).nuisances_.main_effect
    np.testing.assert_allclose(moved - 1000, expected, atol=1e-6)


def test_a_target_beyond_every_source_is_named_at_fit(data):
    with pytest.warns(OverlapWarning, match="100% of X_target.* column 1 lies outside"):
        WMDL().fit(**data, X_target=data["X"] + (0, 20))


def test_predicts_for_one_source_a_row(data):
    data["y"] += 3 * data["treatment"] * (data["source"] == "b")
    model, X = WMDL(random_state=0).fit(**data), data["X"]
    expected = np.where(data["source"] == "a", model.predict(X, "a"), model.predict(X, "b"))
    np.testing.assert_allclose(model.predict(X, source=data["source"]), expected, atol=1e-9)
    with pytest.raises(ValueError, match="2 labels, but X has 400"):
        model.predict(X, source=["a", "b"])


def test_a_pipeline_gets_its_weights_under_metadata_routing(data):
    model = WMDL(effect_learner=make_pipeline(StandardScaler(), Ridge()), random_state=0)
    expected = model.fit(**data).predict(data["X"])
    with config_context(enable_metadata_routing=True):
        np.testing.assert_array_equal(model.fit(**data).predict(data["X"]), expected)


def wrapped(learner):
    return make_pipeline(FunctionTransformer(), learner)


@pytest.mark.parametrize(
    ("role", "learner"),
    [
        ("outcome_learner", Stack(("ridge",))),
        ("effect_learner", Stack(("ridge",))),
        ("propensity_learner", BalancedPropensity(outcome_learner=LinearRegression())),
    ],
)
def test_a_pipeline_around_a_learner_changes_nothing(data, role, learner):
    data["Z"] = (data["y"] + np.random.default_rng(1).normal(size=400))[:, None]
    bare, inside = (
        WMDL(random_state=0, **{role: v}).fit(**data).predict(data["X"])
        for v in (learner, wrapped(learner))
    )
    np.testing.assert_array_equal(bare, inside)


def test_weights_reach_a_tuned_pipeline(data):
    search = GridSearchCV(wrapped(LinearRegression()), {"linearregression__fit_intercept": [True]})
    tuned, plain = (
        WMDL(fusion="homogeneous", effect_learner=v, random_state=0).fit(**data).predict(data["X"])
        for v in (search, LinearRegression())
    )
    np.testing.assert_allclose(tuned, plain)


def test_the_folds_of_a_nested_search_are_seeded(data):
    folds = KFold(2, shuffle=True)
    search = GridSearchCV(Ridge(), {"alpha": [0.01, 0.1, 1]}, cv=folds)
    model = WMDL(outcome_learner=wrapped(search), n_folds=2, random_state=0)
    first, second = (model.fit(**data).nuisances_.main_effect for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert folds.random_state is None


class CountedRidge(Ridge):
    fits = 0

    def fit(self, X, y, sample_weight=None):
        CountedRidge.fits += 1
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("fusion", ["auto", "homogeneous", "heterogeneous"])
def test_nothing_is_fitted_and_no_parameter_is_read_after_fit(data, fusion):
    model = WMDL(fusion=fusion, effect_learner=CountedRidge(), random_state=0).fit(**data)
    twin, fits = pickle.loads(pickle.dumps(model)), CountedRidge.fits
    model.set_params(effect_learner__alpha=1e9, fusion="target_only", n_folds=1, target="b")
    assert model.summary() == twin.summary()
    np.testing.assert_array_equal(model.predict(data["X"], "a"), twin.predict(data["X"], "a"))
    assert CountedRidge.fits == fits
    np.testing.assert_array_equal(
        *(m.with_effect(weighting="none").predict(data["X"]) for m in (model, twin))
    )


@estimator_checks.parametrize_with_checks([Stack()])
def test_stack_is_a_scikit_learn_regressor(estimator, check):
    check(estimator)
