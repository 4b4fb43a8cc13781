import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from wmdl import DataError, DataWarning, NotEstimableError, OverlapWarning


def trial(n=3000, seed=0, binary=False):
    """The treated lose their outcomes where x is high. The average effect is 1, or 0.2 in risk."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=n), "u": rng.normal(size=n)})
    table = table.assign(a=rng.integers(2, size=n), source=rng.choice(["A", "B"], n))
    y = 2 * table.x + table.a * (1 + table.x) + rng.normal(size=n)
    y = 1.0 * (rng.random(n) < 0.7 * expit(2 * table.x) + 0.2 * table.a) if binary else y
    return table.assign(y=y.mask(rng.random(n) < expit(table.a * table.x - 0.5)))


@pytest.mark.parametrize("learner", [None, DummyRegressor()])
def test_the_population_keeps_its_rows_even_if_the_outcome_model_is_wrong(fit, learner):
    table = trial(6000)
    found = fit(table, outcome_learner=learner).average_effect()
    assert abs(found.estimate - 1) < 3 * found.std_error < 0.35
    assert found.n == 6000
    assert f"{table.y.isna().sum():,} are missing" in found.note
    assert fit(table.dropna()).average_effect().ci_upper < 1


def test_a_wrong_model_of_what_is_observed_is_made_up_for(fit):
    table = trial(6000).dropna()
    # No logistic or spline model of x follows these stripes, but the outcome is linear.
    chance = 0.8 * (np.sin(200 * table.x) > 0) * (table.x > 0)
    table = table.assign(y=table.y.mask(np.random.default_rng(1).random(len(table)) < chance))
    found = fit(table).average_effect()
    assert abs(found.estimate - 1 - table.x.mean()) < 3 * found.std_error


def test_without_covariates_the_estimate_is_the_difference_of_the_observed_means(fit):
    table = trial(400).drop(columns="source").assign(x=0, u=0, propensity=0.5)
    means = fit(table).data_.y[table.a == 1].mean(), table.y[table.a == 1].mean()
    assert means[0] == pytest.approx(means[1], abs=0.02)
    error = np.sqrt((table.groupby("a").y.sem() ** 2).sum())
    assert fit(table).average_effect().std_error == pytest.approx(error, rel=0.1)


def test_the_outcome_model_sees_recorded_outcomes_only(fit):
    table = trial(1500, binary=True)
    model = fit(table, outcome_learner=LogisticRegression())  # It refuses all but 0 and 1.
    assert model.data_.binary
    assert model.data_.outcome_range == (0, 1)
    found = model.average_effect()
    assert abs(found.estimate - 0.2) < 3 * found.std_error
    assert np.abs(fit(table).predict(pd.DataFrame({"x": [-4, 4], "u": 0}))).max() <= 1


def test_diagnostics_count_them_by_arm_and_source(fit):
    table = trial(600)
    found = fit(table).diagnostics()[["missing_control", "missing_treated"]]
    np.testing.assert_array_equal(
        found, pd.crosstab(table.source, table.a, table.y.isna(), aggfunc="sum")
    )
    assert "missing_treated" not in fit(table.dropna()).diagnostics()


def test_a_kind_of_row_with_no_outcomes_is_refused_and_can_be_trimmed(fit):
    table = trial(4000)
    model = fit(table.assign(y=table.y.mask((table.u > 0.5) & (table.a == 0))))
    with pytest.raises(NotEstimableError, match=r"nearly no row like them has an outcome.*trim"):
        model.average_effect()
    found = model.average_effect(trim=True)
    assert found.n == pytest.approx((table.u < 0.5).sum(), rel=0.1)
    assert abs(found.estimate - 1) < 3 * found.std_error


@pytest.mark.parametrize("learner", [None, DummyRegressor()])
def test_a_target_without_outcomes_can_take_the_other_sources_effect(fit, learner):
    table = trial()
    table = table.assign(y=table.y.mask(table.source == "A"))
    with pytest.warns(OverlapWarning, match="'A' has no outcomes"):
        model = fit(table, "A", outcome_learner=learner)
    with pytest.raises(NotEstimableError, match=r"no outcomes.*homogeneous"):
        model.average_effect()
    found = model.with_effect(fusion="homogeneous").average_effect()
    assert abs(found.estimate - 1) < 3 * found.std_error
    assert "Left out source 'A'" in fit(table).average_effect().note


def test_an_arm_without_outcomes_is_refused(fit):
    table = trial(300).drop(columns="source")
    with pytest.raises(DataError, match="no outcomes among its controls"):
        fit(table.assign(y=table.y.mask(table.a == 0)))


def test_the_guards_still_hold(fit):
    table = trial(600)
    with pytest.raises(DataError, match="'u' gives away the outcome"):
        fit(table.assign(u=np.exp(table.y).fillna(table.u)))
    with pytest.raises(DataError, match="code for a missing value"):
        fit(table.assign(y=table.y.mask(table.index == 5, 9999)))
    with pytest.raises(DataError, match="different units"):
        fit(table.assign(y=table.y * np.where(table.source == "A", 1000, 1)))
    with pytest.warns(DataWarning, match="600 rows repeat"):
        fit(pd.concat([table, table]))


def test_a_wild_outcome_in_another_source_is_pulled_in(fit):
    table = trial(600)
    wild = table.index == table.index[table.source == "B"][0]
    with pytest.warns(DataWarning, match="nearest"):
        found = fit(table.assign(y=table.y.mask(wild, 1e6)), "A").predict(table[["x", "u"]])
    assert np.mean((found - 1 - table.x) ** 2) < 0.5
