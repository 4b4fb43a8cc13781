"""Refuse covariates that give away the arm or the outcome.

With a source's rows sorted by such a column, the answer hardly changes from one row to the next.
Its total change, over that of rows in random order, is about 1 minus the rank correlation of
Chatterjee (2021), and is 0 only if the column determines the answer.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from wmdl.data.columns import is_categorical, is_date, read_days, read_numbers
from wmdl.data.dataset import Dataset
from wmdl.data.encoding import Covariate
from wmdl.data.labels import shown
from wmdl.exceptions import Argument, DataError

# Two arms of ten change so often in random order, and are sorted by chance once in 100,000 times.
FEWEST_CHANGES = 9
SLIPS = 0.05  # the share of the arm's variance that slips in a copy of it may leave unexplained
ROWS_TO_CHECK = 20_000  # enough to hold 20 rows of an arm of one in a thousand
ROWS_AT_FIRST_LOOK = 500  # these rule out most columns, which spares sorting all rows
ROWS_OF_A_CLUSTER = 10  # so few cannot make a covariate of clusters or periods look like a copy
MANY_VALUES = 20  # a column with more is a measurement, whose ties come from rounding


class _View(NamedTuple):
    """Values of one column, in the rows that are checked."""

    rows: np.ndarray
    values: np.ndarray
    ordered: bool  # False for the levels of a category

    def take(self, part: np.ndarray | slice) -> _View:
        return _View(self.rows[part], self.values[part], self.ordered)


def refuse_giveaways(data: Dataset, covariates: list[Covariate]) -> None:
    """Raise an error that names the first column that is a copy of the arm or of the outcome."""
    treated = (data.arm > 0).astype(float)
    rank = pd.Series(data.y).rank().to_numpy()
    for_arm = _turns(data, treated, ROWS_OF_A_CLUSTER)
    alike = data.groups is None and data.known.all()
    for_outcome = for_arm if alike else _turns(data, rank, len(rank))
    for covariate in covariates:
        name = covariate.column.name
        column = shown(name if isinstance(name, str) else f"x{name}")
        views = list(_views(covariate, for_arm))
        if any(_gives_arm(view, treated, data) for view in views):
            raise DataError(
                "Column {column} gives away the arm, so no rows that are alike in it can be "
                "compared. Leave it out if it records the treatment. If whole clusters were "
                "assigned to an arm, give them as {groups}.",
                column=column,
                groups=Argument("groups"),
            )
        views = views if for_outcome is for_arm else list(_views(covariate, for_outcome))
        if any(_gives_outcome(view, rank, data) for view in views):
            raise DataError(
                "Column {column} gives away the outcome: it is a copy or a transform of it. "
                "Leave it out, since covariates must be measured before treatment.",
                column=column,
            )


def _ruled_out(view: _View, answer: np.ndarray, data: Dataset) -> bool:
    """Whether the answer does not follow the column in any source, at a first look."""
    some = view.take(slice(ROWS_AT_FIRST_LOOK))
    changes, expected = _changes(some, answer[some.rows], data.source[some.rows])
    return expected.sum() >= FEWEST_CHANGES and (2 * changes >= expected).all()


def _gives_arm(view: _View, treated: np.ndarray, data: Dataset) -> bool:
    """Whether the column separates the arms wherever it varies, and is no real covariate.

    A real one may separate them in a source that was not randomised. That is a lack of overlap.
    """
    if _ruled_out(view, treated, data):
        return False
    source, arm, p = (values[view.rows] for values in (data.source, treated, data.known_propensity))
    changes, expected = _changes(view, arm, source)
    # A known propensity near 0 or 1 makes changes rare by design. Where it is unknown, this is NaN.
    by_design = np.bincount(source, 2 * p * (1 - p))
    expected = np.fmin(expected, by_design)

    def separates(sources: np.ndarray) -> bool:
        seen, chance = changes[sources], expected[sources]
        mixed = chance[2 * seen > chance].sum()
        return mixed < FEWEST_CHANGES <= chance.sum() and seen.sum() <= SLIPS * chance.sum()

    if separates(~np.isnan(by_design)):
        return True
    if not separates(expected > 0):
        return False
    # In a copy, such as a dose, one arm has a single value.
    values = pd.Series(view.values)
    usual = values == values.groupby([source, arm]).transform("median")
    return not view.ordered or usual.groupby(arm).mean().max() >= 1 - SLIPS


def _gives_outcome(view: _View, rank: np.ndarray, data: Dataset) -> bool:
    """Whether the outcome follows the column without exception, as it follows no baseline."""
    if _ruled_out(view, rank, data):
        return False
    if view.ordered and not data.binary and len(np.unique(view.values)) > MANY_VALUES:
        # Order the ties as the outcome does, so that a rounded copy shows too.
        own = rank[view.rows]
        order = np.argsort(own * np.sign((own - own.mean()) @ view.values))
        view = view.take(order)
    changes, expected = _changes(view, rank[view.rows], data.source[view.rows])
    return expected.sum() >= FEWEST_CHANGES and np.allclose(changes, 0)


def _changes(view: _View, answer: np.ndarray, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each source, how much the answer changes along the column, and would in random order.

    Both are in units of the answer's range, without the one change that any order needs. They are
    0 in sources where the column or the answer is constant.
    """
    order = np.lexsort((view.values, source))
    values, answer, source = view.values[order], answer[order], source[order]
    sizes = np.bincount(source)
    low, high = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(low, source, answer)
    np.maximum.at(high, source, answer)

    def total(steps: np.ndarray) -> np.ndarray:
        return np.bincount(source[1:], steps * (source[1:] == source[:-1]), len(sizes))

    tied = values[1:] == values[:-1]
    informative = (high > low) & (total(~tied) > 0)
    width = np.where(informative, high - low, 1)
    mean = np.bincount(source, answer) / sizes.clip(1)
    expected = np.bincount(source, np.abs(answer - mean[source])) / width
    if view.ordered:
        changes, expected = total(np.abs(np.diff(answer))) / width - 1, expected - 1
    else:
        # Levels have no order, so only steps within one count. An identifier has too few.
        informative &= 2 * total(tied) >= sizes
        changes = total(np.abs(np.diff(answer)) * tied) / width
        expected *= total(tied) / sizes.clip(1)
    return changes * informative, expected.clip(0) * informative


