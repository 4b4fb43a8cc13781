"""Turn a table of covariates into finite numbers, the same way at fit and at predict."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse

from wmdl.data.columns import (
    is_categorical,
    is_date,
    read_categories,
    read_column,
    read_days,
    read_numbers,
)
from wmdl.data.labels import listing, shown, suggestion
from wmdl.data.limits import check_limit

# Indicators are for levels whose own effect can be learnt. `Dataset.factors` adjusts for the rest.
MOST_INDICATORS = 100
FEWEST_ROWS_FOR_INDICATOR = 20  # or a twentieth of the rows, if that is less


@dataclass(frozen=True)
class NumberCode:
    """Numbers, or dates in days, with gaps filled by the median and flagged."""

    names: list[str]  # a second name means that there is a flag
    fill: float
    dates: bool

    @classmethod
    def learn(cls, column: pd.Series, name: str) -> "NumberCode":
        dates = is_date(column)
        values = read_days(column) if dates else read_numbers(column)
        present = values[~np.isnan(values)]
        flag = [f"{name} (missing)"] if 0 < len(present) < len(values) else []
        return cls([name, *flag], float(np.median(present)) if len(present) else 0.0, dates)

    def read(self, column: pd.Series) -> pd.Series:
        if self.dates:
            return pd.Series(pd.to_datetime(read_days(column), unit="D"))
        return column if is_numeric_dtype(column) else pd.Series(read_numbers(column))

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = read_days(column) if self.dates else read_numbers(column)
        missing = np.isnan(values)
        out[:, 0] = np.where(missing, self.fill, values)
        out[:, 1:] = missing[:, None]


@dataclass(frozen=True)
class CategoryCode:
    """One indicator a common level; the other levels share one, and so do missing values."""

    names: list[str]
    levels: pd.Index  # all that training had, sorted
    counts: np.ndarray  # the training rows of each level, then those with a gap
    slots: np.ndarray  # the row of `table` for each level, then for a gap, then for a new level
    table: np.ndarray

    @classmethod
    def learn(cls, column: pd.Series, name: str) -> "CategoryCode":
        counts = column.value_counts()
        counts = counts.set_axis(counts.index.astype(str))[lambda rows: rows > 0].sort_index()
        common = counts[counts >= min(FEWEST_ROWS_FOR_INDICATOR, len(column) / 20)]
        common = common.nlargest(MOST_INDICATORS).sort_index()
        gaps = len(column) - counts.sum()
        rows = np.array([*common, counts.sum() - common.sum(), gaps])
        names = [f"{name}={level}" for level in common.index]
        names += [f"{name} (other)", f"{name} (missing)"]
        table = np.eye(len(rows))
        table[rows == 0] = rows / rows.sum()  # what training never saw gets the average encoding
        used = np.flatnonzero(rows)
        used = used[1:] if len(used) == 2 else used
        own, other = common.index.get_indexer(counts.index), len(common)
        slots = np.r_[np.where(own >= 0, own, other), other + 1, other]
        return cls(
            [names[j] for j in used], counts.index, np.r_[counts, gaps], slots, table[:, used]
        )

    def read(self, column: pd.Series) -> pd.Series:
        return read_categories(column)

    def positions(self, column: pd.Series) -> np.ndarray:
        """Each row's position in `levels`: one past the end for a gap, and -1 for a new level."""
        column = self.read(column)
        given = column.cat.categories.astype(str)
        found = self.levels.get_indexer(given)
        if (found < 0).any():
            known = {level.casefold(): j for j, level in enumerate(self.levels)}
            found[found < 0] = [known.get(level.casefold(), -1) for level in given[found < 0]]
        return np.append(found, len(self.levels))[column.cat.codes]

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        out[:] = self.table[self.slots[self.positions(column)]]

    def factor(self, column: pd.Series, source: np.ndarray) -> np.ndarray | None:
        """The training rows' positions, if they tell more than the indicators and the source do."""
        counts = self.counts[:-1]
        merged = (self.slots[:-2] == self.slots[-1]).sum() > 1
        identifier = 2 * (counts == 1).sum() > counts.sum()
        if identifier or not merged:
            return None
        positions = self.positions(column)
        return None if constant_within(positions, source) else positions


