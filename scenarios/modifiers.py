"""Sources in which it is known which covariates change the effect, to score the tests of that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wmdl_study.scenarios.base import Data, Sample, Truth

MODIFIERS = ("slope", "u", "step")  # how the first three columns change the effect
CORRELATION = 0.8
RARE_SHARE = 0.04
STEP_AT = 0.5


@dataclass(frozen=True)
class Modifiers:
    """Two confounded sources that share an effect. Only X1 to X3 change it, by `variation`.

    The other columns are decoys. X4 is correlated with X1. X5 predicts the outcome, its noise and
    the treatment. X6 marks a rare group, X7 is skewed, and the rest are noise.
    """

    variation: float = 0.0  # each modifier moves the effect with an SD of about a quarter of this
    outcome: str = "normal"  # or "binary", or "skewed"
    columns: int = 10
    cluster_size: int = 1  # a cluster shares its treatment, its X5 and X6, and half its noise

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows, three quarters of them in the target."""
        cluster = np.arange(n) // self.cluster_size
        first = cluster * self.cluster_size  # the row whose draws the whole cluster uses
        other = first >= 0.75 * n
        X = self._covariates(n, rng)
        X[:, 0] += 0.5 * other
        X[:, 4:6] = X[first, 4:6]
        propensity = expit(0.5 * X[:, 4] - 0.4)
        treated = rng.random(n)[first] < propensity

        effect, prognosis = self._effect(X), expit(1.5 * X[:, 4] - 0.5 + 0.5 * other)
        baseline = 0.03 + 0.4 * prognosis if self.outcome == "binary" else 4 * prognosis
        mean = baseline + treated * effect
        noise = (rng.normal(size=n) + rng.normal(size=n)[first]) / np.sqrt(2)
        y = {
            "normal": mean + (0.5 + prognosis) * noise,
            "skewed": mean + (0.2 + prognosis) * (np.exp(noise) - np.exp(0.5)),
            "binary": 1.0 * (rng.random(n) < mean),
        }[self.outcome]
        groups = cluster if self.cluster_size > 1 else None
        X_test = self._covariates(n_test, rng)
        truth = Truth(self._effect(X_test) / 2, baseline + effect / 2, propensity)
        return Sample(Data(X, y, treated.astype(int), 1 + other, groups=groups), X_test, truth)

    def _covariates(self, n: int, rng: np.random.Generator) -> np.ndarray:
        X = rng.normal(size=(n, self.columns))
        X[:, 3] = CORRELATION * X[:, 0] + np.sqrt(1 - CORRELATION**2) * X[:, 3]
        X[:, 5] = rng.random(n) < RARE_SHARE
        X[:, 6] = np.exp(X[:, 6])
        return X

    def _effect(self, X: np.ndarray) -> np.ndarray:
        """Each shape lies in [0, 1], so that risks stay risks."""
        shapes = expit(X[:, 0]) + (1 - np.exp(-(X[:, 1] ** 2) / 2)) + (X[:, 2] > STEP_AT) / 2
        return 0.1 + self.variation * shapes
