import re
from pathlib import Path

import matplotlib

DOCS = Path(__file__).parents[3] / "docs"


def run(page):
    names, text = {}, (DOCS / page).read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    return names


def test_the_guide_to_sources_finds_a_gain_and_the_spread():
    names = run("sources.md")
    assert names["borrowing"].effective_rows_gained.is_monotonic_increasing
    assert 0 < names["sites"].sd_lower < 0.32 < names["sites"].sd_upper


def test_the_guides_code_runs_and_finds_the_planted_source():
    matplotlib.use("Agg")
    names = run("inference.md")
    ratio = names["trial"].average_effect(scale="ratio")
    assert ratio.ci_lower < 2 / 3 < ratio.ci_upper < 1
    assert names["model"].test_homogeneity().differing == ["C"]
    assert names["search"].best_score_ > 0
