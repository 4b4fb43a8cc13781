from pathlib import Path

import pytest

from wmdl.cli.arguments import parse_arguments
from wmdl.cli.gather import gather
from wmdl.cli.new_rows import read_new_rows
from wmdl.data.encoding import Encoder
from wmdl.exceptions import DataError

OPTIONS = "fit a.csv b.csv --outcome y --treatment arm --covariates v --out out"


def gathered(first, second, extra=""):
    for name, values in (("a.csv", first), ("b.csv", second)):
        rows = [f"{row},{row % 2},{value}" for row, value in enumerate(values)]
        Path(name).write_text("\n".join(["y,arm,v", *rows]))
    options = parse_arguments(f"{OPTIONS} {extra}".split())
    return gather(options), options


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("second", ["FM", "FM" * 9, ["2024-01-31", "2024-02-01"]])
def test_a_column_coded_in_two_ways_names_both_files(second):
    with pytest.raises(DataError, match=r"'v' holds '0', '1' in a\.csv, but .* in b\.csv"):
        gathered("0101", second)
    assert gathered("0101", second, "--categorical v")[0].X.v.nunique() == 4


def test_levels_that_are_digits_in_one_file_join_those_of_another():
    sample, _ = gathered("12", ["1", "IIa", "IIb", "IIIa", "IIIa"])
    assert list(sample.X.v.cat.categories) == ["1", "2", "IIIa", "IIa", "IIb"]


def test_rows_to_predict_for_are_checked_before_the_fit():
    Path("new.csv").write_text("v\nfemale\nmale\n")
    sample, options = gathered("FM", "MF")
    with pytest.raises(DataError, match=r"new\.csv: Column 'v' holds 'female', 'male'"):
        read_new_rows(Path("new.csv"), Encoder(sample.X), options)
