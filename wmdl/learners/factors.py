"""The one-covariate functions from which adaptive splines are multiplied together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

CONSTANT, LINEAR, ABOVE, BELOW, RISE, FALL, BUMP, WAVE = range(8)
SHAPES: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    CONSTANT: np.ones_like,
    LINEAR: lambda d: d,
    ABOVE: lambda d: d > 0,
    BELOW: lambda d: d <= 0,
    RISE: lambda d: np.maximum(d, 0),
    FALL: lambda d: np.minimum(d, 0),
    BUMP: lambda d: np.exp(-d * d),
    WAVE: lambda d: np.tanh(1.5 * d),
}
KNOT_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A threshold between neighbours; off centre, so that no value on a regular grid ties it."""
    return low + 0.487 * (high - low)


@dataclass(frozen=True)
class Factors:
    """Factor i is `SHAPES[kind[i]](x[column[i]] - knot[i])`. Factors are sorted by kind."""

    kind: np.ndarray
    column: np.ndarray
    knot: np.ndarray

    @classmethod
    def spanning(cls, p: int, bending: np.ndarray, ordered: np.ndarray) -> Factors:
        """The constant, p lines, and a grid of shapes for the `bending` covariates.

        `ordered` holds their sorted values, one row a covariate.
        """
        n = ordered.shape[1]
        low = ordered[:, (KNOT_QUANTILES * (n - 1)).astype(int)]
        next_rank = (ordered[:, None, :] <= low[:, :, None]).sum(axis=2)
        high = np.take_along_axis(ordered, np.minimum(next_rank, n - 1), axis=1)
        two_valued = ((ordered == ordered[:, :1]) | (ordered == ordered[:, -1:])).all(axis=1)
        keep = (high > low) & ~two_valued[:, None]
        keep[:, 1:] &= low[:, 1:] > low[:, :-1]
        columns, knots = bending[np.nonzero(keep)[0]], between(low, high)[keep]
        bent = [ABOVE, RISE, FALL, BUMP, WAVE]
        return cls(
            kind=np.concatenate([[CONSTANT], np.full(p, LINEAR), np.repeat(bent, len(knots))]),
            column=np.concatenate([[0], np.arange(p), np.tile(columns, len(bent))]),
            knot=np.concatenate([np.zeros(p + 1), np.tile(knots, len(bent))]).astype(ordered.dtype),
        )

    def evaluate(self, scores: np.ndarray) -> np.ndarray:
        """One row a factor, from standardised covariates with one row a covariate."""
        values = scores[self.column] - self.knot[:, None]
        edges = np.searchsorted(self.kind, np.arange(len(SHAPES) + 1)).tolist()
        for shape, start, stop in zip(SHAPES.values(), edges, edges[1:], strict=False):
            if stop > start:
                values[start:stop] = shape(values[start:stop])
        return values
