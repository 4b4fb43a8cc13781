"""Least squares on scores, with cluster-robust errors that hold in small samples.

The errors are CR2 and the degrees of freedom are Satterthwaite's, as in Bell and McCaffrey (2002).
With one row a cluster, CR2 is HC2.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from wmdl.arrays import split_by, sum_by

ROUNDING = 1e-9  # a relative size below this is rounding error
NORMAL_DEGREES = 1000  # from here Student's quantiles are the normal's to within 0.2%
BAND_DRAWS = 10_000  # they fix a band's critical value to within 1%


@dataclass(frozen=True)
class Sampling:
    """What the rows stand for, and what is known of their noise before residuals are seen."""

    clusters: np.ndarray  # the independent unit of each row
    noise: np.ndarray | float = 1.0  # relative SDs; for a two-valued outcome, an event's size
    error_scale: np.ndarray | float = 1.0  # undoes the shrinking of residuals by an earlier fit
    treated: np.ndarray | None = None  # this and `event` are given for a two-valued outcome
    event: np.ndarray | None = None
    weight: np.ndarray | float = 1.0  # how many units of the population each row stands for
    outcome_weight: np.ndarray | float = 1.0  # multiplies the noise; 0 if the outcome is unknown


@dataclass(frozen=True)
class Influence:
    """The sampling error that one regression gives to some coefficients."""

    sampling: Sampling
    units: np.ndarray  # (G,) ascending cluster ids
    unit: np.ndarray  # (n,) positions in `units`
    root: np.ndarray  # (n,) square roots of the rows' weights
    noise: np.ndarray  # (n,) relative SDs of the weighted rows
    basis: np.ndarray  # (n, d) the weighted design, made orthonormal
    adjusted: np.ndarray  # (n, d) the same after CR2's adjustment of each cluster
    blind: np.ndarray  # (d, d) projects on what single clusters fit exactly, leaving no residual
    errors: np.ndarray  # (G, d) each cluster's estimated error in the basis's coefficients
    to_coef: np.ndarray  # (coefficients, d)

    def map(self, matrix: np.ndarray) -> Influence:
        """The error of `matrix @ coefficients`."""
        return replace(self, to_coef=matrix @ self.to_coef)

    def expected_covariance(self) -> np.ndarray:
        """The coefficients' covariance, up to a factor, if the rows are as noisy as expected."""
        return self.to_coef @ _gram(self.basis * self.noise[:, None]) @ self.to_coef.T

    def degrees(self, contrast: np.ndarray) -> float:
        """Satterthwaite's degrees of freedom; NaN if part of the error leaves no residual.

        The variance estimate is a sum of one square a cluster. With C the covariance of the terms
        that are squared, the result is tr(C)^2 / tr(C^2). C is diagonal plus a part of low rank,
        so it is never formed.
        """
        direction = contrast @ self.to_coef
        if direction @ self.blind @ direction > ROUNDING * (direction @ direction):
            return np.nan
        loading = self.adjusted @ direction
        own = np.bincount(self.unit, (loading * self.noise) ** 2)
        if own.sum() ** 2 >= NORMAL_DEGREES * (own @ own):
            return own.sum() ** 2 / (own @ own) if own.any() else np.inf
        fitted = sum_by(self.unit, self.basis, loading)
        shared = sum_by(self.unit, self.basis, loading * self.noise**2)
        shared -= fitted @ _gram(self.basis * self.noise[:, None]) / 2
        # C = diag(own) - fitted @ shared.T - shared @ fitted.T
        low, cross = 2 * (fitted * shared).sum(axis=1), fitted.T @ shared
        squares = (
            own @ (own - 2 * low) + 2 * (cross * cross.T + _gram(fitted) * _gram(shared)).sum()
        )
        return (own - low).sum() ** 2 / squares

    def unseen_variance(self, contrast: np.ndarray) -> float:
        """The variance that events would add if each arm had one more, and one more non-event.

        Without it, rows with no events would look certain. This is Agresti and Caffo's (2000)
        adjustment, with each arm's rows counted by their weight in the contrast.
        """
        treated, event = self.sampling.treated, self.sampling.event
        if treated is None or event is None:
            return 0.0
        weight, variance = (self.basis @ (contrast @ self.to_coef) * self.noise) ** 2, 0.0
        for arm in (treated, ~treated):
            if total := weight[arm].sum():
                risk, rows = weight[arm] @ event[arm] / total, total**2 / (weight[arm] ** 2).sum()
                variance += total * (1 - 2 * risk) ** 2 / (rows + 2)
        return variance


