"""Decide what a column holds (numbers, dates or categories) and read it as that."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api import types

from wmdl.data.labels import label_text, shown
from wmdl.data.thinning import spread
from wmdl.exceptions import Argument, DataError, Message

MISSING_WORDS = frozenset(
    {"", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n"}
)
# These are ordinary levels of a category ("smoking: none"), but gaps among numbers or dates.
NO_VALUE_WORDS = frozenset({"none", "missing", "unknown", "?", "-", "--", "\u2013", "\u2014"})
TRUTH_WORDS = {"true": "1", "false": "0"}
CATEGORICAL = Argument("categorical", in_python='astype("category")')

_NUMBER_LIKE = (
    r"[-+(]?[$€£¥]?\s?-?[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?\s?[%$€£¥]?\)?|[-+]?inf(inity)?"
)
_WITH_UNIT = r"-?\d[\d.,]*\s?[a-zµ°][a-z/²2]*"
_MOST_DOSE_LEVELS = 20  # "10 mg" and "20 mg" are levels; dozens of such values are a measurement
_COMMA_DECIMAL = r"[-+]?(\d*|[1-9]\d{0,2}([.\s]\d{3})+)(,\d+)?(e[-+]?\d+)?"
_POINT_DECIMAL = r"[-+]?(\d*|[1-9]\d{0,2}([,'\u2019\s]\d{3})+)(\.\d*)?(e[-+]?\d+)?|[-+]?inf(inity)?"
_POINT_GROUPED = r"0|-?[1-9]\d{0,2}(\.\d{3})?"
_GENOTYPE = r"(([a-z])\2)+"  # in AA, Aa and aa, letter case is the information
_TIME = r"([\st,]+\d{1,2}:\d\d.*)?"
_MOST_TWO_DIGIT_YEARS = 50  # over a longer span, 25 may be 1925 as well as 2025
_FEWEST_POINTED = 20  # of so many real decimals, some would have lost a trailing zero
_SAMPLE_VALUES = 2_000  # enough to tell what most of a column holds
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = r"(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d\d)"
_DATE_LIKE = (
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_DAY_AND_MONTH}|\d\d?[-\s.]*{_MONTH}[-\s,]*(\d{{4}}|\d\d)"
    rf"|{_MONTH}\s\d\d?,?\s\d{{4}}){_TIME}"
)


class _Text:
    """A column's distinct values as text, so that each is parsed once."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.codes, distinct = pd.factorize(column)
        self.spelt = pd.Series(
            [label_text(value) for value in distinct.tolist()],
            dtype=object,
        )
        self.rows = np.bincount(self.codes + 1, minlength=len(distinct) + 1)[1:]
        self.folded = self.spelt.str.lower().str.replace("\u2212", "-")
        self.gaps = self.folded.isin(MISSING_WORDS)
        self.values = self.folded[~(self.gaps | self.folded.isin(NO_VALUE_WORDS))]

    def mostly(self, pattern: str) -> bool:
        """Whether half of the rows with a value, or most distinct values, match."""
        sample = self.values.iloc[spread(len(self.values), _SAMPLE_VALUES)]
        rows = self.rows[sample.index]
        matches = sample.str.fullmatch(pattern).to_numpy(bool)
        return matches.any() and (2 * rows[matches].sum() >= rows.sum() or matches.mean() > 0.5)

    def refuse(self, bad: pd.Series, problem: str) -> NoReturn:
        refuse_cell(self.column, self.codes == bad.idxmax(), problem)

    def by_row(self, parsed: pd.Series) -> pd.Series:
        """Give each row the parsed form of its value."""
        rows = parsed.reindex(self.spelt.index).array.take(self.codes, allow_fill=True)
        return pd.Series(rows, index=self.column.index, name=self.column.name)

    def numbers(self, remedy: str = "Correct or empty it") -> pd.Series:
        text = self.values.map(lambda value: TRUTH_WORDS.get(value, value)).astype(object)
        if text.str.contains(r"[,'\u2019\s]").any():
            text = self._without_separators(text)
        elif has_thousands_points(text):
            self.refuse(
                text.str.contains(".", regex=False),
                "may have a decimal point or a thousands separator. Write numbers like 1234.5",
            )
        unreadable = pd.to_numeric(text, errors="coerce").isna()
        if unreadable.any():
            if self.rows[unreadable.index[unreadable]].sum() == 1 and unreadable.get(self.codes[0]):
                remedy = "Correct or empty it, or remove the row if it belongs to the header"
            self.refuse(unreadable, Message("is not a number. {remedy}", remedy=remedy))
        return self.by_row(text.astype(float))  # unlike to_numeric, this rounds correctly

    def _without_separators(self, text: pd.Series) -> pd.Series:
        comma, point = text.str.fullmatch(_COMMA_DECIMAL), text.str.fullmatch(_POINT_DECIMAL)
        only_comma, only_point = comma & ~point, point & ~comma
        if only_comma.any() and only_point.any():
            rarer = min(only_comma, only_point, key=lambda side: side.sum())
            self.refuse(rarer, "has another decimal mark than the rest of the column")
        if only_comma.any():
            plain = text.str.replace(r"[.\s]", "", regex=True).str.replace(",", ".")
            return plain.where(comma, text)
        either = comma & point & text.str.contains(",")
        if either.any() and not only_point.any():
            self.refuse(
                either,
                "may have a decimal comma or a thousands separator. Write numbers like 1234.5",
            )
        return text.str.replace(r"[,'\u2019\s]", "", regex=True).where(point, text)

    def dates(self) -> pd.Series:
        dates = pd.to_datetime(self.values, format="ISO8601", errors="coerce", utc=True)
        if dates.isna().any():
            text = self.values.where(self.values.str.fullmatch(_DATE_LIKE)).str.upper()
            dates = pd.to_datetime(
                text, format="mixed", dayfirst=self._day_first(), errors="coerce", utc=True
            ).mask(text.str.match(r"\d{4}", na=False) & dates.notna(), dates)
            dates = self._in_their_century(dates)
        if dates.isna().any():
            self.refuse(dates.isna(), "is not a date. Correct or empty it")
        return self.by_row(dates.dt.tz_localize(None))

    def _in_their_century(self, dates: pd.Series) -> pd.Series:
        """Covariates precede the treatment, so a two-digit year is the latest one not to come."""
        short = dates.notna() & ~self.values.str.match(r"[^:]*\d{4}")
        to_come = short & (dates.dt.year > pd.Timestamp.now().year)
        dates = dates.mask(to_come, dates - pd.DateOffset(years=100))
        if short.any() and dates.dt.year.max() - dates.dt.year.min() > _MOST_TWO_DIGIT_YEARS:
            self.refuse(short, "has a two-digit year, in an unclear century. Write four digits")
        return dates

    def _day_first(self) -> bool:
        parts = self.values.str.extract("^" + _DAY_AND_MONTH).dropna().astype(int)
        day_first, month_first = parts[0] > 12, parts[1] > 12
        unclear = parts[0] != parts[1]
        if day_first.any() == month_first.any() and unclear.any():
            self.refuse(unclear, "may be day first or month first. Write dates like 2024-01-31")
        return bool(day_first.any())

    def unify_case(self) -> None:
        """Give "male", "Male" and "MALE" the commonest of their spellings."""
        if self.folded.is_unique:
            return
        rows = pd.Series(self.rows).groupby(self.spelt).transform("sum")
        ranked = pd.DataFrame({"fewer": -rows, "spelt": self.spelt}).sort_values(["fewer", "spelt"])
        self.spelt = ranked["spelt"].groupby(self.folded).transform("first").sort_index()

    def categories(self) -> pd.Series:
        codes, levels = pd.factorize(self.spelt.mask(self.gaps), sort=True)
        values = pd.Categorical.from_codes(np.append(codes, -1)[self.codes], levels)
        return pd.Series(values, index=self.column.index, name=self.column.name)


