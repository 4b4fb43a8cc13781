"""The default estimator against known effects."""

import numpy as np
import pytest
from scipy.special import expit

from wmdl import WMDL, OverlapWarning

TEST = np.random.default_rng(99).normal(size=(500, 3))


def effect(X):
    return 1 + np.sin(X[:, 0]) + 0.5 * X[:, 1]


def simulate(sizes, tau=lambda X, source: effect(X), noise=1.0, seed=0, p=3):
    rng = np.random.default_rng(seed)
    source = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(source), p))
    a = rng.random(len(X)) < expit(0.7 * X[:, 2])
    main = X[:, 2] + X[:, 0] * X[:, 1] + rng.normal(size=len(sizes))[source]
    y = main + (a - 0.5) * tau(X, source) + noise * rng.normal(size=len(X))
    return {"X": X, "y": y, "treatment": a, "source": source}


def error(model, truth=None, **where):
    return np.mean((model.predict(TEST, **where) - (effect(TEST) if truth is None else truth)) ** 2)


def mean_errors(sizes, tau, other_fusion):
    errors = []
    for seed in range(4):
        model = WMDL(0, random_state=0).fit(**simulate(sizes, tau, seed=seed))
        errors.append((error(model), error(model.with_effect(fusion=other_fusion))))
    return np.mean(errors, axis=0)


def test_auto_is_close_to_pooling_when_sources_agree():
    auto, pooled = mean_errors([300, 900, 900, 900], lambda X, s: effect(X), "homogeneous")
    assert auto < 1.3 * pooled


@pytest.mark.parametrize(
    "other",
    [lambda X: -effect(X), lambda X: effect(X) + 2, lambda X: effect(X) + 2 * X[:, 0] * X[:, 2]],
    ids=["reversed", "shifted", "same mean and slopes"],
)
def test_auto_is_no_worse_than_the_target_alone_when_large_sources_contradict(other):
    def tau(X, source):
        return np.where(source == 0, effect(X), other(X))

    auto, alone = mean_errors([500, 2000, 2000], tau, "target_only")
    assert auto < 1.1 * alone


def test_borrows_from_the_source_that_agrees_and_predicts_for_the_others():
    data = simulate([400, 1000, 2000], lambda X, s: np.where(s == 2, -1, 1) * effect(X), 0.3)
    model = WMDL(0, random_state=0).fit(**data)
    np.testing.assert_allclose(model.borrowing_, [1, 1, 0], atol=0.3)
    assert error(model) < 0.02
    assert error(model, -effect(TEST), source=2) < 0.03


def test_without_a_target_sources_count_by_rows_not_by_precision():
    data = simulate([3000, 1000], lambda X, s: np.where(s == 0, 0, 4), noise=0.1)
    data["y"][:3000] += np.random.default_rng(1).normal(size=3000)
    assert WMDL(random_state=0).fit(**data).predict(TEST).mean() == pytest.approx(1, abs=0.12)


def test_recovers_the_effect_given_x_when_z_drives_effect_and_treatment():
    rng = np.random.default_rng(0)
    X, z, source = rng.normal(size=(12_000, 3)), rng.normal(size=12_000), np.arange(12_000) % 2
    p = expit(1.2 * z - 1.2)
    X[:, 1], z = X[:, 1] + 0.5 * source, z + 0.5 * source  # the sources differ in X and in Z
    a, tau = rng.random(12_000) < p, X[:, 0] + 3 * (z - 0.5 * source)
    y = 2 * z + (a - 0.5) * tau + 0.5 * rng.normal(size=12_000)
    Z = np.where(source[:, None] == [0, 1], z[:, None], np.nan)
    model = WMDL(0, random_state=0).fit(X, y, treatment=a, source=source, Z=Z)
    assert np.average(tau, weights=p * (1 - p)) > 1  # what the R-loss would give
    assert error(model, TEST[:, 0]) < 0.05
    nuisances = model.with_effect(weighting="both").nuisances_
    for weight_term in (nuisances.information, nuisances.transfer):
        assert abs(np.corrcoef(weight_term[source == 1], z[source == 1])[0, 1]) < 0.05


@pytest.mark.parametrize("n_refits", [0, 2])
def test_finds_no_effect_where_there_is_none(n_refits):
    errors, covariances = [], []
    for seed in range(8):
        data = simulate([300] * 4, lambda X, s: 0, seed=seed)
        model = WMDL(0, n_refits=n_refits, random_state=0).fit(**data)
        pseudo = model.data_.arm * (data["y"] - model.nuisances_.main_effect)
        errors.append(error(model, 0))
        covariances.append(np.cov(pseudo, model.oof_effect_)[0, 1])
    # A mean of 1200 rows has error 4 / 1200; a leak would make the two vary together.
    assert np.mean(errors) < 5 * 4 / 1200
    assert np.mean(covariances) < 0.01


