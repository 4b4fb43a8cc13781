import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from wmdl import WMDL, BalancedPropensity


def draw(log_odds, n=20_000):
    """One X and one Z. The main effect is linear, and delta = 2 Z averages to zero."""
    rng = np.random.default_rng(0)
    XZ = rng.uniform(-1, 1, (n, 2))
    treated = rng.binomial(1, expit(log_odds(*XZ.T)))
    return XZ, treated, XZ.sum(axis=1) + (2 * treated - 1) * 2 * XZ[:, 1] + rng.normal(0, 0.3, n)


def bent(x, z):
    return 0.5 * x - 2 + 4 * np.maximum(z, 0)


@pytest.mark.parametrize(("strength", "n_shared"), [(0.0, 1), (10.0, 2)])
def test_with_no_penalty_or_no_z_it_is_a_logistic_regression(strength, n_shared):
    XZ, treated, y = draw(bent, n=500)
    model = BalancedPropensity(strength).fit(XZ, treated, outcome=y, n_shared=n_shared)
    plain = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(XZ, treated)
    np.testing.assert_allclose(model.predict_proba(XZ), plain.predict_proba(XZ), atol=1e-3)
    np.testing.assert_array_equal(model.predict(XZ), plain.predict(XZ))


def test_a_right_model_is_left_right():
    XZ, treated, y = draw(lambda x, z: x + z - 1)
    model = BalancedPropensity().fit(XZ, treated, outcome=y, n_shared=1)
    assert np.abs(model.predict_proba(XZ)[:, 1] - expit(XZ.sum(axis=1) - 1)).mean() < 0.01


def test_the_penalty_removes_the_direct_learners_bias():
    XZ, treated, y = draw(bent)

    def bias(learner):
        model = WMDL(
            weighting="none",
            n_folds=2,
            n_refits=0,
            outcome_learner=LinearRegression(),
            effect_learner=LinearRegression(),
            propensity_learner=learner,
            random_state=0,
        ).fit(XZ[:, :1], y, treatment=treated, Z=XZ[:, 1:])
        return abs(model.predict(XZ[:, :1]).mean())

    assert bias(BalancedPropensity()) < 0.08
    assert bias(LogisticRegression()) > 0.35


def test_units_and_labels_do_not_matter():
    XZ, treated, y = draw(bent, n=1000)
    model = BalancedPropensity(outcome_learner=LinearRegression(), basis=PolynomialFeatures(2))
    first = model.fit(XZ, treated, outcome=y, n_shared=1).predict_proba(XZ)
    moved, labels = XZ * [1e3, 1e-3] + 5, np.where(treated, "active", "placebo")
    second = model.fit(moved, labels, outcome=1e4 * y + 7, n_shared=1).predict_proba(moved)
    np.testing.assert_allclose(first, second[:, ::-1], atol=1e-4)


def test_bad_input_is_named():
    XZ, treated, y = draw(bent, n=100)
    with pytest.raises(ValueError, match="exactly two arms"):
        BalancedPropensity().fit(XZ, np.zeros(100))
    with pytest.raises(ValueError, match="strength"):
        BalancedPropensity(-1).fit(XZ, treated)
    with pytest.raises(ValueError, match="together"):
        BalancedPropensity().fit(XZ, treated, outcome=y)
    with pytest.raises(ValueError, match="n_shared must be 1 to 2"):
        BalancedPropensity().fit(XZ, treated, outcome=y, n_shared=3)
