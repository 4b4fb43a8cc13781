"""The members of the default stack, each where its answer is known."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from wmdl import Stack
from wmdl.learners.boosting import fit_boosting
from wmdl.learners.kernel import fit_kernel
from wmdl.learners.relevance import has_structure
from wmdl.learners.ridge import fit_logistic, fit_ridge
from wmdl.learners.splines import fit_splines
from wmdl.learners.stepwise import select
from wmdl.stack import MEMBERS, best_shares


@pytest.mark.parametrize(
    ("fit", "truth", "limit"),
    [
        (fit_ridge, lambda x: 3 + x[0] - 2 * x[3], 1e-4),
        (fit_splines, lambda x: 1.0 * (x[0] > 0.23) * (x[1] < 0.4) + x[2] * x[3], 2e-3),
        (fit_splines, lambda x: x[0] * (x[0] < 0.61), 1e-3),
        (fit_kernel, lambda x: np.sin(2 * x[0] + 2 * x[1]), 1e-3),
        (fit_boosting, lambda x: np.floor(3 * x[0]) / 3, 1e-2),
    ],
)
def test_learns_the_shape_it_is_for(fit, truth, limit):
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-1, 1, (2, 3000, 5))
    model = fit(X, truth(X.T) + 0.1 * rng.normal(size=3000), rng.uniform(0.5, 2, 3000))
    assert np.mean((model(new) - truth(new.T)) ** 2) < limit


@pytest.mark.parametrize("name", MEMBERS)
def test_minimises_the_weighted_loss(name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 2)), rng.integers(2, size=4000).astype(float)
    assert MEMBERS[name].fit(X, y, 1 + 2 * y)(X).mean() == pytest.approx(0.75, abs=0.02)


def test_logistic_recovers_coefficients_even_from_a_far_offset():
    rng = np.random.default_rng(0)
    X = rng.normal(5, 2, size=(20_000, 3))
    a = rng.random(20_000) < expit(-2 + 0.5 * X[:, 0])
    model = fit_logistic(X, a.astype(float), np.full(20_000, 6.0))
    np.testing.assert_allclose(
        [model.intercept, *model.coef], [-8, 0.5, 0, 0], rtol=0.03, atol=0.03
    )


def test_stepwise_drops_a_useless_start_and_gives_least_squares():
    rng = np.random.default_rng(0)
    basis = np.vstack([np.ones(500), rng.normal(size=(5, 500))])
    y = basis[2] - basis[4] + 0.3 * rng.normal(size=500)
    both = np.vstack([basis, y])
    inside, coef = select(both @ both.T, 2, np.full(6, 12.0), 500, 1 / 500, 0)
    assert np.flatnonzero(inside).tolist() == [0, 2, 4]
    np.testing.assert_allclose(coef, np.linalg.lstsq(basis[inside].T, y)[0])


@pytest.mark.parametrize("seed", range(3))
def test_best_shares_match_a_general_solver(seed):
    errors = np.random.default_rng(seed).normal(size=(4, 6))
    products = errors @ errors.T
    simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda c: c.sum() - 1}}
    expected = minimize(lambda c: c @ products @ c, np.full(4, 0.25), **simplex).x
    np.testing.assert_allclose(best_shares(products), expected, atol=0.03)


def test_the_screen_passes_a_pure_interaction_and_seldom_noise():
    X, equal = np.random.default_rng(0).normal(size=(500, 8)), np.ones(500)
    noises = np.random.default_rng(1).normal(size=(100, 500))
    assert np.mean([has_structure(X, noise, equal) for noise in noises]) < 0.4
    assert has_structure(X, noises[0] + 0.3 * X[:, 2] * X[:, 5], equal)


def test_stack_names_an_unknown_member():
    with pytest.raises(ValueError, match="lasso"):
        Stack(("ridge", "lasso")).fit(np.eye(5), np.arange(5))


@pytest.mark.parametrize("seed", range(4))
def test_rounding_does_not_steer_the_spline_search(seed):
    rng = np.random.default_rng(seed)
    X, weight = rng.uniform(-1, 1, (1500, 12)), rng.uniform(0.5, 2, 1500)
    y = X[:, :3].sum(axis=1) * (X[:, 0] < 0.5) + np.abs(X[:, 3]) + X[:, 4] * X[:, 5]
    y += rng.normal(0, 0.1, 1500)
    first, *others = (fit_splines(X, y * rng.normal(1, 3e-7, 1500), weight) for _ in range(6))
    for other in others:
        np.testing.assert_array_equal(other.terms, first.terms)
        np.testing.assert_allclose(other(X), first(X), atol=1e-4)
