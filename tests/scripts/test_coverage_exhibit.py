import pandas as pd

from wmdl_study.scripts import coverage_questions
from wmdl_study.scripts.coverage import findings, opening, tabulate


def cell(fusion, method, **metrics):
    keys = {"scenario": "coverage", "n": 800, "status": "ok", "fusion": fusion, "method": method}
    return pd.DataFrame({**keys, **metrics})


def test_findings_report_misses_and_count_a_band_only_if_it_holds_everywhere():
    rows = pd.concat(
        [
            cell(
                "homogeneous",
                "default",
                covered_average=[1] * 19 + [0],
                covered_band=[1] * 18 + [0.99] * 2,
                rejected_homogeneity=[1] * 2 + [0] * 18,
                width_average=2.0,
            ),
            cell("homogeneous", "pooled", covered_average=[1] * 19 + [0], width_average=1.0),
            cell("heterogeneous", "pooled", covered_average=[1, 0], width_average=1.0),
        ],
        ignore_index=True,
    )
    text = "\n".join(findings(tabulate(rows)))
    assert "Average effect: coverage is 95.0% to 95.0%" in text
    assert "Outside 93% to 97%: 90.0% (equal, default)" in text
    assert "50.0% (differing)" in text
    assert "pooled over default: 0.50 (equal)" in text
    assert "shifted in every cell: 10.0% (equal)." in text
    lead = opening(tabulate(rows), coverage_questions.tabulate(rows[:0]))
    assert "average effect hold the truth in 95.0% of data sets" in lead
    assert "hold it in 90.0% and 5% tests reject a true null in 10.0%" in lead


def test_further_rates_are_told_apart_and_misses_are_named():
    rows = pd.concat(
        [
            cell("homogeneous", "a", covered_ratio=[1] * 19 + [0], covered_odds=[1, 0] * 10),
            cell("homogeneous", "b", rejected_null_x=[1] + [0] * 9, rejected_y=[1] * 10),
        ],
        ignore_index=True,
    )
    table = coverage_questions.tabulate(rows)
    assert table[["kind", "of", "rate"]].to_numpy().tolist() == [
        ["coverage", "ratio", 0.95],
        ["coverage", "odds", 0.5],
        ["size", "x", 0.1],
        ["power", "y", 1.0],
    ]
    covered, size = coverage_questions.findings(table)
    assert "1 of 2 intervals" in covered
    assert "50.0% (`odds`, coverage, a)" in covered
    assert "0 of 1 tests" in size
