from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.exceptions import NotFittedError

from wmdl import WMDL
from wmdl.inference import NotEstimableError
from wmdl.inference.averages import average_effect, source_effects
from wmdl.inference.curve import effect_curve
from wmdl.inference.projection import best_linear_projection


@pytest.fixture
def plain_fit(plain_scores):
    """Least squares on some rows' scores, with HC2 errors from the rescaled residuals."""

    def run(model, rows, *columns):
        rows = np.asarray(rows)
        design = np.column_stack([np.ones(len(rows)), *columns])[rows]
        fit = sm.OLS(plain_scores(model)[rows], design).fit()
        residual = fit.resid * model._scores.error_scale[rows]
        errors = (
            np.linalg.pinv(design) * residual / np.sqrt(1 - fit.get_influence().hat_matrix_diag)
        )
        return fit.params, errors @ errors.T

    return run


@pytest.mark.parametrize(("source", "site"), [(None, "A"), ("B", "B")])
def test_average_is_the_mean_score_of_the_source(model, trial, plain_fit, source, site):
    mean, variance = plain_fit(model, trial().site == site)
    for effect in (model.average_effect(source), model.source_effects().loc[site]):
        assert (effect.estimate, effect.std_error**2) == pytest.approx((mean[0], variance[0, 0]))
        assert effect.n == (trial().site == site).sum()


