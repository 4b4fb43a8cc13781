"""Read named columns from a data frame that R saved. No R code is run."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wmdl.cli.header import Header, Table, check_size, choose_table, find_header, positions
from wmdl.cli.value_labels import Labels, tidy_labels
from wmdl.data.labels import shown
from wmdl.exceptions import DataError

R_FILES = {".rds", ".rda", ".rdata"}
MOST_BYTES = 250_000_000  # R's files are read whole
Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class _Frame:
    """A data frame whose columns are not yet judged, so that an odd one matters only if wanted."""

    header: list[str]
    columns: Mapping[str, Any]


@dataclass(frozen=True)
class _Labelled:
    codes: pd.Series
    labels: Labels


def read_r(path: Path, names: list[str], wanted: str | None, encoding: str) -> Table:
    """Read the file's data frame, or of several the `wanted` one or the one with the columns."""
    content = _parse(path, encoding)
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = {str(name): item for name, item in objects.items() if isinstance(item, _Frame)}
    if not frames:
        raise DataError("The file holds no data frame. Save as.data.frame() of the table.")

    def header_of(name: str) -> Header:
        return find_header([frames[name].header], names)

    frame = frames[choose_table(list(frames), header_of, wanted if len(frames) > 1 else None)]
    columns, labels = {}, {}
    for name, j in positions(frame.header, names).items():
        column = frame.columns[frame.header[j]]
        if isinstance(column, _Labelled):
            column, labels[name] = column.codes, column.labels
        if isinstance(column, list | dict | _Frame) or np.ndim(column) > 1 < np.shape(column)[1]:
            template = "Column {column} holds a list or a matrix, not single values."
            raise DataError(template, column=shown(name))
        columns[name] = _series(column)
        if pd.api.types.infer_dtype(columns[name]) in ("bytes", "mixed"):
            template = "Column {column} is not in the file's encoding. Give --encoding."
            raise DataError(template, column=shown(name))
        check_size(len(column), len(columns))
    return Table(pd.DataFrame(columns), frame.header, labels)


def _parse(path: Path, encoding: str) -> Any:
    import rdata  # only now, since it brings xarray

    if (size := path.stat().st_size) > MOST_BYTES:
        template = "The file has {size:,} bytes; the limit for R's files is {limit:,}."
        raise DataError(template, size=size, limit=MOST_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):  # of classes that are read as their parents
            parsed = rdata.parser.parse_file(path)
            stated = parsed.extra.encoding if encoding == "utf-8" else None
            converter = rdata.conversion.SimpleConverter(
                _CLASSES, default_encoding=stated or encoding
            )
            if parsed.object.info.type.name == "LIST":
                return _frames_of_workspace(parsed.object, converter.convert)
            return converter.convert(parsed)
    except UnicodeError as error:
        raise DataError("Its text is in another encoding. Give --encoding.") from error
    except Exception as error:  # The library has no error class of its own.
        template = "The file cannot be read as R data ({reason})."
        raise DataError(template, reason=shown(str(error) or type(error).__name__)) from error


def _frames_of_workspace(pair: Any, convert: Callable[[Any], Any]) -> dict[str, Any]:
    """Convert only the data frames, since the library fails on some functions and models."""
    frames = {}
    while pair.info.type.name == "LIST":
        item, rest = pair.value
        classed_list = item.info.type.name == "VEC" and item.info.object
        if classed_list and "data.frame" in convert(item.attributes)["class"]:
            frames[convert(pair.tag)] = convert(item)
        pair = rest
    return frames


def _series(values: Any) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, np.ma.MaskedArray):  # whole numbers or logicals, with NA
        return pd.Series(np.ma.filled(values.astype(float), np.nan).ravel())
    return pd.Series(np.ravel(np.asarray(values)))


def _frame(columns: Any, attributes: Attributes) -> _Frame:
    return _Frame([str(name) for name in attributes.get("names", [])], columns)


def _factor(codes: Any, attributes: Attributes) -> pd.Series:
    level_codes, levels = pd.factorize(_series(attributes["levels"]))  # NA may itself be a level
    rows = np.append(-1, level_codes)[_series(codes).fillna(0).to_numpy(int)]
    return pd.Series(pd.Categorical.from_codes(rows, levels))


def _date(days: Any, attributes: Attributes) -> pd.Series:
    return pd.to_datetime(_series(days), unit="D", errors="coerce")


def _time(seconds: Any, attributes: Attributes) -> pd.Series:
    """The time on the clock of its zone, as R prints it."""
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    times = pd.to_datetime(_series(seconds), unit="s", utc=True, errors="coerce")
    return times.dt.tz_convert(zone).dt.tz_localize(None)


def _long_integer(doubles: Any, attributes: Attributes) -> pd.Series:
    """The package bit64 keeps an integer in a double's bits, with the least one for NA."""
    integers = pd.Series(np.asarray(doubles, dtype=np.float64).view(np.int64), dtype="Int64")
    return integers.mask(integers == np.iinfo(np.int64).min)


def _labelled(values: Any, attributes: Attributes) -> _Labelled:
    """A column that the package haven read from Stata, SPSS or SAS."""
    codes = _series(values)
    codes = codes.mask(codes.isin(attributes.get("na_values", [])))
    if "na_range" in attributes:
        codes = codes.mask(codes.between(*attributes["na_range"]))
    given = attributes.get("labels", ())
    words = given.to_series().dropna().items() if hasattr(given, "to_series") else []
    return _Labelled(codes, tidy_labels({code: word for word, code in words}))


_CLASSES: dict[str | bytes, Any] = {
    "data.frame": _frame,
    "factor": _factor,
    "Date": _date,
    "POSIXct": _time,
    "integer64": _long_integer,
    "haven_labelled": _labelled,
}