def has_thousands_points(text: pd.Series) -> bool:
    """Whether values look like 987 and 1.234: many with three decimals, the rest with none."""
    if not text.head(_FEWEST_POINTED).str.fullmatch(_POINT_GROUPED).all():  # a quick way out
        return False
    pointed = text.str.contains(".", regex=False)
    return (
        text[pointed].nunique() >= _FEWEST_POINTED
        and not pointed.all()
        and text.str.fullmatch(_POINT_GROUPED).all()
    )


def refuse_cell(column: pd.Series, bad: np.ndarray, problem: str) -> NoReturn:
    """Raise an error that names the column, the first bad row and its value."""
    at = int(np.argmax(bad))
    raise DataError(
        "Column {column}, row {row}: {value} {problem}.",
        column=shown(column.name),
        row=column.index[at],
        value=shown(column.iloc[at]),
        problem=problem,
    )


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_date(column: pd.Series) -> bool:
    return types.is_datetime64_any_dtype(column.dtype)


def read_column(column: pd.Series) -> pd.Series:
    """Return the column with a numeric, date or category dtype, judging text by its content."""
    column = _native(column)
    if is_categorical(column):
        return read_categories(column)
    if types.is_numeric_dtype(column.dtype) or is_date(column):
        return column
    text = _Text(column)
    if text.mostly(_DATE_LIKE):
        return text.dates()
    if (
        text.gaps.all()
        or text.mostly(f"{_NUMBER_LIKE}|true|false")
        or (len(text.values) > _MOST_DOSE_LEVELS and text.mostly(_WITH_UNIT))
    ):
        return text.numbers(
            Message(
                "Correct or empty it, or make the column a category with {how}", how=CATEGORICAL
            )
        )
    if not text.mostly(_GENOTYPE):
        text.unify_case()
    return text.categories()


