"""The random problems, against brute force."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from wmdl_study.scenarios.random_functions import FAMILIES, draw_function
from wmdl_study.scenarios.random_outcomes import OUTCOMES
from wmdl_study.scenarios.random_problem import RandomProblem, World
from wmdl_study.scenarios.random_traits import Traits

STREAM = 99  # neither the tuning stream nor the report's


def world(**changes):
    return World(replace(Traits.draw(STREAM, 0, 3000), **changes), np.random.default_rng(1))


def sample(problem, seed=0, n=400, stream=STREAM):
    return RandomProblem(stream, problem).sample(n, 50, "", None, np.random.default_rng(seed))


@pytest.mark.parametrize(("link", "family"), list(zip(OUTCOMES, FAMILIES, strict=True)))
def test_the_truth_is_the_difference_in_a_huge_trial_on_one_recorded_row(link, family):
    hard = {"covariates": "mixed, missing", "has_z": True, "effect": "follows baseline"}
    snr = OUTCOMES[link].snr_range[1]
    problem = world(link=link, family=family, snr=snr, design="trials", n=30, **hard)
    target, rng = problem.sources[0], np.random.default_rng(0)
    X = problem.population.draw(200, target.tilt, rng)
    row = X[[np.isnan(X).sum(axis=1).argmax()]]
    assert np.isnan(row).any()
    _, _, y, treated, _, _ = problem.units(row.repeat(60_000, axis=0), target, rng)
    arms = y[treated == 1], y[treated == 0]
    error = np.sqrt(sum(arm.var() / len(arm) for arm in arms))
    assert arms[0].mean() - arms[1].mean() == pytest.approx(2 * problem.delta(row), abs=3.5 * error)
    assert abs(2 * problem.delta(row)) > 7 * error


@pytest.mark.parametrize(
    ("design", "source", "biased"),
    [("observational", 0, False), ("trial and registries", 1, False), ("hidden bias", 1, True)],
)
def test_only_hidden_bias_confounds_a_source_given_what_it_records(design, source, biased):
    plain = {"link": "normal", "snr": 10.0, "effect": "constant", "gap": 0.0, "sources": 2}
    problem = world(design=design, covariates="mixed, missing", has_z=not biased, **plain)
    rng = np.random.default_rng(0)
    X = problem.population.draw(200, problem.sources[0].tilt, rng)
    row = X[[np.isnan(X).sum(axis=1).argmax()]]
    _, Z, y, treated, _, _ = problem.units(row.repeat(40_000, axis=0), problem.sources[source], rng)
    found = LinearRegression().fit(np.column_stack([treated, np.nan_to_num(Z)]), y).coef_[0]
    assert (abs(found - 2 * problem.delta(row)[0]) > 0.1) == biased


@pytest.mark.parametrize("link", OUTCOMES)
def test_drawn_outcomes_have_the_stated_mean_and_signal_to_noise(link):
    rng = np.random.default_rng(0)
    outcome, signal = OUTCOMES[link](rng), rng.uniform(-2, 2, 2000)
    level, scale = outcome.calibrate(signal, 0.2)
    eta = np.tile(level + scale * signal, 200)
    y, mean = outcome.draw(eta, 1.0, rng), outcome.mean(eta)
    assert y.mean() == pytest.approx(outcome.typical, abs=0.01 * y.std())
    assert mean.var() / np.mean((y - mean) ** 2) == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_function_is_standardised_and_depends_on_its_row_alone(family, rotated):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 6))
    function = draw_function(family, rotated, x, rng)
    assert (function(x).mean(), function(x).std()) == pytest.approx((0, 1))
    np.testing.assert_allclose(function(x[:3]), function(x)[:3])
    assert (LinearRegression().fit(x, function(x)).score(x, function(x)) > 0.9999) == (
        family == "linear"
    )


@pytest.mark.parametrize("problem", range(12))
def test_a_problem_is_what_it_says(problem):
    traits, drawn = Traits.draw(STREAM, problem, 400), sample(problem)
    data = drawn.data
    assert len(data.y) == 400
    assert set(data.source) == set(range(1, traits.sources + 1))
    assert np.isfinite([*data.y, *drawn.truth.delta]).all()
    assert (set(data.y) == {0, 1}) == (traits.link == "0/1")
    assert data.Z is None or traits.has_z
    assert (len(set(drawn.truth.propensity)) <= 2) == (traits.design == "trials")


def test_replicates_share_the_problem_and_streams_do_not():
    first, again = sample(3), sample(3, seed=1)
    assert not np.array_equal(first.data.y, again.data.y)
    np.testing.assert_array_equal(
        RandomProblem(STREAM, 3).world(400).delta(again.X_test), again.truth.delta
    )
    assert not np.array_equal(first.truth.delta, sample(3, stream=STREAM + 1).truth.delta)


def test_a_short_stream_has_its_share_of_every_family():
    families = Counter(Traits.draw(STREAM, problem, 1000).family for problem in range(12))
    assert families == dict.fromkeys(FAMILIES, 2)


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="at least 60 rows; got n=59"):
        sample(0, n=59)
