from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from wmdl.cli.arguments import parse_arguments
from wmdl.cli.gather import gather
from wmdl.cli.tables import Reader
from wmdl.data.encoding import Encoder
from wmdl.data.labels import label_text

FROM_R = Path(__file__).with_name("from_r")
FILES = [
    "trial.dta",
    "trial.sav",
    "trial.zsav",
    "trial.xpt",
    "trial.sas7bdat",
    "factors.rds",
    "from_stata.rds",
    "from_spss.RData",
]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gathered(*files, more="--treated Drug --source site --id id", covariates="age,sex,seen"):
    options = f"--outcome y --treatment arm --covariates {covariates} --out out {more}"
    return gather(parse_arguments(["fit", *map(str, files), *options.split()]))


def assert_same(sample, expected):
    assert (sample.treated, sample.control) == (expected.treated, expected.control)
    for role in ("row", "id", "outcome", "treatment", "source"):
        assert list(map(label_text, sample.roles[role])) == [*map(label_text, expected.roles[role])]
    mine, theirs = Encoder(sample.X), Encoder(expected.X)
    assert mine.output_names == theirs.output_names
    np.testing.assert_array_equal(mine.transform(sample.X), theirs.transform(expected.X))


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_rows_of_the_csv(name):
    assert_same(gathered(FROM_R / name), gathered(FROM_R / "trial.csv"))


def test_a_portable_file():
    rows = pd.read_csv(FROM_R / "trial.csv", parse_dates=["seen"]).replace("Köln", "Bonn")
    rows.to_csv("trial.csv", index=False)
    pyreadstat.write_por(rows.rename(columns=str.upper), "trial.por")
    portable, expected = gathered("trial.por"), gathered("trial.csv")
    portable.roles["outcome"] = portable.roles["outcome"].round(10)  # it is kept in base 30
    assert_same(portable, expected)


@pytest.mark.parametrize("name", ["trial.dta", "trial.sav", "from_stata.rds"])
def test_an_arm_is_named_by_its_label_or_its_code(name):
    for arms in ("--treated 2", "--treated drug", "--control 1", "--control Placebo"):
        assert gathered(FROM_R / name, more=arms).treated == "Drug"
    with pytest.raises(ValueError, match="'Drug', 'Placebo'"):
        gathered(FROM_R / name, more="")


def test_of_several_tables_one_is_chosen_by_name():
    with pytest.raises(ValueError, match=r"Tables 'plain', 'factors' have the columns.*--table"):
        gathered(FROM_R / "two.rda")
    with pytest.raises(ValueError, match=r"no table 'plan'\. Did you mean 'plain'"):
        gathered(FROM_R / "two.rda", more="--table plan")
    chosen = gathered(FROM_R / "two.rda", more="--table plain --treated Drug --source site --id id")
    assert_same(chosen, gathered(FROM_R / "trial.csv"))
    with pytest.raises(ValueError, match="'notes' holds a list"):
        gathered(FROM_R / "factors.rds", covariates="notes")


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_short_or_of_another_format_is_refused(name):
    content = (FROM_R / name).read_bytes()
    for wrong in (content[: len(content) * 2 // 3 + 1], b"y,arm\n1,0\n" * 8):
        Path(name).write_bytes(wrong)
        with pytest.raises(ValueError, match=rf"{name}: The file (cannot be read as|is cut short)"):
            gathered(name)


CODES = pd.DataFrame({"y": [1, 2, 2, 1], "arm": [0, 1, 0, 1], "x": [1, 2, 2, 3], "s": [5, 5, 7, 7]})
GRADES, ARMS = {1: "low", 2: "mid", 3: "high"}, {0: "usual care", 1: "drug"}


def stata(name, rows=CODES, **labels):
    pyreadstat.write_dta(rows, name, variable_value_labels=labels)
    return name


def test_labels_in_each_role():
    file = stata("a.dta", arm=ARMS, x=GRADES, y={1: "yes", 2: "no"}, s={5: "NY", 7: "MN"})
    sample = gathered(file, more="--source s --target 7", covariates="x")
    assert (sample.treated, sample.target) == ("drug", "MN")
    assert list(sample.X["x"].cat.categories) == ["low", "mid", "high"]
    assert list(sample.roles["outcome"]) == [1, 2, 2, 1]
    assert sample.notes == ["The outcome 'y' is analysed as its codes: '1 = yes', '2 = no'."]


def test_codes_without_a_label_of_their_own():
    file = stata("a.dta", x={1: "low", 3: "high"})
    assert list(gathered(file, more="", covariates="x").X["x"]) == [1, 2, 2, 3]
    forced = gathered(file, more="--categorical x", covariates="x")
    assert list(forced.X["x"]) == ["low", "2", "2", "high"]
    twice = gathered(stata("b.dta", x=GRADES | {2: "low"}), more="", covariates="x")
    assert list(twice.X["x"]) == ["low (1)", "low (2)", "low (2)", "high"]


def test_files_are_joined_by_their_labels_and_a_plain_one_by_its_codes():
    first = stata("a.dta", arm=ARMS, x=GRADES)
    reversed_codes = CODES.assign(arm=1 - CODES["arm"], x=4 - CODES["x"])
    other = stata(
        "b.dta",
        reversed_codes,
        arm={1: "usual care", 0: "drug"},
        x={4 - code: word for code, word in GRADES.items()},
    )
    CODES.to_csv("c.csv", index=False)
    for second in (other, "c.csv"):
        sample = gathered(first, second, more="--treated drug", covariates="x")
        assert list(sample.X["x"]) == ["low", "mid", "mid", "high"] * 2
        assert list(sample.roles["treatment"]) == ["usual care", "drug"] * 4
    with pytest.raises(ValueError, match="not among the treatment's values"):
        gathered(first, other, more="--treated 1", covariates="x")


def test_a_single_precision_code_is_spelt_as_stata_shows_it():
    pd.DataFrame({"dose": np.float32([0.1, np.nan])}).to_stata("a.dta")
    dose = Reader().read(Path("a.dta"), ["dose"], text=["dose"]).frame["dose"]
    np.testing.assert_array_equal(dose, [0.1, np.nan])
