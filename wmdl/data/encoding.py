"""Turn a table of covariates into finite numbers, the same way at fit and at predict."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from wmdl.arrays import split_by
from wmdl.data.columns import (
    is_categorical,
    is_date,
    read_categories,
    read_column,
    read_days,
    read_numbers,
)
from wmdl.data.frames import as_frame
from wmdl.data.labels import listing, shown, suggestion
from wmdl.data.limits import check_limit
from wmdl.data.thinning import spread
from wmdl.exceptions import DataError, DataWarning

# Indicators are for levels whose own effect can be learnt. `Dataset.factors` adjusts for the rest.
MOST_INDICATORS = 100
FEWEST_ROWS_FOR_INDICATOR = 20  # or a twentieth of the rows, if that is less
FEW_LEVELS = 5  # so few are a closed list, like sex or stage; more may be sites, with more to come
FAR_IN_RANGES = 2  # no fresh sample lies mostly so far beyond the training range
MIDDLE_VALUES = 10  # Gaps get the mean of about so many, since the median is one person's value.
ROWS_TO_CHECK = 1_000  # enough to tell what most rows hold


@dataclass(frozen=True)
class NumberCode:
    """Numbers, or dates in days, with gaps filled by a central value and flagged."""

    names: list[str]  # a second name means that there is a flag
    fill: float
    dates: bool
    seen: tuple[float, float]  # the training range

    @classmethod
    def learn(cls, column: pd.Series, name: str) -> NumberCode:
        dates = is_date(column)
        values = read_days(column) if dates else read_numbers(column)
        present = values[~np.isnan(values)]
        flag = [f"{name} (missing)"] if 0 < len(present) < len(values) else []
        ordered = np.sort(present) if len(present) else np.zeros(1)
        # Of a few values only the central half count, so that a wild one does not.
        outer = max((len(ordered) - MIDDLE_VALUES) // 2, (len(ordered) + 1) // 4)
        middle = ordered[outer : len(ordered) - outer]
        fill = middle[0] + (middle - middle[0]).mean()  # exact where they are all equal
        return cls([name, *flag], fill, dates, (ordered[0], ordered[-1]))

    def check(self, column: pd.Series) -> None:
        """Refuse new rows whose values are mostly in other units than the training rows'."""
        low, high = self.seen
        if self.dates or low == high:
            return
        values = read_numbers(column.iloc[spread(len(column), ROWS_TO_CHECK)])
        values, far = values[~np.isnan(values)], FAR_IN_RANGES * (high - low)
        # Other units also halve or double a value, as a later calendar year does not.
        outside = (values < low - max(far, abs(low) / 2)) | (values > high + max(far, abs(high)))
        if 2 * outside.sum() > len(values):
            raise DataError(
                "Column {column} is typically {typical:.4g} in the new rows, but ran from "
                "{low:.4g} to {high:.4g} in training. Give it in the same units.",
                column=shown(column.name),
                typical=np.median(values[outside]),
                low=low,
                high=high,
            )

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
    slots: np.ndarray  # the row of `table` for each level, then for a gap, then for a new level
    table: np.ndarray
    tolerated: float  # New rows that have none of `levels` may have so many others.

    @classmethod
    def learn(cls, column: pd.Series, name: str) -> CategoryCode:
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
        mostly_rare = 2 * common.sum() <= counts.sum()
        tolerated = np.inf if mostly_rare else int(len(counts) > FEW_LEVELS)
        return cls([names[j] for j in used], counts.index, slots, table[:, used], tolerated)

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

    def check(self, column: pd.Series) -> None:
        """Refuse new rows that have none of the training levels, unless that is to be expected."""
        column = self.read(column).dropna()
        if np.isinf(self.tolerated) or column.empty or (self.positions(column) >= 0).any():
            return
        given = column.cat.categories.astype(str)
        codes_for_words = given.str.isdecimal().all() and not self.levels.str.isdecimal().any()
        if codes_for_words or column.nunique() > self.tolerated:
            raise DataError(
                "Column {column} holds {new} in the new rows, and none of the training levels: "
                "{levels}. Spell them as in training, or empty the cells if they are truly new.",
                column=shown(column.name),
                new=listing(column.unique(), most=5),
                levels=listing(self.levels, most=5),
            )

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        out[:] = self.table[self.slots[self.positions(column)]]

    def is_factor(self, column: pd.Series, source: np.ndarray) -> bool:
        """Whether the training rows' levels tell more than the indicators and the source do."""
        counts = column.value_counts()
        merged = (self.slots[:-2] == self.slots[-1]).sum() > 1
        identifier = 2 * (counts == 1).sum() > counts.sum()
        return merged and not identifier and column.groupby(source).nunique(dropna=False).max() > 1


def learn_code(column: pd.Series, name: str) -> NumberCode | CategoryCode:
    """Choose the encoding of a column that `read_column` returned."""
    return (CategoryCode if is_categorical(column) else NumberCode).learn(column, name)