@dataclass(frozen=True)
class LinearFit:
    """Coefficients whose error is the sum of one or more parts, which may share clusters."""

    coef: np.ndarray
    parts: tuple[Influence, ...]

    def covariance(self) -> np.ndarray:
        units = pd.factorize(np.concatenate([part.units for part in self.parts]))[0]
        return _gram(sum_by(units, np.vstack([p.errors @ p.to_coef.T for p in self.parts])))

    def degrees(self, contrasts: np.ndarray) -> np.ndarray:
        """Each contrast's degrees of freedom, with the parts combined by Welch's rule."""
        degrees = np.array([[part.degrees(c) for c in contrasts] for part in self.parts])
        variances = [_variances(_gram(p.errors), contrasts @ p.to_coef) for p in self.parts]
        shares = np.array(variances) + np.finfo(float).tiny
        shares /= shares.sum(axis=0)
        return 1 / np.maximum((shares**2 / degrees).sum(axis=0), ROUNDING)

    def intervals(self, level: float, contrasts: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Student intervals for the contrasts, by default the coefficients; NaN if none exists."""
        contrasts = np.eye(len(self.coef)) if contrasts is None else contrasts
        degrees = self.degrees(contrasts)
        unseen = [sum(part.unseen_variance(c) for part in self.parts) for c in contrasts]
        known = np.where(np.isnan(degrees), np.nan, 1)
        estimate = known * (contrasts @ self.coef)
        error = known * np.sqrt(_variances(self.covariance(), contrasts) + unseen)
        reach = special.stdtrit(degrees, (1 + level) / 2) * error
        with np.errstate(over="ignore"):
            ratio = np.abs(estimate) / np.maximum(error, np.finfo(float).tiny)
        return {
            "estimate": estimate,
            "std_error": error,
            "ci_lower": estimate - reach,
            "ci_upper": estimate + reach,
            "p_value": 2 * special.stdtr(degrees, -ratio),
        }


def regress(
    design: np.ndarray,
    response: np.ndarray,
    sampling: Sampling,
    *,
    weight: np.ndarray | None = None,
    penalty: np.ndarray | None = None,
) -> LinearFit:
    """Least squares in the sampled population, with an optional ridge `penalty` for each column.

    A further `weight` multiplies the sampling's own.
    """
    root = np.sqrt(sampling.weight * (np.ones(len(design)) if weight is None else weight))
    basis = design * root[:, None]
    whiten = whitener(_gram(basis) + (0 if penalty is None else np.diag(penalty)))
    basis = basis @ whiten
    coef = whiten @ (basis.T @ (root * response))
    residual = root * (response - design @ coef) * sampling.error_scale

    units, unit = np.unique(sampling.clusters, return_inverse=True)
    adjusted, blind = _adjust_clusters(basis, unit)
    errors, noise = (
        sum_by(unit, adjusted, residual),
        root * sampling.noise * sampling.outcome_weight,
    )
    part = Influence(sampling, units, unit, root, noise, basis, adjusted, blind, errors, whiten)
    return LinearFit(coef, (part,))


def _adjust_clusters(basis: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Multiply each cluster's rows by (I - H)^(-1/2), with H its block of the hat matrix."""
    leverage = np.bincount(unit, np.einsum("ij,ij->i", basis, basis))
    adjusted = basis * leverage_correction(leverage)[unit, None]
    # One factor is exact for a single row, and as good as exact for a cluster that weighs little.
    heavy = (leverage > 1 / NORMAL_DEGREES) & (np.bincount(unit) > 1) | (leverage > 1 - ROUNDING)
    blind, rows = np.zeros((basis.shape[1],) * 2), np.flatnonzero(heavy[unit])
    for members in split_by(pd.factorize(unit[rows])[0]) if len(rows) else ():
        left, singular, right = np.linalg.svd(basis[rows[members]], full_matrices=False)
        correction = leverage_correction(singular**2)
        adjusted[rows[members]] = left * (singular * correction) @ right
        blind += _gram(right[correction == 0])
    return adjusted, blind


def leverage_correction(leverage: np.ndarray) -> np.ndarray:
    """The factor that restores a residual's variance; 0 where the fit leaves no residual."""
    return (leverage <= 1 - ROUNDING) / np.sqrt(np.maximum(1 - leverage, ROUNDING))


def simultaneous_level(covariance: np.ndarray, level: float) -> float:
    """The pointwise level at which intervals for normal estimates hold together (sup-t band)."""
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(np.maximum(values, 0))
    root /= np.maximum(np.linalg.norm(root, axis=1, keepdims=True), np.finfo(float).tiny)
    draws = root @ np.random.default_rng(0).standard_normal((len(values), BAND_DRAWS))
    return max(level, 2 * special.ndtr(np.quantile(np.abs(draws).max(axis=0), level)) - 1)


def whitener(gram: np.ndarray) -> np.ndarray:
    """W with W' gram W = I, on the directions that are not degenerate."""
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    kept = values > ROUNDING * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]


def _gram(columns: np.ndarray) -> np.ndarray:
    return columns.T @ columns


def _variances(covariance: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    return np.maximum(((contrasts @ covariance) * contrasts).sum(axis=1), 0)