def constant_within(values: np.ndarray, group: np.ndarray) -> bool:
    """Whether all rows of each group, coded from 0, have the same value."""
    one = np.empty(group.max() + 1, dtype=values.dtype)
    one[group] = values
    return bool((one[group] == values).all())


def learn_code(column: pd.Series, name: str) -> NumberCode | CategoryCode:
    """Choose the encoding of a column that `read_column` returned."""
    return (CategoryCode if is_categorical(column) else NumberCode).learn(column, name)


def as_frame(table: Any, name: str) -> pd.DataFrame:
    """View any two-dimensional input as a DataFrame, without copying an array."""
    if sparse.issparse(table):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray().")
    if isinstance(table, pd.Series):
        table = table.to_frame()
    elif isinstance(table, dict):
        table = pd.DataFrame(table)
    elif not isinstance(table, pd.DataFrame):
        if hasattr(table, "columns") and hasattr(table, "schema"):  # Polars
            table = pd.DataFrame({column: table[column].to_numpy() for column in table.columns})
        elif np.ndim(table) == 2:
            table = pd.DataFrame(table, copy=False)
        else:
            raise ValueError(
                f"{name} must be a table with one row a unit, but has shape {np.shape(table)}. "
                "For a single column, use reshape(-1, 1)."
            )
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise ValueError(f"{name} has more than one column named {listing(repeated)}.")
    check_limit("rows", len(table), name)
    return table


def read_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Give every column a numeric, date or category dtype."""
    if _plain_numbers(frame):
        return frame
    read = {name: read_column(column).array for name, column in frame.items()}
    return pd.DataFrame(read, index=frame.index, copy=False)


class Encoder:
    """The encoding of the shared covariates, learnt from the training rows.

    Parameters
    ----------
    frame : DataFrame
        Training covariates, as `read_frame` returns them.
    source : ndarray of int, default=None
        Each row's source, coded from 0. None is one source.

    Attributes
    ----------
    n_features_in : int
    feature_names_in : ndarray of str, or None if the columns had no names
    output_names : list of str
        One name an encoded column, such as "age", "age (missing)" or "sex=M".
    """

    def __init__(self, frame: pd.DataFrame, source: np.ndarray | None = None) -> None:
        self.columns = frame.columns
        self.n_features_in = len(self.columns)
        named = _has_names(frame)
        self.feature_names_in = self.columns.to_numpy(dtype=object) if named else None
        self.codes = [
            learn_code(column, str(name) if named else f"x{name}") for name, column in frame.items()
        ]
        self.output_names = [name for code in self.codes for name in code.names]
        check_limit("encoded columns", len(self.output_names), "X")
        source = np.zeros(len(frame), dtype=int) if source is None else source
        self.factors = {
            name: code
            for name, code in zip(self.columns, self.codes, strict=True)
            if isinstance(code, CategoryCode) and code.factor(frame[name], source) is not None
        }

    def factor_codes(self, X: Any) -> list[np.ndarray]:
        """Code the rows of `X` as the first of `Dataset.factors` are, with -1 for a new level."""
        frame, factors = self.select(X), []
        for name, code in self.factors.items():
            positions = code.positions(frame[name])
            factors.append(np.where(code.counts[positions] > 0, positions, -1))
        return factors

    def get_feature_names_out(self) -> np.ndarray:
        """Return `output_names` as scikit-learn's transformers do."""
        return np.array(self.output_names, dtype=object)

    def select(self, X: Any, name: str = "X") -> pd.DataFrame:
        """Return the training columns of `X`, in the training order."""
        frame = as_frame(X, name)
        absent = self.columns.difference(frame.columns, sort=False)
        if absent.empty and (isinstance(X, pd.DataFrame) or _has_names(frame)):
            return frame if frame.columns.equals(self.columns) else frame[self.columns]
        if _has_names(frame) and self.feature_names_in is not None:
            others = frame.columns.difference(self.columns, sort=False)
            hint = suggestion(absent[0], others) if len(others) else ""
            raise ValueError(f"{name} has no column {listing(absent)}. {hint}".strip())
        if frame.shape[1] != self.n_features_in:
            raise ValueError(
                f"{name} has {frame.shape[1]} columns, but the fit had {self.n_features_in}."
            )
        if _has_names(frame) or self.feature_names_in is not None:
            warnings.warn(
                f"Only one of {name} and the training data has column names, so columns are "
                f"matched by position: the first is taken as {shown(self.columns[0])}.",
                stacklevel=2,
            )
        return frame.set_axis(self.columns, axis="columns")

    def read(self, X: Any) -> pd.DataFrame:
        """Return the training columns of `X`, with text read as it was in training."""
        frame = self.select(X)
        read = {
            name: code.read(column).array
            for code, (name, column) in zip(self.codes, frame.items(), strict=True)
        }
        return pd.DataFrame(read, index=frame.index, copy=False)

    def transform(self, X: Any) -> np.ndarray:
        """Encode `X`, matching its columns by name and ignoring any others.

        Parameters
        ----------
        X : DataFrame or array of shape (n, n_features_in)

        Returns
        -------
        ndarray of shape (n, len(output_names))
            Finite float64. Complete numeric input is not copied.
        """
        frame = self.select(X)
        check_limit("cells", len(frame) * len(self.output_names), "X")
        if _plain_numbers(frame) and all(
            isinstance(code, NumberCode) and len(code.names) == 1 and not code.dates
            for code in self.codes
        ):
            values = frame.to_numpy(dtype=float)
            if np.isfinite(values).all():
                return values
        out = np.empty((len(frame), len(self.output_names)), order="F")
        start = 0
        for code, (_, column) in zip(self.codes, frame.items(), strict=True):
            code.write(column, out[:, start : start + len(code.names)])
            start += len(code.names)
        return out


