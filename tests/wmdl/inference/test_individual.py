from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from sklearn.dummy import DummyRegressor

from wmdl import WMDL
from wmdl.inference.individual import _whitened
from wmdl.learners.posterior import _given_variances
from wmdl.learners.ridge import fit_ridge
from wmdl.learners.waves import Waves


def covered(table, tau):
    return np.mean((table.ci_lower <= tau) & (tau <= table.ci_upper))


def test_the_table_follows_predict_and_covers_the_truth(model, trial):
    new = trial(seed=1)
    table = model.predict_interval(new)
    np.testing.assert_array_equal(table.estimate, model.predict(new))
    assert table.index.equals(new.index)
    assert covered(table, new.tau) > 0.9
    assert table.std_error.mean() < 0.35
    half = model.predict_interval(new, level=0.5)
    np.testing.assert_allclose(half.ci_upper - half.estimate, 0.67449 * table.std_error, rtol=1e-4)
    with pytest.raises(ValueError, match="level"):
        model.predict_interval(new, level=95)


def test_intervals_widen_away_from_the_data(model):
    people = pd.DataFrame({"age": [50, 85, 130], "sex": "F", "dose": 0.5})
    assert (np.diff(np.log(model.predict_interval(people).std_error)) > 0.3).all()


def test_each_source_is_covered_when_they_differ(trial, fit):
    model, new = fit(trial(gap=2.0), "C"), trial(seed=1, gap=2.0)
    table = model.predict_interval(new, source=new.site)
    assert covered(table, new.tau) > 0.9
    own = new.site == "C"
    pd.testing.assert_frame_equal(table[own], model.predict_interval(new[own]), rtol=1e-5)


def test_a_constant_fit_owns_up_to_its_bias(model, trial):
    new = trial(seed=1)
    model.predict_interval(new)
    flat = model.with_effect(effect_learner=DummyRegressor(), fusion="homogeneous")
    table = flat.predict_interval(new)
    assert np.ptp(table.estimate) == 0
    assert covered(table, new.tau) > 0.9


def test_a_new_fit_forgets_the_old_errors(model, trial):
    rows, other = trial(), copy(model)
    before = other.predict_interval(rows).std_error.mean()
    other.fit(rows[["age", "sex", "dose"]], 100 * rows.y, treatment=rows.arm, source=rows.site)
    assert other.predict_interval(rows).std_error.mean() == pytest.approx(100 * before, rel=0.1)


def test_clusters_count_as_fewer_rows():
    rng = np.random.default_rng(0)
    unit = np.arange(1200) // 20
    X, arm = rng.normal(size=(60, 2))[unit], rng.integers(2, size=60)[unit]
    y = arm + rng.normal(size=60)[unit] + rng.normal(size=1200) / 2
    model = WMDL(random_state=0, n_repeats=1).fit(X, y, treatment=arm, groups=unit)
    table = model.predict_interval(X)
    assert table.std_error.min() > 0.7 * 2 / np.sqrt(60)
    # Sixty clusters leave this error in the average effect, whatever their size.
    assert table.std_error.mean() > 2 / np.sqrt(60)


def test_a_difference_of_risks_stays_within_one():
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(150, 2)), rng.integers(2, size=150)
    y = rng.random(150) < 0.05 + 0.9 * arm
    table = WMDL(random_state=0, n_repeats=1).fit(X, y, treatment=arm).predict_interval(2 * X)
    assert table.ci_upper.max() == 1
    assert (table.ci_lower < table.estimate).all()


def test_the_posterior_is_that_of_one_large_regression():
    rng = np.random.default_rng(0)
    tables, new = rng.normal(size=(3, 20, 5)), rng.normal(size=(6, 4))
    shared, departure, products = rng.random(4), rng.random(2), tables.mT @ tables
    posterior = _given_variances(products.sum(axis=0), products[:, :2], shared, departure)
    design = np.hstack([np.vstack(tables[..., :4]), block_diag(*tables[..., :2])])
    covariance = np.linalg.inv(
        design.T @ design + np.diag(1 / np.r_[shared, np.tile(departure, 3)])
    )
    at = np.hstack([new, np.zeros((6, 4)), new[:, :2]])
    expected = at @ covariance @ design.T @ tables[..., 4].ravel(), np.diag(at @ covariance @ at.T)
    np.testing.assert_allclose(posterior(new, 2), expected)


def test_whitening_inverts_the_clusters_correlation():
    unit = np.array([4, 4, 4, 5, 6, 6])
    root = _whitened(np.eye(6), np.ones(6), unit, 0.3)
    correlation = 0.7 * np.eye(6) + 0.3 * (unit[:, None] == unit)
    np.testing.assert_allclose(root.T @ root, np.linalg.inv(correlation), atol=1e-12)


@pytest.mark.parametrize("kind", ["external controls", "missing", "censored", "survey"])
def test_incomplete_and_weighted_data_give_modifiers_and_intervals(kind):
    rng, n = np.random.default_rng(0), 2400
    X, source, arm = rng.uniform(-1, 1, (n, 3)), *rng.integers(2, size=(2, n))
    settings, extra, tau = {}, {}, 1 + X[:, 0]
    if kind == "external controls":
        arm, settings, extra = 1 - source, {"controls_from": 1}, {"groups": np.arange(n) // 2}
    y = X[:, 1] + arm * tau + rng.normal(size=n)
    if kind == "missing":
        y[rng.random(n) < 0.3 + 0.2 * X[:, 1]] = np.nan
    if kind == "survey":
        extra = {"sample_weight": rng.lognormal(0, 0.7, n)}
    if kind == "censored":
        rate = np.exp(-1.5 * X[:, 0])
        time, end = rng.exponential(size=n) / rate**arm, rng.exponential(3, n)
        y, tau = np.minimum(time, end), np.exp(-rate) - np.exp(-1)
        settings, extra = {"horizon": 1}, {"event": time < end}
    model = WMDL(0, random_state=0, **settings).fit(X, y, treatment=arm, source=source, **extra)
    table, intervals = model.importance(), model.predict_interval(X)
    assert list(table.index[table.p_value < 0.01]) == ["x0"]
    assert table.importance["x0"] == pytest.approx(tau.std(), rel=0.3)
    assert covered(intervals, tau) > 0.85
    assert intervals.std_error.mean() < 0.5 * tau.std()


def test_rounding_does_not_choose_between_the_two_columns_of_a_product():
    rng, one = np.random.default_rng(0), np.ones(400)
    X = rng.normal(size=(400, 4))
    y, trend = X[:, 1] * X[:, 2] + rng.normal(size=400), fit_ridge(X, X[:, 0], one)
    for _ in range(20):
        chosen = Waves.choose(X + 1e-6 * rng.normal(size=X.shape), y, one, trend)
        assert list(chosen.columns[:3]) == [0, 2, 3]  # The trend is column 0.