def read_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Give every column a numeric, date or category dtype."""
    if _plain_numbers(frame):
        return frame
    read = {name: read_column(column).array for name, column in frame.items()}
    return pd.DataFrame(read, index=frame.index, copy=False)


class Encoding:
    """Named columns, and the code that turns each into numbers.

    Attributes
    ----------
    n_features_in : int
    feature_names_in : ndarray of str, or None if the columns had no names
    output_names : list of str
        One name an encoded column, such as "age", "age (missing)" or "sex=M".
    """

    def __init__(self, columns: pd.Index, codes: list[NumberCode | CategoryCode]) -> None:
        self.columns, self.codes = columns, codes
        self.n_features_in = len(columns)
        self.feature_names_in = columns.to_numpy(dtype=object) if _has_names(columns) else None
        self.output_names = [name for code in codes for name in code.names]
        check_limit("encoded columns", len(self.output_names), "X")

    def select(self, X: Any, name: str = "X") -> pd.DataFrame:
        """Return the training columns of `X`, in the training order."""
        frame = as_frame(X, name)
        absent = self.columns.difference(frame.columns, sort=False)
        if absent.empty and (isinstance(X, pd.DataFrame) or _has_names(frame.columns)):
            return frame if frame.columns.equals(self.columns) else frame[self.columns]
        if _has_names(frame.columns) and self.feature_names_in is not None:
            others = frame.columns.difference(self.columns, sort=False)
            hint = f" {suggestion(absent[0], others)}" if len(others) else ""
            raise DataError(
                "{name} has no column {absent}.{hint}", name=name, absent=listing(absent), hint=hint
            )
        if frame.shape[1] != self.n_features_in:
            template = "{name} has {given} columns, but the fit had {fitted}."
            raise DataError(template, name=name, given=frame.shape[1], fitted=self.n_features_in)
        if _has_names(frame.columns) or self.feature_names_in is not None:
            template = (
                "Only one of {name} and the training data has column names, so columns are "
                "matched by position: the first is taken as {first}."
            )
            warnings.warn(
                DataWarning(template, name=name, first=shown(self.columns[0])), stacklevel=2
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
        self.check(frame)
        return self.encode(frame)

    def check(self, frame: pd.DataFrame) -> None:
        """Refuse rows to predict for, if a column is coded otherwise than in training."""
        for code, (_, column) in zip(self.codes, frame.items(), strict=True):
            code.check(column)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode a table that has just the training columns, whatever its values."""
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


class Encoder(Encoding):
    """The encoding of the shared covariates, learnt from the training rows.

    Parameters
    ----------
    frame : DataFrame
        Training covariates, as `read_frame` returns them.
    source : ndarray of int, default=None
        Each row's source, coded from 0. None is one source.
    """

    def __init__(self, frame: pd.DataFrame, source: np.ndarray | None = None) -> None:
        prefix = "" if _has_names(frame.columns) else "x"
        codes = [learn_code(column, f"{prefix}{name}") for name, column in frame.items()]
        super().__init__(frame.columns, codes)
        source = np.zeros(len(frame), dtype=int) if source is None else source
        self.factors = {
            name: code
            for name, code in zip(self.columns, self.codes, strict=True)
            if isinstance(code, CategoryCode) and code.is_factor(frame[name], source)
        }
        self._with_gaps = {name for name in self.factors if frame[name].hasnans}

    def factor_codes(self, X: Any) -> list[np.ndarray]:
        """Code the rows of `X` as the first of `Dataset.factors` are, with -1 for a new level."""
        frame, factors = self.select(X), []
        for name, code in self.factors.items():
            positions = code.positions(frame[name])
            seen = len(code.levels) + (name in self._with_gaps)
            factors.append(np.where(positions < seen, positions, -1))
        return factors

    def read_target(self, X_target: Any) -> pd.DataFrame:
        """Read a target population, and from now on accept values in its range too.

        How far it lies from the sources is a question of overlap, which is judged later.
        """
        frame = self.select(X_target, "X_target").copy()
        for j, (code, (_, column)) in enumerate(zip(self.codes, frame.items(), strict=True)):
            if isinstance(code, NumberCode) and not code.dates:
                values = np.append(read_numbers(column), code.seen)
                self.codes[j] = replace(code, seen=(np.nanmin(values), np.nanmax(values)))
        return self.read(frame)


class Covariate(NamedTuple):
    """A column as read, for the rows of the sources that record it."""

    column: pd.Series
    rows: np.ndarray  # positions among the rows used


def read_by_source(Z: pd.DataFrame, kept: np.ndarray, source: np.ndarray) -> list[Covariate]:
    """Read each column of `Z` in the sources that have it, one source after another.

    `kept` holds the positions in `Z` of the rows that `source` describes.
    """
    source_rows = split_by(source)
    covariates, cells = [], 0
    for _, given in Z.items():
        column = read_column(given)
        if len(owners := np.unique(source[column.notna().to_numpy()[kept]])):
            rows = np.concatenate([source_rows[s] for s in owners])
            covariates.append(Covariate(column.iloc[kept[rows]], rows))
            check_limit("cells", cells := cells + len(rows), "Z")
    return covariates


def encode_by_source(
    covariates: list[Covariate], source: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
    """Return each source's encoded columns of Z, their ids, and the factors among them."""
    blocks = [[np.empty((size, 0))] for size in np.bincount(source)]
    ids: list[list[int]] = [[] for _ in blocks]
    factors, next_id, cells = [], 0, 0
    for column, rows in covariates:
        code = learn_code(column, str(column.name))
        width = len(code.names)
        check_limit("cells", cells := cells + len(rows) * width, "Z")
        code.write(column, encoded := np.empty((len(rows), width)))
        owners, starts = np.unique(source[rows], return_index=True)
        for s, block in zip(owners, np.split(encoded, starts[1:]), strict=True):
            blocks[s].append(block)
            ids[s].extend(range(next_id, next_id + width))
        next_id += width
        if isinstance(code, CategoryCode) and code.is_factor(column, source[rows]):
            positions = code.positions(column)
            factors.append(np.full(len(source), positions.max() + 1))
            factors[-1][rows] = positions
    check_limit("encoded columns", max(map(len, ids)), "One source's Z")
    return [np.hstack(own) for own in blocks], [np.array(own, dtype=int) for own in ids], factors


def _has_names(columns: pd.Index) -> bool:
    return any(isinstance(name, str) for name in columns)


def _plain_numbers(frame: pd.DataFrame) -> bool:
    return all(
        isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype != np.float16
        for dtype in set(frame.dtypes)
    )
