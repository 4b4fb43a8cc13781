"""The options that say what to estimate, and what to decide."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wmdl.cli import main

FIT = "fit trial.csv --treatment arm --source site --covariates age,sex --out out --overwrite"


@pytest.fixture(autouse=True)
def trial(tmp_path, monkeypatch):
    """The effect on y is -1 for women and 3 for men. Treatment halves the hazard of death."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(3), 1700
    rows = pd.DataFrame({"age": rng.normal(50, 10, n), "sex": rng.choice(["F", "M"], n)})
    rows["site"], rows["arm"] = rng.choice(["NY", "MN"], n), rng.integers(2, size=n)
    rows["y"] = rows.age / 10 + rows.arm * np.where(rows.sex == "M", 3, -1) + rng.normal(0, 0.3, n)
    death, lost = rng.exponential(1.0 + rows.arm), rng.uniform(0, 4, n)
    rows["time"], rows["died"] = np.minimum(death, lost), 1 * (death < lost)
    rows.to_csv("trial.csv", index=False)
    return rows


@pytest.fixture
def run(capsys):
    def run(options):
        assert main(f"{FIT} {options}".split()) == 0
        found = json.loads(Path("out/summary.json").read_text(encoding="utf-8"))
        return found, " ".join(capsys.readouterr().out.split())

    return run


@pytest.mark.parametrize(("better", "sex"), [("higher", "M"), ("lower", "F")])
def test_the_rule_follows_the_direction(trial, run, better, sex):
    Path("new.csv").write_text("age,sex\n50,F\n50,M\n")
    printed = run(f"--outcome y --better {better} --predict new.csv")[1]
    assert list(pd.read_csv("out/effects.csv").treat) == list(1 * (trial.sex == sex))
    assert list(pd.read_csv("out/predictions.csv").treat) == [sex == "F", sex == "M"]
    verdict, other = ("benefit", "lower") if better == "higher" else ("harm", "higher")
    assert f"That is a {verdict}, assuming that a {better} value of y is better." in printed
    assert f"give --better '{other}'" in printed


def test_a_cost_a_budget_and_a_tree(run):
    assert run("--outcome y --cost 4")[0]["policy"]["share_treated"] == 0
    run("--outcome y --budget 0.2")
    assert pd.read_csv("out/effects.csv").treat.mean() == pytest.approx(0.2, abs=0.002)
    assert run("--outcome y --depth 1")[0]["policy"]["rule"].startswith("if sex")


def test_survey_weights_define_the_population(trial, run):
    trial["w"] = np.where(trial.sex == "M", 9.0, 1.0)
    trial.loc[:1, "w"] = [0, np.nan]
    trial.to_csv("trial.csv", index=False)
    found, printed = run("--outcome y --weights w")
    assert found["average_effect"]["estimate"] == pytest.approx(0.9 * 3 - 0.1, abs=0.1)
    assert {row["reason"] for row in found["left_out"]} == {"zero weight", "missing weights"}
    assert found["covariates"] + found["source_covariates"] == ["age", "sex"]
    assert list(pd.read_csv("out/effects.csv").row[:1]) == [3]
    assert "with survey weights" in printed


@pytest.mark.parametrize(
    ("measure", "means", "words"),
    [
        ("survival", np.exp([-0.5, -1]), "chance of staying free of died until time = 1"),
        ("restricted_mean", [2, 1] * -np.expm1([-0.5, -1]), "mean time free of died"),
    ],
)
def test_times_to_an_event(run, measure, means, words):
    found, printed = run(f"--outcome time --event died --horizon 1 --measure {measure}")
    assert [arm["estimate"] for arm in found["arm_means"]] == pytest.approx(means, abs=0.05)
    assert f"raises the {words}" in printed
    assert "That is a benefit, assuming that the event is bad" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--outcome time --event died --horizon 9", "--horizon 9 lies beyond the follow-up"),
        ("--outcome time --event y --horizon 1", "Column 'y', row 1: "),
        ("--outcome time --weights loss", "Column 'loss', row 1: -1.0 is a negative weight"),
    ],
)
def test_mistakes_are_told_in_the_commands_terms(trial, capsys, options, message):
    trial.assign(loss=-1.0).to_csv("trial.csv", index=False)
    assert main(f"{FIT} {options}".split()) == 1
    assert message in capsys.readouterr().err


def test_a_single_arm_takes_external_controls_only_when_asked(trial, run):
    trial[(trial.site == "MN") | (trial.arm == 1)].to_csv("trial.csv", index=False)
    found, printed = run("--outcome y --target NY")
    assert found["average_effect"] is found["policy"] is None
    assert pd.read_csv("out/effects.csv").treat.isna().all()
    assert "In source 'NY'" not in printed
    assert found["source_effects"][0]["estimate"] == pytest.approx(1, abs=0.3)

    found, printed = run("--outcome y --target NY --controls-from MN")
    treated = trial.query("site == 'NY' and arm == 1")
    truth = np.where(treated.sex == "M", 3, -1).mean()
    assert found["average_effect"]["estimate"] == pytest.approx(truth, abs=0.1)
    assert [row["reason"] for row in found["left_out"]] == ["treated in the source of controls"]
    assert "This cannot be checked. The check needs two independent controls" in printed


def test_external_controls_that_fare_otherwise_are_flagged(trial, run):
    trial.assign(y=trial.y + (trial.site == "MN")).to_csv("trial.csv", index=False)
    found, printed = run("--outcome y --target NY --controls-from MN")
    assert found["check_controls"]["estimate"] == pytest.approx(1, abs=0.1)
    assert "Fit again without --controls-from." in printed
    assert "estimates that use them may be biased" in printed.split("What did fusing buy?")[0]


def test_the_average_cluster_stands_beside_the_average_row(trial, run):
    # Women come in clusters of about ten, and men alone.
    trial["home"] = np.where(trial.sex == "M", trial.index, -1 - trial.index // 20)
    trial.to_csv("trial.csv", index=False)
    found, printed = run("--outcome y --groups home --per cluster")
    truth = np.where(trial.drop_duplicates("home").sex == "M", 3, -1).mean()
    assert found["average_effect"]["estimate"] == pytest.approx(truth, abs=0.1)
    assert found["effect_per"]["row"]["estimate"] == pytest.approx(1, abs=0.2)
    assert "In the average cluster" in printed
    assert "If every row counts once" in printed


def test_a_ratio_leads_if_asked_or_says_why_not(trial, run):
    found, printed = run("--outcome died --scale odds_ratio --by age")
    odds = [arm["estimate"] / (1 - arm["estimate"]) for arm in found["arm_means"]]
    assert found["odds_ratio"]["estimate"] == pytest.approx(odds[0] / odds[1])
    assert f": the odds ratio is {odds[0] / odds[1]:.3f}" in printed
    trial.assign(y=trial.y - 5.5).to_csv("trial.csv", index=False)
    printed = run("--outcome y --scale ratio")[1]
    assert ": the difference is" in printed
    assert "--scale 'difference' has one" in printed


def test_an_outcome_that_never_varies_stops_no_question(trial, run):
    trial.assign(y=1, site=trial.index % 3).to_csv("trial.csv", index=False)
    found = run("--outcome y")[0]
    assert "never varies" in found["not_estimable"]["between_sources"]
    assert "never varies" in found["not_estimable"]["average_effect"]
