import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from wmdl import WMDL
from wmdl.inference import homogeneity
from wmdl.inference.homogeneity import homogeneity_test


@pytest.fixture(scope="module")
def sites(known_scores):
    def draw(seed, count=4, size=250, shift=0.0, gap=None, binary=False, cluster=1, columns=3):
        rng, n = np.random.default_rng(seed), count * size
        source, groups = np.repeat(np.arange(count), size), np.arange(n) // cluster
        X = rng.normal(size=(n, columns)) + shift * rng.normal(size=(count, columns))[source]
        tau = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 2 * (X[:, 0] > 0.5)
        tau += gap(X, source) if gap else 0
        share = 0.3 if binary else 0.5
        treated = (rng.random(n) < share)[groups]
        y = (treated - 0.5) * tau + 0.7 * (rng.normal(size=n) + rng.normal(size=n)[groups])
        y = (rng.random(n) < 0.1) - 0.1 if binary else y
        return known_scores(X, y, treated, source, share, groups=groups if cluster > 1 else None)

    return draw


@pytest.mark.parametrize(
    "design",
    [
        {"shift": 0.8},
        {"shift": 2.5, "count": 8, "size": 125},
        {"shift": 0.3, "columns": 30},
        {"cluster": 10},
        {"count": 79, "size": 20, "binary": True},
    ],
    ids=str,
)
def test_equal_cates_are_rarely_rejected(sites, design):
    p_values = [homogeneity_test(sites(seed, **design), 0.05).p_value for seed in range(40)]
    assert sum(p < 0.05 for p in p_values) <= 5  # a 5% test exceeds this once in 70 runs
    assert np.median(p_values) < 0.85


@pytest.mark.parametrize(
    ("gap", "part"),
    [
        (lambda X, s: 2.0 * (s == 1), "level_p_value"),
        (lambda X, s: 1.5 * X[:, 2] * (s == 1), "shape_p_value"),
        (lambda X, s: 1.5 * (X[:, 1] ** 2 - 1) * (s == 1), "shape_p_value"),
    ],
)
def test_only_the_source_that_differs_is_named(sites, gap, part):
    test = homogeneity_test(sites(0, size=500, shift=0.3, gap=gap), 0.05)
    assert getattr(test, part) < 1e-4
    assert test.differing == [1]


def test_many_small_gaps_add_up_and_large_ones_are_named(sites):
    small = homogeneity_test(sites(0, 200, 30, gap=lambda X, s: 0.3 * (-1.0) ** s), 0.05)
    assert small.p_value < 0.01
    assert small.differing == []
    large = homogeneity_test(sites(0, 100, 100, gap=lambda X, s: 3.0 * (s < 8)), 0.05)
    assert large.differing == list(range(8))
    assert large.sources.difference[:8].mean() == pytest.approx(3, abs=0.5)


def test_a_difference_is_the_sources_coefficient_in_a_regression(sites):
    scores, rows = sites(0, size=50, shift=0.5), np.arange(200)
    features = homogeneity._features(scores, rows)[0]
    hat = features @ np.linalg.pinv(features, rcond=1e-7)
    variance = (scores.value - hat @ scores.value) ** 2 / (1 - np.diag(hat))
    for source, found in homogeneity_test(scores, 1e-9).sources.iterrows():
        loading = np.linalg.pinv(np.column_stack([features, rows // 50 == source]), rcond=1e-7)[-1]
        assert found.difference == pytest.approx(loading @ scores.value)
        assert found.std_error == pytest.approx(np.sqrt(loading**2 @ variance))


def test_four_row_sources_with_their_own_levels_are_rarely_rejected():
    p_values = []
    for seed in range(20):
        rng, site = np.random.default_rng(seed), np.arange(600) // 4
        y = 2 * rng.normal(size=150)[site] + rng.normal(size=600)
        model = WMDL(random_state=0)
        model.fit(rng.normal(size=(600, 1)), y, treatment=rng.integers(2, size=600), source=site)
        p_values.append(model.test_homogeneity().p_value)
    assert not np.isnan(p_values).any()
    assert sum(p < 0.05 for p in p_values) <= 3  # a 5% test exceeds this once in 60 runs


def test_thousands_of_sources_need_little_memory(sites):
    scores = sites(0, count=6000, size=8)
    tracemalloc.start()
    homogeneity_test(scores, 0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_thinning_spares_a_small_source(sites, monkeypatch):
    scores = sites(0, size=1000)
    scores.data.source[:] = np.arange(4000) >= 200
    scores = replace(scores, data=replace(scores.data))
    monkeypatch.setattr(homogeneity, "MAX_ROWS", 2000)
    sizes = np.bincount(scores.data.source[homogeneity._comparable_rows(scores)])
    assert sizes[0] == 200
    assert sizes.sum() <= 2000


def test_fitted_model(trial, fit, model):
    assert model.test_homogeneity().p_value > 0.05
    test = fit(trial(gap=2)).test_homogeneity()
    assert test.differing == ["C"]
    assert "differ (p < 0.0001): 'C'" in str(test)
    alone = fit(trial().assign(site="A")).test_homogeneity()
    assert np.isnan(alone.p_value)
    assert "only one source" in str(alone)
