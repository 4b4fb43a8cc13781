import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import wmdl
from wmdl.cli import main

FROM_R = Path(__file__).with_name("from_r")
FIT = "--outcome y --treatment arm --treated 2 --source site --covariates age,sex,seen --id id"
NEW = (
    "Visits in May\n\nSEX;Age;seen;ID;site\n"
    "Female;61,5;31.01.2021;=1+1;Oslo\nother;70;01.02.2021;007;Köln\nmale;;;x;Oslo\n"
)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    (new := folder / "new.csv").write_text(NEW, encoding="utf-8")
    files = [FROM_R / "trial.sav", "--predict", new, "--out", folder]
    assert main(["fit", *map(str, files), *FIT.split()]) == 0
    return folder


@pytest.fixture(autouse=True)
def in_copy(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fitted, tmp_path / "copy"))


def predict(file="new.csv", more=""):
    return main(["predict", "model.wmdl", str(file), "--out", "p.csv", *more.split()])


def test_it_writes_what_the_fit_wrote():
    assert predict(more="--id id") == 0
    ours, theirs = (pd.read_csv(name, dtype={"id": str}) for name in ("p.csv", "predictions.csv"))
    pd.testing.assert_frame_equal(ours, theirs[["row", "id", "effect"]], rtol=1e-9)
    assert list(ours["id"]) == ["'=1+1", "007", "x"]
    assert ours["effect"].nunique() == 3


@pytest.mark.parametrize("name", ["trial.csv", "trial.dta", "trial.xpt", "factors.rds"])
def test_the_training_rows_get_their_effects_in_every_format(name):
    assert predict(FROM_R / name, "--id id") == 0
    expected = pd.read_csv("effects.csv")[["row", "id", "effect"]]
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), expected, rtol=1e-9)


def test_the_effect_in_one_source_or_in_each_rows_own():
    model, rows = wmdl.load("model.wmdl"), pd.read_csv(file := FROM_R / "trial.csv")
    for option, source in (("--target Oslo", "Oslo"), ("--source site", rows["site"])):
        assert predict(file, f"{option} --overwrite") == 0
        np.testing.assert_allclose(pd.read_csv("p.csv")["effect"], model.predict(rows, source))
    assert list(pd.read_csv("p.csv")["source"]) == list(rows["site"])


def test_a_padded_source_is_written_plainly():
    Path("new.csv").write_text(NEW.replace("Oslo", "Oslo "), encoding="utf-8")
    assert predict(more="--source site") == 0
    assert list(pd.read_csv("p.csv")["source"]) == ["Oslo", "Köln", "Oslo"]


def test_labelled_rows_for_a_model_that_was_fitted_on_their_codes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(1, 3, (200, 2)), columns=["number", "category"])
    arm = np.arange(200) % 2
    y = arm * (X["number"] + 3 * X["category"]) + rng.normal(size=200)
    model = wmdl.WMDL(n_repeats=1).fit(X.astype({"category": "category"}), y, treatment=arm)
    model.save("model.wmdl")
    labels = {name: {1: "no", 2: "yes"} for name in X}
    pyreadstat.write_sav(X, "new.sav", variable_value_labels=labels)
    assert predict("new.sav") == 0
    np.testing.assert_allclose(pd.read_csv("p.csv")["effect"], model.predict(X))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--out effects.csv", "effects.csv exists"),
        ("--out new.csv --overwrite", "is an input"),
        ("--out model.wmdl --overwrite", "must name a CSV file"),
        ("--out p.xlsx", "must name a CSV file"),
        ("--out .", "must name a CSV file"),
        ("--id patient", "new.csv: There is no column 'patient'"),
        ("--target Olso", "Did you mean 'Oslo'"),
        ("--source seen", "Column 'seen', row 3: '' is not a source"),
        ("--source id", "no source '=1+1'"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(more, message, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert predict(more=more) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_fit_too_small_to_save_says_so_and_removes_the_earlier_model():
    pd.read_csv(FROM_R / "trial.csv")[:36].to_csv("small.csv")
    assert main(f"fit small.csv {FIT} --treated Drug --out . --overwrite".split()) == 0
    assert not Path("model.wmdl").exists()
    assert "36 rows is not saved" in json.loads(Path("summary.json").read_bytes())["warnings"][0]
