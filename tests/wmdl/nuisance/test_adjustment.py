"""Confounding that is spread too thinly for a shrinking learner, against least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from wmdl import WMDL
from wmdl.data.inputs import check_fit_input
from wmdl.nuisance.adjustment import Adjustment


def sites(rng, count, size):
    """Each site has a level that drives both the arm and the outcome. The effect is 1."""
    site = np.repeat(np.arange(count), size)
    level = rng.normal(size=count)[site]
    a = 1 * (rng.random(len(site)) < expit(level))
    X = pd.DataFrame({"x": rng.normal(size=len(site))})
    return X, 2 * level + a + rng.normal(size=len(site)), a, site


def within_estimate(y, a, site):
    arm = a - pd.Series(a).groupby(site).transform("mean").to_numpy()
    return arm @ y / (arm @ arm)


def assert_agrees(model, X, expected, error):
    """The average and the predictions are near `expected`, whose standard error is `error`."""
    effect, predicted = model.average_effect(), model.predict(X)
    assert effect.estimate == pytest.approx(expected, abs=1.2 * error)
    assert effect.std_error == pytest.approx(error, rel=0.35)
    assert predicted.mean() == pytest.approx(expected, abs=1.2 * error)


def test_the_regression_and_its_leverage_equal_the_dense_ones():
    rng = np.random.default_rng(0)
    X, y, a, doctor = sites(rng, 60, 5)
    source, weight = rng.integers(2, size=300), rng.uniform(1, 3, 300)
    data, _ = check_fit_input(
        X.assign(doctor=pd.Categorical(doctor)), y, treatment=a, source=source
    )
    by_source = np.eye(2)[source]
    scores = X.groupby(source).transform(stats.zscore).clip(-3, 3).to_numpy()
    slopes = [by_source * X.to_numpy(), by_source * scores**2]
    design = np.hstack([np.eye(60)[doctor], by_source[:, :1], *slopes])
    adjustment, dense = Adjustment.fit(data, weight), sm.WLS(y, design, weight).fit()
    np.testing.assert_allclose(adjustment.residual(y), dense.resid, atol=1e-6)
    leverage = sm.OLS(y, design * np.sqrt(weight)[:, None]).fit().get_influence().hat_matrix_diag
    # The blocks' leverages are combined as if they were independent, which is nearly so.
    np.testing.assert_allclose(adjustment.variance_kept(data.arm, None), 1 - leverage, rtol=0.06)


def test_fixed_effects_inside_clusters_take_nothing_from_the_clusters_variance():
    X, y, a, site = sites(np.random.default_rng(0), 100, 4)
    data, _ = check_fit_input(X, y, treatment=a, source=site, groups=site)
    adjustment = Adjustment.fit(data, np.ones(400))
    kept = adjustment.variance_kept(adjustment.residual(data.arm), data.groups)
    assert kept.mean() > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_many_weak_confounders(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 100))
    a = 1 * (rng.random(1000) < expit(X.sum(axis=1) / 10))
    y = X.sum(axis=1) / 10 + a + rng.normal(size=1000)
    plain = sm.OLS(y, sm.add_constant(np.c_[a, X])).fit()
    model = WMDL(random_state=0).fit(X, y, treatment=a)
    assert_agrees(model, X, plain.params[1], plain.bse[1])


@pytest.mark.parametrize("role", ["X", "Z", "source"])
@pytest.mark.parametrize(("count", "size"), [(600, 2), (250, 4), (120, 10)])
def test_many_confounded_sites(role, count, size):
    X, y, a, site = sites(np.random.default_rng(1), count, size)
    doctor = pd.DataFrame({"doctor": pd.Categorical(site)})
    given = {
        "X": {"X": X.join(doctor)},
        "Z": {"X": X, "Z": doctor},
        "source": {"X": X, "source": site},
    }
    model = WMDL(random_state=0).fit(y=y, treatment=a, **given[role])
    arm = a - pd.Series(a).groupby(site).transform("mean").to_numpy()
    assert_agrees(model, given[role]["X"], within_estimate(y, a, site), (arm @ arm) ** -0.5)
    assert model.oof_effect_[model.nuisances_.usable].std() < 0.3  # the effect is constant


def test_small_sources_are_adjusted_for_their_own_covariates():
    rng = np.random.default_rng(0)
    X, site, z = rng.normal(size=(720, 2)), np.arange(720) // 12, rng.normal(size=720)
    a = 1 * (rng.random(720) < expit(z))
    y, Z = (
        2 * z + rng.normal(size=720),
        np.where(site[:, None] == np.arange(60), z[:, None], np.nan),
    )
    plain = sm.OLS(y, np.c_[a, X, np.nan_to_num(Z), np.eye(60)[site]]).fit()
    model = WMDL(random_state=0).fit(X, y, treatment=a, source=site, Z=Z)
    assert_agrees(model, X, plain.params[0], plain.bse[0])


def test_more_columns_than_rows_still_give_an_interval():
    rng = np.random.default_rng(0)
    X, a = rng.normal(size=(150, 200)), rng.integers(2, size=150)
    effect = WMDL(random_state=0).fit(X, a + rng.normal(size=150), treatment=a).average_effect()
    assert effect.ci_lower < 1 < effect.ci_upper
    assert effect.std_error < 1.8 * 2 / np.sqrt(150)


def test_a_known_propensity_keeps_the_textbook_score():
    """The score is linear in the residual, which is mixed with a leave-one-out regression's."""
    X, y, a, _ = sites(np.random.default_rng(0), 10, 30)
    y = y + np.sin(2 * X.x.to_numpy())
    model = WMDL(random_state=0).fit(X, y, treatment=a, propensity=0.4)
    tau, weight, sign = model.oof_effect_, np.where(a, 1 / 0.4, 1 / 0.6), 2 * a - 1
    middle, root = y - sign * tau / 2, np.sqrt(weight)
    design = np.column_stack([np.ones(300), X.x, stats.zscore(X.x).clip(-3, 3) ** 2])
    plain = sm.OLS(root * middle, root[:, None] * design).fit().get_influence().resid_press / root
    modelled = middle - model.nuisances_.main_effect
    gain = sm.add_constant(sign * (modelled - plain))
    share = sm.WLS(sign * modelled, gain, weight).fit().params[1].clip(0, 1)
    scores = tau + sign * weight * (modelled + share * (plain - modelled))
    assert model.average_effect().estimate == pytest.approx(scores.mean())


