"""Two sources in which a rule's value and the bounds under hidden confounding have closed forms."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wmdl_study.scenarios.base import Data, Sample, Truth

EFFECT = 0.5
BUDGET = 0.25
STRENGTH = 0.05  # both shares of the hidden confounder at which the effect is bounded
CONFOUNDING = 0.5  # the slope of the log odds of treatment in X1


@dataclass(frozen=True)
class Decisions:
    """Confounded sources with one effect: `EFFECT`, plus `gap` if X3 is 1 and minus it if X3 is 0.

    X1, X2, X4 and the noise are standard normal, and X3 is a fair coin. A budget below a half is
    best spent on any rows with X3 = 1. The true value is that of such a rule, which is the learnt
    rule's if the gap is zero or too large to miss.
    """

    gap: float = 0.0

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows, of which half are the target's."""
        X = rng.normal(size=(n + n_test, 4))
        X[:, 2] = X[:, 2] > 0
        effect, source = EFFECT + self.gap * (2 * X[:, 2] - 1), 1 + np.arange(n) % 2
        propensity = expit(CONFOUNDING * X[:n, 0])
        treated = rng.random(n) < propensity
        baseline = design.normal() * source + X[:n, 0] + 0.5 * X[:n, 1]
        y = baseline + treated * effect[:n] + rng.normal(size=n)
        truth = Truth(effect[n:] / 2, baseline + effect[:n] / 2, propensity, None, self.estimands())
        return Sample(Data(X[:n], y, treated.astype(int), source), X[n:], truth)

    def estimands(self) -> dict[str, float | np.ndarray]:
        """The target's true values."""
        mean_squared_weight = 2 + 2 * np.exp(CONFOUNDING**2 / 2)  # E[1 / p + 1 / (1 - p)]
        bias = np.sqrt(mean_squared_weight * STRENGTH**2 / (1 - STRENGTH))
        return {
            "average": EFFECT,
            "policy_value": BUDGET * (EFFECT + self.gap),
            "policy_gain_over_random": BUDGET * self.gap,
            "sensitivity_lower_bound": EFFECT - bias,
            "sensitivity_upper_bound": EFFECT + bias,
        }
