"""Samples that show less than their population: weighted, with missing outcomes, or censored."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from wmdl_study.scenarios.base import Data, Sample, Truth
from wmdl_study.scenarios.coverage import Coverage

ROWS_PER_ROW_SAMPLED = 8


@dataclass(frozen=True)
class Missing(Coverage):
    """`Coverage` with about a third of the outcomes lost, most where the treated would do well."""

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows, and empty some outcomes."""
        sample = super().sample(n, n_test, fusion, design, rng)
        data, X = sample.data, sample.data.X
        level = design.normal(-0.9, 0.3, self.n_sources)[data.source - 1]
        odds = level + np.where(data.treatment, 0.8 * X[:, 0], -0.4 * X[:, 0]) + 0.3 * X[:, 1]
        y = np.where(rng.random(n) < expit(odds), np.nan, data.y)
        return replace(sample, data=replace(data, y=y))


@dataclass(frozen=True)
class Survey(Coverage):
    """A sample from `Coverage` that favours high X1 and treated rows with high outcomes."""

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw about `n` rows, each with one over its chance of being drawn as its weight."""
        everyone = super().sample(ROWS_PER_ROW_SAMPLED * n, n_test, fusion, design, rng)
        data, truth = everyone.data, everyone.truth
        chance = 0.2 + expit(2 * data.X[:, 0]) + 0.5 * data.treatment * (data.y > 0.5)
        chance *= n / chance.sum()
        drawn = rng.random(len(chance)) < chance
        X, y, arm, source = (v[drawn] for v in (data.X, data.y, data.treatment, data.source))
        return Sample(
            Data(X, y, arm, source, sample_weight=1 / chance[drawn]),
            everyone.X_test,
            replace(
                truth, main_effect=truth.main_effect[drawn], propensity=truth.propensity[drawn]
            ),
        )


@dataclass(frozen=True)
class Censored:
    """Exponential times to an event, in a trial (the target) and a confounded cohort.

    The four covariates are standard normal in the trial. Censoring is not exponential, and is
    earliest for the treated who are at most risk, so that Kaplan and Meier's estimator is biased.
    The sources share their effect whatever the fusion.
    """

    measure: str = "survival"
    horizon: float = 1.0

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows, half of them in the trial."""
        cohort = np.arange(n) >= n // 2
        X = rng.normal(size=(n, 4)) + cohort[:, None] * design.normal(0, 0.4, 4)
        propensity = expit(cohort * (X @ design.normal(0, 0.35, 4)))
        treated = rng.random(n) < propensity
        failure = rng.exponential(1 / _rate(X, treated))
        pace = np.exp(np.where(treated, 0.5, -0.2) * X[:, 0] + 0.2 * X[:, 2] + 0.2 * cohort)
        loss = 2 * rng.weibull(1.3, n) / pace**0.7
        data = Data(
            X,
            np.minimum(failure, loss),
            treated.astype(int),
            1 + cohort,
            event=failure <= loss,
            horizon=self.horizon,
            measure=self.measure,
        )
        X_test, (nodes, weights) = rng.normal(size=(n_test, 4)), hermegauss(40)
        grid = np.stack(np.meshgrid(nodes, nodes), axis=-1)
        average = weights @ self._effect(grid) @ weights / weights.sum() ** 2
        main_effect = self._mean(X, False) + self._effect(X) / 2
        truth = Truth(self._effect(X_test) / 2, main_effect, propensity, None, {"average": average})
        return Sample(data, X_test, truth)

    def _mean(self, X: np.ndarray, treated: bool) -> np.ndarray:
        rate = _rate(X, treated)
        survival = np.exp(-rate * self.horizon)
        return survival if self.measure == "survival" else (1 - survival) / rate

    def _effect(self, X: np.ndarray) -> np.ndarray:
        return self._mean(X, True) - self._mean(X, False)


def _rate(X: np.ndarray, treated: np.ndarray | bool) -> np.ndarray:
    x1, x2 = X[..., 0], X[..., 1]
    return 0.6 * np.exp(0.7 * x1 + 0.4 * np.sin(x2) - treated * (0.5 + 0.2 * x2))
