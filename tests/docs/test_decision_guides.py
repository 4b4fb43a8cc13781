import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def run(page):
    names = {}
    text = (DOCS / page).read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    return names


def test_the_policy_example_finds_the_older_smokers():
    names = run("policy.md")
    policy = names["policy"]
    assert (policy.predict(names["X"]) == (names["days_saved"] > 1.5)).mean() > 0.95
    assert policy.value.estimate == pytest.approx(0.5, abs=0.12)


def test_the_fragility_example_finds_that_age_confounds():
    names = run("fragility.md")
    assert names["balance"].arms.before.idxmax() == ("age", "")
    assert names["sensitivity"].benchmarks.index[0] == "age"
