"""Covariate balance, and the bounds under hidden confounding."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from wmdl import WMDL


def confounded(seed=0, n=4000):
    """The effect is 1. `strong` and `weak` confound it, and `idle` does nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["strong", "weak", "idle"])
    treated = rng.random(n) < expit(0.6 * X.strong + 0.3 * X.weak)
    return X, treated + 0.7 * X.strong + 0.3 * X.weak + rng.normal(size=n), treated


def fitted(X, y, treated, target=None, fusion="auto", **extra):
    model = WMDL(target, fusion=fusion, n_repeats=1, random_state=0)
    return model.fit(X, y, treatment=treated, **extra)


@pytest.fixture(scope="module")
def study():
    return fitted(*confounded())


def difference(values, treated, weight):
    seen = values.notna()
    arms = [seen & treated, seen & ~treated]
    first, second = (np.average(values[arm], weights=weight[arm]) for arm in arms)
    return (first - second) / np.sqrt(np.mean([values[arm].var(ddof=0) for arm in arms]))


@pytest.mark.parametrize("among", [None, "treated"])
def test_balance_matches_its_definition_for_numbers_levels_gaps_and_z(among):
    X, y, treated = confounded(n=1500)
    site = pd.Series(np.resize(["A", "B"], 1500))
    X = X.assign(weak=X.weak.where(X.idle < 1), kind=np.where(X.strong > 0, "high", "low"), same=1)
    Z = pd.DataFrame({"lab": np.random.default_rng(1).normal(size=1500) + X.strong})[site == "B"]
    model = fitted(X, y, treated, "B", source=site, Z=Z.reindex(X.index))
    found, p = model.balance(among=among), model.nuisances_.propensity
    weight = pd.Series(np.where(treated, 1 / p, 1 / (1 - p)) * (p if among else 1))
    for term, values in {
        ("weak", ""): X.weak,
        ("weak", "(missing)"): 1.0 * X.weak.isna(),
        ("kind", "low"): 1.0 * (X.kind == "low"),
        ("lab", ""): Z.lab.reindex(X.index),
    }.items():
        expected = [difference(values.where(site == "B"), treated, w) for w in (weight**0, weight)]
        assert found.arms.loc[term].tolist() == pytest.approx(expected)
        assert found.sources.loc[("B", *term)].tolist() == pytest.approx(expected)
    assert ("A", "lab", "") not in found.sources.index
    assert found.arms.loc["same", ""].tolist() == [0, 0]
    assert found.target is None


def test_reweighting_brings_the_sources_to_the_target():
    X, y, treated = confounded()
    target = X.head(1500).assign(idle=X.idle / 2 + 0.5)
    found = fitted(X, y, treated, X_target=target).balance()
    assert found.target.loc["idle", ""].before == pytest.approx(-0.5 / np.sqrt(0.625), abs=0.06)
    assert found.target.after.abs().max() < 0.01
    assert found.arms.loc["strong", ""].before > 0.5
    assert found.arms.after.abs().max() < 0.1


@pytest.mark.parametrize(("among", "score"), [(None, "ATE"), ("treated", "ATTE")])
def test_the_bounds_match_doubleml_on_the_same_nuisances(study, among, score):
    doubleml = pytest.importorskip("doubleml")
    X, y, treated = confounded()
    data = doubleml.DoubleMLData.from_arrays(X.to_numpy(), y.to_numpy(), 1 * treated.to_numpy())
    main, half = study.nuisances_.main_effect, study.oof_effect_ / 2
    given = {"ml_g0": main - half, "ml_g1": main + half, "ml_m": study.nuisances_.propensity}
    peer = doubleml.DoubleMLIRM(data, LinearRegression(), LogisticRegression(), score=score)
    peer.fit(external_predictions={"d": {name: v[:, None] for name, v in given.items()}})
    theirs = peer.sensitivity_analysis(cf_y=0.1, cf_d=0.2, level=0.975).sensitivity_params
    ours = study.sensitivity(among=among)
    bounds = ours.bounds(0.1, 0.2)
    for side in ("lower", "upper"):
        assert bounds.estimate[side] == pytest.approx(theirs["theta"][side][0], abs=0.015)
        assert bounds.std_error[side] == pytest.approx(theirs["se"][side][0], rel=0.05)
    assert ours.robustness_value == pytest.approx(theirs["rv"][0], abs=0.01)
    assert ours.interval_robustness_value == pytest.approx(theirs["rva"][0], abs=0.01)


def test_the_robustness_values_bring_the_bound_and_its_limit_to_zero(study):
    X, y, treated = confounded()
    found, mirrored = study.sensitivity(), fitted(X, -y, treated).sensitivity()
    assert found.bounds(found.robustness_value).estimate["lower"] == pytest.approx(0, abs=1e-9)
    limit = found.interval_robustness_value
    assert found.bounds(limit).ci_lower["lower"] == pytest.approx(0, abs=1e-9)
    assert mirrored.interval_robustness_value == pytest.approx(limit, rel=0.01)
    assert found.bounds(0).ci_lower["upper"] == pytest.approx(found.effect.ci_lower)
    with pytest.raises(ValueError, match="outcome must be a share"):
        found.bounds(5)


