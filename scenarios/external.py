"""A trial with few controls or none, beside a registry of untreated people."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wmdl_study.scenarios.base import Data, Sample, Truth


@dataclass(frozen=True)
class External:
    """A trial (source 1) with standard normal covariates, and a registry (2) with wider ones.

    The effect is 0.5 + 0.5 tanh(X1), or a fifth of that in risk. Under the fusion "heterogeneous"
    the registry's outcomes are higher by `gap` on the same scale, so that its controls mislead.
    """

    trial_share: float = 0.25
    treated_share: float = 0.8  # of the trial
    shift: float = 0.5  # the SD of the registry's means
    gap: float = 0.5
    binary: bool = False

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows in all."""
        registry, X = np.arange(n) >= self.trial_share * n, rng.normal(size=(n, 4))
        X[registry] = 1.2 * X[registry] + design.normal(0, self.shift, 4)
        propensity = self.treated_share * ~registry
        treated = rng.random(n) < propensity
        baseline = X[:, 0] + np.sin(X[:, 1]) + 0.5 * X[:, 2] + 0.25 * X[:, 3] ** 2
        baseline = 0.1 + 0.5 * expit(baseline) if self.binary else baseline
        scale = 0.2 if self.binary else 1.0
        gap = scale * self.gap * (fusion == "heterogeneous")
        effect = scale * _effect(X)
        mean = baseline + gap * registry + treated * effect
        y = 1.0 * (rng.random(n) < mean) if self.binary else rng.normal(mean)
        X_test, main_effect = rng.normal(size=(n_test, 4)), baseline + gap * registry + effect / 2
        estimands = {"average": scale * 0.5, "controls_difference": gap}
        return Sample(
            Data(X, y, treated.astype(int), 1 + registry, controls_from=2),
            X_test,
            Truth(scale * _effect(X_test) / 2, main_effect, propensity, None, estimands),
        )


def _effect(X: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(X[:, 0])
