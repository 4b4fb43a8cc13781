"""Read named columns from a CSV or TSV file.

The standard library's strict reader does the parsing. Those of DuckDB and pandas let some short
rows and stray quotation marks pass, and so can shift cells or lose rows without a word.
"""

import codecs
import csv
import gzip
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from wmdl.cli.header import Header, check_size, find_header, likelihood, positions
from wmdl.data.columns import MISSING_WORDS, has_thousands_points
from wmdl.data.labels import listing, shown
from wmdl.data.thinning import spread
from wmdl.exceptions import DataError

SEPARATORS = ",;\t|"
LONGEST_CELL = 2_000_000  # characters; a longer cell is the rest of a file behind an unclosed quote
_BLOCK = 500  # rows that are held as Python lists at once
_TEXT = np.dtypes.StringDType()


def read_delimited(
    path: Path, names: list[str], text: Collection[str], separator: str | None, encoding: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return the named columns, indexed by position below the header, and the header."""
    csv.field_size_limit(LONGEST_CELL)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with opener(path, "rt", encoding=codec) as file:
            headers = {s: _header(file, s, names) for s in separator or SEPARATORS}
            separator, header = max(headers.items(), key=lambda item: likelihood(item[1]))
            if len(header.cells) == 1 and not header.matches:
                raise DataError(
                    "Found only the column {column}. If there are more, give "
                    "--separator, or look for an unclosed quotation mark.",
                    column=shown(header.cells[0]),
                )
            found = positions(header.cells, names)
            file.seek(0)
            _check_lines(file, header.row, len(found))
            file.seek(0)
            blocks, index = [], []
            pick = itemgetter(*found.values())
            for numbers, rows in _blocks(file, separator, header):
                blocks.append(np.array(list(map(pick, rows)), _TEXT).reshape(-1, len(found)))
                index.append(numbers)
    except UnicodeError as error:
        raise DataError(
            "The text is not in {encoding}. Give --encoding cp1252 for Excel's CSV in Western "
            "languages, utf-16 for its Unicode text, or the name of another encoding. "
            "Files of other formats need their usual extension.",
            encoding=encoding,
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error, csv.Error) as error:
        raise DataError("The file cannot be read: {reason}.", reason=str(error)) from error
    if not blocks:
        return pd.DataFrame(), header.cells
    columns = {}
    for j, name in enumerate(found):
        cells = np.concatenate([block[:, j] for block in blocks])
        columns[name] = cells.astype(object) if name in text else _numbers_if_plain(cells)
    return pd.DataFrame(columns, np.concatenate(index), copy=False), header.cells


def _rows(file: TextIO, separator: str, strict: bool) -> Iterator[list[str]]:
    return filter(None, csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict))


def _header(file: TextIO, separator: str, names: list[str]) -> Header:
    file.seek(0)
    return find_header(_rows(file, separator, strict=False), names)


def _check_lines(file: TextIO, above_header: int, columns: int) -> None:
    """Refuse a file that is too long, in a fraction of the time that parsing would take."""
    lines = -above_header - 1
    for piece in iter(partial(file.read, 2**20), ""):
        lines += piece.count("\n")
        check_size(lines, columns)


def _blocks(
    file: TextIO, separator: str, header: Header
) -> Iterator[tuple[np.ndarray, list[list[str]]]]:
    """Yield the positions and cells of the rows that are not empty, a few hundred at a time."""
    list(islice(_rows(file, separator, strict=False), header.row + 1))  # a title is free text
    width = len(header.cells)
    numbers: list[int] = []
    rows: list[list[str]] = []
    number = -1
    try:
        for number, row in enumerate(_rows(file, separator, strict=True)):
            if not (row[0].strip() or "".join(row).strip()):
                continue
            if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
                raise DataError(
                    "Row {row} has {relation} fields than the header's {width}. Look for a note, "
                    "or a stray or missing separator: {cells}",
                    row=number + 1,
                    relation="fewer" if len(row) < width else "more",
                    width=width,
                    cells=listing(row),
                )
            numbers.append(number)
            rows.append(row)
            if len(rows) == _BLOCK:
                yield np.array(numbers), rows
                numbers, rows = [], []
    except csv.Error as error:
        template = "Row {row} has a stray or unclosed quotation mark ({reason})."
        raise DataError(template, row=number + 2, reason=str(error)) from error
    if rows:
        yield np.array(numbers), rows


def _numbers_if_plain(cells: np.ndarray) -> np.ndarray:
    """A short cut to floats for ordinary numbers. Any other column stays text."""
    sample = pd.Series(cells[spread(len(cells), _BLOCK)].astype(object))
    gaps = sample.str.strip().str.lower().isin(MISSING_WORDS)
    values = sample[~gaps]
    if pd.to_numeric(values, errors="coerce").notna().all() and not has_thousands_points(values):
        numbers = cells.copy()
        for word in {"", "NA", *sample[gaps]}:
            numbers[cells == word] = "nan"
        with suppress(ValueError):
            return numbers.astype(float)
    return cells.astype(object)
