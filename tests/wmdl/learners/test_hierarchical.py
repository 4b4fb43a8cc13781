import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal

from wmdl.learners.hierarchical import Prior, fit_hierarchical


def test_equals_the_mixture_of_dense_gaussian_posteriors():
    rng = np.random.default_rng(0)
    design, group, weight = (
        rng.normal(size=(40, 3)),
        rng.integers(3, size=40),
        rng.uniform(1, 2, 40),
    )
    y = design[:, 0] * (1 + group) + rng.normal(size=40)
    shared, departure = rng.uniform(size=(4, 3)), np.array([[0, 0, 0], [0.5, 0.1, 0], [2, 1, 1]])
    shared[0, 1:], chance = 0, np.array([0.6, 0.3, 0.1])
    # The fourth group has no rows.
    wide = np.hstack([design * (group == g)[:, None] for g in range(4)] + [design])
    evidence, means = [], []
    for own, probability in zip(departure, chance, strict=True):
        for common in shared:
            variance = np.r_[np.tile(own, 4), common]
            covariance = wide * variance @ wide.T + np.diag(1 / weight)
            evidence.append(np.log(probability) + multivariate_normal(cov=covariance).logpdf(y))
            means.append(variance * (wide.T @ np.linalg.solve(covariance, y)))
    expected = (softmax(evidence) @ means).reshape(5, 3)
    expected[:4] += expected[4]
    found = fit_hierarchical(design, y, weight, group, 4, Prior(shared, departure, chance))
    np.testing.assert_allclose(found, expected, atol=1e-10)
