import numpy as np
import pandas as pd
import pytest

from wmdl.data.encoding import (
    MOST_INDICATORS,
    Encoder,
    encode_by_source,
    read_by_source,
    read_frame,
)
from wmdl.data.inputs import check_fit_input

nan = np.nan


def learn(**columns):
    return Encoder(read_frame(pd.DataFrame(columns)))


def test_every_kind_of_column():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 5, 2], dtype="Int64"),
            "flag": [True, False, True, True],
            "maybe": pd.array([True, None, False, True], dtype="boolean"),
            "sex": ["M", "F", "F ", "M"],
            "grade": pd.Categorical([3, 1, None, 1]),
            "day": pd.to_datetime(["1970-01-02", "1970-01-04", None, "1970-01-11"]),
            "stay": pd.to_timedelta([12, 24, 36, 48], unit="h"),
        }
    )
    encoder = Encoder(read_frame(frame))
    encoded = dict(zip(encoder.output_names, encoder.transform(frame).T.tolist(), strict=True))
    assert encoded == {
        "count": [1, 2, 5, 2],
        "count (missing)": [0, 1, 0, 0],
        "flag": [1, 0, 1, 1],
        "maybe": [1, 1, 0, 1],
        "maybe (missing)": [0, 1, 0, 0],
        "sex=M": [1, 0, 0, 1],
        "grade=1": [0, 1, 0, 1],
        "grade=3": [1, 0, 0, 0],
        "grade (missing)": [0, 0, 1, 0],
        "day": [1, 3, 3, 10],
        "day (missing)": [0, 0, 1, 0],
        "stay": [0.5, 1, 1.5, 2],
    }


def test_levels_and_gaps_first_seen_at_predict_get_the_typical_value():
    encoder = learn(age=[1.0, 2, 3, 10], sex=["F", "M", "M", "M"])
    new = pd.DataFrame({"age": [nan, 4, 4], "sex": ["X", None, "f"]})
    assert encoder.transform(new).tolist() == [[2.5, 0.75], [4, 0.75], [4, 0]]


def test_levels_match_however_they_are_typed():
    encoder = learn(grade=pd.Categorical([1, 2, 3]))
    for values in ([2.0], ["2"], pd.Categorical([2], [2, 9])):
        assert encoder.transform(pd.DataFrame({"grade": values})).tolist() == [[0, 1, 0]]


def test_rare_levels_are_pooled_whatever_the_row_order():
    towns = pd.Series([f"t{i:03}" for i in range(150)] * 20 + ["lone"])
    encoder, shuffled = learn(town=towns), learn(town=towns.sample(frac=1, random_state=0))
    assert encoder.output_names == shuffled.output_names
    assert len(encoder.output_names) == MOST_INDICATORS + 1
    others = encoder.transform(pd.DataFrame({"town": ["lone", "new", "t149"]}))
    assert others.tolist() == [[0] * MOST_INDICATORS + [1]] * 3


def test_levels_without_an_indicator_become_factors():
    rows = np.arange(400)
    doctor, site = pd.Series(rows % 50).map("d{:02}".format), rows // 10
    doctor[[0, 1]] = None, "once"
    X = pd.DataFrame({"doctor": doctor, "sex": np.where(rows % 3, "F", "M")})
    X["id"], X["town"] = pd.Categorical(rows), pd.Categorical(site)
    Z = pd.DataFrame({"ward": pd.Categorical(rows % 40)}).where(pd.Series(site < 20), axis=0)
    data, encoder = check_fit_input(X, np.sin(rows), treatment=rows // 3 % 2, source=site, Z=Z)
    assert (data.n_shared_factors, len(data.factors)) == (1, 2)
    assert data.factors[0].tolist() == [51, 50, *(rows % 50)[2:]]
    assert pd.factorize(data.factors[1])[0].tolist() == np.where(site < 20, rows % 40, 40).tolist()
    [codes] = encoder.factor_codes(X[:4].assign(doctor=["d07", "new", None, "ONCE"]))
    assert codes.tolist() == [7, -1, 51, 50]


def test_complete_numbers_are_not_copied():
    X = np.arange(12.0).reshape(4, 3)
    encoder = Encoder(pd.DataFrame(X))
    assert np.shares_memory(encoder.transform(X), X)
    assert encoder.feature_names_in is None


def test_columns_are_matched_by_name():
    encoder = learn(age=[1.0], bmi=[2.0])
    assert encoder.transform(pd.DataFrame({"id": [0], "bmi": [4], "age": [3]})).tolist() == [[3, 4]]
    with pytest.raises(ValueError, match=r"no column 'bmi'\. Did you mean 'BMI'\?"):
        encoder.transform(pd.DataFrame({"BMI": [4], "age": [3]}))
    with pytest.warns(UserWarning, match="by position"):
        assert encoder.transform([[3, 4]]).tolist() == [[3, 4]]
    with pytest.raises(ValueError, match="3 columns, but the fit had 2"):
        encoder.transform([[3, 4, 5]])


def test_numbered_columns_are_matched_by_number():
    encoder = Encoder(pd.DataFrame({1: [1.0], 0: [2.0]}))
    assert encoder.transform(pd.DataFrame({0: [4], 1: [3]})).tolist() == [[3, 4]]
    assert encoder.transform(np.array([[3, 4]])).tolist() == [[3, 4]]  # an array has only an order


def test_each_source_keeps_its_own_columns_of_z():
    Z = pd.DataFrame(
        {
            "both": ["x", "y", None, "y", "x", None, "z"],
            "second": pd.arrays.SparseArray([nan, 1, nan, nan, nan, nan, 9]),
            "nobody": [nan] * 7,
        }
    )
    source = np.array([0, 1, 2, 1, 0, 2])
    blocks, ids, _ = encode_by_source(read_by_source(Z, np.arange(6), source), source)
    assert [block.tolist() for block in blocks] == [[[0], [0]], [[1, 1, 0], [1, 1, 1]], [[], []]]
    assert [list(own) for own in ids] == [[0], [0, 1, 2], []]
