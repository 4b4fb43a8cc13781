import numpy as np
import pandas as pd
import pytest

from wmdl import WMDL
from wmdl.data.inputs import check_fit_input, find_source
from wmdl.data.limits import LIMITS
from wmdl.inference import NotEstimableError

X = pd.DataFrame({"age": [1.0, 2, 3, 4, 5, 6]})
Y = np.arange(6.0)
TREATED = np.array([1, 0, 1, 0, 0, 1])


def check(X=X, y=Y, treatment=TREATED, **kwargs):
    return check_fit_input(X, y, treatment=treatment, **kwargs)[0]


@pytest.mark.parametrize(
    ("plus", "minus", "named"),
    [
        (1, 0, {}),
        (1.0, -1.0, {}),
        (True, False, {}),
        ("TRUE", "false", {}),
        ("1.0", "0", {}),
        (0, 1, {"treated": 0}),
        (1, 2, {"treated": 1}),
        (2, 1, {"treated": "2"}),
        ("T ", "C", {"treated": "T"}),
        ("T", "C", {"control": "c"}),
    ],
)
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_treatment_codings(plus, minus, named, wrap):
    treatment = wrap([plus if a else minus for a in TREATED])
    assert list(check(treatment=treatment, **named).arm) == [1, -1, 1, -1, -1, 1]


