import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import LinearRegression
from statsmodels.stats.multitest import multipletests

from wmdl import WMDL
from wmdl.exceptions import NotEstimableError
from wmdl.inference.importance import _holm, importance, variation


@pytest.fixture
def scores_of(known_scores):
    """Scores of a trial with this effect, whose noise is `noise` or standard normal."""

    def build(X, tau, rng, noise=None, source=None, **extra):
        treated = extra.pop("treated", rng.integers(2, size=len(X)))
        noise = rng.normal(size=len(X)) if noise is None else noise
        source = np.zeros(len(X), dtype=int) if source is None else source
        return known_scores(X, (treated - 0.5) * tau + noise, treated, source, **extra)

    return build


def table_of(scores, columns=None):
    return importance(scores, columns, None, False)


def named(table):
    return set(table.index[table.p_value < 0.05])


def test_a_fit_names_its_modifiers_and_not_the_prognostic_covariate(trial, fit):
    model = fit(trial(n=2400))
    table = model.importance()
    assert list(table.index) == ["age", "sex", "dose"]
    assert named(table) == {"age", "sex"}
    np.testing.assert_allclose(table.importance, [1, 0.5, 0], atol=0.12)
    assert model.test_variation().p_value < 1e-10
    assert model.test_variation("dose").p_value > 0.05
    assert model.test_variation(source="B").n == (model.data_.source == 1).sum()


def test_a_u_a_step_and_a_category_are_found_with_their_true_sds(scores_of):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=["u", "step", "noise"])
    X["kind"] = rng.choice(list("abcd"), len(X))
    tau = X.u**2 / np.sqrt(2) + (X.step > 0) + 0.8 * (X.kind == "c")
    table = table_of(scores_of(X, tau, rng))
    assert list(table.index[table.p_value < 1e-6]) == ["u", "step", "kind"]
    expected = [1, 0.5, 0.8 * np.sqrt(3) / 4, 0]
    np.testing.assert_allclose(
        table.importance[["u", "step", "kind", "noise"]], expected, atol=0.06
    )


@pytest.mark.parametrize("shape", ["line", "step", "u", "product"])
def test_a_correlate_of_modifiers_is_named_only_alone(scores_of, shape):
    rng = np.random.default_rng(1)
    a, b, own = rng.normal(size=(3, 8000))
    tau = {"line": a, "step": 2.0 * (a > 0.4), "u": a**2, "product": a + a * b}[shape]
    X = pd.DataFrame({"a": a, "b": b, "correlate": 0.8 * a + 0.4 * b + 0.4 * own})
    table = table_of(scores_of(X, tau, rng))
    assert "a" in named(table)
    assert table.p_value["correlate"] > 0.05 > table.p_value_alone["correlate"]


def test_one_flag_is_tested_as_a_robust_score_test_would(scores_of):
    rng = np.random.default_rng(2)
    flag = rng.random(3000) < 0.2
    noise = rng.normal(size=3000) * (1 + flag)
    scores = scores_of(pd.DataFrame({"flag": 1.0 * flag}), 0.5 * flag, rng, noise)
    products = (flag - flag.mean()) * (scores.value - scores.value.mean())
    z = products.sum() / np.sqrt(products @ products)
    row = table_of(scores).loc["flag"]
    assert stats.norm.isf(row.p_value / 2) == pytest.approx(z, rel=0.005)
    slope = sm.OLS(scores.value, sm.add_constant(1.0 * flag)).fit().params[1]
    assert row.importance == pytest.approx(slope * flag.std() * np.sqrt(1 - z**-2), rel=0.005)


