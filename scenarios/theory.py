"""Scenarios that break one assumption at a time, for the experiments on the paper's theory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray as Array
from numpy.random import Generator
from scipy.special import expit

from wmdl_study.scenarios.base import Data, Sample, Truth
from wmdl_study.scenarios.simulation import Simulation, Site


@dataclass(frozen=True)
class Misspecified(Simulation):
    """Sources whose main effect or log odds may hold a square that linear working models lack.

    The square is in the main effect of the first `wrong_main` sources, and in the propensity of
    the last `wrong_propensity`. The effect does not depend on Z, so partial balance holds.
    """

    wrong_main: int = 0
    wrong_propensity: int = 0
    n_sources: int = 4

    def shares(self, design: Generator) -> Array:
        return np.ones(self.n_sources)

    def covariates(self, n: int, site: Site, rng: Generator) -> Array:
        return rng.uniform(-1, 1, (2, n))

    def extra_covariates(self, x: Array, site: Site, rng: Generator) -> Array:
        return rng.uniform(-1, 1, (1, x.shape[1]))

    def propensity(self, x: Array, z: Array, site: Site) -> Array:
        wrong = site.number > self.n_sources - self.wrong_propensity
        return expit(0.8 * x[0] - 0.6 * z[0] + wrong * (3 * x[1] ** 2 - 1))

    def main_effect(self, x: Array, z: Array, site: Site) -> Array:
        wrong = site.number <= self.wrong_main
        return site.traits[:2] @ x + z[0] + wrong * 4 * x[1] ** 2

    def effect(self, x: Array, site: Site) -> Array:
        return 0.5 + x[0] - 0.5 * x[1]


@dataclass(frozen=True)
class Unbalanced(Misspecified):
    """Linear main effects, log odds that bend in Z, and an effect of `modification` times Z."""

    n_sources: int = 2
    modification: float = 1.0

    def propensity(self, x: Array, z: Array, site: Site) -> Array:
        return expit(0.5 * x[0] - 2 + 4 * np.maximum(z[0], 0))

    def effect_given_z(self, x: Array, z: Array, site: Site) -> Array:
        return self.effect(x, site) + self.modification * z[0]


@dataclass(frozen=True)
class Unequal(Simulation):
    """Four sources with normal covariates, which differ in what the weight w_s corrects for.

    Parameters
    ----------
    noise_ratio : float
        The noise SD of sources 3 and 4. That of the others is 1.
    steepness : float
        The slope of the log odds in sources 2 and 4. That of the others is 0.3.
    shift : float
        How many SDs the target lies, in X1, from the middle of the other sources.
    curvature : float
        The coefficient of X1^2 in the effect, which a linear effect model lacks.
    """

    noise_ratio: float = 1.0
    steepness: float = 0.3
    shift: float = 0.0
    curvature: float = 0.0

    def shares(self, design: Generator) -> Array:
        return np.ones(4)

    def centre(self, number: Array | int) -> Array:
        """The mean of X1 in these sources. In the target it is 0."""
        return -self.shift * np.array([0, 0.7, 1, 1.3])[number - 1]

    def covariates(self, n: int, site: Site, rng: Generator) -> Array:
        return rng.normal(size=(3, n)) + self.centre(site.number) * np.array([[1], [0], [0]])

    def propensity(self, x: Array, z: Array, site: Site) -> Array:
        return expit((self.steepness if site.number % 2 == 0 else 0.3) * x[1])

    def main_effect(self, x: Array, z: Array, site: Site) -> Array:
        return site.traits[:3] @ x

    def effect(self, x: Array, site: Site) -> Array:
        return 0.5 + 0.5 * x[0] - 0.3 * x[1] + self.curvature * x[0] ** 2

    def noise_sd(self, x: Array, site: Site) -> float:
        return self.noise_ratio if site.number > 2 else 1.0

    def sample(self, *args: Any, **kwargs: Any) -> Sample:
        """Draw the rows, and add the true w_s(X) to the truth."""
        sample = super().sample(*args, **kwargs)
        source, p = sample.data.source, sample.truth.propensity
        centre = self.centre(source)
        transfer = np.exp(centre**2 / 2 - centre * sample.data.X[:, 0])
        information = p * (1 - p) / np.where(source > 2, self.noise_ratio, 1.0) ** 2
        return replace(sample, truth=replace(sample.truth, weight=transfer * information))


class CovariateOnlyTarget(Unequal):
    """`Unequal`, with only the covariates of the target's rows recorded (Appendix A)."""

    def sample(self, *args: Any, **kwargs: Any) -> Sample:
        sample = super().sample(*args, **kwargs)
        data, truth, kept = sample.data, sample.truth, sample.data.source > 1
        rows = data.X[kept], data.y[kept], data.treatment[kept], data.source[kept] - 1
        weight = np.asarray(truth.weight)[kept]
        return Sample(
            Data(*rows, target=None, X_target=data.X[~kept]),
            sample.X_test,
            Truth(truth.delta, truth.main_effect[kept], truth.propensity[kept], weight),
        )


