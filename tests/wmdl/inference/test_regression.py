import numpy as np
import pytest
import statsmodels.api as sm
from scipy import linalg, stats

from wmdl.inference.regression import LinearFit, Sampling, regress


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(60), rng.normal(size=(60, 2))])
    return design, rng.normal(size=60), rng.uniform(0.2, 2, 60), rng.integers(9, size=60)


def test_mean_has_students_interval(problem):
    y = problem[1][:7]
    found = regress(np.ones((7, 1)), y, Sampling(np.arange(7))).intervals(0.9)
    expected = stats.ttest_1samp(y, 0)
    limits = np.ravel([found["ci_lower"], found["ci_upper"]])
    np.testing.assert_allclose(limits, expected.confidence_interval(0.9))
    assert found["p_value"][0] == pytest.approx(expected.pvalue)


def test_equal_clusters_give_students_interval_on_their_means(problem):
    y = problem[1]
    found = regress(np.ones((60, 1)), y, Sampling(np.arange(60) // 10)).intervals(0.95)
    expected = stats.ttest_1samp(y.reshape(6, 10).mean(axis=1), 0).confidence_interval()
    np.testing.assert_allclose(np.ravel([found["ci_lower"], found["ci_upper"]]), expected)


def test_single_rows_match_statsmodels(problem):
    design, y, weight, _ = problem
    found = regress(design, y, Sampling(np.arange(60)), weight=weight)
    expected = sm.WLS(y, design, weight).fit(cov_type="HC2")
    np.testing.assert_allclose(found.coef, expected.params)
    np.testing.assert_allclose(found.covariance(), expected.cov_params())


def dense_cr2(design, y, clusters, noise):
    """Bell and McCaffrey's variances and degrees of freedom, from matrices of n by n."""
    to_coef = np.linalg.pinv(design)
    to_residual = np.eye(len(y)) - design @ to_coef
    variances, degrees = [], []
    for loading in to_coef:
        terms = []
        for rows in (clusters == g for g in np.unique(clusters)):
            root = linalg.sqrtm(to_residual[rows][:, rows])
            terms.append(np.linalg.solve(root, loading[rows]) @ to_residual[rows])
        sizes = np.linalg.eigvalsh((terms * noise) @ (terms * noise).T)
        variances.append(np.sum((np.array(terms) @ y) ** 2))
        degrees.append(sizes.sum() ** 2 / (sizes @ sizes))
    return variances, degrees


@pytest.mark.parametrize("sizes", [[1] * 30, [1, 1, 2, 3, 5, 8, 13, 21], [150] + [4] * 11], ids=str)
@pytest.mark.parametrize("even", [True, False])
def test_unequal_clusters_match_a_dense_computation(sizes, even):
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    n = len(clusters)
    design = np.column_stack([np.ones(n), rng.normal(size=n), clusters % 2])
    y, noise = rng.normal(size=n), np.ones(n) if even else rng.uniform(1, 5, n)
    fit = regress(design, y, Sampling(clusters, noise))
    variances, degrees = dense_cr2(design, y, clusters, noise)
    np.testing.assert_allclose(fit.covariance().diagonal(), variances)
    np.testing.assert_allclose(fit.degrees(np.eye(3)), degrees)


def test_only_a_term_that_one_cluster_decides_has_no_interval(problem):
    design, y, _, clusters = problem
    fit = regress(np.column_stack([design, clusters == 0]), y, Sampling(clusters))
    assert np.isnan(fit.intervals(0.95)["ci_lower"]).tolist() == [False, False, False, True]


def test_an_earlier_fits_shrinkage_scales_the_errors(problem):
    design, y, _, clusters = problem
    plain, scaled = (regress(design, y, Sampling(clusters, error_scale=k)) for k in (1, 3))
    np.testing.assert_allclose(scaled.covariance(), 9 * plain.covariance())


def test_parts_are_correlated_only_through_shared_units(problem):
    design, y, _, clusters = problem
    fit, apart = (regress(design, y, Sampling(clusters + k)) for k in (0, 100))
    for other, factor in ((fit, 4), (apart, 2)):
        total = LinearFit(fit.coef, fit.parts + other.parts)
        np.testing.assert_allclose(total.covariance(), factor * fit.covariance())
