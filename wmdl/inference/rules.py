"""Rules for whom to treat. They are learnt from predicted effects, so they borrow as those do."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from wmdl.exceptions import Argument, DataError
from wmdl.inference.regression import ROUNDING
from wmdl.inference.tree import Tree, best_tree


@dataclass(frozen=True)
class Cutoff:
    """Treat the rows whose predicted gain exceeds `least`, and a share of those that equal it."""

    least: float
    tied_share: float = 0.0
    tolerance: float = 0.0  # Equal rows can get predictions that differ by rounding.

    @classmethod
    def within(cls, gain: np.ndarray, weight: np.ndarray, budget: float) -> Cutoff:
        """The rule with the largest gain that treats at most `budget` of the weight."""
        tolerance = ROUNDING * np.abs(gain).max()
        if np.average(gain > tolerance, weights=weight) <= budget:
            return cls(0.0, 0.0, tolerance)
        least = -np.quantile(-gain, budget, weights=weight, method="inverted_cdf")
        above, through = (
            np.average(cls(least, share, tolerance).chance(gain), weights=weight)
            for share in (0, 1)
        )
        return cls(least, (budget - above) / (through - above), tolerance)

    def chance(self, gain: np.ndarray) -> np.ndarray:
        tied = np.abs(gain - self.least) <= self.tolerance
        return np.where(tied, self.tied_share, gain > self.least)


Rule = Cutoff | Tree


def apply(rule: Rule, frame: pd.DataFrame, gain: np.ndarray) -> np.ndarray:
    """Each row's chance of being treated, given its covariates and its predicted gain."""
    return rule.chance(gain) if isinstance(rule, Cutoff) else rule.chance(frame)


@dataclass(frozen=True)
class Terms:
    """What the user asks of a rule."""

    cost: float
    budget: float | None
    depth: int | None

    def __post_init__(self) -> None:
        if not (isinstance(self.cost, Real) and np.isfinite(self.cost)):
            _refuse("cost", self.cost, "one number, in the outcome's units")
        if not (isinstance(self.most, Real) and 0 < self.most <= 1):
            _refuse("budget", self.budget, "a share of the population, above 0 and at most 1")
        if self.depth not in (None, 1, 2):
            _refuse("depth", self.depth, "1 or 2")

    @property
    def most(self) -> float:
        """The largest share that may be treated."""
        return 1.0 if self.budget is None else self.budget

    def learn(self, frame: pd.DataFrame, gain: np.ndarray, weight: np.ndarray) -> Rule:
        """The best rule for rows with these predicted gains, which are net of the cost."""
        if self.depth is None:
            return Cutoff.within(gain, weight, self.most)
        return best_tree(frame, gain, weight, self.depth, self.most)


def _refuse(name: str, value: Any, wanted: str) -> None:
    template = "{option} must be {wanted}, but is {value!r}."
    raise DataError(template, option=Argument(name, in_python=name), wanted=wanted, value=value)
