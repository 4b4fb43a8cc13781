"""The simulation of Li et al. (2022), Scenarios I and II. Sources are numbered from 1."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from wmdl_study.scenarios.base import Data, Sample, Truth


def truncated_normal(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw N(mean, 1) truncated to [-1, 1], one value for each of `mean`."""
    return mean + ndtri(rng.uniform(ndtr(-1 - mean), ndtr(1 - mean)))


def truncated_normal_density(x: np.ndarray, mean: np.ndarray | float) -> np.ndarray:
    """The density of `truncated_normal` at x in [-1, 1]."""
    return np.exp(-((x - mean) ** 2) / 2) / np.sqrt(2 * np.pi) / (ndtr(1 - mean) - ndtr(-1 - mean))


def main_effect(X: np.ndarray, s: np.ndarray) -> np.ndarray:
    """m_s(X) of Scenario I. Beyond ten sources the ten formulas repeat."""
    X1, X2, X3, X4 = X.T
    m = [
        1 + X1 * (X2 > 0.5) + 5 * X3 * X4,
        -X4 * (X4 > 0.5) + 5 * X1 * X2 - X3,
        1.0 * (X3 > 0.5) * (X2 > 0.5) - 2 * (X1 < 0.5),
        2 * (X1**2 + X2**2 + X3**2 + X4**2),
        3 * (X1 * X2 + X3 * X4 + X2 * X3),
    ]
    return np.choose((s - 1) % 10, [*m, *(-m_j for m_j in m)])


def z_effect(X: np.ndarray, Z: np.ndarray, s: np.ndarray) -> np.ndarray:
    """What Scenario II adds to the main effect."""
    X4 = X[:, 3]
    return 3 * Z * (s % 2 == 1) + 2 * Z * (s <= 5) * (X4 < 0.5) + Z * (s > 5) * (X4 > 0.5)


def homogeneous_effect(X: np.ndarray, s: np.ndarray) -> np.ndarray:
    """delta(X), the same in every source."""
    X1, X2, X3, X4 = X.T
    return (X1 + X2 + X3) * (X1 < 0.5) + X4


def heterogeneous_effect(X: np.ndarray, s: np.ndarray) -> np.ndarray:
    """delta_s(X)."""
    X1, X2, X3, X4 = X.T
    odd = s % 2 == 1
    return (
        X1 * (X1 < 0.5) * odd
        + X2 * (X2 < 0.5) * (s <= 7)
        + X3 * (X3 < 0.5)
        + X4 * odd
        + 2 * (X1 < 0) * ~odd
    )


EFFECTS = {"homogeneous": homogeneous_effect, "heterogeneous": heterogeneous_effect}
# Twice the mean of delta in the target, where E[X 1(X < 0.5)] = -3/16 and all else has mean 0.
AVERAGE_EFFECTS = {"homogeneous": -3 / 8, "heterogeneous": -9 / 8}


@dataclass(frozen=True)
class Paper:
    """Sources of equal size; source 1, the target, is uniform on [-1, 1]^4.

    Parameters
    ----------
    with_z : bool
        Give each source a covariate of its own, as Scenario II does.
    n_sources : int
    noise : float
        The SD of the outcome's noise.
    shift : float
        The SD of the other sources' covariate means, mu_s.
    """

    with_z: bool = False
    n_sources: int = 10
    noise: float = 0.1
    shift: float = 0.3

    def __post_init__(self) -> None:
        if self.n_sources < 1 or self.noise < 0 or self.shift < 0:
            raise ValueError(f"Need n_sources >= 1, noise >= 0 and shift >= 0; got {self}.")

    def sample(
        self,
        n: int,
        n_test: int,
        fusion: str,
        design: np.random.Generator,
        rng: np.random.Generator,
    ) -> Sample:
        """Draw `n` rows in total. Both scenarios get the same mu and beta from one `design`."""
        if n < 2 * self.n_sources:
            raise ValueError(f"n={n} cannot fill both arms of {self.n_sources} sources.")
        s = np.arange(n) * self.n_sources // n + 1
        parameters = design.normal(size=(self.n_sources, 9))[s - 1]
        mu, beta, beta_z = self.shift * parameters[:, :4], parameters[:, 4:8], parameters[:, 8]
        beta_z = beta_z * self.with_z

        in_target = (s == 1)[:, None]
        X = np.where(in_target, rng.uniform(-1, 1, (n, 4)), truncated_normal(mu, rng))
        Z = truncated_normal(np.zeros(n), rng) * self.with_z
        score = (X * beta).sum(axis=1)
        propensity = expit(score + Z * beta_z)
        treatment = rng.binomial(1, propensity)
        m = main_effect(X, s) + z_effect(X, Z, s)
        delta = EFFECTS[fusion]
        y = m + (2 * treatment - 1) * delta(X, s) + rng.normal(0, self.noise, n)
        X_test = rng.uniform(-1, 1, (n_test, 4))

        own_column = s[:, None] == np.arange(1, self.n_sources + 1)
        Z_table = np.where(own_column, Z[:, None], np.nan) if self.with_z else None
        density = np.where(in_target, 0.5, truncated_normal_density(X, mu)).prod(axis=1)
        p = _mean_over_z(score, beta_z)
        # Given the true m_s only the noise is left, so V is one constant and drops out.
        weight = 0.5**4 / density * p * (1 - p)
        at_test = delta(X_test, np.ones(n_test, dtype=int))
        truth = Truth(at_test, m, propensity, weight, {"average": AVERAGE_EFFECTS[fusion]})
        return Sample(Data(X, y, treatment, s, Z_table), X_test, truth)


def _mean_over_z(score: np.ndarray, beta_z: np.ndarray) -> np.ndarray:
    """P(treated | X, S), by quadrature over Z."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    mass = weights * truncated_normal_density(nodes, 0.0)
    return expit(score[:, None] + beta_z[:, None] * nodes) @ mass
