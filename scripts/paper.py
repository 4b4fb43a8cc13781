"""The paper's exhibits, from whichever of its cells and methods a folder has."""

import pandas as pd

from wmdl_study.experiments.grid import CELL_COLUMNS
from wmdl_study.experiments.results import Results
from wmdl_study.scripts import (
    claims,
    figure1,
    figure2,
    figure_flow,
    figure_mse,
    published,
    table1,
    wording,
)

TITLE = "Does the paper's simulation study reproduce?"


def draw(results: Results) -> str:
    """Table 1, the figures, the comparison with the published values, and the claims."""
    folder = results.folder
    summary = _named_by_parameters(results.summary, results)
    rows = _named_by_parameters(results.replicates.query("status == 'ok'"), results)
    # Cells that exist only for Figure 2 are not columns of Table 1.
    others = summary.loc[~summary["method"].isin(figure2.METHODS), CELL_COLUMNS].drop_duplicates()
    columns = others if len(others) else summary[CELL_COLUMNS].drop_duplicates()
    table = table1.in_paper_order(summary.merge(columns))
    scored = table.dropna(subset="mse_mean")
    verdicts = claims.judge(rows.merge(columns), folder)
    findings = [published.finding(scored), claims.finding(verdicts), published.tuned(scored)]
    parts = [
        " ".join(filter(None, findings)),
        figure_mse.draw(scored, folder),
        table1.draw(table, folder),
        figure1.draw(folder),
        figure2.draw(rows, folder),
        figure_flow.draw(folder),
        published.draw(scored, folder),
        claims.section(verdicts),
    ]
    return wording.paragraphs(*parts)


def _named_by_parameters(table: pd.DataFrame, results: Results) -> pd.DataFrame:
    """A scenario with a changed parameter is no longer the paper's, so it gets another name."""
    scenario = table["scenario"]
    for key in results.cell_columns[len(CELL_COLUMNS) :]:
        scenario = scenario + table[key].map(lambda v, k=key: "" if pd.isna(v) else f" {k}={v}")
    return table.assign(scenario=scenario)