def test_units_of_x_and_y_do_not_matter():
    data = simulate([600, 900], lambda X, s: effect(X) + s * (X[:, 1] > 0))
    scale, offset = np.array([1e-6, 1e5, 3.0]), np.array([1e-3, -1e7, 273.0])
    moved = data | {"X": data["X"] * scale + offset, "y": 1e-7 * data["y"] + 1e-4}
    expected = WMDL(0, random_state=0).fit(**data).predict(TEST)
    actual = WMDL(0, random_state=0).fit(**moved).predict(TEST * scale + offset)
    np.testing.assert_allclose(actual * 1e7, expected, atol=1e-3)


def test_swapping_the_arms_flips_the_sign():
    data = simulate([400, 400])
    expected = WMDL(0, random_state=0).fit(**data).predict(TEST)
    swapped = WMDL(0, random_state=0).fit(**data | {"treatment": ~data["treatment"]})
    np.testing.assert_allclose(swapped.predict(TEST), -expected, atol=1e-3)


@pytest.mark.parametrize(
    ("sizes", "limit"), [([2000], 0.06), ([8] * 500, 0.06), ([5, 30_000, 2, 5], 0.04)]
)
def test_any_number_and_size_of_sources(sizes, limit):
    data = simulate(sizes)
    data["treatment"][:2] = True, False
    assert error(WMDL(0, random_state=0).fit(**data)) < limit


def test_three_of_a_hundred_covariates():
    model = WMDL(0, random_state=0).fit(**simulate([1000] * 3, p=100))
    X = np.random.default_rng(1).normal(size=(500, 100))
    assert np.mean((model.predict(X) - effect(X)) ** 2) < 0.06


def test_binary_and_heavy_tailed_outcomes():
    data, rng = simulate([2000, 2000], noise=0), np.random.default_rng(1)
    risk = 0.4 + 0.3 * data["treatment"] * np.sign(data["X"][:, 0])
    binary = WMDL(0, random_state=0).fit(**data | {"y": rng.random(4000) < risk})
    assert error(binary, 0.3 * np.sign(TEST[:, 0])) < 0.01
    heavy = WMDL(0, random_state=0).fit(**data | {"y": data["y"] + rng.standard_t(2.5, 4000)})
    assert error(heavy) < 0.15


def test_a_trial_with_many_skewed_covariates_keeps_its_propensity_near_a_half():
    rng = np.random.default_rng(0)
    X, a = rng.lognormal(0, 2, size=(600, 50)), rng.integers(2, size=600)
    model = WMDL(random_state=0).fit(
        X, rng.normal(size=600), treatment=a, source=np.arange(600) % 4
    )
    assert np.abs(model.nuisances_.propensity - 0.5).max() < 0.25


def test_a_source_with_one_arm_gets_no_weight():
    data = simulate([1500, 300])
    data["treatment"][1500:], data["y"][1500:] = True, 50 + data["y"][1500:]
    model = WMDL(0, random_state=0).fit(**data)
    assert not model.weights_[1500:].any()
    assert error(model) < 0.08


def test_predictable_treatment_names_the_source():
    data = simulate([1500, 300])
    data["treatment"][1500:] = data["X"][1500:, 0] > 0
    with pytest.warns(OverlapWarning, match="source 1 .* perfectly predictable"):
        assert WMDL(0, random_state=0).fit(**data).borrowing_.tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"source 0 .* perfectly predictable"):
        WMDL(0, random_state=0).fit(**data | {"treatment": data["X"][:, 0] > 0})


@pytest.mark.parametrize("tau", [0, 2])
def test_an_outcome_without_noise(tau):
    data = simulate([200, 200])
    model = WMDL(0, random_state=0).fit(**data | {"y": 5.0 + tau * data["treatment"]})
    np.testing.assert_allclose(model.predict(TEST), tau, atol=1e-3)


