import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score

from wmdl import WMDL, DataError


def survey(n=2000, seed=0):
    """x is N(1, 1) in the sample and N(0, 1) under the weights. The effect is 1 + x."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(1, 1, n), "u": rng.normal(size=n)})
    table = table.assign(a=rng.integers(2, size=n), source=rng.choice(["A", "B"], n))
    y = table.u + table.a * (1 + table.x) + rng.normal(0, 0.5, n)
    return table.assign(y=y, sample_weight=np.exp(-table.x))


def answers(model):
    tables = model.group_effects("x"), model.best_linear_projection(), model.effect_curve("x")
    found = [table[["estimate", "ci_lower"]].to_numpy().ravel() for table in tables]
    average = model.average_effect()
    return np.concatenate([[average.estimate, average.ci_lower], *found, model.oof_effect_])


@pytest.mark.parametrize("fusion", ["auto", "homogeneous"])
def test_the_weights_define_the_population(fit, fusion):
    model = fit(survey(6000), "A", fusion=fusion)
    for among in (None, "treated"):
        found = model.average_effect(among=among)
        assert abs(found.estimate - 1) < 3 * found.std_error < 0.3
    # The halves of N(0, 1) have the means -0.8 and 0.8.
    np.testing.assert_allclose(model.group_effects("x", bins=2).estimate, [0.2, 1.8], atol=0.2)
    assert model.effect_curve("x").index[-1] == pytest.approx(1.96, abs=0.15)


def test_weighted_sources_are_carried_to_a_target_of_covariates(fit):
    target = survey(2000, seed=1)[["x", "u"]] - [0.5, 0]
    found = fit(survey(6000), X_target=target).average_effect()
    assert abs(found.estimate - 1.5) < 3 * found.std_error < 0.15


def test_a_projection_is_weighted_least_squares_on_the_scores(fit):
    table = survey(800).drop(columns="source").assign(propensity=0.5)
    model = fit(table)
    plain = sm.WLS(model._scores.value, sm.add_constant(table[["x", "u"]]), table.sample_weight)
    plain, found = plain.fit(cov_type="HC2"), model.best_linear_projection()
    np.testing.assert_allclose(found.estimate, plain.params)
    np.testing.assert_allclose(found.std_error, plain.bse)


def test_a_factor_common_to_all_rows_or_to_another_source_changes_nothing(fit):
    table = survey(600)
    expected = answers(fit(table, "A"))
    for factor in (1e6, np.where(table.source == "B", 5000, 1)):
        scaled = table.assign(sample_weight=factor * table.sample_weight)
        np.testing.assert_allclose(answers(fit(scaled, "A")), expected, atol=1e-5)
    equal, none = table.assign(sample_weight=7), table.drop(columns="sample_weight")
    np.testing.assert_allclose(answers(fit(equal, "A")), answers(fit(none, "A")), atol=1e-5)


def test_rows_of_no_weight_are_as_if_absent_whatever_they_hold(fit):
    table = survey(600)
    idle = table.head(50).assign(sample_weight=0, y=9999, a=np.nan, source="C")
    both = pd.concat([idle, table], ignore_index=True)
    np.testing.assert_array_equal(answers(fit(both)), answers(fit(table)))


def test_whole_weights_give_the_estimates_of_repeated_rows(fit):
    table = survey(300).assign(groups=range(300), sample_weight=np.arange(300) % 4 + 1)
    table = table.drop(columns="source")
    repeated = table.loc[table.index.repeat(table.sample_weight)].drop(columns="sample_weight")
    # Learners without a penalty, since a penalty depends on how many rows there are.
    learners = {
        "outcome_learner": LinearRegression(),
        "propensity_learner": LogisticRegression(C=np.inf, tol=1e-10),
        "effect_learner": LinearRegression(),
        "weighting": "none",
        "fusion": "homogeneous",
    }
    weighted, copied = (fit(rows, **learners) for rows in (table, repeated))
    new = table[["x", "u"]]
    np.testing.assert_allclose(weighted.predict(new), copied.predict(new), atol=1e-6)
    assert weighted.average_effect().estimate == pytest.approx(copied.average_effect().estimate)


def test_the_last_step_counts_rows_and_sources_by_their_weights(fit):
    table = survey(4000)
    constant = fit(table, effect_learner=DummyRegressor(), fusion="homogeneous", weighting="none")
    assert constant.predict(table[["x", "u"]][:1]) == pytest.approx(1, abs=0.2)
    in_b = table.source == "B"
    table = table.assign(y=table.y + 4 * in_b * table.a, sample_weight=1 + 8 * in_b)
    assert fit(table).predict(pd.DataFrame({"x": [1], "u": 0})) == pytest.approx(5.6, abs=0.2)


def test_weights_that_follow_the_outcome_undo_a_biased_sample(fit):
    rng = np.random.default_rng(1)
    table = survey(40_000).drop(columns="source")
    table["y"] = 1.0 * (rng.random(len(table)) < 0.05 + 0.05 * table.a)
    table["sample_weight"] = np.where(table.y == 1, 1, 10)
    found = fit(table[rng.random(len(table)) < 1 / table.sample_weight]).average_effect()
    assert abs(found.estimate - 0.05) < 3 * found.std_error < 0.02


def test_a_search_routes_the_weights_to_fit_and_score():
    table, first, second = survey(800), np.arange(400), np.arange(400, 800)
    X, metadata = table[["x", "u"]], {"treatment": table.a, "sample_weight": table.sample_weight}
    model = WMDL(random_state=0, n_repeats=1)
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_val_score(model, X, table.y, cv=[(first, second)], params=metadata)
    part = [{name: values[rows] for name, values in metadata.items()} for rows in (first, second)]
    model.fit(X[:400], table.y[:400], **part[0])
    assert found[0] == model.score(X[400:], table.y[400:], **part[1])
    assert found[0] != model.score(X[400:], table.y[400:], treatment=table.a[400:])


@pytest.mark.parametrize(
    ("weight", "message"),
    [(0, "zero in every row"), (-1, "negative"), (np.nan, "missing"), (np.inf, "infinite")],
)
def test_bad_weights_are_named(fit, weight, message):
    with pytest.raises(DataError, match=message):
        fit(survey(50).assign(sample_weight=weight))
