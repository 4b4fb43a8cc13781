"""The exhibit of the random problems, on made-up rows whose findings are known."""

import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import summarise
from wmdl_study.scenarios.random_traits import Traits
from wmdl_study.scripts import benchmark

CELLS = [
    {"fusion": "heterogeneous", "scenario": "random", "n": 500, "problem": problem, "stream": 99}
    for problem in range(2)
]
RIVALS = {"BART": [8.0, 4.0], "GLM": [32.0, 1.0]}


def exhibit(folder, mse):
    rows = pd.DataFrame(
        cell | {"method": method, "replicate": 0, "draw": 0, "status": "ok", "mse": value}
        for method, values in mse.items()
        for cell, value in zip(CELLS, values, strict=False)
    ).assign(bias=0.0, seconds=0.0)
    cells = [{"columns": cell, "scenario": {}} for cell in CELLS]
    run = {"format": 1, "settings": {}, "methods": {}, "cells": cells}
    return benchmark.draw(Results(folder, rows, summarise(rows, list(CELLS[0])), run))


def test_each_problem_has_its_own_best_rival_and_losses_are_listed(tmp_path):
    text = exhibit(tmp_path, RIVALS | {"WMDL+": [1.0, 2.0]})
    assert "geometric mean of **0.5**" in text
    assert "above 1.1 in **1** of them" in text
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
    assert "geometric mean of" not in text
