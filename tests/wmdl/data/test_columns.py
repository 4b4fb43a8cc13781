import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from wmdl.data.columns import read_column, read_labels, read_numbers

nan = np.nan


def column(values, **kwargs):
    return pd.Series(values, name="v", **kwargs)


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", "n/a", ".", " 2 ", "", None, "NA", "-"], [1.5, nan, nan, 2, nan, nan, nan, nan]),
        (["1,5", "2", "-0,25", "1,234"], [1.5, 2, -0.25, 1.234]),
        (["1.234,5", "2.000", "1 000,25"], [1234.5, 2000, 1000.25]),
        (["1,234.5", "2,000", "1'000"], [1234.5, 2000, 1000]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["\u22123", "1E3", "+.5", "0.30000000000000004"], [-3, 1000, 0.5, 0.1 + 0.2]),
        (["TRUE", "false", ""], [1, 0, nan]),
        (["."] * 20 + ["3"], [nan] * 20 + [3]),
    ],
)
def test_numbers_written_as_text(values, expected, dtype):
    np.testing.assert_array_equal(read_column(column(values, dtype=dtype)), expected)


def test_python_objects_are_numbers():
    np.testing.assert_array_equal(
        read_column(column([Decimal("1.5"), 2, "3", None, True])), [1.5, 2, 3, nan, 1]
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "<5"], "row 2: '<5' is not a number"),
        (["1", "1", "1", "two"], "row 3: 'two' is not a number"),
        (["years", "61", "47"], "row 0: 'years' is not a number.* belongs to the header"),
        (["12%", "13%"], "row 0: '12%' is not a number"),
        (["$12", "$13"], r"row 0: '\$12' is not a number"),
        ([f"{kg} kg" for kg in range(50, 90)], "row 0: '50 kg' is not a number"),
        (["12", "1,234"], "row 1: '1,234' may have a decimal comma"),
        (["987", *(f"1.{i}" for i in range(100, 130))], "row 1: '1.100' may have a decimal point"),
        (["1.5", "2.5", "3,5"], "row 2: '3,5' has another decimal mark"),
        (["01/02/2024", "03/04/2024"], "row 0: '01/02/2024' may be day first or month first"),
        (["13/02/2024", "02/13/2024"], "may be day first or month first"),
        (["25/03/21", "25/03/45", "25/03/98"], "row 0: '25/03/21' has a two-digit year"),
        (["2024-01-31", "2024-02-31"], "row 1: '2024-02-31' is not a date"),
        (["2024-01-31", "2024-02-01", "May"], "row 2: 'May' is not a date"),
    ],
)
def test_doubtful_values_are_named_not_made_categories(values, message):
    with pytest.raises(ValueError, match=f"Column 'v'.*{message}"):
        read_column(column(values))


@pytest.mark.parametrize("value", [np.inf, -np.inf, "inf", "1e999"])
def test_infinity_is_refused(value):
    with pytest.raises(ValueError, match=r"Column 'v', row b: .* is infinite"):
        read_numbers(column([1, value], index=["a", "b"]))


@pytest.mark.parametrize(
    "values",
    [
        ["2024-01-31", "2024-02-01"],
        ["2024/01/31", "2024/02/01"],
        ["31/01/2024", "01/02/2024"],
        ["31.01.24", "1.2.24"],
        ["1/31/2024", "2/1/2024"],
        ["31-Jan-2024", "01FEB2024"],
        ["January 31, 2024", "Feb 1, 2024"],
        ["31/01/2024", "2024-02-01"],
        ["2024-01-31T02:00:00+02:00", "2024-02-01T00:00:00Z"],
        [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)],
    ],
)
def test_date_spellings(values):
    dates = read_column(column([*values, "n/a"]))
    assert list(dates[:2]) == [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1)]
    assert pd.isna(dates[2])


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["No ", "No", " Yes", "   "], ["No", "Yes"]),
        (["male", "Male", "Male", "FEMALE", "female"], ["FEMALE", "Male"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["Z\u00fcrich", "Zu\u0308rich", "New\u00a0York", "New York\x00"], ["New York", "Zürich"]),
        (["none", "some"], ["none", "some"]),
        (["+", "-"], ["+", "-"]),
        (["18-25", "26-64", "65+"], ["18-25", "26-64", "65+"]),
        (["10 mg", "20 mg"], ["10 mg", "20 mg"]),
        (pd.Categorical(["1", "3+", "2"], ["3+", "2", "1", "0"]), ["3+", "2", "1"]),
    ],
)
def test_categories(values, levels):
    assert list(read_column(column(values)).cat.categories) == levels


def test_labels_are_sorted_and_unpadded():
    codes, labels = read_labels(column(["b ", "NA", "b", " ", None]))
    assert (list(codes), list(labels)) == ([1, 0, 1, -1, -1], ["NA", "b"])
    assert list(read_labels(column([10, 2, 10]))[1]) == [2, 10]


@pytest.mark.parametrize("spelling", ["25/03/{:02}", "3/25/{:02} 10:30", "25-Mar-{:02}"])
def test_two_digit_years_are_in_the_past(spelling):
    years = range(1960, 2006)
    dates = read_column(column([spelling.format(year % 100) for year in years]))
    assert list(dates.dt.year) == list(years)
