"""Run the Python examples of every page, and check what they find where the truth is known."""

import re
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
BLOCKS = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8")))
}
# These pages speak of the reader's own tables. Every other page must make its data.
USE_READERS_TABLES = {"README.md", "own-data.md"}


def readers_tables():
    rng, n = np.random.default_rng(0), 600
    df = pd.DataFrame({"age": rng.normal(50, 10, n), "bmi": rng.normal(27, 4, n)})
    for name, levels in {"sex": ["F", "M"], "arm": ["T", "C"], "clinic": ["NY", "MN"]}.items():
        df[name] = rng.choice(levels, n)
    df["lab"] = np.where(df.clinic == "MN", rng.normal(size=n), np.nan)
    df["y"] = df.age / 10 + (df.arm == "T") + rng.normal(size=n)
    return {"df": df, "new_patients": df[["age", "bmi", "sex"]].head(100)}


def is_near(effect, truth):
    return abs(effect.estimate - truth) < 3 * effect.std_error


def api(page):
    assert page.effects == pytest.approx([1, 2], abs=0.15)


def external_controls(page):
    assert is_near(page.model.average_effect(), 2)
    assert is_near(page.model.check_controls(), 0)


def fragility(page):
    assert page.balance.arms.before.idxmax() == ("age", "")
    assert page.sensitivity.benchmarks.index[0] == "age"


def incomplete(page):
    assert is_near(page.with_gaps.average_effect(), 1)
    assert is_near(page.survey.average_effect(), 1)
    mean = 500 * np.exp((60 - page.X.age.to_numpy()) / 20) * np.array([[1], [2]])
    alive = np.exp(-365 / mean)
    assert is_near(page.survival.average_effect(), np.diff(alive.mean(axis=1)))
    assert is_near(page.days_alive.average_effect(), np.diff((mean * (1 - alive)).mean(axis=1)))


def inference(page):
    ratio = page.trial.average_effect(scale="ratio")
    assert ratio.ci_lower < 2 / 3 < ratio.ci_upper < 1
    assert page.model.test_homogeneity().differing == ["C"]
    assert page.search.best_score_ > 0


def on_readers_tables(page):
    assert is_near(page.model.average_effect(), 1)


def policy(page):
    assert (page.policy.predict(page.X) == (page.days_saved > 1.5)).mean() > 0.95
    assert page.policy.value.estimate == pytest.approx(0.5, abs=0.12)


def saving(page):
    assert page.effects == pytest.approx([1, 2], abs=0.15)


def sources(page):
    assert page.borrowing.effective_rows_gained.is_monotonic_increasing
    assert 0 < page.sites.sd_lower < 0.32 < page.sites.sd_upper


def who_benefits(page):
    assert page.test.p_value < 0.001
    assert list(page.table.index[page.table.p_value < 0.05]) == ["age"]
    truth = [0, 1.5]
    assert ((page.intervals.ci_lower < truth) & (page.intervals.ci_upper > truth)).all()


CHECKS = dict.fromkeys(USE_READERS_TABLES, on_readers_tables) | {
    "api.md": api,
    "external-controls.md": external_controls,
    "fragility.md": fragility,
    "incomplete.md": incomplete,
    "inference.md": inference,
    "policy.md": policy,
    "saving.md": saving,
    "sources.md": sources,
    "who-benefits.md": who_benefits,
}


# The union makes a check fail if its page is renamed or loses its examples.
@pytest.mark.parametrize("page", sorted(BLOCKS | CHECKS))
def test_the_examples_run_and_find_the_truth(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    names = readers_tables() if page in USE_READERS_TABLES else {}
    for number, block in enumerate(BLOCKS[page], start=1):
        exec(compile(block, f"{page}, example {number}", "exec"), names)
    if page in CHECKS:
        CHECKS[page](SimpleNamespace(**names))
