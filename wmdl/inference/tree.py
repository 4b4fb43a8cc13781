"""The best treatment tree of depth one or two, by exhaustive search (Zhou, Athey and Wager, 2023).

A budget ties the two branches together, so they are chosen as a pair: for each first question and
each choice in one branch, the other branch takes the best choice that the rest of the budget buys.
"""

import heapq
from dataclasses import dataclass
from textwrap import indent

import numpy as np
import pandas as pd

from wmdl.data.thinning import spread
from wmdl.inference.conditions import Condition, candidates
from wmdl.inference.regression import ROUNDING

SEARCH_ROWS = 3_000  # The gains are predictions and have no noise, so few rows show their shape.
MAX_CONDITIONS = 200  # The search grows with their square. Those that say least alone are dropped.
PRICE_OF_QUESTION = (
    0.002  # of the gain at stake; it keeps out questions that change next to nothing
)


@dataclass(frozen=True)
class Leaf:
    """One decision for all rows."""

    treat: bool

    def chance(self, frame: pd.DataFrame) -> np.ndarray:
        return np.full(len(frame), float(self.treat))

    def __str__(self) -> str:
        return "treat" if self.treat else "do not treat"


@dataclass(frozen=True)
class Branch:
    """A question, and what follows from each answer."""

    condition: Condition
    yes: Tree
    no: Tree

    def chance(self, frame: pd.DataFrame) -> np.ndarray:
        return np.where(self.condition.holds(frame), self.yes.chance(frame), self.no.chance(frame))

    def __str__(self) -> str:
        yes, no = (indent(str(tree), "    ") for tree in (self.yes, self.no))
        return f"if {self.condition}:\n{yes}\nelse:\n{no}"


Tree = Leaf | Branch


def best_tree(
    frame: pd.DataFrame, gain: np.ndarray, weight: np.ndarray, depth: int, budget: float
) -> Tree:
    """The tree with the largest weighted gain that treats at most `budget` of the weight."""
    some = spread(len(frame), SEARCH_ROWS)
    search = _Search(frame.iloc[some], gain[some], weight[some], depth, budget)
    limit = budget
    while True:
        tree, planned = search.best(limit)
        # Rows that the search did not see can take the tree over the budget.
        excess = np.average(tree.chance(frame), weights=weight) - budget
        if excess <= ROUNDING:
            return tree
        limit = max(planned - excess - ROUNDING, 0.0)
        if planned <= ROUNDING:
            return Leaf(False)


class _Search:
    """The share treated and the gain of every choice in both branches of every first question.

    A branch's choices are: treat none, treat all, treat where a condition holds, and treat where
    it does not. The first question in position 0 is no question, which gives the smaller trees.
    """

    def __init__(
        self, frame: pd.DataFrame, gain: np.ndarray, weight: np.ndarray, depth: int, budget: float
    ) -> None:
        weight = weight / weight.sum()
        centred = weight * (gain - weight @ gain)

        def variance_explained(candidate: tuple[Condition, np.ndarray]) -> float:
            share = weight @ candidate[1]
            return (centred @ candidate[1]) ** 2 / max(share * (1 - share), ROUNDING)

        kept = heapq.nlargest(MAX_CONDITIONS, candidates(frame, gain), key=variance_explained)
        self.conditions = [condition for condition, _ in kept]
        holds = np.array([np.ones(len(gain)), *(rows for _, rows in kept)])
        first = holds if depth == 2 else holds[:1]

        def by_choice(values: np.ndarray) -> np.ndarray:
            """The sums of `values`, in an array of (answer, first question, choice)."""
            yes = (first * values) @ holds.T
            both = np.array([yes, yes[0] - yes])
            whole, part = both[..., :1], both[..., 1:]
            return np.concatenate([0 * whole, whole, part, whole - part], axis=-1)

        self.share, self.gain = by_choice(weight), by_choice(weight * gain)
        price = PRICE_OF_QUESTION * budget * (weight @ np.abs(gain))
        self.gain[..., 2:] -= price
        self.gain[0, 1:] -= price

    def best(self, limit: float) -> tuple[Tree, float]:
        """The best tree that treats at most this share of the rows, and its own share."""
        order = np.argsort(self.share[1], axis=1)
        cost = np.take_along_axis(self.share[1], order, axis=1)
        bought = np.maximum.accumulate(np.take_along_axis(self.gain[1], order, axis=1), axis=1)
        left = limit + ROUNDING - self.share[0]
        last = np.array([np.searchsorted(*pair, "right") for pair in zip(cost, left, strict=True)])
        total = self.gain[0] + np.where(last > 0, np.take_along_axis(bought, last - 1, 1), -np.inf)
        first, yes = map(int, np.unravel_index(total.argmax(), total.shape))
        affordable = self.share[1, first] <= left[first, yes]
        no = int(np.where(affordable, self.gain[1, first], -np.inf).argmax())
        tree = self._subtree(yes)
        if first:
            tree = Branch(self.conditions[first - 1], tree, self._subtree(no))
        return tree, self.share[0, first, yes] + self.share[1, first, no]

    def _subtree(self, choice: int) -> Tree:
        if choice < 2:
            return Leaf(bool(choice))
        negated, position = divmod(choice - 2, len(self.conditions))
        return Branch(self.conditions[position], Leaf(not negated), Leaf(bool(negated)))