def test_without_a_target_clusters_of_all_rows_count(trial, fit, plain_scores):
    model = fit(trial(), groups=np.arange(900) // 6)
    means = plain_scores(model).reshape(-1, 6).mean(axis=1)
    errors = (means - means.mean()) * model._scores.error_scale[::6]
    effect = model.average_effect()
    assert effect.estimate == pytest.approx(means.mean())
    assert effect.std_error**2 == pytest.approx(errors @ errors / 150 / 149)


def test_default_holds_when_sources_disagree_and_pooling_narrows(trial, fit, model):
    table = trial(1, gap=2)
    apart, truth = fit(table, "C"), table.tau[table.site == "C"].mean()
    assert apart.average_effect().ci_lower < truth < apart.average_effect().ci_upper
    assert apart.with_effect(fusion="homogeneous").average_effect().ci_upper < truth
    pooled = model.with_effect(fusion="homogeneous").average_effect()
    assert pooled.std_error < 0.8 * model.average_effect().std_error
    assert pooled.ci_lower < 1.5 < pooled.ci_upper


@pytest.mark.parametrize("fusion", ["auto", "homogeneous"])
def test_covariate_only_target(trial, fit, fusion):
    older = trial(5, 2000).query("55 < age < 70")
    model = fit(trial(n=3000), fusion=fusion, X_target=older)
    assert model.average_effect().estimate == pytest.approx(older.tau.mean(), abs=0.26)
    # The standard errors are 0.09; the sources' own averages are 0.9 lower.
    expected = older.groupby("sex").tau.mean()
    np.testing.assert_allclose(model.group_effects("sex").estimate, expected, atol=0.36)
    assert model.best_linear_projection().estimate["age"] == pytest.approx(0.1, abs=0.04)
    with pytest.raises(ValueError, match="must name a column"):
        model.group_effects(older.sex)


@pytest.mark.parametrize("external", [False, True])
def test_pooled_interval_covers_although_the_fitted_cate_is_useless(known_scores, external):
    ratios = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        source = np.repeat([0, 1, 2], [60, 300, 300])
        X, treated = rng.normal(size=(660, 2)) + 0.4 * source[:, None], rng.random(660) < 0.5
        y = (treated - 0.5) * (2 * X[:, 0] + X[:, 1] ** 2) + 0.5 * rng.normal(size=660)
        target = {"X_target": rng.normal(size=(60, 2))} if external else {"target": 0}
        scores = known_scores(X, y, treated, source, pooled=True, **target)
        effect = average_effect(scores, None, 0.95, True)
        ratios.append((effect.estimate - 1) / effect.std_error)
    assert abs(np.mean(ratios)) < 0.35
    assert 0.8 < np.std(ratios) < 1.25


def test_groups_by_name_and_by_values_are_mean_scores(model, trial, plain_fit):
    table = trial()
    fits = [plain_fit(model, (table.site == "A") & (table.sex == sex)) for sex in "FM"]
    expected = [(mean[0], variance[0, 0] ** 0.5) for mean, variance in fits]
    for by in ("sex", table.sex, table.sex.to_numpy(), table.sex.tolist()):
        found = model.group_effects(by)
        assert found.index.tolist() == ["F", "M"]
        np.testing.assert_allclose(found[["estimate", "std_error"]], expected)


def test_groups_are_never_matched_by_guessing(model, trial):
    sex = trial().sex
    with pytest.raises(ValueError, match="different indexes"):
        model.group_effects(sex.sort_index())
    with pytest.raises(ValueError, match="899 rows"):
        model.group_effects(sex.to_numpy()[1:])
    with pytest.raises(ValueError, match="Did you mean 'sex'"):
        model.group_effects("Sex")


def test_group_values_may_include_the_rows_of_a_third_arm(trial):
    table = trial()
    table.loc[table.dose < 0.2, "arm"] = 2
    model = WMDL(treated=1, control=0, random_state=0)
    model.fit(table[["age", "sex"]], table.y, treatment=table.arm)
    expected = model.group_effects("sex").estimate.to_numpy()
    for by in (table.sex, table.sex.tolist()):
        np.testing.assert_allclose(model.group_effects(by).estimate, expected)


def test_numbers_are_binned_and_missing_values_form_a_group(model, trial):
    table = trial()
    assert np.ptp(model.group_effects("age").n) <= 2
    assert len(model.group_effects("age")) == 4
    assert len(model.group_effects("age", bins=3)) == 3
    assert len(model.group_effects(np.arange(900) % 15)) == 15
    found = model.group_effects(table.age.where(table.sex == "F"))
    assert found.estimate["(missing)"] == pytest.approx(model.group_effects("sex").estimate["M"])


def test_projection_is_least_squares_on_the_scores(model, trial, plain_fit):
    table = trial()
    coef, covariance = plain_fit(model, table.site == "A", table.age, table.sex == "M")
    found = model.best_linear_projection(["age", "sex"])
    assert found.index.tolist() == ["intercept", "age", "sex=M"]
    np.testing.assert_allclose(found.estimate, coef)
    np.testing.assert_allclose(found.std_error**2, covariance.diagonal())


def test_projection_and_curve_with_awkward_columns(trial):
    table = trial()
    born = pd.Timestamp("2020-01-01") - pd.to_timedelta(table.age * 365, unit="D")
    X = table[["age"]].assign(born=born, fixed=1.0, dose=table.dose.mask(table.dose < 0.1))
    model = WMDL(random_state=0).fit(X, table.y, treatment=table.arm)
    found = model.best_linear_projection().estimate
    assert found.index[found.isna()].tolist() == ["born", "fixed"]
    assert model.best_linear_projection("born").estimate["born"] == pytest.approx(
        -model.best_linear_projection("age").estimate["age"] / 365
    )
    by_date, by_age = model.effect_curve("born"), model.effect_curve("age")
    np.testing.assert_allclose(by_date.estimate, by_age.estimate[::-1], atol=0.02)
    assert model.group_effects("born").estimate.is_monotonic_decreasing
    assert model.effect_curve("dose").index.min() >= 0.1
    with pytest.raises(NotEstimableError, match="does not vary"):
        model.effect_curve("fixed")


def test_curve_with_two_knots_is_a_line_with_the_working_hotelling_band(trial, fit, plain_fit):
    table = trial()
    model = fit(table)
    curve = model.effect_curve("age", knots=2)
    coef, covariance = plain_fit(model, np.full(900, True), table.age)
    grid = sm.add_constant(curve.index.to_numpy())
    np.testing.assert_allclose(curve.estimate, grid @ coef)
    np.testing.assert_allclose(curve.std_error**2, (grid @ covariance @ grid.T).diagonal())
    # Over a wide range the critical value nears that of the whole line, sqrt(chi2(2)) = 2.45.
    assert ((curve.band_upper - curve.estimate) / curve.std_error).between(2.35, 2.5).all()


def test_curve_follows_a_bend(known_scores):
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(4000, 1)), rng.random(4000) < 0.5
    y = (treated - 0.5) * np.sin(2 * X[:, 0]) + 0.5 * rng.normal(size=4000)
    curve = effect_curve(known_scores(X, y, treated, None), 0, None, None, 0.99, False)
    assert (abs(curve.estimate - np.sin(2 * curve.index)) < curve.band_upper - curve.estimate).all()
    assert (curve.band_upper - curve.band_lower).median() < 0.5  # the curve spans 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.average_effect(level=95), "level must be a number between 0 and 1"),
        (lambda m: m.average_effect("a"), "Did you mean 'A'"),
        (lambda m: m.average_effect(among="all"), "among must be"),
        (lambda m: m.test_homogeneity(alpha=0), "alpha must be"),
        (lambda m: m.group_effects("sex", bins=2), "holds labels"),
        (lambda m: m.group_effects("source"), "source_effects"),
        (lambda m: m.calibration(bins=0), "bins must be"),
        (lambda m: m.effect_curve("sex"), "use group_effects"),
        (lambda m: m.effect_curve("age", knots=1), "knots must be"),
        (lambda m: m.effect_curve("age", knots=100), "Too few rows"),
    ],
)
def test_bad_arguments_are_named(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_inference_needs_a_cross_fitted_model(trial):
    with pytest.raises(NotFittedError):
        WMDL().average_effect()
    table = trial()
    model = WMDL(n_folds=1).fit(table[["age"]], table.y, treatment=table.arm)
    with pytest.raises(NotEstimableError, match="n_folds=1"):
        model.average_effect()
    assert "n_folds=1" in model.summary()


@pytest.mark.parametrize(("common", "rare"), [(0, 1), (1, 0), (1, 2), (0, 100)])
def test_a_site_without_events_is_not_certain(known_scores, common, rare):
    site, treated = np.arange(400) // 200, np.arange(400) % 2
    y = np.where((site == 1) & (np.arange(400) % 5 == 0), rare, common)
    scores = known_scores(np.linspace(0, 1, 400)[:, None], y, treated, site)
    level = np.full(400, common)
    nuisances = replace(scores.nuisances, treated_mean=level, control_mean=level)
    scores, unit = replace(scores, nuisances=nuisances), abs(rare - common)
    # Agresti and Caffo's error for no events among 100 in each arm.
    expected = unit * np.sqrt(2 * (1 / 102) * (101 / 102) / 102)
    assert source_effects(scores, 0.95).std_error[0] == pytest.approx(expected, rel=0.02)
    assert (effect_curve(scores, 0, None, 0, 0.95, False).std_error > expected).all()
    assert (best_linear_projection(scores, None, 0, 0.95, False).std_error > expected).all()


def test_a_projection_survives_one_large_cluster(trial, fit):
    model = fit(trial(), groups=np.maximum(np.arange(900) - 700, 0) // 10)
    table = model.best_linear_projection()
    assert table.notna().all(axis=None)
    assert table.ci_lower["age"] < 0.1 < table.ci_upper["age"]


@pytest.mark.parametrize(("among", "arm"), [("treated", 1), ("control", 0)])
def test_an_arms_effect_is_the_weighting_estimator(known_scores, among, arm):
    rng = np.random.default_rng(0)
    p = rng.uniform(0.1, 0.9, 2000)
    treated = rng.random(2000) < p
    y = treated * 4 * p + rng.normal(size=2000)
    effect = average_effect(known_scores(p[:, None], y, treated, None, p), None, 0.95, False, among)
    members, chance = treated == arm, p if arm else 1 - p
    terms = chance * np.where(treated, y / p, -y / (1 - p))
    estimate = terms.sum() / members.sum()
    error = stats.sem(terms - estimate * members) / members.mean()
    assert (effect.estimate, effect.std_error) == pytest.approx((estimate, error))
    assert effect.n == members.sum()


@pytest.mark.parametrize("fusion", ["auto", "homogeneous"])
def test_each_arm_gets_its_own_average(trial, fit, fusion):
    table = trial(n=4500)
    rng = np.random.default_rng(0)
    table["arm"] = rng.random(4500) < 1 / (1 + np.exp((50 - table.age) / 12))
    table["y"] = table.age / 10 + table.arm * table.tau + rng.normal(0, 0.5, 4500)
    model, truth = fit(table, "A", fusion), table[table.site == "A"].groupby("arm").tau.mean()
    assert truth[True] - truth[False] > 0.6
    for among, arm in (("treated", True), ("control", False)):
        assert model.average_effect(among=among).estimate == pytest.approx(truth[arm], abs=0.12)


@pytest.mark.parametrize("target", [None, "A"])
def test_pooling_with_distant_sources_never_widens_the_interval(trial, fit, target):
    table = trial()
    model = fit(table.assign(dose=table.dose + 3 * (table.site != "A")), target, "homogeneous")
    own = average_effect(replace(model._scores, fusion="auto"), None, 0.95, False)
    pooled = model.average_effect()
    assert pooled.ci_upper - pooled.ci_lower <= own.ci_upper - own.ci_lower


@pytest.mark.parametrize("fusion", ["auto", "homogeneous"])
def test_a_source_of_controls_adds_no_noise(trial, fit, fusion):
    table, extra = trial(), trial(1, 2000).assign(site="registry", arm=0)
    extra = extra.assign(age=extra.age + 15, y=extra.dose)
    both = pd.concat([table, extra], ignore_index=True)
    without, with_it = (fit(rows, None, fusion).average_effect() for rows in (table, both))
    assert with_it.n == without.n
    assert with_it.std_error == pytest.approx(without.std_error, rel=0.03)
