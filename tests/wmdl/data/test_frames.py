"""Tables of other libraries are read as the same table in pandas is."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from wmdl.data.inputs import check_fit_input

DAYS = [datetime.date(1970, 1, day) for day in (2, 4, 11)]
ARROW = pa.table(
    {
        "region": pa.array(["3", "1", None, "2"]).dictionary_encode(),
        "day": [*DAYS, None],
        "price": [Decimal("1.5"), None, Decimal("2.25"), Decimal(4)],
        "count": [1, 2, None, 7],
        "flag": [True, None, False, True],
        "half": np.array([0.5, 1, 2, 3], dtype=np.float16),
        "sex": ["F", "M", "M", "F"],
        "y": [1.0, 2, 3, 4],
        "arm": pa.array(["T", "C", "C", "T"]).dictionary_encode(),
    }
)
EXPECTED = {
    "region=1": [0, 1, 0, 0],
    "region=2": [0, 0, 0, 1],
    "region=3": [1, 0, 0, 0],
    "region (missing)": [0, 0, 1, 0],
    "day": [1, 3, 10, 3],
    "day (missing)": [0, 0, 0, 1],
    "price": [1.5, 2.25, 2.25, 4],
    "price (missing)": [0, 1, 0, 0],
    "count": [1, 2, 2, 7],
    "count (missing)": [0, 0, 1, 0],
    "flag": [1, 1, 0, 1],
    "flag (missing)": [0, 1, 0, 0],
    "half": [0.5, 1, 2, 3],
    "sex=M": [0, 1, 1, 0],
}
LIBRARIES = {
    "arrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
}


def encoded(X, y=(1, 2, 3, 4), treatment=(1, 0, 0, 1), **kwargs):
    data, encoder = check_fit_input(X, y, treatment=treatment, **kwargs)
    np.testing.assert_array_equal(encoder.transform(X), data.X)
    assert (list(data.y), list(data.arm)) == ([1, 2, 3, 4], [1, -1, -1, 1])
    return dict(zip(encoder.output_names, data.X.T.tolist(), strict=True))


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_dtype_in_every_library(library):
    X, table = map(LIBRARIES[library], (ARROW.drop(["y", "arm"]), ARROW))
    assert encoded(X, table["y"], table["arm"], treated="T", Z=X, X_target=X) == EXPECTED


def test_an_enum_of_digits_is_a_category_in_its_own_order():
    X = pl.DataFrame({"stage": pl.Series(["2", "10", "2", "1"], dtype=pl.Enum(["10", "2", "1"]))})
    assert list(encoded(X)) == ["stage=1", "stage=10", "stage=2"]
    frame = check_fit_input(X, [1, 2, 3, 4], treatment=[1, 0, 0, 1])[0].frame
    assert list(frame.stage.cat.categories) == ["10", "2", "1"]


def test_a_dictionary_of_integers_is_a_category():
    X = pa.table({"ward": pa.array([7, 5, 5, 7]).dictionary_encode()})
    assert encoded(X) == {"ward=7": [1, 0, 0, 1]}


def test_half_precision_everywhere():
    half = np.array([[1, 1], [2, 0], [3, 0], [4, 1]], dtype=np.float16)
    assert encoded(half[:, :1], half[:, 0], half[:, 1], source=half[:, 1]) == {"x0": [1, 2, 3, 4]}


def test_columns_with_two_levels_of_names():
    X = pd.DataFrame({("lab", "ldl"): [3, 1, 4, 1], ("age", ""): [5, 9, 2, 6]})
    assert encoded(X) == {"lab ldl": [3, 1, 4, 1], "age": [5, 9, 2, 6]}
