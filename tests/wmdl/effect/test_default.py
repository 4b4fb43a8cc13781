"""The default effect on 0/1, skewed and mostly noisy outcomes."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from wmdl import WMDL


def risks(rng, eta):
    return 1 * (rng.random(len(eta)) < expit(eta))


def costs(rng, eta):
    return rng.gamma(2, np.exp(eta) / 2)


@pytest.mark.parametrize(
    ("draw", "family"),
    [(risks, sm.families.Binomial()), (costs, sm.families.Gamma(sm.families.links.Log()))],
)
def test_a_constant_ratio_is_learnt_better_than_by_a_true_model_of_each_arm(draw, family):
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, a = rng.normal(size=(3300, 5)), rng.integers(2, size=3300)
        eta, mean = -1.7 + X @ [0.5, -0.4, 0.3, 0, 0], family.link.inverse
        y, truth = draw(rng, eta + 0.6 * a), mean(eta + 0.6) - mean(eta)
        design = sm.add_constant(X)
        treated, control = (sm.GLM(y[a == v], design[a == v], family).fit() for v in (1, 0))
        glm = treated.predict(design) - control.predict(design)
        model = WMDL(random_state=0).fit(X, y, treatment=a)
        unlinked = model.with_effect(members=("ridge", "splines", "kernel", "trees"))
        errors.append(
            [np.mean((v - truth) ** 2) for v in (model.predict(X), unlinked.predict(X), glm)]
        )
    default, unlinked, glm = np.mean(errors, axis=0)
    assert default < 0.7 * unlinked
    assert default < glm


def test_risk_differences_lie_within_one():
    rng = np.random.default_rng(1)
    X, a = np.exp(rng.normal(size=(1000, 4)) / 1.5), rng.integers(2, size=1000)
    y = risks(rng, 1.5 * a * X[:, 0] - X[:, 1] / 2 - 1)
    model = WMDL(random_state=0).fit(X, y, treatment=a)
    assert np.abs([model.predict(X), model.oof_effect_]).max() <= 1
    recoded = WMDL(random_state=0).fit(X, 3 + 2 * y, treatment=a)
    np.testing.assert_allclose(recoded.predict(X), 2 * model.predict(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", [{}, {"fusion": "homogeneous", "target": 0}], ids=str)
def test_the_mean_prediction_is_within_half_an_error_of_the_average(seed, settings):
    rng = np.random.default_rng(seed)
    X, a, site = rng.normal(size=(4000, 4)), rng.integers(2, size=4000), np.arange(4000) % 2
    scale = np.exp(X[:, 0] / 2 + site) * risks(rng, 2 * X[:, 0] - 2)
    y = scale * rng.lognormal(0, 1.2, 4000) * (1 + 0.35 * a)
    model = WMDL(random_state=0, **settings).fit(X, y, treatment=a, source=site)
    average, rows = model.average_effect(), site == 0 if settings else site >= 0
    assert abs(model.predict(X[rows]).mean() - average.estimate) < average.std_error / 2


def test_repeats_steady_the_average_on_small_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 10))
    a = risks(rng, X[:, 0] + X[:, 1])
    y = X[:, 0] + np.abs(X[:, 1]) + a + rng.normal(size=400)

    def spread(n_repeats):
        models = (WMDL(n_repeats=n_repeats, random_state=seed) for seed in range(8))
        effects = [model.fit(X, y, treatment=a).average_effect(trim=True) for model in models]
        return np.std([effect.estimate for effect in effects]) / effects[0].std_error

    assert spread(None) < min(0.12, spread(1) / 1.5)


@pytest.mark.parametrize("seed", [0, 6, 7])
def test_a_constant_difference_in_a_skewed_outcome_is_not_forced_into_a_ratio(seed):
    rng = np.random.default_rng(seed)
    X, a = rng.normal(size=(1000, 3)), rng.integers(2, size=1000)
    y = np.exp(1.5 * X[:, 0]) + 2 * a + np.abs(rng.normal(size=1000))
    tau = WMDL(random_state=0).fit(X, y, treatment=a).predict(rng.normal(size=(2000, 3)))
    assert np.sqrt(np.mean((tau - 2) ** 2)) < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_a_small_trial_does_not_take_on_a_large_registrys_bias(seed):
    rng = np.random.default_rng(seed)
    X, a, registry = rng.normal(size=(4150, 3)), rng.integers(2, size=4150), np.arange(4150) >= 150
    y = X[:, 0] + a * (0.5 + 0.45 * registry) + rng.normal(size=4150)
    model = WMDL(0, random_state=0).fit(X, y, treatment=a, source=1 * registry)
    own = model.average_effect()
    assert abs(model.predict(X[:150]).mean() - own.estimate) < 0.56 * own.std_error
    assert model.predict(X, source=1).mean() == pytest.approx(0.95, abs=0.1)
