"""Every release must open the files of format1/ and give these predictions. Never renew them.

fitted.wmdl was saved from a fit to simulated rows, and fitted.csv holds that fit's own predictions.
"""

import json
import re
import zipfile
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmdl
from wmdl.saving.columns import COLUMNS
from wmdl.saving.kinds import CURVES, KINDS, SHAPES

FOLDER = Path(__file__).with_name("format1")
EVERY_KIND = (FOLDER / "every_kind.json").read_text(encoding="utf-8")
GUIDE = (Path(__file__).parents[3] / "docs/saving.md").read_text(encoding="utf-8")


@pytest.fixture
def packed(tmp_path):
    def pack(text, name="model.json", compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile(tmp_path / "m.wmdl", "w", compression) as archive:
            archive.writestr(name, text)
        return tmp_path / "m.wmdl"

    return pack


def test_a_fitted_model_predicts_as_it_did():
    model, rows = wmdl.load(FOLDER / "fitted.wmdl"), pd.read_csv(FOLDER / "fitted.csv")
    for source, name in ((None, "in_target"), (rows["site"], "in_site")):
        np.testing.assert_allclose(model.predict(rows, source), rows[name], atol=1e-5)


def test_every_kind_has_its_documented_meaning(packed):
    rows = pd.DataFrame(
        {
            "x": [-3, 0, 1, 2.5, None],
            "day": ["1970-01-01", "1970-01-06", None, "1970-01-04", "1970-01-02"],
            "ward": ["A", "B", None, "new", "b"],
        }
    )
    x, day = np.array([-3, 0, 1, 2.5, 0.25]), np.array([0, 5, 2, 3, 1])
    line = 1 + 2 * x + 3 * (x == 0.25) + 0.1 * day + 4 * np.array([0, 1, 0.5, 0.75, 1])
    point = 0.5 * x.clip(-2) + 0.25 * (1 - x.clip(-2))
    kernel = 3 + np.exp(-(point**2)) - 2 * np.exp(-((point - 1) ** 2))
    u, v = (day - 1) / 4, ((x - 1) / 2).clip(-1.5)
    splines = (
        1 + 2 * u * (v > 0) + 3 * (v <= 0) + 4 * (v + 0.5).clip(0) * np.minimum(v - 0.5, 0) * u
    )
    splines += 5 * np.exp(-((v - 0.25) ** 2)) + 6 * np.tanh(1.5 * (v - 0.5))
    shared = line + np.array([10, 20, 30, 40, 20]) + kernel + splines / 2
    by_source = {
        "NY": (1 + 2 * x) * x.clip(-1, 1) + np.where(x <= 0, 1, np.where(day <= 2, 2, 3)),
        "MN": (3 + 4 * x) * x.clip(-1, 1) + 1 / (2 + 2 * np.cosh(x.clip(-2))),
        None: (5 + 6 * x) * x.clip(-1, 1) + np.exp(np.minimum(x, 1)),
    }
    model = wmdl.load(packed(EVERY_KIND))
    for source, own in by_source.items():
        np.testing.assert_allclose(model.predict(rows, source), shared + own, atol=1e-5)


def test_the_files_and_the_guide_cover_the_whole_format():
    written = "".join(path.read_text(encoding="utf-8") for path in FOLDER.glob("*.json"))
    assert set(re.findall(r'"kind": "(\w+)"', written)) == {*KINDS, *COLUMNS}
    for name in (*CURVES, *SHAPES):
        assert f'"{name}"' in written
        assert f"`{name}`" in GUIDE
    for name, kind in (KINDS | COLUMNS).items():
        [row] = [line for line in GUIDE.splitlines() if line.startswith(f"| `{name}` |")]
        assert re.findall(r"`(\w+)`", row.split("|")[2]) == [field.name for field in fields(kind)]


def test_keys_that_a_later_release_adds_are_ignored(packed):
    later = json.dumps(json.loads(EVERY_KIND) | {"later": {"kind": "unheard_of"}})
    assert wmdl.load(packed(later)).feature_names == ["x", "day", "ward"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "has format 2.*Upgrade wmdl"),
        ('"tree"', '"os.system"', "has the kind 'os.system'.*Upgrade wmdl"),
        ("wmdl model", "another", "not a model file"),
        ('"column": 4', '"column": 400000000000', "damaged"),
        ('"intercept": 1,', "", "damaged"),
        ('"NY"', "[]", "damaged"),
        ('"factors"', "", "damaged"),
        ("[2],", "[" * 100_000, "damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_a_newer_or_malformed_document_is_refused(packed, old, new, message):
    with pytest.raises(wmdl.DataError, match=message):
        wmdl.load(packed(EVERY_KIND.replace(old, new)))


def test_other_files_are_refused(packed):
    with pytest.raises(wmdl.DataError, match="not a model file"):
        wmdl.load(FOLDER / "fitted.csv")
    with pytest.raises(wmdl.DataError, match="not a model file"):
        wmdl.load(packed("<xml/>", name="workbook.xml"))
    with pytest.raises(wmdl.DataError, match="compressed"):
        wmdl.load(packed(EVERY_KIND + " " * 10**6, compression=zipfile.ZIP_DEFLATED))


def test_no_damage_changes_a_prediction(packed):
    whole = (path := packed(EVERY_KIND)).read_bytes()
    row = pd.DataFrame({"x": [1], "day": [None], "ward": ["B"]})
    expected = wmdl.load(path).predict(row)
    for at in [*range(45), *range(45, len(whole), 97), *range(len(whole) - 80, len(whole))]:
        path.write_bytes(whole[:at])
        with pytest.raises(wmdl.DataError, match=r"damaged|not a model file"):
            wmdl.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with suppress(wmdl.DataError):
            assert wmdl.load(path).predict(row) == expected
