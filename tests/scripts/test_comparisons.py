"""The benchmark's exhibits, on made-up rows whose findings are known."""

from importlib import import_module
from itertools import product

import pandas as pd
import pytest

from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import summarise

MODULES = {"smooth": "tuning", "zero": "held_out", "I": "paper", "rotated": "paper"}


def exhibit(script, folder, methods, mse, **grid):
    """Draw three replicates of each cell, whose mean MSE and bias are `mse(method, cell)`."""
    grid = {"fusion": ["homogeneous"], "scenario": ["smooth"], "n": [100]} | grid
    cells = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    rows = pd.DataFrame(
        {**cell, "method": method, "replicate": r, "draw": r, "status": "ok", "seconds": 0.0}
        | {"fingerprint": f"{cell} {method}"}
        | dict.fromkeys(["mse", "bias"], mse(method, cell) * (0.99 + r / 100))
        for cell, method, r in product(cells, methods, range(3))
    )
    specs = [{"config": {"_target_": f"{MODULES[cell['scenario']]}.Any"}} for cell in cells]
    records = [{"columns": c, "scenario": s} for c, s in zip(cells, specs, strict=True)]
    run = {"format": 1, "settings": {}, "methods": {}, "cells": records}
    results = Results(folder, rows, summarise(rows, list(grid)), run)
    return import_module(f"wmdl_study.scripts.{script}").draw(results)


@pytest.mark.parametrize("script", ["handwritten", "benchmark"])  # older folders name the second
def test_the_best_peer_is_taken_in_each_handwritten_scenario(tmp_path, script):
    mse = {
        "smooth": {"WMDL+": 1, "DRLearner": 8, "LinearDML-t": 9},
        "zero": {"WMDL+": 2, "DRLearner": 5, "LinearDML-t": 1},
    }
    text = exhibit(
        script, tmp_path, mse["zero"], lambda m, c: mse[c["scenario"]][m], scenario=list(mse)
    )
    assert "**0.5** times the error of the best EconML set-up" in text
    assert "above 1.1 in 1 of them" in text
    assert "| zero | held out | LinearDML-t | 1 | 2 | 2 |" in text


def test_a_loss_to_a_competitor_is_reported(tmp_path):
    mse = {"WMDL+": 2, "QR": 1}
    text = exhibit("competitors", tmp_path, mse, lambda method, _: mse[method])
    assert "against QR, the MSE is 2 times as large (clearly higher)" in text


def test_an_error_that_vanishes_against_the_theorem_is_reported(tmp_path):
    grid = {"n": [100, 1000], "wrong_main": [0, 4], "wrong_propensity": [0, 4]}
    text = exhibit("robustness", tmp_path, ["linear"], lambda _, cell: 1 / cell["n"], **grid)
    assert "in 3 of 4 cases" in text
    assert "| both wrong in all | stays | vanishes | -1 |" in text


def test_the_share_of_bias_removed(tmp_path):
    bias = {"logistic": 0.4, "balanced": 0.1}
    text = exhibit("balance", tmp_path, bias, lambda method, _: bias[method], modification=[1.0])
    assert "75% is removed" in text


@pytest.mark.parametrize(
    ("script", "pair", "cell"),
    [
        ("transfer", ("linear", "linear-no-transfer"), {"shift": 1.0}),
        ("fusing", ("WMDL+", "target-alone"), {"n_sources": 4, "disagreement": 0, "hidden": 1}),
        (
            "weights",
            ("information", "no-weight"),
            {"curvature": 0, "noise_ratio": 4, "steepness": 0.3, "shift": 0},
        ),
    ],
)
def test_a_partial_run_gives_the_findings_that_it_can(tmp_path, script, pair, cell):
    grid = {key: [value] for key, value in cell.items()}
    text = exhibit(script, tmp_path, pair, lambda method, _: 1 + 3 * pair.index(method), **grid)
    assert text.count("times as large") == text.count("0.25 times as large (clearly lower)") == 1


def test_the_worst_gap_is_found(tmp_path):
    def mse(method, cell):
        by_gap = {"WMDL+": [0.5, 1.5, 1.0], "always-pool": [0.2, 3.0, 9.0]}
        return by_gap.get(method, [1.0] * 3)[cell["gap"]]

    design = {"n_sources": [2], "target_rows": [50], "slope": [0.0], "where": ["level"]}
    methods = ["WMDL+", "always-pool", "target-alone"]
    text = exhibit("gaps", tmp_path, methods, mse, gap=[0, 1, 2], **design)
    assert "agree, the default estimator has 0.5 times" in text
    assert "it has 1.5 times the error of the target alone. Plain pooling has up to 9 " in text


def test_the_lead_is_given_with_and_without_rotation(tmp_path):
    mse = {"I": {"WMDL+": 1, "WMDL": 20, "BCF": 10}, "rotated": {"WMDL+": 6, "WMDL": 3, "BCF": 4}}
    text = exhibit(
        "rotated", tmp_path, mse["I"], lambda m, c: mse[c["scenario"]][m], scenario=list(mse)
    )
    assert "paper's design, the default estimator's error is 1, or 0.1 times" in text
    assert "rotated, the default estimator's error is 6, or 2 times" in text