def test_two_of_three_arms():
    data = check(
        y=[0, 1, np.nan, 3, 4, 5],
        treatment=list("abcabc"),
        treated="b",
        control="a",
        source=list("yxzyxz"),
        Z=pd.DataFrame({"z": Y}),
    )
    assert list(data.kept) == [True, True, False] * 2
    assert (list(data.arm), list(data.y)) == ([-1, 1, -1, 1], [0, 1, 3, 4])
    assert list(data.labels) == ["x", "y"]
    assert [z.ravel().tolist() for z in data.Z] == [[1, 4], [0, 3]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"treatment": TREATED + 1}, "values 1, 2. Name one with treated="),
        ({"treatment": list("TCTCTC")}, "values 'C', 'T'. Name one"),
        ({"treatment": list("abcabc"), "treated": "a"}, "3 values: 'a', 'b', 'c'. Choose two"),
        ({"treatment": list("TCTCTC"), "treated": "X"}, "not among .* 'C', 'T'"),
        ({"treated": 1, "control": True}, "both name"),
        ({"treatment": [1] * 6}, "needs two arms"),
        ({"treatment": "arm"}, "one value a row, but is 'arm'"),
        ({"y": [np.nan] * 6}, "'y' is missing in every row"),
        ({"treatment": pd.array([1, 0, None, 0, 1, 1])}, "treatment is missing in 1 of 6 rows"),
        ({"source": ["a", "", None, " ", "b", "b"]}, "source is missing in 3 of 6 rows"),
        ({"groups": [1, 1, 2, 2, 3, np.nan]}, "groups is missing in 1 of 6 rows"),
        ({"y": ["yes", "no"] * 3}, "row 0: 'yes' is not a number"),
        ({"y": [0, 1, np.inf, 3, 4, 5]}, "'y', row 2: inf is infinite"),
        ({"X": X.replace(2, -np.inf)}, "'age', row 1: -inf is infinite"),
        ({"Z": X.replace(2, np.inf)}, "'age', row 1: inf is infinite"),
        ({"X": pd.concat([X, X], axis=1)}, "more than one column named 'age'"),
        ({"X": X[:0]}, "at least one row"),
        ({"X": Y}, "must be a table"),
        ({"y": Y[:5]}, "y has 5 rows, but X has 6"),
        ({"Z": X[:5]}, "Z has 5 rows, but X has 6"),
        ({"y": pd.Series(Y)[::-1]}, "y and X have different indexes"),
        ({"Z": X[::-1]}, "Z and X have different indexes"),
        ({"source": ["Oslo", "Bern"] * 3, "target": "olso"}, r"Did you mean 'Oslo'\?"),
        ({"target": "Oslo"}, "needs source="),
        ({"source": [1, 2] * 3, "target": 1, "X_target": X}, "not both"),
        ({"X_target": X.rename(columns={"age": "Age"})}, "X_target has no column 'age'"),
        ({"propensity": 50}, "not a propensity"),
        ({"source_weight": -Y}, "negative weight"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        check(**arguments)


def test_a_source_of_controls_may_have_propensity_zero():
    data = check(source=list("aaabba"), propensity=[0.5, 0.5, None, 0, 0, 0.5])
    np.testing.assert_array_equal(data.known_propensity, [0.5, 0.5, np.nan, np.nan, np.nan, 0.5])


@pytest.mark.parametrize(
    ("shape", "kind"),
    [((10**8, 1), "rows"), ((6, 10**4), "encoded columns"), ((10**7, 100), "cells")],
)
def test_size_limits_come_before_any_work(shape, kind):
    with pytest.raises(ValueError, match=f"{kind}; the limit is {LIMITS[kind]:,}"):
        check(X=np.broadcast_to(0.0, shape))


def test_source_limit():
    rows = np.arange(LIMITS["sources"] + 1)
    with pytest.raises(ValueError, match="20,001 sources"):
        check(rows[:, None], rows, rows % 2, source=rows)


@pytest.fixture(scope="module")
def trial():
    """The effect is 2 for women and 4 for men."""
    rng = np.random.default_rng(11)
    rows = pd.DataFrame({"age": rng.normal(size=400), "sex": rng.choice(["F", "M"], 400)})
    rows["site"], rows["arm"] = rng.choice(["a", "b"], 400), rng.integers(2, size=400)
    rows["y"] = rows.age + rows.arm * np.where(rows.sex == "M", 4, 2) + rng.normal(0, 0.2, 400)
    return rows


def fit(rows, **kwargs):
    model = WMDL(random_state=0)
    return model.fit(rows[["age", "sex"]], rows.y, treatment=rows.arm, source=rows.site, **kwargs)


def test_index_coding_and_column_order_do_not_change_the_answer(trial):
    new = pd.DataFrame({"age": [0, 0, np.nan], "sex": ["F", "M", "other"]})
    expected = fit(trial).predict(new)
    np.testing.assert_allclose(expected, [2, 4, 3], atol=1.1)
    np.testing.assert_allclose(expected[:2], [2, 4], atol=0.25)
    untidy = trial.assign(
        arm=trial.arm == 1, sex=trial.sex + " ", age=trial.age.map(repr).str.replace(".", ",")
    ).set_axis(np.random.default_rng(0).integers(50, size=400))
    np.testing.assert_array_equal(fit(untidy).predict(new[["sex", "age"]]), expected)


def test_degenerate_sources_do_not_stop_the_fit(trial):
    extra = trial[:52].assign(site=["one arm"] * 25 + ["two rows"] * 2 + ["one treated"] * 25)
    extra["arm"] = [0] * 25 + [0, 1] + [1] + [0] * 24
    extra["y"] = extra.age + extra.arm * np.where(extra.sex == "M", 4, 2)
    model = fit(pd.concat([trial, extra]))
    assert model.average_effect().estimate == pytest.approx(3, abs=0.2)
    for site in ("one arm", "two rows", "one treated"):
        assert model.diagnostics().note[site]
        assert site in model.summary()


def test_predictable_treatment_gives_no_confident_number(trial):
    model = fit(trial.assign(arm=trial.arm.where(trial.site == "a", (trial.sex == "M") * 1)))
    assert np.isfinite(model.weights_).all()
    with pytest.raises(NotEstimableError, match=r"'b'.*predict"):
        model.average_effect(source="b")


def test_a_target_out_of_range_gives_no_confident_number(trial):
    model = fit(trial, X_target=trial.assign(age=trial.age + 50))
    assert np.isfinite(model.weights_).all()
    with pytest.raises(NotEstimableError, match="range"):
        model.average_effect()


@pytest.mark.parametrize("table", [np.array, pd.DataFrame])
def test_later_changes_to_the_inputs_do_not_reach_the_fit(table):
    covariates, population, y = table(X.to_numpy().copy()), table(X.to_numpy().copy()), Y.copy()
    data = check(covariates, y, X_target=population)
    for given in (covariates, population, y):
        given *= -1
    for stored in (data.X, data.frame, data.X_target, data.target_frame):
        np.testing.assert_array_equal(stored, X)
    np.testing.assert_array_equal(data.y, Y)


def test_a_source_is_one_label():
    with pytest.raises(ValueError, match="Name one source, not an array of 3"):
        find_source(pd.Index(["A", "B"]), np.array(["A", "B", "A"]))


def test_a_confounder_with_200_levels_is_adjusted_for():
    rng = np.random.default_rng(0)
    town = rng.integers(200, size=6000)
    level = np.linspace(-1.5, 1.5, 200)[town]
    treated = rng.random(6000) < 1 / (1 + np.exp(-level))
    y = level + treated + rng.normal(size=6000)
    model = WMDL(random_state=0).fit({"town": pd.Categorical(town)}, y, treatment=treated)
    assert model.average_effect().estimate == pytest.approx(1, abs=0.1)
