"""A target that differs from the sources in more ways than can be balanced one by one."""

import numpy as np
import pandas as pd
import pytest

from wmdl import WMDL
from wmdl.inference.transport import MAX_FEATURES, balance_features, match_levels


def effect_in(target, X, tau, rng):
    a = rng.integers(2, size=len(X))
    y = a * tau + rng.normal(size=len(X))
    model = WMDL(random_state=0).fit(X, y, treatment=a, propensity=0.5, X_target=target)
    return model.average_effect()


def test_a_target_with_other_shares_of_many_levels_gets_its_own_effect():
    rng = np.random.default_rng(0)
    names, tau = np.array([f"d{k}" for k in range(300)]), rng.normal(size=300)
    seen, wanted = rng.integers(300, size=4000), rng.choice(np.flatnonzero(tau > 0), 1000)
    X, target = (pd.DataFrame({"doctor": names[codes]}) for codes in (seen, wanted))
    effect = effect_in(target, X, tau[seen], rng)
    assert effect.ci_lower < tau[wanted].mean() < effect.ci_upper
    assert effect.std_error < 0.08


def test_a_shift_spread_over_many_columns_is_balanced():
    rng = np.random.default_rng(0)
    X, target = rng.normal(size=(3000, 150)), rng.normal(0.1, 1, size=(3000, 150))
    effect = effect_in(target, X, X.sum(axis=1) / 25, rng)
    assert effect.ci_lower < 0.6 < effect.ci_upper
    assert effect.std_error < 0.1


def test_levels_get_their_shares_and_new_levels_count_for_all():
    evidence = np.repeat(np.arange(50), 20)
    population = np.r_[np.repeat(np.arange(10), 30), np.full(100, 50)]
    weight = match_levels(np.tile([1.0, 3.0], 500), population, evidence)
    assert np.bincount(evidence, weight) == pytest.approx([32] * 10 + [2] * 40)
    assert weight[1::2] == pytest.approx(3 * weight[::2])


def test_gaps_that_are_only_noise_cost_no_precision():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=4100)
    assert (match_levels(np.ones(4000), codes[:100], codes[100:]) == 1).all()
    X = rng.normal(size=(4100, 100))
    assert balance_features(X[:100], X[100:])[1].shape[1] == MAX_FEATURES


def test_levels_within_sources_leave_the_gain_from_pooling():
    rng = np.random.default_rng(0)
    doctor, a = rng.integers(200, size=2000), rng.integers(2, size=2000)
    X, y = pd.DataFrame({"doctor": pd.Categorical(doctor)}), a + rng.normal(size=2000)
    model = WMDL(0, fusion="homogeneous", random_state=0).fit(X, y, treatment=a, source=doctor % 4)
    assert model.average_effect().std_error < 0.7 * model.source_effects()["std_error"].iloc[0]
