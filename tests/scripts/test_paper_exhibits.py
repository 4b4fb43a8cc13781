import numpy as np
import pandas as pd
import pytest

from wmdl_study.experiments.grid import CELL_COLUMNS
from wmdl_study.experiments.results import Results
from wmdl_study.experiments.summary import summarise
from wmdl_study.scripts import claims, literal, paper, protocol, published, style, table1


@pytest.fixture
def rows():
    """Replicates that have the published means and SDs."""
    z = np.random.default_rng(0).normal(size=(10, 10))
    z = ((z - z.mean(axis=0)) / z.std(axis=0, ddof=1)).ravel()
    numbers = pd.DataFrame({"replicate": range(100), "draw": np.arange(100) % 10, "z": z})
    table = published.published().merge(numbers, how="cross")
    mse = table.pop("published_mean") + table.pop("published_sd") * table.pop("z")
    return table.assign(mse=mse.clip(1e-3), status="ok", seconds=1.0)


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(style, "save", lambda figure, folder, name, caption: f"<{name}>")


def results(rows, folder, parameters=()):
    columns = [*CELL_COLUMNS, *parameters]
    rows = rows.reset_index(drop=True)
    return Results(folder, rows, summarise(rows, columns), {})


def test_the_published_numbers_give_the_papers_table_and_verdicts(rows, tmp_path):
    page = paper.draw(results(rows, tmp_path))
    assert "| WMDL | 0.084 (0.008) | 0.045 (0.003) | 0.106 (0.009) |" in page
    assert r"SL-s & 0.158 & 0.155 & 0.438 & 0.464 & 0.420" in (tmp_path / "table1.tex").read_text()
    assert list(pd.read_csv(tmp_path / "table1.csv")["method"][::2]) == table1.ORDER
    assert "16 of the 16 for WMDL" in page
    assert "96 of 96 published" in page
    assert "WDL is 0.82 to 0.88 times that of DL here, and 0.82 to 0.88 times in" in page
    assert page.count("| supported |") == 8
    for name in ("figure1", "figure2", "published", "mse", "algorithm"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_two_replicates_give_no_sd(rows, tmp_path):
    page = table1.draw(results(rows.query("replicate < 2"), tmp_path).summary, tmp_path)
    assert "(0." not in page
    assert "no SD" in page


def test_a_far_better_method_stretches_neither_the_table_nor_the_axis(rows, tmp_path, monkeypatch):
    figures = {}
    monkeypatch.setattr(
        style, "save", lambda figure, _, name, caption: figures.update({name: figure})
    )
    tuned = rows.query("method == 'WMDL'").assign(method="WMDL+", mse=lambda t: t["mse"] / 100)
    page = paper.draw(results(pd.concat([rows, tuned]), tmp_path))
    assert "| WMDL+ | 0.00084 (0.00008) | 0.00045 (0.00003) |" in page
    latex = (tmp_path / "table1.tex").read_text()
    assert "WMDL+ & 0.840 & 0.450 &" in latex
    assert r"$\times 10^{-3}$ & (0.080) & (0.030) &" in latex
    panel = figures["mse"].axes[0]
    assert panel.get_xlim()[0] > 0.03
    assert [text.get_text() for text in panel.texts] == ["◀ 0.00084"]


@pytest.mark.usefixtures("undrawn")
def test_a_worse_wmdl_is_reported_as_a_miss_and_a_contradiction(rows, tmp_path):
    rows.loc[rows["method"] == "WMDL", "mse"] *= 1.4
    page = paper.draw(results(rows, tmp_path))
    assert "We miss 8 means" in page
    assert "every column | contradicted" in page
    assert "WDL beats DL | supported" in page


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(
    "query",
    [
        "replicate == 0 and method == 'TL' and n == 3000",
        "replicate < 2 and method == 'WMDL' and scenario == 'I'",
        "replicate < 3 and fusion == 'heterogeneous' and (n == 3000 or method == 'MDL')",
    ],
)
def test_a_partial_sweep_is_drawn(rows, tmp_path, query):
    part = rows.query(query)
    page = paper.draw(results(part, tmp_path))
    assert all(f"| {method} | " in page for method in part["method"])
    assert "nan" not in page
    assert "smaller SDs" not in page


@pytest.mark.usefixtures("undrawn")
def test_a_changed_scenario_is_not_compared_with_the_paper(rows, tmp_path):
    part = rows.query("method == 'MDL' and n == 3000").assign(n_sources=5)
    page = paper.draw(results(part, tmp_path, ["n_sources"]))
    assert "homogeneous I n_sources=5 3000" in page
    assert "published" not in page
    assert r"n\symbol{95}sources" in (tmp_path / "table1.tex").read_text()


@pytest.mark.parametrize(
    ("means", "scope", "word"),
    [
        ([-3, -3], "all", "supported"),
        ([-3, -1], "all", "true of the means, not significant"),
        ([-3, 1], "all", "undecided"),
        ([-3, 3], "all", "contradicted"),
        ([-3, -3, 3], "most", "supported"),
        ([-3, 3], "most", "contradicted"),
        ([-3, 3, 3], "some", "supported"),
    ],
)
def test_verdicts(means, scope, word):
    differences = pd.DataFrame({"mean": means, "mcse": 1.0, "df": 9})
    assert claims.verdict(differences, scope)["verdict"] == word


@pytest.mark.usefixtures("undrawn")
def test_variants_are_set_against_their_base(rows, tmp_path):
    base = rows.query("method == 'TL' and n == 3000 and fusion == 'homogeneous'")
    variant = base.assign(method="TL_literal", mse=base["mse"] * 2, seconds=30.0)
    both = results(pd.concat([base, variant]), tmp_path)
    page = literal.draw(both)
    assert "| TL | 0.591 | 0.591 (0.000) | 1.182 (0.000) | 1 | 30 |" in page
    assert "the MSE is 2 times as large" in page
    assert "| TL_literal | 2 | 2 | 2 | 30 |" in protocol.draw(both)