def read_numbers(column: pd.Series) -> np.ndarray:
    """Return floats, NaN where missing; refuse anything else, infinities included."""
    typed = _native(column)
    if not types.is_numeric_dtype(typed.dtype):
        typed = _Text(typed).numbers()
    values = typed.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        refuse_cell(column, np.isinf(values), "is infinite. Correct or empty it")
    return values


def read_days(column: pd.Series) -> np.ndarray:
    """Return dates as days since 1970, NaN where missing."""
    column = _native(column)
    dates = pd.to_datetime(column if is_date(column) else _Text(column).dates(), utc=True)
    return (dates.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def read_categories(column: pd.Series) -> pd.Series:
    """Return a category column whose levels are unpadded text."""
    column = _native(column) if isinstance(column.dtype, pd.ArrowDtype) else column
    read = _Text(column).categories()
    if is_categorical(column):  # its order of levels is the one that tables should follow
        order = pd.Index([label_text(level) for level in column.cat.categories]).unique()
        return read.cat.reorder_categories(order[order.isin(read.cat.categories)])
    return read


def read_labels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among the sorted, unpadded labels; -1 where it is blank."""
    codes, distinct = pd.factorize(column.astype(float) if column.dtype == np.float16 else column)
    labels: list[Any] = [
        (label_text(v) or None) if isinstance(v, str) else v for v in distinct.tolist()
    ]
    if any(isinstance(label, str) for label in labels):
        labels = [None if label is None else label_text(label) for label in labels]
    positions, ordered = pd.factorize(pd.Index(labels, tupleize_cols=False), sort=True)
    return np.append(positions, -1)[codes], ordered


def _native(column: pd.Series) -> pd.Series:
    """Reduce the rarer dtypes to numbers, dates and text."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype):
        values = column.array.__arrow_array__().to_pandas(date_as_object=False)
        column = values.set_axis(column.index).rename(column.name)
    if column.dtype == np.float16:
        return column.astype(float)
    if column.dtype == object:
        column = column.infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if types.is_timedelta64_dtype(column.dtype):
        return column / pd.Timedelta(days=1)
    if types.is_complex_dtype(column.dtype):
        raise DataError("Column {column} holds complex numbers.", column=shown(column.name))
    return column
