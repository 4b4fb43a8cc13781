"""Bayesian linear regression in which each group of rows departs from the shared coefficients.

The prior variances are not estimated but averaged over, each by its evidence (Lindley and Smith
1972). With a weak signal that is far steadier than any choice made by cross-validation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from wmdl.arrays import split_by


@dataclass(frozen=True)
class Prior:
    """Equally likely draws of the shared coefficients' variances, and some for the departures."""

    shared: np.ndarray  # (draws, d)
    departure: np.ndarray  # (g, d)
    departure_chance: np.ndarray  # (g,)


def fit_hierarchical(
    design: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    n_groups: int,
    prior: Prior,
) -> np.ndarray:
    """The posterior mean of each group's coefficients and, last, of the shared ones.

    `weight` is the inverse of each row's variance. The result has shape (n_groups + 1, d).
    """
    table = np.column_stack([design, y])
    table *= np.sqrt(weight)[:, None]
    # All that matters of a group is the products of its columns, with y as the last of them.
    blocks = (table.take(rows, axis=0) for rows in split_by(group, n_groups))
    products = np.array([block.T @ block for block in blocks])
    evidence, shared, responses = [], [], []
    for variance, chance in zip(prior.departure, prior.departure_chance, strict=True):
        response, log_spread = _ridge(products[:, :-1, :-1], products[:, :-1], variance)
        # With the departures integrated out, the shared part is an ordinary Bayesian regression.
        left = products.sum(axis=0) - np.tensordot(products[:, :-1], response, ([0, 1], [0, 1]))
        coef, shared_spread = _ridge(left[:-1, :-1], left[:-1, -1:], prior.shared)
        error = left[-1, -1] - coef[..., 0] @ left[:-1, -1]
        evidence.append(np.log(chance) - (error + log_spread.sum() + shared_spread) / 2)
        shared.append(coef[..., 0])
        responses.append(response)

    posterior = softmax(np.array(evidence))
    means = np.einsum("gk,gkd->gd", posterior, np.array(shared))
    departures = sum(
        response @ np.append(-mean, chance)
        for response, mean, chance in zip(responses, means, posterior.sum(axis=1), strict=True)
    )
    return means.sum(axis=0) + np.vstack([departures, np.zeros(design.shape[1])])


def _ridge(
    gram: np.ndarray, cross: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For a stack of problems, the posterior means and log det(I + variance * gram).

    A variance may be zero, so the system is solved in units of the prior's SDs.
    """
    sd = np.sqrt(variance)[..., None]
    system = sd * gram * sd.mT + np.eye(gram.shape[-1])
    return sd * np.linalg.solve(system, sd * cross), np.linalg.slogdet(system)[1]