def _views(covariate: Covariate, turn: np.ndarray) -> Iterator[_View]:
    """A column's values where it has them, and then whether it has them, in the order of `turn`."""
    column, rows = covariate
    chosen = np.flatnonzero(turn[rows] >= 0)
    chosen = chosen[np.argsort(turn[rows[chosen]])]
    column, rows = column.iloc[chosen], rows[chosen]
    if is_categorical(column):
        values = column.cat.codes.to_numpy(float)
    else:
        values = read_days(column) if is_date(column) else read_numbers(column)
    present = column.notna().to_numpy()
    if present.any():
        yield _View(rows[present], values[present], not is_categorical(column))
    if not present.all():
        yield _View(rows, present.astype(float), True)


def _turns(data: Dataset, answer: np.ndarray, rows_of_a_cluster: int) -> np.ndarray:
    """Each row's place in a fixed random order, which breaks ties; -1 if it is not checked."""
    rows = np.random.default_rng(0).permutation(len(answer))
    rows = rows[~np.isnan(answer[rows])]
    if data.groups is not None:
        # A cluster with one answer is one piece of evidence, however many rows it has.
        clusters = pd.Series(answer[rows]).groupby(data.groups[rows])
        varies = clusters.transform("min") < clusters.transform("max")
        rows = rows[clusters.cumcount() < np.where(varies, rows_of_a_cluster, 1)]
    of_a_source = max(ROWS_TO_CHECK // len(data.labels), ROWS_OF_A_CLUSTER)
    rows = rows[pd.Series(rows).groupby(data.source[rows]).cumcount() < of_a_source]
    turn = np.full(len(answer), -1)
    turn[rows] = np.arange(len(rows))
    return turn
