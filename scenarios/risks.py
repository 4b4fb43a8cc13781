"""A 0/1 outcome with known risks in each arm, in a target and in sources that may be confounded."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from wmdl_study.scenarios.base import Data, Sample, Truth

N_SOURCES, N_COLUMNS = 3, 4


@dataclass(frozen=True)
class Risks:
    """Three sources of equal size that share the effect on a risk, but not the risk itself.

    X is standard normal in the target, and shifted by 0.3 elsewhere. X1 drives the treatment.
    Outside the target an unrecorded coin also moves the log odds of treatment by `hidden` either
    way, and the risk by 0.2.
    """

    hidden: float = 0.0

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows."""
        source = np.arange(n) * N_SOURCES // n
        other, coin = source > 0, rng.choice([-1, 1], n)
        X = rng.normal(size=(n, N_COLUMNS)) + 0.3 * other[:, None]
        propensity = expit(0.5 * X[:, 0] + self.hidden * other * coin)
        treated = rng.random(n) < propensity
        control, effect = _control_risk(X.T) + 0.1 * other * (1 + coin), _effect(X.T)
        y = 1.0 * (rng.random(n) < control + treated * effect)
        X_test = rng.normal(size=(n_test, N_COLUMNS))
        truth = Truth(_effect(X_test.T) / 2, control + effect / 2, propensity, None, _estimands())
        return Sample(Data(X, y, treated.astype(int), source + 1), X_test, truth)


def _control_risk(x: np.ndarray) -> np.ndarray:
    return 0.05 + 0.5 * expit(x[0] + x[1] - 0.5)


def _effect(x: np.ndarray) -> np.ndarray:
    return 0.25 * expit(2 * x[0])


def _estimands() -> dict[str, float | np.ndarray]:
    """The target's true values, by Gauss-Hermite quadrature over X1 and X2."""
    nodes, masses = hermegauss(40)
    x, weights = np.array(np.meshgrid(nodes, nodes)), np.outer(masses, masses)
    control, effect = (np.average(f(x), weights=weights) for f in (_control_risk, _effect))
    treated = control + effect
    return {
        "average": effect,
        "treated_mean": treated,
        "control_mean": control,
        "risk_ratio": treated / control,
        "odds_ratio": treated / (1 - treated) / (control / (1 - control)),
        "on_treated": np.average(_effect(x), weights=weights * expit(0.5 * x[0])),
    }
