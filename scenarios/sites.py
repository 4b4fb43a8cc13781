"""Trials whose sites, or whose clusters, are a sample of many like them."""

from dataclasses import dataclass

import numpy as np

from wmdl_study.scenarios.base import Data, Sample, Truth

N_COLUMNS = 3
MEAN_EFFECT = 0.5


@dataclass(frozen=True)
class Sites:
    """A trial in sites of unequal size, whose effects are normal with the SD `spread`."""

    n_sources: int = 8
    spread: float = 0.3

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows. The largest site is expected to be three times the smallest."""
        shares = np.linspace(1, 3, self.n_sources)
        site = rng.choice(self.n_sources, n, p=shares / shares.sum())
        *effects, new_site = rng.normal(MEAN_EFFECT, self.spread, self.n_sources + 1)
        X, treated = rng.normal(size=(n, N_COLUMNS)), rng.integers(2, size=n)
        effect, baseline = np.array(effects)[site], X[:, 0] + rng.normal(size=self.n_sources)[site]
        y = baseline + treated * effect + rng.exponential(size=n) - 1
        estimands = {"mean_across_sites": MEAN_EFFECT, "new_site": new_site, "site_sd": self.spread}
        delta = np.full(n_test, effect.mean() / 2)
        truth = Truth(delta, baseline + effect / 2, np.full(n, 0.5), None, estimands)
        data = Data(X, y, treated, site + 1, target=None)
        return Sample(data, rng.normal(size=(n_test, N_COLUMNS)), truth)


@dataclass(frozen=True)
class ClusterTrial:
    """Half of the clusters are treated. Their sizes are log-normal, and larger ones gain more.

    `correlation` is the share of the noise's variance that a cluster's rows have in common. The
    effect is `MEAN_EFFECT` plus `size_slope` times the cluster's standardised log size.
    """

    n_clusters: int = 40
    correlation: float = 0.2
    size_slope: float = 0.2

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows, of which each cluster has at least one."""
        count = self.n_clusters
        log_size, shared = rng.normal(size=(2, count))
        size = 1 + rng.multinomial(n - count, np.exp(log_size) / np.exp(log_size).sum())
        cluster = np.repeat(np.arange(count), size)
        X, treated = rng.normal(size=(n, N_COLUMNS)), rng.permutation(count)[cluster] % 2
        effect = MEAN_EFFECT + self.size_slope * log_size[cluster]
        y = X[:, 0] + treated * effect + np.sqrt(self.correlation) * shared[cluster]
        y += np.sqrt(1 - self.correlation) * rng.normal(size=n)
        delta, estimands = np.full(n_test, effect.mean() / 2), {"average_cluster": MEAN_EFFECT}
        truth = Truth(delta, X[:, 0] + effect / 2, np.full(n, 0.5), None, estimands)
        data = Data(X, y, treated, np.ones(n, dtype=int), groups=cluster)
        return Sample(data, rng.normal(size=(n_test, N_COLUMNS)), truth)
