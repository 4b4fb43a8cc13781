"""Read named columns from a file of any of the formats that the command knows."""

import glob
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import duckdb
import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from wmdl.cli.delimited import read_delimited
from wmdl.cli.header import (
    HEADER_WITHIN,
    Header,
    Table,
    check_size,
    choose_table,
    find_header,
    positions,
)
from wmdl.cli.r_data import R_FILES, read_r
from wmdl.cli.statistical import READERS, read_statistical
from wmdl.data.labels import shown
from wmdl.data.limits import check_limit
from wmdl.exceptions import DataError

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
BINARY = {*WORKBOOKS, *PARQUET, *READERS, *R_FILES, ".wmdl"}


@dataclass(frozen=True)
class Reader:
    """Reads plain numbers as floats, and leaves the rest as text for `data.columns` to judge."""

    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    @classmethod
    def of(cls, options: Namespace) -> Self:
        return cls(options.separator, options.encoding, options.sheet)

    def read(self, path: Path, names: Sequence[str], text: Collection[str] = ()) -> Table:
        """Read the columns `names`; those in `text` are never taken as numbers."""
        if not path.is_file():
            raise DataError("This is a folder." if path.is_dir() else "There is no such file.")
        if path.stat().st_size == 0:
            raise DataError("The file is empty.")
        names = list(dict.fromkeys(names))
        try:
            if (suffix := path.suffix.lower()) in WORKBOOKS:
                table = Table(*_read_workbook(path, names, self.sheet))
            elif suffix in PARQUET:
                table = Table(*_read_parquet(path, names, text))
            elif suffix in READERS:
                table = read_statistical(path, names, text, self.encoding)
            elif suffix in R_FILES:
                table = read_r(path, names, self.sheet, self.encoding)
            else:
                table = Table(*read_delimited(path, names, text, self.separator, self.encoding))
        except (duckdb.Error, CalamineError) as error:
            reason = str(error).splitlines()[0]
            raise DataError("The file cannot be read. {reason}", reason=reason) from error
        if not len(frame := table.frame):
            raise DataError("The file has no rows below its header.")
        return replace(table, frame=frame.set_axis(frame.index + 1))


def _read_workbook(
    path: Path, names: list[str], sheet: str | None
) -> tuple[pd.DataFrame, list[str]]:
    check_limit("bytes in a workbook", path.stat().st_size, "The file")
    merges = path.suffix.lower() != ".ods"  # the reader cannot see them there
    with CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=merges)
            for name in book.sheet_names
            if sheet in (None, name)
        }

        def header_of(name: str) -> Header:
            return find_header(sheets[name].to_python(nrows=HEADER_WITHIN), names)

        sheet = choose_table(book.sheet_names, header_of, sheet, "sheet")
    header = header_of(sheet)
    found = positions(header.cells, names)
    cells = pd.DataFrame(_cells_below(header.row, sheets[sheet], merges), dtype=object)
    cells = cells.mask(cells == "").dropna(how="all")
    frame = cells.reindex(columns=found.values()).set_axis(list(found), axis="columns")
    return frame.infer_objects(), header.cells


def _cells_below(header_row: int, sheet: CalamineSheet, merges: bool) -> np.ndarray:
    """Return the cells below the header. One merged over rows gives its value to each of them."""
    cells, end_of_header = np.array(sheet.to_python(), dtype=object), header_row
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges if merges else []:
        if 0 <= first - top < cells.shape[0] and 0 <= column - left < cells.shape[1]:
            cells[first - top : last - top + 1, column - left] = cells[first - top, column - left]
            if first - top == header_row:
                end_of_header = max(end_of_header, last - top)
    return cells[end_of_header + 1 :]


def _read_parquet(
    path: Path, names: list[str], text: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    # DuckDB expands wildcards, and would read "site[1].parquet" as "site1.parquet".
    cells = connect().read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
    found = positions(cells.columns, names)
    check_size(len(cells), len(found))
    sql = []
    for name, j in found.items():
        kind = cells.types[j].id
        if kind in ("list", "array", "struct", "map", "blob"):
            template = "Column {column} holds {kind}s, not single values."
            raise DataError(template, column=shown(name), kind=kind)
        sql.append(f"#{j + 1}::varchar" if name in text and kind == "decimal" else f"#{j + 1}")
    frame = cells.project(", ".join(sql)).df()
    return frame.set_axis(list(found), axis="columns"), cells.columns


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in any complaint about its content."""
    try:
        yield
    except ValueError as error:
        problem = error.message if isinstance(error, DataError) else str(error)
        raise DataError("{path}: {problem}", path=path, problem=problem) from error


@cache
def connect() -> duckdb.DuckDBPyConnection:
    """Return the one connection, which downloads, spills and prints nothing."""
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": ""}
    )
    connection.execute("set enable_progress_bar = false")
    return connection
