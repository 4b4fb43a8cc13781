"""How a model file describes its input columns. Like the kinds of function, these never change."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from wmdl.data.encoding import CategoryCode, NumberCode
from wmdl.saving.kinds import Floats, Integers

Name = str | int | float


class Column:
    """A column of the user's table, and how it becomes columns of numbers."""

    name: Name

    def code(self) -> NumberCode | CategoryCode:
        raise NotImplementedError


@dataclass(frozen=True)
class Number(Column):
    """Numbers or dates. New values are expected between about `low` and `high`, if these differ."""

    name: Name
    dates: bool
    fill: float
    flagged: bool
    low: float
    high: float

    @classmethod
    def of(cls, name: Name, code: NumberCode) -> Self:
        """Round the training range outwards, since its ends are single rows' values."""
        low, high = 0.0, 0.0
        if (width := code.seen[1] - code.seen[0]) and not code.dates:
            step = 10 ** np.floor(np.log10(width))
            low, high = step * np.floor(code.seen[0] / step), step * np.ceil(code.seen[1] / step)
        return cls(name, code.dates, code.fill, len(code.names) > 1, low, high)

    def code(self) -> NumberCode:
        names = [str(self.name)] * (1 + self.flagged)
        return NumberCode(names, self.fill, self.dates, (self.low, self.high))


@dataclass(frozen=True)
class Category(Column):
    """Levels, then a gap, then any other level, each with a slot: its row of the table."""

    name: Name
    levels: list[str]
    slots: Integers
    table: Floats
    tolerated: float

    @classmethod
    def of(cls, name: Name, code: CategoryCode, named: np.ndarray) -> Self:
        """Keep the `named` levels. The others may be names or ids, and are read as new levels."""
        slots = code.slots[np.append(named, [True, True])]
        tolerated = max(code.tolerated, int((~named).sum()))
        return cls(name, code.levels[named].tolist(), slots, code.table, tolerated)

    def code(self) -> CategoryCode:
        names, levels = [str(self.name)] * self.table.shape[1], pd.Index(self.levels, dtype=object)
        return CategoryCode(names, levels, self.slots, self.table, self.tolerated)


COLUMNS: dict[str, type[Column]] = {"number": Number, "category": Category}
