"""Find a table's header, and the wanted columns in it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise, zip_longest
from typing import Any, NamedTuple

import pandas as pd

from wmdl.cli.arguments import name_key
from wmdl.cli.value_labels import Labels
from wmdl.data.labels import label_text, listing, shown, suggestion
from wmdl.data.limits import LIMITS
from wmdl.exceptions import DataError

HEADER_WITHIN = 50  # rows; titles and notes above a table are shorter
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # the wanted columns that the file has; rows count from 1 below the header
    header: list[str]
    labels: dict[str, Labels] = field(default_factory=dict)  # of the columns that hold codes

    def require(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.frame:
                raise no_column(name, self.header)


class Header(NamedTuple):
    row: int  # its last, if it has two
    cells: list[str]
    matches: int  # how many of the wanted names it has


def find_header(rows: Iterable[Sequence[Any]], names: list[str]) -> Header:
    """Take the first row with the most of the wanted names, or else with the most cells.

    A row without numbers continues the one above it, if the two together have more of the names.
    """
    keys = set(map(name_key, names))

    def header(row: int, cells: list[str]) -> Header:
        while cells and not cells[-1]:
            cells = cells[:-1]
        return Header(row, cells, len(keys.intersection(map(name_key, cells))))

    texts = ([label_text(cell) for cell in row] for row in islice(rows, HEADER_WITHIN))
    candidates = [header(at, cells) for at, cells in enumerate(texts)]
    for upper, lower in list(pairwise(candidates)):
        pairs = zip_longest(upper.cells, lower.cells, fillvalue="")
        both = header(lower.row, [up if name_key(up) in keys else low or up for up, low in pairs])
        numbers = any(_NUMBER.fullmatch(cell) for cell in lower.cells if name_key(cell) not in keys)
        if both.matches > max(upper.matches, lower.matches) and not numbers:
            candidates.append(both)
    return max(candidates, key=likelihood, default=Header(0, [], 0))


def likelihood(header: Header) -> tuple[int, int]:
    return header.matches, sum(map(bool, header.cells))


def choose_table(
    tables: list[str], header_of: Callable[[str], Header], wanted: str | None, noun: str = "table"
) -> str:
    """Of a file's sheets or tables, the `wanted` one, or else the one with the most columns."""
    if wanted is not None:
        if wanted not in tables:
            template = "There is no {noun} {wanted}. {hint}"
            hint = suggestion(wanted, tables)
            raise DataError(template, noun=noun, wanted=shown(wanted), hint=hint)
        return wanted
    matches = {name: header_of(name).matches for name in tables}
    most = max(matches.values())
    best = [name for name in tables if matches[name] == most]
    if len(best) > 1:
        template = "{nouns} {tables} have {what}. Choose one with --{noun}."
        what = "the columns" if most else "none of the columns"
        raise DataError(
            template, nouns=f"{noun.title()}s", tables=listing(best), what=what, noun=noun
        )
    return best[0]


def positions(header: Sequence[str], names: list[str]) -> dict[str, int]:
    """Find the names that the header has: as spelt, or else in any letter case."""
    by_key: dict[str, list[int]] = {}
    for j, cell in enumerate(header):
        by_key.setdefault(name_key(cell), []).append(j)
    found = {}
    for name in names:
        alike = by_key.get(name_key(name), [])
        matches = [j for j in alike if header[j] == name] or alike
        if len(matches) > 1:
            raise DataError("More than one column is named {name}.", name=shown(name))
        if matches:
            found[name] = matches[0]
    if not found:
        raise no_column(names[0], header) if header else DataError("The table is empty.")
    return found


def no_column(name: str, header: Sequence[str]) -> DataError:
    hint = suggestion(name, filter(None, header))
    return DataError("There is no column {name}. {hint}", name=shown(name), hint=hint)


def most_rows(columns: int) -> int:
    return min(LIMITS["rows"], LIMITS["cells"] // columns)


def check_size(rows: int, columns: int) -> None:
    if rows > (most := most_rows(columns)):
        template = "The file has more than {most:,} rows, the limit for {columns} columns."
        raise DataError(template, most=most, columns=columns)
