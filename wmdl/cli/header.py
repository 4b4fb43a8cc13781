"""Find a table's header, and the wanted columns in it."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from wmdl.cli.arguments import name_key
from wmdl.data.labels import label_text, shown, suggestion
from wmdl.data.limits import LIMITS

HEADER_WITHIN = 50  # rows


class Header(NamedTuple):
    row: int
    cells: list[str]
    matches: int  # how many of the wanted names it has


def find_header(rows: Iterable[Sequence[Any]], names: list[str]) -> Header:
    """Take the first row with the most of the wanted names, or else with the most cells."""
    keys = set(map(name_key, names))
    candidates = []
    for at, row in enumerate(islice(rows, HEADER_WITHIN)):
        cells = [label_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        candidates.append(Header(at, cells, len(keys.intersection(map(name_key, cells)))))
    return max(candidates, key=likelihood, default=Header(0, [], 0))


def likelihood(header: Header) -> tuple[int, int]:
    return header.matches, sum(map(bool, header.cells))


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
            raise ValueError(f"More than one column is named {shown(name)}.")
        if matches:
            found[name] = matches[0]
    if not found:
        raise ValueError(no_column(names[0], header) if header else "The table is empty.")
    return found


def no_column(name: str, header: Sequence[str]) -> str:
    return f"There is no column {shown(name)}. {suggestion(name, filter(None, header))}"


def check_size(rows: int, columns: int) -> None:
    most = min(LIMITS["rows"], LIMITS["cells"] // columns)
    if rows > most:
        raise ValueError(f"The file has more than {most:,} rows, the limit for {columns} columns.")