@dataclass(frozen=True)
class Gap(Simulation):
    """A trial beside other sources whose effects all lie a set distance from its own.

    Parameters
    ----------
    gap : float
        That distance, in standard errors of the trial's own average effect.
    where : {"level", "slope"}
        Whether the other sources differ by a constant, or in the slope on the second covariate.
    slope : float
        The trial's slope of delta on that covariate; 0 makes its effect constant.
    target_rows : int
    other_rows : int
        Rows in each other source. `n` must be the sum over all sources.
    n_sources : int
    """

    gap: float = 0.0
    where: str = "level"
    slope: float = 0.0
    target_rows: int = 400
    other_rows: int = 400
    n_sources: int = 4

    def shares(self, design: Generator) -> Array:
        return np.append(self.target_rows, np.full(self.n_sources - 1, self.other_rows))

    def covariates(self, n: int, site: Site, rng: Generator) -> Array:
        return rng.normal(size=(4, n))

    def propensity(self, x: Array, z: Array, site: Site) -> Array:
        return expit(0.5 * x[0] * (site.number > 1))

    def main_effect(self, x: Array, z: Array, site: Site) -> Array:
        return x[0] + 0.5 * x[2]

    def effect(self, x: Array, site: Site) -> Array:
        shape = {"level": 1.0, "slope": x[1]}[self.where]
        gap = (site.number > 1) * self.gap / np.sqrt(self.target_rows)
        return 0.25 + self.slope * x[1] + gap * shape


@dataclass(frozen=True)
class Fusing(Simulation):
    """Sources of equal size, which may disagree with the target or hide a confounder.

    Parameters
    ----------
    n_sources : int
    disagreement : float
        The root mean square of delta_s - delta_1, a random linear function in each other source.
    hidden : float
        How far an unrecorded normal variable moves both log odds and outcome, in the last source.
    """

    n_sources: int = 4
    disagreement: float = 0.0
    hidden: float = 0.0

    def shares(self, design: Generator) -> Array:
        return np.ones(self.n_sources)

    def covariates(self, n: int, site: Site, rng: Generator) -> Array:
        return rng.normal(size=(4, n))

    def extra_covariates(self, x: Array, site: Site, rng: Generator) -> Array:
        return self.hidden * (site.number == self.n_sources) * rng.normal(size=(1, x.shape[1]))

    def propensity(self, x: Array, z: Array, site: Site) -> Array:
        return expit(0.5 * x[0] + 0.3 * site.traits[0] * x[1] + z[0])

    def main_effect(self, x: Array, z: Array, site: Site) -> Array:
        return x[0] + np.abs(x[2]) + 0.5 * site.traits[1:5] @ x + z[0]

    def effect(self, x: Array, site: Site) -> Array:
        direction = site.traits[5:8] / np.linalg.norm(site.traits[5:8])
        gap = self.disagreement * (site.number > 1) * (direction[0] + direction[1:] @ x[:2])
        return 0.3 + 0.6 * np.tanh(1.5 * x[0]) + 0.3 * x[1] + gap

    def sample(self, *args: Any, **kwargs: Any) -> Sample:
        """Draw the rows, and withhold the confounder."""
        sample = super().sample(*args, **kwargs)
        return replace(sample, data=replace(sample.data, Z=None))