def test_each_of_many_levels_can_have_an_effect_of_its_own():
    rng = np.random.default_rng(0)
    doctor, a = rng.integers(300, size=12_000), rng.integers(2, size=12_000)
    X, tau = pd.DataFrame({"doctor": pd.Categorical(doctor)}), rng.normal(size=300)[doctor]
    model = WMDL(random_state=0).fit(X, a * tau + rng.normal(size=12_000), treatment=a)
    assert np.mean((model.predict(X) - tau) ** 2) < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_naming_the_randomised_clusters_among_the_covariates_changes_little(seed):
    rng, school = np.random.default_rng(seed), np.repeat(np.arange(150), 12)
    a, X = rng.permutation(150)[school] % 2, pd.DataFrame({"x": rng.normal(size=1800)})
    y = X.x + a + 0.5 * rng.normal(size=150)[school] + rng.normal(size=1800)
    named, plain = (
        WMDL(random_state=0).fit(columns, y, treatment=a, groups=school).average_effect()
        for columns in (X.assign(school=pd.Categorical(school)), X)
    )
    assert named.estimate == pytest.approx(plain.estimate, abs=plain.std_error / 2)
    assert named.std_error == pytest.approx(plain.std_error, rel=0.1)


def test_confounding_spread_over_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1700, 30))
    u = (X**2 - 1).sum(axis=1) / np.sqrt(60)
    a = 1 * (rng.random(1700) < expit(u))
    effect = (
        WMDL(random_state=0).fit(X, u + a + rng.normal(size=1700), treatment=a).average_effect()
    )
    assert effect.estimate == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("among", [None, "treated", "control"])
def test_levels_count_by_their_members_and_those_with_one_arm_are_left_out(among):
    rng, doctor = np.random.default_rng(0), np.repeat(np.arange(400), 12)
    u = rng.normal(size=400)[doctor]
    a, tau = 1 * (rng.random(4800) < expit(u - 1)), 1 + 2 * u
    X = pd.DataFrame({"x": rng.normal(size=4800), "doctor": pd.Categorical(doctor)})
    model = WMDL(random_state=0).fit(X, u + a * tau + 0.3 * rng.normal(size=4800), treatment=a)
    both_arms = pd.Series(a).groupby(doctor).transform("nunique").to_numpy() == 2
    members = both_arms & (True if among is None else a == (among == "treated"))
    effect = model.average_effect(among=among)
    assert effect.estimate == pytest.approx(tau[members].mean(), abs=0.08)
    assert effect.n == members.sum()
    assert f"Left out {(~both_arms).sum()} rows" in effect.note


@pytest.mark.parametrize(("count", "size", "strength"), [(100, 12, 0.8), (60, 30, 0.4)])
def test_small_sources_with_confounding_slopes_of_their_own(count, size, strength):
    rng = np.random.default_rng(count)
    site, X = np.repeat(np.arange(count), size), rng.normal(size=(count * size, 4))
    index = (X * rng.normal(0, 0.5, (count, 4))[site]).sum(axis=1)
    a = 1 * (rng.random(len(site)) < expit(strength * index))
    y = X[:, 0] + index + a + rng.normal(size=len(site))
    by_site = np.eye(count)[site]
    plain = sm.OLS(y, np.column_stack([a, by_site, *(by_site * x[:, None] for x in X.T)])).fit()
    model = WMDL(random_state=0, n_repeats=1).fit(X, y, treatment=a, source=site)
    assert_agrees(model, X, plain.params[0], plain.bse[0])


def test_small_trials_with_a_skewed_outcome_keep_their_shared_slopes():
    rng = np.random.default_rng(0)
    site, X, a = np.arange(1200) // 12, rng.normal(size=(1200, 4)), rng.integers(2, size=1200)
    data, _ = check_fit_input(X, rng.gamma(2, np.exp(X[:, 0] + a / 2)), treatment=a, source=site)
    spent = 1 - Adjustment.fit(data, np.ones(1200)).variance_kept(data.arm, None)
    assert spent.sum() == pytest.approx(100 + 8, rel=0.02)  # levels, slopes and squares