@pytest.mark.parametrize("way", ["own", "treated", "pooled"])
def test_a_hidden_coin_of_known_strength_lies_just_within_the_bound(way):
    rng, n = np.random.default_rng(0), 30_000
    X, coin = rng.normal(size=(n, 2)), rng.choice([-1, 1], n)
    treated = rng.random(n) < 0.5 + 0.2 * coin
    y = X[:, 0] + coin + rng.normal(size=n)  # There is no effect.
    model = fitted(
        X, y, treated, 0, "homogeneous" if way == "pooled" else "auto", source=np.arange(n) % 2
    )
    # Given the arm, the coin has variance 0.84. The mean squared weight is 4 without the coin.
    with_coin = 2 + 2 * (0.49 / 0.3 + 0.09 / 0.7) if way == "treated" else 1 / 0.21
    found = model.sensitivity(among="treated" if way == "treated" else None)
    lower = found.bounds(0.84 / 1.84, 1 - 4 / with_coin).loc["lower"]
    assert found.effect.ci_lower > 0.7
    assert lower.ci_lower < 0
    assert lower.estimate > (-0.4 if way == "treated" else -0.08)


def test_benchmarks_are_the_strengths_of_covariates_if_hidden():
    found = fitted(*confounded(n=20_000)).sensitivity().benchmarks
    assert found.index.tolist() == ["strong", "weak", "idle"]
    # By quadrature: the variance of a covariate given the arm and the other, and 1 / (p (1 - p)).
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    weights /= weights.sum()
    for name, slope, other, effect in (("strong", 0.6, 0.3, 0.7), ("weak", 0.3, 0.6, 0.3)):
        p = expit(np.add.outer(other * nodes, slope * nodes))
        short, shift = p @ weights, p @ (weights * nodes)
        variance = effect**2 * (1 - weights @ (shift**2 / short / (1 - short)))
        lost = 1 - weights @ (1 / short / (1 - short)) / (weights @ (1 / p / (1 - p)) @ weights)
        assert found.outcome[name] == pytest.approx(variance / (1 + variance), rel=0.15)
        assert found.treatment[name] == pytest.approx(lost, rel=0.3)
    assert found.bias["idle"] < 0.005


def test_only_rows_without_a_known_propensity_are_open_to_confounding():
    X, y, _ = confounded()
    treated, site = np.random.default_rng(1).random(4000) < 0.5, np.arange(4000) % 4
    y = y + treated
    every, none, quarter = (
        fitted(X, y, treated, source=site, propensity=known).sensitivity()
        for known in (0.5, None, np.where(site > 0, 0.5, np.nan))
    )
    assert (every.randomised, none.randomised, quarter.randomised) == (True, False, False)
    assert "randomised trial" in repr(every)
    assert "other 1,000 rows" in quarter.note
    reach = [np.ptp(found.bounds(0.1).estimate) for found in (quarter, none)]
    assert reach[0] == pytest.approx(reach[1] / 4, rel=0.06)


def test_copies_in_a_cluster_add_no_certainty_to_the_bounds():
    X, y, treated = confounded(n=1000)
    once = fitted(X, y, treated).sensitivity().bounds(0.3)
    rows = np.repeat(np.arange(1000), 3)
    copies = (part.iloc[rows].reset_index(drop=True) for part in (X, y, treated))
    thrice = fitted(*copies, groups=rows).sensitivity().bounds(0.3)
    pd.testing.assert_frame_equal(thrice, once, rtol=0.1, atol=0.03)


def test_external_controls_are_open_to_confounding_like_any_untreated_rows():
    X, y, treated = confounded()
    plain = fitted(X, y, treated)
    model = WMDL("trial", controls_from="registry", n_repeats=1, random_state=0)
    model.fit(X, y, treatment=treated, source=np.where(treated, "trial", "registry"))
    ours, theirs = model.sensitivity(), plain.sensitivity(among="treated")
    assert not ours.randomised
    pd.testing.assert_frame_equal(ours.bounds(0.2), theirs.bounds(0.2), atol=0.03)
    pd.testing.assert_frame_equal(ours.benchmarks, theirs.benchmarks, atol=0.04)
    expected = plain.balance(among="treated").arms
    pd.testing.assert_frame_equal(model.balance().arms, expected, atol=0.04)


def test_outcomes_lost_by_chance_leave_the_bounds_as_far_apart(study):
    X, y, treated = confounded()
    lossy = fitted(X, y.where(np.random.default_rng(1).random(len(y)) < 0.5), treated)
    reach = [np.ptp(model.sensitivity().bounds(0.1).estimate) for model in (lossy, study)]
    assert reach[0] == pytest.approx(reach[1], rel=0.06)
    pd.testing.assert_frame_equal(lossy.balance().arms, study.balance().arms, atol=0.01)


def test_balance_needs_no_real_outcome(study):
    X, y, treated = confounded()
    pd.testing.assert_frame_equal(fitted(X, 0 * y, treated).balance().arms, study.balance().arms)


def test_a_target_is_compared_on_dates_with_a_time_zone():
    X, y, treated = confounded(n=600)
    X["seen"] = pd.date_range("2020-01-01", periods=600, freq="7h", tz="Europe/Paris")
    found = fitted(X, y, treated, X_target=X.iloc[100:]).balance().target
    assert found.loc["seen", ""].before == pytest.approx(-50 / np.sqrt(610_000 / 24), abs=0.001)
