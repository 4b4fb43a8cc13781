"""The benchmark's rivals, in cases whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from wmdl_study.experiments.contract import Task
from wmdl_study.experiments.methods.bayesian_trees import BART, BCF
from wmdl_study.experiments.methods.econml_defaults import DefaultDML
from wmdl_study.experiments.methods.glm import GLM, usual_family
from wmdl_study.experiments.methods.rival_inputs import Table
from wmdl_study.experiments.methods.target_rows import mean_over_z
from wmdl_study.experiments.methods.tree_averaging import TreeAveraging
from wmdl_study.scenarios.base import Data

X_TEST = np.linspace(-0.8, 0.8, 50)[:, None]
RIVALS = [BART(), BCF(), GLM(), DefaultDML("LinearDML"), DefaultDML("CausalForestDML")]
LINKS = {
    "normal": (lambda eta: eta, lambda mean, rng: rng.normal(mean), sm.families.Gaussian()),
    "logistic": (expit, lambda mean, rng: rng.binomial(1, mean), sm.families.Binomial()),
    "quasi-Poisson": (np.exp, lambda mean, rng: rng.poisson(mean), sm.families.Poisson()),
    "gamma": (
        np.exp,
        lambda mean, rng: rng.gamma(2, mean / 2),
        sm.families.Gamma(sm.families.links.Log()),
    ),
}


def opposed_sources(link, n=800):
    """On the link's scale, treatment adds 2 in the target, source 2, and -2 in the other."""
    rng = np.random.default_rng(0)
    X, source = rng.uniform(-1, 1, (n, 1)), rng.integers(1, 3, n)
    treated = rng.binomial(1, expit(X[:, 0]))
    mean, draw, _ = LINKS[link]
    y = draw(mean(X[:, 0] + (2 * treated - 1) * (2 * source - 3)), rng).astype(float)
    delta = (mean(X_TEST[:, 0] + 1) - mean(X_TEST[:, 0] - 1)) / 2
    return Task(Data(X, y, treated, source, target=2), X_TEST, "", seed=0), delta


@pytest.mark.parametrize("link", ["normal", "logistic"])
@pytest.mark.parametrize("rival", RIVALS, ids=["BART", "BCF", "GLM", "LinearDML", "forest"])
def test_a_rival_finds_the_targets_effect_on_the_outcomes_scale(rival, link):
    task, delta = opposed_sources(link)
    assert rival(task).delta.mean() == pytest.approx(delta.mean(), rel=0.25)


@pytest.mark.parametrize("link", LINKS)
def test_with_many_rows_the_glm_is_the_maximum_likelihood_fit_on_the_right_link(link):
    rng = np.random.default_rng(0)
    x, treated = rng.uniform(-1, 1, 20_000), rng.integers(2, size=20_000)
    mean, draw, family = LINKS[link]
    y = draw(mean(x + treated * (1 - x) - 1), rng).astype(float)
    assert usual_family(y).name == link

    def columns(x, arm):
        return np.column_stack([np.ones_like(x), x, arm + 0 * x, arm * x])

    fit = sm.GLM(y, columns(x, treated), family).fit()
    tau = fit.predict(columns(X_TEST[:, 0], 1)) - fit.predict(columns(X_TEST[:, 0], 0))
    task = Task(Data(x[:, None], y, treated, np.ones(len(y))), X_TEST, "", seed=0)
    np.testing.assert_allclose(2 * GLM()(task).delta, tau, atol=0.005)


def test_the_glm_shrinks_interactions_that_are_not_there():
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(400, 30)), rng.integers(2, size=400)
    y = X.sum(axis=1) + 2 * treated + rng.normal(size=400)
    delta = GLM()(Task(Data(X, y, treated, np.ones(400)), X, "", seed=0)).delta
    assert np.mean((delta - 1) ** 2) < 0.02  # least squares would score about 0.09


def test_the_mean_over_z_follows_x_and_keeps_the_spread_of_z():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (4000, 1))
    data = Data(X, X[:, 0], rng.integers(2, size=4000), np.ones(4000), rng.normal(2 * X))
    table = Table.of(Task(data, X, "", seed=0))
    np.testing.assert_allclose(mean_over_z(table, lambda rows: rows.Z, 0), 2 * X, atol=0.1)
    assert mean_over_z(table, lambda rows: (rows.Z - 2 * X) ** 2, 0).mean() == pytest.approx(1, 0.1)


def test_tree_averaging_keeps_sources_apart_among_many_covariates():
    rng = np.random.default_rng(0)
    X, source = rng.normal(size=(400, 20)), np.arange(400) % 2 + 1
    treated = rng.integers(2, size=400)
    y = (2 * treated - 1) * (3 - 2 * source) + rng.normal(0, 0.1, 400)
    task = Task(Data(X, y, treated, source), rng.normal(size=(100, 20)), "", seed=0)
    alone = replace(task, data=Data(X[::2], y[::2], treated[::2], source[::2]))
    method = TreeAveraging(trees=20)
    assert method(task).delta.mean() == pytest.approx(method(alone).delta.mean(), abs=0.01)
