"""A generalised linear mixed model on the outcome's usual link, with shrunken interactions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from scipy.stats import skew
from sklearn.preprocessing import StandardScaler

from wmdl_study.experiments.contract import Estimate, Task
from wmdl_study.experiments.methods.rival_inputs import Table
from wmdl_study.experiments.methods.target_rows import is_binary, mean_over_z

Curve = Callable[[np.ndarray], np.ndarray]

VAGUE_SD = 2.5  # on the link's scale; it keeps an arm without events finite
MIN_SKEW = 0.5  # of a positive outcome that gets a log link
MAX_ITER, TOL = 200, 1e-5


@dataclass(frozen=True)
class Family:
    """The mean given the predictor; its slope and the variance given the mean."""

    name: str
    mean: Curve
    slope: Curve
    variance: Curve


def usual_family(y: np.ndarray) -> Family:
    """What a look at the outcome suggests. The predictor 0 gives the outcome's mean."""
    mean, sd = y.mean(), y.std()
    if is_binary(y):
        return Family("logistic", lambda eta: expit(logit(mean) + eta), _bernoulli, _bernoulli)
    if y.min() >= 0 and skew(y) > MIN_SKEW:
        name, power = ("quasi-Poisson", 1) if np.all(y % 1 == 0) else ("gamma", 2)
        return Family(name, lambda eta: mean * np.exp(eta), lambda mu: mu, lambda mu: mu**power)
    return Family("normal", lambda eta: mean + sd * eta, lambda mu: sd + 0 * mu, np.ones_like)


def _bernoulli(mean: np.ndarray) -> np.ndarray:
    return mean * (1 - mean)


@dataclass
class GLM:
    """Slopes, source levels, and the treatment's interactions with each: four ridge penalties."""

    def __call__(self, task: Task) -> Estimate:
        table = Table.of(task)
        family = usual_family(table.y)
        scaler = StandardScaler().fit(np.hstack([table.X, table.Z]))

        def blocks(rows: Table, treated: np.ndarray | int) -> list[np.ndarray]:
            x = scaler.transform(np.hstack([rows.X, rows.Z]))
            sources = np.eye(table.n_sources)[rows.source]
            one = np.ones((len(x), 1))
            arm = one * np.reshape(treated, (-1, 1)) - table.treatment.mean()
            return [np.hstack([one, arm]), x, sources, arm * x, arm * sources]

        coefficients = _fit(blocks(table, table.treatment), table.y, family)

        def effect(rows: Table) -> np.ndarray:
            control, treated = (np.hstack(blocks(rows, arm)) @ coefficients for arm in (0, 1))
            return family.mean(treated) - family.mean(control)

        return Estimate(mean_over_z(table, effect, task.seed) / 2)


def _fit(blocks: list[np.ndarray], y: np.ndarray, family: Family) -> np.ndarray:
    """Penalised quasi-likelihood (Breslow and Clayton, 1993), with a penalty a block but the first.

    Fisher scoring alternates with the REML updates of Schall (1991).
    """
    design = np.hstack(blocks)
    block = np.repeat(np.arange(len(blocks)), [columns.shape[1] for columns in blocks])
    coefficients, prior_variance = np.zeros(len(block)), np.full(len(blocks), VAGUE_SD**2)
    used_df = 0.0
    for _ in range(MAX_ITER):
        mean = family.mean(design @ coefficients)
        slope, variance = family.slope(mean), family.variance(mean)
        if family.name != "logistic":
            variance = variance * np.sum((y - mean) ** 2 / variance) / (len(y) - used_df)
        penalty = 1 / prior_variance[block]
        covariance = np.linalg.inv((design.T * slope**2 / variance) @ design + np.diag(penalty))
        step = covariance @ (design.T @ (slope * (y - mean) / variance) - penalty * coefficients)
        move = np.abs(design @ step).max()
        coefficients += step / max(move, 1)  # a full step can overshoot under a log link
        if move < TOL:
            break
        df = np.bincount(block, 1 - penalty * np.diag(covariance))
        used_df = df.sum()
        estimate = np.bincount(block, coefficients**2) / np.maximum(df, TOL**2)
        prior_variance[1:] = np.clip(estimate[1:], TOL**2, VAGUE_SD**2)
    return coefficients