def encode_by_source(
    Z: pd.DataFrame, kept: np.ndarray, source: np.ndarray, n_sources: int
) -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
    """Encode for each source the columns of `Z` that it has; also return their ids and factors.

    `kept` holds the positions in `Z` of the rows that `source` describes.
    """
    sizes = np.bincount(source, minlength=n_sources)
    rows = np.split(kept[np.argsort(source, kind="stable")], np.cumsum(sizes)[:-1])
    source_of_row = np.full(len(Z), n_sources)
    source_of_row[kept] = source
    blocks = [[np.empty((size, 0))] for size in sizes]
    ids: list[list[int]] = [[] for _ in sizes]
    factors, next_id, cells = [], 0, 0
    for name, given in Z.items():
        column = read_column(given)
        owners = np.unique(source_of_row[column.notna().to_numpy()])
        owners = owners[owners < n_sources]
        if not len(owners):
            continue
        held = np.concatenate([rows[s] for s in owners])
        column = column.iloc[held]
        code = learn_code(column, str(name))
        if isinstance(code, CategoryCode):
            positions = code.factor(column, source_of_row[held])
            if positions is not None:
                factor = np.full(len(Z), positions.max() + 1)
                factor[held] = positions
                factors.append(factor[kept])
        width = len(code.names)
        cells += len(column) * width
        check_limit("cells", cells, "Z")
        encoded = np.empty((len(column), width))
        code.write(column, encoded)
        for s, block in zip(owners, np.split(encoded, np.cumsum(sizes[owners])[:-1]), strict=True):
            blocks[s].append(block)
            ids[s].extend(range(next_id, next_id + width))
        next_id += width
    check_limit("encoded columns", max(map(len, ids)), "One source's Z")
    return [np.hstack(own) for own in blocks], [np.array(own, dtype=int) for own in ids], factors


def _has_names(frame: pd.DataFrame) -> bool:
    return any(isinstance(name, str) for name in frame.columns)


def _plain_numbers(frame: pd.DataFrame) -> bool:
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes)