def test_threads_do_not_change_the_result():
    data = simulate([12_000, 5000, 5000], lambda X, s: effect(X) + s)
    one, two = (WMDL(0, n_jobs=n, random_state=0).fit(**data).predict(data["X"]) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.filterwarnings("ignore::wmdl.OverlapWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(60))
def test_awkward_small_data_give_finite_effects(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([4, 9, 30, 130, 400])
    normal, rare = rng.normal(size=n), rng.random(n) < 0.03
    columns = np.array([normal, 2 * normal, np.ones(n), rare, normal.round(), np.exp(4 * normal)])
    X = columns[rng.permutation(6)[: rng.integers(1, 6)]].T
    a, source = rng.random(n) < rng.choice([0.05, 0.5]), rng.integers(rng.integers(1, 9), size=n)
    a[:4], source[:4] = (True, False) * 2, 0
    y = [rng.standard_cauchy(n), np.roll(rare, 1), normal * a, source * 1e6][rng.integers(4)]
    groups = [None, np.arange(n) % 4, source + 9 * (np.arange(n) < 4) * np.arange(n)][seed % 3]
    fusion = rng.choice(["auto", "homogeneous", "heterogeneous"])
    model = WMDL([0, None][seed % 2], fusion=fusion, random_state=0)
    model.fit(X, y, treatment=a, source=source, groups=groups)
    assert np.isfinite([model.predict(X), model.oof_effect_, model.weights_]).all()


@pytest.mark.parametrize("count", [1, 150])
def test_a_wild_code_does_not_hide_its_covariate(count):
    data = simulate([1500, 1500], noise=0.3)
    data["X"][:count, 0] = -1e7
    data["y"][:count] = 0
    model = WMDL(1, random_state=0).fit(**data)
    assert error(model) < 0.03
    assert np.abs(model.predict([[0, 1e9, 0], *TEST])[0]) < 50


def test_sources_as_clusters_keep_their_own_levels():
    rng = np.random.default_rng(0)
    site, level = np.repeat(np.arange(12), 200), np.repeat(np.linspace(-1.5, 1.5, 12), 200)
    X, a = rng.normal(size=(2400, 3)), rng.random(2400) < expit(level)
    y = 3 * level + a + rng.normal(size=2400)
    model = WMDL(random_state=0).fit(X, y, treatment=a, source=site, groups=site)
    assert model.average_effect().estimate == pytest.approx(1, abs=0.15)
    assert error(model, 1) < 0.03


def test_a_site_without_events_is_not_taken_for_a_precise_one():
    rng = np.random.default_rng(0)
    X, a, y = rng.normal(size=(3000, 2)), rng.integers(2, size=3000), rng.random(3000) < 0.02
    model = WMDL(random_state=0).fit(X, y, treatment=a, source=np.arange(3000) % 60)
    assert model.weights_.max() < 3 * model.weights_.mean()


def test_many_identical_sources_do_not_talk_each_other_into_differing():
    data = simulate([60] * 150)
    model = WMDL(0, random_state=0).fit(**data)
    pooled = model.with_effect(fusion="homogeneous")
    auto, best = (np.mean((m.oof_effect_ - effect(data["X"])) ** 2) for m in (model, pooled))
    assert auto < best + 0.01


def test_a_risk_difference_is_not_shrunk_to_that_of_the_low_risk_rows():
    rng, shares = np.random.default_rng(0), []
    for _ in range(6):
        X, a = rng.normal(size=(4000, 3)), rng.integers(2, size=4000)
        odds = -3 + X.sum(axis=1) * 0.7
        model = WMDL(random_state=0).fit(X, rng.random(4000) < expit(odds + a), treatment=a)
        shares.append(model.predict(X).mean() / np.mean(expit(odds + 1) - expit(odds)))
    assert np.mean(shares) == pytest.approx(1, abs=0.1)


def test_a_rows_outcome_does_not_reach_its_own_predictions():
    """Stein's estimate of the degrees of freedom: how far predictions follow a nudge to y."""
    freedom = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, a, nudge = rng.normal(size=(400, 40)), rng.choice([-1, 1], 400), rng.normal(size=400)
        y = X @ rng.normal(size=40) + a * (X @ rng.normal(size=40)) + rng.normal(size=400)
        fitted = []
        for outcome in (y, y + 0.3 * nudge):
            model = WMDL(random_state=0).fit(X, outcome, treatment=a, source=np.arange(400) % 2)
            effects = a * model.oof_effect_ / 2, a * model.predict(X) / 2
            fitted.append([model.nuisances_.main_effect, *effects])
        freedom.append(np.diff(fitted, axis=0)[0] @ nudge / 0.3)
    main_effect, effect, in_sample = np.mean(freedom, axis=0)
    assert in_sample > 25  # about one for each slope
    assert max(main_effect, effect) < 10  # only the few shares of the blends see all folds
