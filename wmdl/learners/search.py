"""The search for the terms of adaptive splines.

Each round proposes new terms from cheap scores, then runs exact stepwise selection on them.
"""

import numpy as np

from wmdl.learners.factors import ABOVE, BELOW, LINEAR, RISE, Factors, between
from wmdl.learners.relevance import relevance
from wmdl.learners.ridge import noise_level
from wmdl.learners.stepwise import select
from wmdl.learners.ties import precedence, ranking

MAX_BENDING = 10  # covariates that may enter other than as a line
SHORTLIST = 24
NEW_STEPS = 16  # a round
MAX_ROUNDS = 8
MIN_SUPPORT = 8  # effective rows under a term; fewer would fit single outliers
# A term must lower the error by this many noise levels: more for a pick among more candidates.
TERM_COST, COLUMN_COST, KNOT_COST, STEP_COST = 4.0, 1.5, 4.0, 8.0
LINE_DISCOUNT = 3.0  # plain lines are common, and there are few to pick from
MIN_STEP_GAIN = 2.0
NEAR_TIE = 0.7  # a step is tried in a term's place if it recovers this much of that term
WORTH_ANOTHER_ROUND = 80.0  # noise levels gained in the last one


def products(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """A term is three rows of `values`, multiplied. Row 0, the constant, pads it."""
    return values[terms[:, 0]] * values[terms[:, 1]] * values[terms[:, 2]]


def _distinct(*blocks: np.ndarray) -> np.ndarray:
    """The blocks' terms in order of first appearance, whatever the order of their factors."""
    terms = np.sort(np.concatenate(blocks), axis=1)
    return np.array(list(dict.fromkeys(map(tuple, terms.tolist()))))


class Search:
    """Finds `terms` and `coef` for y, from standard scores with one row a covariate."""

    def __init__(
        self, scores: np.ndarray, y: np.ndarray, weight: np.ndarray, min_noise: float
    ) -> None:
        self.scores, self.weight = scores, weight / weight.mean()
        self.level = float(self.weight @ y / len(y))
        self.y = self.residual = y - self.level
        self.min_noise = max(min_noise / weight.mean(), 1e-9 * noise_level(self.y, self.weight))
        self.noise = max(noise_level(self.y, self.weight), self.min_noise)
        self.terms, self.coef = np.zeros((1, 3), dtype=int), np.zeros(1)
        bending = np.arange(len(scores))
        if len(scores) > MAX_BENDING:
            bending = ranking(relevance(scores, y, weight))[:MAX_BENDING]
        self.lines = np.outer(bending + 1, (0, 0, 1))
        self.order = np.argsort(scores[bending], axis=1)
        self.ordered = np.take_along_axis(scores[bending], self.order, axis=1)
        self.can_cut = self.ordered[:, 1:] > self.ordered[:, :-1]
        self.rank = np.full(len(scores), -1)  # a covariate's row in `order`
        self.rank[bending] = np.arange(len(bending))
        self._lay_out(Factors.spanning(len(scores), bending, self.ordered))

    def _lay_out(self, grid: Factors) -> None:
        """Start from factors on a grid of knots, with room for steps placed anywhere."""
        self.count, room = len(grid.kind), MAX_ROUNDS * NEW_STEPS
        self.kind, self.column, self.knot = (
            np.concatenate([values, np.zeros(room, values.dtype)]) for values in vars(grid).values()
        )
        self.values = np.empty((self.count + room, len(self.y)), dtype=np.float32)
        self.values[: self.count] = values = grid.evaluate(self.scores)
        self.cost = np.full(len(self.kind), COLUMN_COST * np.log(len(self.scores)) + STEP_COST)
        self.cost[: self.count] += KNOT_COST * (grid.kind > LINEAR) - STEP_COST
        self.cost[0] = 0
        # Rough scores use what a factor adds to a constant and, unless it is a step, to its line.
        self.novel = values - values.mean(axis=1, keepdims=True)
        curved = self.novel[np.searchsorted(grid.kind, RISE) :]
        lines = self.scores[grid.column[len(values) - len(curved) :]]
        curved -= np.einsum("ij,ij->i", curved, lines)[:, None] / len(self.y) * lines
        self.novel_squared = np.square(self.novel)
        starts = np.diff(grid.kind * len(self.scores) + grid.column, prepend=-1) != 0
        self.family_starts, self.family = np.flatnonzero(starts), np.cumsum(starts) - 1

    def run(self) -> None:
        for _ in range(MAX_ROUNDS):
            if not self.residual.any():
                break
            before = self.noise
            self._select(self._propose())
            self._settle_steps()
            self.noise = max(noise_level(self.residual, self.weight), self.min_noise)
            if (before - self.noise) * len(self.y) < WORTH_ANOTHER_ROUND * self.noise:
                break
        self.coef[0] += self.level

    def _propose(self) -> np.ndarray:
        """The current terms, their parts, and promising products of a part and a new factor."""
        term, slot = np.nonzero(self.terms)
        dropped, stems = self.terms[term, slot], self.terms[term]
        stems[np.arange(len(term)), slot] = 0
        parents = _distinct(self.terms * (0, 1, 1), stems, self.lines)
        grown = self._shortlist(parents)
        # A step competes only once it is in the right place: try one for each step on the grid
        # that looks good, and one beside or instead of each factor in the model.
        stepping = self.kind[grown[:, 0]] == ABOVE
        # A trial is a covariate, a parent of two factors, and the term to take out first (or 0).
        fresh, stems = grown[stepping], np.sort(stems, axis=1)
        fresh[:, 0], stems[:, 0] = self.column[fresh[:, 0]], self.column[dropped]
        trials = {(*trial, 0) for trial in np.concatenate([fresh, stems]).tolist()}
        swaps = np.column_stack([stems, term])[dropped < len(self.novel)]
        trials.update(map(tuple, swaps.tolist()))
        steps = self._steps(np.array(sorted(trials), dtype=int).reshape(-1, 4))
        return _distinct(self.terms, parents, grown[~stepping], steps)

    def _shortlist(self, parents: np.ndarray) -> np.ndarray:
        """The best products of a parent and a factor of the grid, which comes first in each."""
        values = products(self.values, parents)
        pull = (self.weight * self.residual / np.sqrt(self.noise)).astype(np.float32)
        size = (np.square(values) * self.weight.astype(np.float32)) @ self.novel_squared.T
        gain = np.square((values * pull) @ self.novel.T) / (size + 1e-2)
        # The power keeps two steps down one list from tying with some steps down the other.
        gain *= precedence(gain.shape[1]) * precedence(len(gain))[:, None] ** np.e
        gain = gain - self.cost[: len(self.novel)] - self.cost[parents].sum(axis=1, keepdims=True)
        # One knot for each parent, covariate and shape keeps the list varied.
        best = np.maximum.reduceat(gain, self.family_starts, axis=1)[:, self.family]
        parent, factor = np.nonzero(gain >= best)
        top = np.argsort(-gain[parent, factor], kind="stable")[:SHORTLIST]
        terms = parents[parent[top]]
        terms[:, 0] = factor[top]
        return terms

    def _steps(self, trials: np.ndarray) -> np.ndarray:
        """For the best of the trials, the parent cut at the covariate's best threshold."""
        trials = trials[self.rank[trials[:, 0]] >= 0]
        parents, rank = trials[:, 1:3], self.rank[trials[:, 0]]
        unit = np.sqrt(self.noise)
        basis = products(self.values, self.terms)
        parts = (self.coef / unit).astype(np.float32)[:, None] * basis
        parts -= parts.mean(axis=1, keepdims=True)
        lost = np.square(parts) @ self.weight.astype(np.float32)
        residuals = parts + (self.residual / unit).astype(np.float32)
        values = self.values[parents[:, 0]] * self.values[parents[:, 1]]
        weighted = self.weight.astype(np.float32) * values
        order = self.order[rank] + len(self.y) * np.arange(len(rank))[:, None]
        pull = (weighted * residuals[trials[:, 3]]).take(order).cumsum(axis=1)
        size = (weighted * values).take(order).cumsum(axis=1) + 1e-9
        share = size[:, :-1] / size[:, -1:]
        gain = np.square(pull[:, :-1] - share * pull[:, -1:]) / (share * (1 - share) + 0.01)
        gain *= self.can_cut[rank]
        cuts = gain.argmax(axis=1)
        best = gain[np.arange(len(cuts)), cuts] * precedence(len(cuts))
        best = best / size[:, -1] - NEAR_TIE * lost[trials[:, 3]]
        terms = []
        made: dict[tuple[int, int, int], int] = {}
        promising = np.argsort(-best, kind="stable")[: np.count_nonzero(best > MIN_STEP_GAIN)]
        for i in promising.tolist():
            column, first, second, _ = trials[i].tolist()
            cut = int(cuts[i])
            below, part = float(pull[i, cut]), float(share[i, cut])
            lower = below**2 * (1 - part) > (float(pull[i, -1]) - below) ** 2 * part
            step = (BELOW if lower else ABOVE, column, cut)
            if step not in made:
                if len(made) == NEW_STEPS:
                    break
                made[step], self.count = self.count, self.count + 1
                self.kind[made[step]], self.column[made[step]] = step[:2]
                self._cut(made[step], cut)
            terms.append((made[step], first, second))
            if not second:
                terms.append((made[step], 0, column + 1))  # a line that breaks there
        return np.array(terms, dtype=int).reshape(-1, 3)

    def _cut(self, step: int, cut: int) -> None:
        """Put a step's threshold just after the `cut`-th smallest value of its covariate."""
        x, ordered = self.scores[self.column[step]], self.ordered[self.rank[self.column[step]]]
        self.knot[step] = knot = between(ordered[cut], ordered[cut + 1])
        self.values[step] = x <= knot if self.kind[step] == BELOW else x > knot

    def _select(self, pool: np.ndarray) -> None:
        basis = products(self.values, pool)
        squares = np.square(basis)
        support = np.square(squares.sum(axis=1)) / (np.einsum("ij,ij->i", squares, squares) + 1e-9)
        cost = np.where(support < MIN_SUPPORT, np.inf, TERM_COST + self.cost[pool].sum(axis=1))
        is_line = (pool[:, 1] == 0) & (self.kind[pool[:, 2]] == LINEAR)
        cost[is_line] -= LINE_DISCOUNT
        scaled = np.empty((len(pool) + 1, len(self.y)))
        scaled[:-1], scaled[-1] = basis, self.y
        scaled *= np.sqrt(self.weight)
        noise_per_error = self.noise / (self.weight @ np.square(self.residual))
        inside, self.coef = select(
            scaled @ scaled.T, len(self.terms), cost, len(self.y), noise_per_error, self.min_noise
        )
        self.terms, self.residual = pool[inside], self.y - self.coef @ basis[inside]

    def _settle_steps(self) -> None:
        """Move each step to its best threshold, for all the terms that share it at once."""
        for step in dict.fromkeys(self.terms[self.terms >= len(self.novel)].tolist()):
            holds = (self.terms == step).any(axis=1)
            others = np.where(self.terms[holds] == step, 0, self.terms[holds])
            jump = self.coef[holds] @ products(self.values, others)
            without, rank = self.residual + jump * self.values[step], self.rank[self.column[step]]
            below = (self.weight * jump * (2 * without - jump))[self.order[rank]].cumsum()[:-1]
            gain = below if self.kind[step] == BELOW else -below
            gain[~self.can_cut[rank]] = -np.inf
            self._cut(step, int(gain.argmax()))
            self.residual = without - jump * self.values[step]
