"""Kinds of outcome for the random problems: a link, and the noise around its mean."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from wmdl_study.scenarios.random_functions import log_uniform

MAX_SCALE = 5.0  # the rare signal too faint to reach its SNR at this scale stays below it


class Outcome(ABC):
    """The distribution of Y given `eta`, its predictor on the link's scale."""

    snr_range: tuple[float, float]  # what such outcomes reach in practice
    typical: float  # the mean of Y

    @abstractmethod
    def __init__(self, design: np.random.Generator) -> None: ...

    @abstractmethod
    def mean(self, eta: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def variance(self, eta: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def draw(self, eta: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        """Draw Y. A source's `noise` multiplies the SD of additive noise, where there is any."""

    def calibrate(self, signal: np.ndarray, snr: float) -> tuple[float, float]:
        """The level and scale at which `level + scale * signal` has this signal-to-noise ratio."""

        def level(scale: float) -> float:
            return brentq(lambda a: self.mean(a + scale * signal).mean() - self.typical, -99, 99)

        def excess(scale: float) -> float:
            eta = level(scale) + scale * signal
            return self.mean(eta).var() / self.variance(eta).mean() - snr

        scale = brentq(excess, 0, MAX_SCALE, xtol=1e-9) if excess(MAX_SCALE) > 0 else MAX_SCALE
        return level(scale), scale


class Normal(Outcome):
    snr_range = (0.02, 10.0)

    def __init__(self, design: np.random.Generator) -> None:
        self.typical = design.uniform(0, 10)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def variance(self, eta: np.ndarray) -> np.ndarray:
        return np.ones_like(eta)

    def draw(self, eta: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(eta, noise)


class HeavyTailed(Normal):
    """Student's t with 3 to 5 degrees of freedom."""

    def __init__(self, design: np.random.Generator) -> None:
        super().__init__(design)
        self.df = design.uniform(3, 5)

    def draw(self, eta: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return eta + noise * np.sqrt(1 - 2 / self.df) * rng.standard_t(self.df, len(eta))


class Binary(Outcome):
    """A logit link, with 4% to 50% events."""

    snr_range = (0.02, 0.5)

    def __init__(self, design: np.random.Generator) -> None:
        self.typical = log_uniform(0.04, 0.5, design)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return expit(eta)

    def variance(self, eta: np.ndarray) -> np.ndarray:
        return expit(eta) * expit(-eta)

    def draw(self, eta: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(1, expit(eta)).astype(float)


class Gamma(Outcome):
    """Costs with a log link."""

    snr_range = (0.02, 0.4)

    def __init__(self, design: np.random.Generator) -> None:
        self.typical, self.shape = log_uniform(10, 5000, design), log_uniform(1, 4, design)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta)

    def variance(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(2 * eta) / self.shape

    def draw(self, eta: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.gamma(self.shape, np.exp(eta) / self.shape)


class ZeroInflated(Gamma):
    """Costs in two parts: the predictor raises both the chance of any cost and its amount."""

    snr_range = (0.02, 0.25)

    def _any_cost(self, eta: np.ndarray) -> np.ndarray:
        return expit(eta - np.log(self.typical))

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self._any_cost(eta) * np.exp(eta)

    def variance(self, eta: np.ndarray) -> np.ndarray:
        return self._any_cost(eta) * np.exp(2 * eta) * (1 + 1 / self.shape) - self.mean(eta) ** 2

    def draw(self, eta: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(1, self._any_cost(eta)) * super().draw(eta, noise, rng)


class Count(Gamma):
    """Negative binomial counts with a log link."""

    snr_range = (0.02, 1.0)

    def __init__(self, design: np.random.Generator) -> None:
        self.typical, self.shape = log_uniform(0.5, 10, design), log_uniform(3, 30, design)

    def variance(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta) + super().variance(eta)

    def draw(self, eta: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.poisson(super().draw(eta, noise, rng)).astype(float)


OUTCOMES: dict[str, type[Outcome]] = {
    "normal": Normal,
    "heavy-tailed": HeavyTailed,
    "0/1": Binary,
    "gamma": Gamma,
    "zero-inflated": ZeroInflated,
    "count": Count,
}