@pytest.mark.parametrize("kind", ["skewed", "rare events", "clusters", "many columns"])
def test_a_constant_effect_rarely_names_anything(known_scores, kind):
    alarms, n = [], 400
    for seed in range(40):
        rng = np.random.default_rng(seed)
        unit = np.arange(n) // (10 if kind == "clusters" else 1)
        X = pd.DataFrame(rng.normal(size=(n, 25 if kind == "many columns" else 3))[unit])
        X = X.add_prefix("x").assign(level=rng.choice(list("abc"), n, p=[0.88, 0.06, 0.06]))
        treated = rng.integers(2, size=n)[unit]
        y = treated + np.exp(rng.normal(size=n)[unit] + X.x0 / 2) + rng.normal(size=n) / 2
        if kind == "rare events":
            y = 1.0 * (rng.random(n) < 0.02 + 0.1 * treated)
        groups = unit if kind == "clusters" else None
        table = table_of(known_scores(X, y, treated, 0 * unit, groups=groups))
        alarms.append(table[["p_value", "p_value_alone"]].min(axis=None) < 0.05)
    assert np.mean(alarms) <= 0.05


def test_a_covariate_does_not_stand_in_for_the_source(scores_of):
    rng = np.random.default_rng(3)
    source = rng.integers(2, size=2000)
    X = pd.DataFrame({"age": rng.normal(size=2000) + 2 * source, "region": source * 1e6 + 0.1})
    scores = scores_of(X, 2.0 * source, rng, source=source)
    table = table_of(scores)
    assert table.p_value["age"] > 0.05
    assert table.loc["region"].isna().all()
    assert variation(scores, "region", None, False).p_value == 1
    assert table_of(scores, "region").isna().all(axis=None)


def test_copies_cannot_be_told_apart_but_the_effect_still_varies(scores_of):
    rng = np.random.default_rng(4)
    kilos = rng.normal(size=1000)
    X = pd.DataFrame({"kilos": kilos, "pounds": 2.2 * kilos, "other": rng.normal(size=1000)})
    scores = scores_of(X, kilos + X.other, rng)
    table = table_of(scores)
    assert named(table) == {"other"}
    assert table.p_value[["kilos", "pounds"]].isna().all()
    assert (table.p_value_alone < 1e-6).all()


def test_units_do_not_matter(scores_of):
    X = np.random.default_rng(5).normal(size=(600, 3))
    tables = [
        table_of(scores_of(given, X[:, 0] / 2, np.random.default_rng(6)))
        for given in (X, X * [1e-7, 1e7, 1] + [0, 0, 1e6])
    ]
    pd.testing.assert_frame_equal(*tables, rtol=1e-4)


def test_survey_weights_define_the_population(scores_of):
    rng = np.random.default_rng(7)
    flag = rng.random(20_000) < 0.5
    X, weight = pd.DataFrame({"flag": flag}), np.where(flag, 1, 9)
    table = table_of(scores_of(X, 2.0 * flag, rng, sample_weight=weight))
    assert table.importance["flag"] == pytest.approx(2 * np.sqrt(0.1 * 0.9), abs=0.03)


def test_too_many_columns_are_refused_but_the_overall_test_remains(scores_of):
    rng = np.random.default_rng(8)
    X = rng.normal(size=(200, 80))
    scores = scores_of(X, 3 * X[:, 0], rng)
    with pytest.raises(NotEstimableError, match="Name fewer columns"):
        table_of(scores)
    assert named(table_of(scores, [0, 1, "x1"])) == {"x0"}
    assert variation(scores, None, None, False).p_value < 1e-4


def test_bad_requests_name_their_cause(model, trial):
    with pytest.raises(ValueError, match="no column 'agee'"):
        model.importance("agee")
    with pytest.raises(ValueError, match="columns is empty"):
        model.importance([])
    table = trial(n=200)
    in_sample = WMDL(n_folds=1, outcome_learner=LinearRegression())
    with pytest.raises(NotEstimableError, match="n_folds"):
        in_sample.fit(table[["age"]], table.y, treatment=table.arm).importance()


def test_holm_agrees_with_statsmodels():
    p_values = np.random.default_rng(9).random(12) ** 4
    adjusted = _holm(np.append(np.nan, p_values))
    np.testing.assert_allclose(adjusted, [np.nan, *multipletests(p_values, method="holm")[1]])
