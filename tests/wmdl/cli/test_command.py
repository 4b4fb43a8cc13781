import base64
import html
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from wmdl import WMDL
from wmdl.cli import main
from wmdl.cli.arguments import parse_arguments
from wmdl.cli.gather import gather

FIT = "fit --outcome y --treatment arm --covariates age,sex --out out"
TRIAL = "trial.csv --source site --treated T"


@pytest.fixture(autouse=True)
def trial(tmp_path, monkeypatch):
    """The effect is 2 for women and 4 for men."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(5)
    rows = pd.DataFrame({"age": rng.normal(50, 10, 300).round(), "site": ["NY", "MN"] * 150})
    rows["sex"], rows["arm"] = rng.choice(["F", "M"], 300), rng.choice(["T", "C"], 300)
    effect = (rows.arm == "T") * np.where(rows.sex == "M", 4, 2)
    rows["y"] = (rows.age / 10 + effect + rng.normal(0, 0.2, 300)).round(2)
    rows.to_csv("trial.csv", index=False)
    return rows


def run(arguments=TRIAL):
    return main(f"{FIT} {arguments}".split())


def gathered(arguments=TRIAL):
    return gather(parse_arguments(f"{FIT} {arguments}".split()))


def summary():
    return json.loads(Path("out/summary.json").read_text(encoding="utf-8"))


def test_an_untidy_file_gives_the_librarys_answer(trial, capsys):
    trial.loc[[0, 2], ["y", "arm"]] = [np.nan, "T"]
    trial.loc[1, "arm"] = None
    trial.loc[3, ["site", "arm"]] = [None, "C"]
    table = trial.assign(sex=trial.sex + " ").to_csv(index=False, sep=";", decimal=",", na_rep=".")
    Path("trial.csv").write_text("\ufeffMy trial\n\n" + table, encoding="utf-8", newline="\r\n")
    Path("new.csv").write_text("SEX,id,age\nF,007,50\nM,008,50\nX,009,\n")
    assert run(f"{TRIAL} --target NY --predict new.csv") == 0

    rows = trial.dropna(subset=["arm", "site"])
    model = WMDL("NY", treated="T", random_state=0)
    model.fit(rows[["age", "sex"]], rows.y, treatment=rows.arm, source=rows.site)
    effects = pd.read_csv("out/effects.csv")
    assert list(effects.row) == [1, 3, *range(5, 301)]
    intervals = model.predict_interval(rows).drop(columns="std_error")
    np.testing.assert_allclose(effects[["effect", "ci_lower", "ci_upper"]], intervals)
    np.testing.assert_allclose(pd.read_csv("out/predictions.csv").effect[:2], [2, 4], atol=0.3)
    found = summary()
    assert found["format_version"] == 1
    assert found["average_effect"]["estimate"] == pytest.approx(model.average_effect().estimate)
    assert [list(row.values()) for row in found["left_out"]] == [
        ["MN", "(missing)", "missing treatment", 1],
        ["(missing)", "C", "missing source", 1],
    ]
    assert found["diagnostics"][1]["missing_treated"] == found["outcome"]["unknown"] == 2
    printed = capsys.readouterr().out
    assert re.search(r"MN +\(missing\) +missing treatment +1", printed)
    assert "Of 150 outcomes, 2 are missing" in printed
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="([a-z]*)', page)) == {"data"}


def test_labels_stay_text_and_odd_sources_are_explained(trial, capsys):
    markup, formula = "<script>x</script>$\\bad{$", "=1+1"
    trial["site"] = trial.site.map({"NY": markup, "MN": formula})
    trial.loc[trial.index[trial.arm == "C"][:20], "site"] = "controls\x1b[2J"
    trial["id"] = ["@SUM(A1)", "007", "-5"] * 100
    trial.replace({"sex": {"F": "<b>F"}}).to_csv("trial.csv", index=False)
    assert run(f"{TRIAL} --id id") == 0
    effects = pd.read_csv("out/effects.csv")
    assert {markup, "'=1+1"} < set(effects.source)
    assert list(effects.id[:3]) == ["'@SUM(A1)", "007", "-5"]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;x" in page
    figures = [base64.b64decode(svg) for svg in re.findall(r'base64,([^"]*)', page)]
    assert any(markup in ElementTree.fromstring(svg).itertext() for svg in figures)
    printed = capsys.readouterr().out
    assert re.search(r"Source 'controls.*no\s+weight", printed)
    assert "\x1b" not in printed


def test_a_target_file(trial):
    trial[trial.sex == "M"][["sex", "age"]].to_csv("men.csv", index=False)
    assert run(f"{TRIAL} --target-file men.csv --propensity 0.5") == 0
    assert summary()["average_effect"]["estimate"] == pytest.approx(4, abs=0.2)
    assert len(pd.read_csv("out/target_effects.csv")) == (trial.sex == "M").sum()


def test_a_target_out_of_range_gets_a_reason_and_no_number(trial, capsys):
    trial.assign(age=trial.age + 500).to_csv("old.csv", index=False)
    assert run(f"{TRIAL} --target-file old.csv") == 0
    assert summary()["average_effect"] is None
    assert re.search("(?s)average effect is not estimable.*range", capsys.readouterr().out)


def test_messages_name_options_and_leave_labels_alone(trial, capsys):
    label = "source=web trim=True {x}"
    trial.loc[trial.index[trial.arm == "C"][:20], "site"] = label
    trial.to_csv("trial.csv", index=False)
    assert main([*f"{FIT} {TRIAL} --target".split(), label]) == 0
    found = summary()
    page = html.unescape(Path("out/report.html").read_text(encoding="utf-8"))
    printed = " ".join(capsys.readouterr().out.split())
    notes = " ".join(row["note"] for row in found["source_effects"])
    for text in (found["not_estimable"]["average_effect"], notes, page, printed):
        assert f"Source '{label}' has only controls" in text
        assert "Use --fusion 'homogeneous' if" in text


def test_the_effect_on_the_treated(trial):
    assert run(f"{TRIAL} --among treated") == 0
    treated, found = trial[trial.arm == "T"], summary()["average_effect"]
    assert found["n"] == len(treated)
    assert found["estimate"] == pytest.approx(2 + 2 * (treated.sex == "M").mean(), abs=0.1)


def test_earlier_output_is_replaced_only_when_asked(capsys):
    Path("out").mkdir()
    for name in ("report.html", "predictions.csv", "notes.txt"):
        Path("out", name).write_text("earlier")
    assert run() == 1
    assert "--overwrite" in capsys.readouterr().err
    assert run(f"{TRIAL} --overwrite --predict out/predictions.csv") == 1
    assert "is an input" in capsys.readouterr().err
    assert run(f"{TRIAL} --overwrite --fusion target_only") == 1
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"] * 3
    assert run(f"{TRIAL} --overwrite") == 0
    names = {path.name for path in Path("out").iterdir()}
    assert names == {"effects.csv", "summary.json", "report.html", "model.wmdl", "notes.txt"}


def test_one_file_a_source_equals_one_table(trial):
    trial["lab"] = trial.age.where(trial.site == "NY") * 2
    trial = trial.sort_values("site")
    trial.to_csv("trial.csv", index=False)
    trial[:150].drop(columns=["site", "lab"]).to_excel("MN.xlsx", index=False)
    trial[150:].iloc[:, ::-1].to_csv("NY.tsv", sep="\t", index=False)
    for files in (TRIAL, "MN.xlsx NY.tsv --treated T"):
        sample = gathered(f"{files} --covariates lab")
        assert sample.X.to_numpy().tolist() == trial[["age", "sex"]].to_numpy().tolist()
        np.testing.assert_array_equal(sample.Z["lab"], trial.lab)
        assert list(sample.roles.source) == list(trial.site)
        assert list(sample.roles.outcome) == list(trial.y)


def test_a_covariate_that_becomes_z_is_explained(trial, capsys):
    trial["age"] = trial.age.where(trial.site == "NY")
    trial.to_csv("trial.csv", index=False)
    reason = "'age' is not recorded in 'MN'."
    assert run(f"{TRIAL} --by age") == 1
    assert reason in capsys.readouterr().err
    assert run() == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert f"not used to predict effects (Z): {reason}" in printed
    assert reason in html.unescape(Path("out/report.html").read_text(encoding="utf-8"))
    assert summary()["not_recorded"] == {"age": ["MN"]}


def test_reading_options(trial):
    trial["site"] = trial.site.replace("NY", "Šid")
    trial.to_csv("trial.csv", index=False, sep="\t", encoding="cp1252")
    sample = gathered(f"{TRIAL} --encoding cp1252 --separator tab")
    assert list(sample.roles.source) == list(trial.site)


def test_a_gap_in_a_tiny_source_does_not_make_a_column_z(trial):
    trial.loc[:1, ["site", "age"]] = ["tiny", np.nan]
    trial.to_csv("trial.csv", index=False)
    assert list(gathered().X) == ["age", "sex"]


@pytest.mark.parametrize(("plus", "minus"), [(1, 0), (1.0, -1.0), (True, False)])
def test_plain_codings_need_no_option(trial, plus, minus):
    trial.assign(arm=np.where(trial.arm == "T", plus, minus)).to_csv("trial.csv", index=False)
    sample = gathered("trial.csv --source site")
    assert list(sample.roles.treatment.astype(str) == sample.treated) == list(trial.arm == "T")


@pytest.mark.parametrize("name", ["y", "site", "age"])
def test_an_empty_column_is_named(trial, name):
    trial.assign(**{name: None}).to_csv("trial.csv", index=False)
    with pytest.raises(ValueError, match=f"'{name}' is empty in every row"):
        gathered()


def test_a_third_arm_is_counted(trial):
    trial.loc[:9, "arm"] = "other"
    trial.to_csv("trial.csv", index=False)
    counts = gathered(f"{TRIAL} --control C").left_out
    assert counts.to_numpy().tolist() == [[s, "other", "another arm", 5] for s in ("MN", "NY")]


def test_na_among_region_codes_is_not_guessed(trial):
    trial.replace({"site": {"NY": "NA", "MN": "EU"}}).to_csv("trial.csv", index=False)
    with pytest.raises(ValueError, match="--source-na"):
        gathered()
    assert len(gathered(f"{TRIAL} --source-na label").X) == 300
    assert len(gathered(f"{TRIAL} --source-na missing").X) == 150


@pytest.mark.parametrize(
    ("arguments", "cell", "message"),
    [
        (f"{TRIAL} --covariates agee", None, "no column 'agee'. Did you mean 'age'?"),
        (f"{TRIAL} --target NYC", None, "no source 'NYC'. Did you mean 'NY'?"),
        (f"{TRIAL} --predict none.csv", None, "none.csv: There is no such file."),
        ("trial.csv", None, "values 'C', 'T'. Name one with --treated."),
        ("trial.csv --treated X", None, "--treated 'X' is not among"),
        (f"{TRIAL} --scale odds_ratio", None, "neither 0 nor 1, as --scale odds_ratio needs"),
        (f"{TRIAL} --target NY --controls-from NY", None, "another source than --target"),
        (f"{TRIAL} --target NY --controls-from MNN", None, "Did you mean 'MN'?"),
        (f"{TRIAL} --weights w", None, "no column 'w'"),
        (TRIAL, ("arm", "U"), "'C', 'T', 'U'. Choose two arms with --treated and --control."),
        (TRIAL, ("age", "inf"), "trial.csv: Column 'age', row 8: inf is infinite"),
        (TRIAL, ("age", "old"), "'age', row 8: 'old' is not a number"),
        (TRIAL, ("y", "#DIV/0!"), "'y', row 8: '#DIV/0!' is not a number"),
        (TRIAL, ("site", "ny"), "'NY', 'ny' differ only in letter case"),
    ],
)
def test_mistakes_get_one_line_and_no_output(trial, capsys, arguments, cell, message):
    if cell:
        rows = trial.astype(object)
        rows.loc[7, cell[0]] = cell[1]
        rows.to_csv("trial.csv", index=False)
    assert run(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "extra",
    [
        "--covariates Y",
        "--by bmi",
        "--level 95",
        "--propensity 50",
        "--encoding x",
        "--separator ab",
        "--event age --horizon 5",
        "--weights AGE",
        "--weights y",
        "--event died",
        "--horizon 5",
        "--measure restricted_mean",
        "--event died --horizon 0",
        "--event died --horizon 5 --measure restricted_mean --scale odds_ratio",
        "--controls-from MN",
        "--per cluster",
        "--per cluster --groups id --weights w",
        "--budget 20",
        "--cost nan",
    ],
)
def test_impossible_options(extra):
    with pytest.raises(SystemExit, match="2"):
        run(f"{TRIAL} {extra}")


def test_help_imports_nothing_heavy():
    code = "import sys, wmdl.cli; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
