"""The exhibit of the random problems, on made-up rows whose findings are known."""

import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import summarise
from wmdl_study.scenarios.random_traits import Traits
from wmdl_study.scripts import benchmark, individual, members

CELLS = [
    {"fusion": "heterogeneous", "scenario": "random", "n": 500, "problem": problem, "stream": 99}
    for problem in range(2)
]
RIVALS = {"BART": [8.0, 4.0], "GLM": [32.0, 1.0]}


def exhibit(folder, mse, script=benchmark, **columns):
    rows = pd.DataFrame(
        cell | {"method": method, "replicate": 0, "draw": 0, "status": "ok", "mse": value}
        for method, values in mse.items()
        for cell, value in zip(CELLS, values, strict=False)
    ).assign(bias=0.0, seconds=0.0, **columns)
    cells = [{"columns": cell, "scenario": {}} for cell in CELLS]
    run = {"format": 1, "settings": {}, "methods": {}, "cells": cells}
    return script.draw(Results(folder, rows, summarise(rows, list(CELLS[0])), run))


def test_each_problem_has_its_own_best_rival_and_losses_are_listed(tmp_path):
    text = exhibit(tmp_path, RIVALS | {"WMDL+": [1.0, 2.0]})
    assert "**0.5** times that of each problem's best rival" in text
    assert "above 1.1 in 1 of them, and at most 2." in text
    assert "0.25 times BART's and 0.25 times GLM's" in text
    assert "| all | 2 | 0.5 | 0.25 | 0.25 |" in text
    family = Traits.draw(99, 1, 500).family
    assert f"| family: {family} | 1 | 2 | 0.5 | 2 |" in text
    (loss,) = text.split("## Losses")[1].split("##")[0].strip().splitlines()[2:]
    assert loss.startswith(f"| 1 | 500 | {family} |")
    assert loss.endswith("| GLM | 2 |")


def test_a_problem_without_our_row_is_counted_as_missing(tmp_path):
    assert "On 1 of 2 problems" in exhibit(tmp_path, RIVALS | {"WMDL+": [1.0]})


def test_the_rivals_alone_are_ranked(tmp_path):
    text = exhibit(tmp_path, RIVALS)
    assert "| BART | 2 | 1 | 2 |" in text
    assert "default estimator's error" not in text


def test_a_member_counts_only_if_it_moves_the_error_clearly(tmp_path):
    mse = {"WMDL+": [1.0, 3.0], "a": [2.0, 6.0], "b": [0.5, 1.5], "c": [4.0, 1.5]}
    text = exhibit(tmp_path, mse, members)
    assert "rises with `a` (2 times), and clearly falls with `b` (0.5 times)." in text


def test_coverage_of_each_person_is_averaged_over_problems(tmp_path):
    mse = dict.fromkeys([individual.OURS, individual.FOREST], (1.0, 1.0))
    columns = {"covered_delta": [1.0, 0.8, 0.7, 0.5], "width_delta": [1.0, 2.0, 8.0, 1.0]}
    text = exhibit(tmp_path, mse, individual, **columns)
    assert "90.0% of people on average, and of 80.0% in the worst" in text
    assert "that of 60.0%. Ours is 0.5 times as wide, and is the narrower on 1 of 2." in text
