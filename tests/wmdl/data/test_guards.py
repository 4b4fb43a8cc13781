"""Slips that would give a wrong number are caught, and legitimate data pass in silence."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from wmdl import WMDL
from wmdl.data.inputs import check_fit_input
from wmdl.exceptions import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("error::wmdl.exceptions.DataWarning")

N = 600
RNG = np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.normal(50, 10, N), "sex": RNG.choice(["F", "M"], N)})
ARM, SITE, NOISE = RNG.integers(2, size=N), np.arange(N) % 3, RNG.normal(size=N)
Y = X.age.to_numpy() / 10 + ARM + NOISE
SOME = RNG.random(N)


def check(X=X, y=Y, treatment=ARM, **kwargs):
    return check_fit_input(X, y, treatment=treatment, **kwargs)[0]


def with_column(values, where):
    if where == "X":
        return {"X": X.assign(slip=values)}
    return {"Z": pd.DataFrame({"slip": values}).where(pd.Series(SITE == 1), axis=0)}


COPIES_OF_THE_ARM = {
    "dose": 50 * ARM,
    "recoded": 2 - ARM,
    "varying dose": ARM * np.exp(NOISE),
    "change of dose": ARM * NOISE,
    "text": np.where(ARM, "drug", "placebo"),
    "kits": np.array(list("ACEBDF"))[3 * ARM + (3 * SOME).astype(int)],
    "missing in one arm": np.where(ARM, NOISE, np.nan),
    "date of first dose": pd.to_datetime(np.where(ARM, 1e4 + 99 * SOME, np.nan), unit="D"),
    "with gaps": np.where(SOME < 0.2, np.nan, ARM),
    "with a slip": np.where(np.arange(N) == 1, 1 - ARM, ARM),
}


@pytest.mark.parametrize("propensity", [None, 0.5])
@pytest.mark.parametrize("where", ["X", "Z"])
@pytest.mark.parametrize("kind", COPIES_OF_THE_ARM)
def test_a_copy_of_the_arm_is_named(kind, where, propensity):
    with pytest.raises(DataError, match="'slip' gives away the arm"):
        check(**with_column(COPIES_OF_THE_ARM[kind], where), source=SITE, propensity=propensity)


@pytest.mark.parametrize(
    "design",
    [{"source": np.arange(N) // 4}, {"groups": SITE}, {"groups": np.arange(N) % 20 * 2 + ARM}],
    ids=["tiny sources", "sites as clusters", "cluster trial"],
)
def test_a_dose_is_named_in_any_design(design):
    with pytest.raises(DataError, match="'dose' gives away the arm"):
        check(X.assign(dose=50 * ARM), **design)


def test_a_threshold_contradicts_a_known_propensity_and_is_otherwise_a_lack_of_overlap():
    arm = np.where(SITE == 1, X.age > 50, ARM)
    for columns in ({}, with_column(X.age, "Z")):
        check(**columns, treatment=arm, source=SITE)
    with pytest.raises(DataError, match="'age' gives away the arm"):
        check(treatment=arm, source=SITE, propensity=np.where(SITE == 1, 0.5, np.nan))


def test_one_good_source_keeps_a_covariate_that_separates_a_large_one():
    good = np.arange(N) < 24
    check(treatment=np.where(good, np.arange(N) % 2, X.sex == "M"), source=good)


def test_covariates_of_clusters_may_separate_a_few_of_them():
    cluster = np.arange(N) % 8
    columns = {"size": 10 * cluster, "rural": cluster < 4, "name": pd.Categorical(cluster)}
    check(X.assign(**columns), treatment=cluster < 4, groups=cluster, propensity=0.5)


def test_a_known_propensity_may_be_extreme():
    propensity = np.where(X.sex == "M", 0.995, 0.005)
    check(treatment=propensity > SOME, propensity=propensity)


@pytest.mark.parametrize("where", ["X", "Z"])
@pytest.mark.parametrize(
    ("column", "y"),
    [
        (Y, Y),
        (7 - 2.2 * Y, Y),
        (np.exp(-Y).round(4), Y),
        (Y.round(1), Y),
        (np.where(SOME < 0.2, np.nan, Y), Y),
        (Y, Y > 6),
        (np.where(Y > 6, "yes", "no"), Y > 6),
        (np.where(Y > 6, SOME, np.nan), Y > 6),
        (np.array(["mild", "grave", "lethal"])[np.digitize(Y, [5, 6])], np.digitize(Y, [5, 6])),
    ],
)
def test_a_copy_of_the_outcome_is_named(column, y, where):
    with pytest.raises(DataError, match="'slip' gives away the outcome"):
        check(**with_column(column, where), y=y, source=SITE)


def covariates(kind, rng, n):
    if kind == "continuous":
        return rng.normal(size=(n, 3))
    if kind == "coarse":
        return np.c_[rng.integers(2, size=n), rng.integers(5, size=n), rng.integers(18, 90, n)]
    return rng.integers(2, size=(n, 16))


@pytest.mark.parametrize("kind", ["continuous", "coarse", "binary"])
@pytest.mark.parametrize(("n", "sources"), [(40, 1), (400, 3), (3000, 1), (3000, 100)])
def test_legitimate_data_raise_no_alarm(kind, n, sources):
    rng = np.random.default_rng(n + sources)
    X, source, noise = covariates(kind, rng, n), rng.integers(sources, size=n), rng.normal(size=n)
    risk = (X[:, -1] - X[:, -1].mean()) / X[:, -1].std()
    arm = rng.random(n) < expit(2 * risk - 1)
    for y in [
        risk + 0.1 * noise,
        np.round(15 * risk + 2 * noise),
        X[:, 0] + risk + 2 * arm,
        np.exp(2 * noise),
        np.exp(5 + 1.5 * noise) * (rng.random(n) < rng.uniform(0, 0.9, sources)[source]),
        rng.random(n) < expit(risk - 4),
        (X[:, 0] > 0) & (noise > 0),
        rng.standard_cauchy(n),
        rng.negative_binomial(0.2, 0.1, n),
        noise * np.where(source % 2, 10, 1),
        noise + 1e4 * (source == 1),
    ]:
        data = check(X, y, arm, source=source, target=0)
        assert data.groups is None
        np.testing.assert_array_equal(data.fenced.y, y)


def same_partition(one, other):
    return pd.factorize(one)[0].tolist() == pd.factorize(other)[0].tolist()


@pytest.mark.parametrize(
    ("columns", "y"), [(["age", "sex"], Y), (["age"], Y > 7), (["sex"], Y)], ids=["both", "X", "y"]
)
@pytest.mark.parametrize(
    "rows", [np.tile(np.arange(N), 2), RNG.integers(N, size=N), np.r_[:N, :40]], ids=len
)
def test_copies_of_a_row_share_a_cluster(columns, y, rows):
    with pytest.warns(DataWarning, match=f"{len(rows) - len(set(rows))} rows repeat"):
        data = check(X[columns].iloc[rows], y[rows], ARM[rows], source=np.arange(len(rows)) % 7)
    assert same_partition(data.groups, rows)


def test_a_coarse_table_stacked_on_itself_has_as_many_clusters_as_it_had_rows():
    rows = np.tile(np.arange(N), 3)
    with pytest.warns(DataWarning, match="1,200 rows repeat"):
        data = check(X.round(-1).iloc[rows], (Y > 6)[rows], ARM[rows])
    assert np.bincount(data.groups).tolist() == [3] * N


def test_copies_join_the_clusters_that_they_span():
    rows, home = np.r_[:N, :40], np.arange(N + 40) // 2
    with pytest.warns(DataWarning, match="40 rows repeat"):
        assert same_partition(
            check(X.iloc[rows], Y[rows], ARM[rows], groups=home).groups, rows // 2
        )
    assert same_partition(check(X.iloc[rows], Y[rows], ARM[rows], groups=rows).groups, rows)


def test_copies_do_not_narrow_the_interval():
    def error(rows):
        model = WMDL(random_state=0).fit(X.iloc[rows], Y[rows], treatment=ARM[rows])
        return model.average_effect().std_error

    with pytest.warns(DataWarning, match="repeat"):
        assert error(np.tile(np.arange(N), 3)) == pytest.approx(error(np.arange(N)), rel=0.1)


@pytest.mark.parametrize("y", [Y, np.exp(Y), np.exp(Y) * (SOME < 0.5), 1 * (Y > 5.5)])
def test_sources_in_other_units_are_named(y):
    with pytest.raises(DataError, match="source 'C' as in source 'A'") as caught:
        check(y=y * np.array([1, 10, 100])[SITE], source=np.array(list("ABC"))[SITE])
    assert caught.value.ratio == pytest.approx(100, rel=0.5)


def test_skewed_outcomes_may_differ_in_their_quartiles():
    counts = np.exp(NOISE) * np.where((SITE == 0) & (SOME < 0.85), 1e-3, 1)
    check(y=counts, source=SITE)


@pytest.mark.parametrize("y", [Y, 1.0 * (Y > 7), np.round(120 + 15 * NOISE)])
@pytest.mark.parametrize("code", [999, -999, 9998])
def test_a_code_is_refused_in_the_population_and_named_elsewhere(y, code):
    y = np.where(np.isin(np.arange(N), [4, 7]), code, y)
    found = rf"row 4 \(source 1\): {code} is far .*2 rows"
    for target in (None, 1):
        with pytest.raises(DataError, match=found):
            check(y=y, source=SITE, target=target)
    with pytest.warns(DataWarning, match=found):
        check(y=y, source=SITE, target=0)


def test_a_wild_outcome_of_the_population_is_named_and_kept():
    y = np.where(np.arange(N) == 4, 612.5, Y)
    with pytest.warns(DataWarning, match=r"row 4: 612\.5 .* counts in full"):
        assert check(y=y).fenced.y[4] == 612.5


@pytest.mark.parametrize("lone", [0, 1])
def test_an_arm_of_one_row_is_refused(lone):
    with pytest.raises(DataError, match=f"row 9: {lone} is the only row of its arm"):
        check(treatment=np.where(np.arange(N) == 9, lone, 1 - lone), source=SITE)


@pytest.fixture(scope="module")
def encoder():
    rows = np.arange(N)
    more = {"site": pd.Categorical(rows % 12), "id": pd.Categorical(rows), "year": 2018 + rows % 2}
    return check_fit_input(X.assign(**more, height=170 + 8 * NOISE), Y, treatment=ARM)[1]


NEW = pd.DataFrame({"age": [40, 70], "sex": "F", "site": 1, "id": 1, "year": 2018, "height": 160})


@pytest.mark.parametrize(
    "slip",
    [
        {"sex": ["female", "male"]},
        {"sex": 1},
        {"site": ["s1", "s2"]},
        {"age": 600},
        {"height": 1.7},
    ],
    ids=str,
)
def test_new_rows_in_another_coding_are_refused(encoder, slip):
    with pytest.raises(DataError, match=f"Column '{next(iter(slip))}' .* new rows"):
        encoder.transform(NEW.assign(**slip))


@pytest.mark.parametrize(
    "news",
    [
        {"sex": ["F", "X"]},
        {"sex": None},
        {"site": 99},
        {"id": [-1, -2]},
        {"year": 2026},
        {"age": 105},
    ],
    ids=str,
)
def test_new_rows_may_hold_something_new(encoder, news):
    assert np.isfinite(encoder.transform(NEW.assign(**news))).all()


def test_a_pipeline_must_transform_the_target_rows_too():
    ages, steps = (
        X[["age"]].to_numpy(),
        [("scale", StandardScaler()), ("fit", WMDL(random_state=0))],
    )
    with pytest.raises(DataError, match="transform_input"):
        Pipeline(steps).fit(ages, Y, fit__treatment=ARM, fit__X_target=ages[:100])
    with config_context(enable_metadata_routing=True):
        steps[1][1].set_fit_request(treatment=True, X_target=True)
        routed = Pipeline(steps, transform_input=["X_target"])
        routed.fit(ages, Y, treatment=ARM, X_target=ages[:100])
        np.testing.assert_allclose(routed[-1].data_.X_target, routed[-1].data_.X[:100])
        with pytest.raises(DataError, match="transform_input"):
            Pipeline(steps).fit(ages, Y, treatment=ARM, X_target=ages[:100])
    alone = Pipeline(steps[1:]).fit(ages, Y, fit__treatment=ARM, fit__X_target=ages[:100])
    np.testing.assert_array_equal(alone[-1].data_.X_target, ages[:100])
