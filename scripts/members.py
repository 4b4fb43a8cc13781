"""What each part of the default's last step is worth, on problems drawn at random."""

import numpy as np
import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import overview, style, wording
from wmdl_study.scripts.ranking import OURS

TITLE = "Which parts of the default estimator pay on random problems?"
RATIO = f"MSE over that of {OURS}"


def draw(results: Results) -> str:
    """Each variant's MSE over that of WMDL+, as a geometric mean over the problems."""
    mse = results.summary.pivot_table("mse_mean", results.cell_columns, "method")
    if OURS not in mse or len(mse.columns) < 2:
        return overview.draw(results)
    logs = np.log(mse.drop(columns=OURS).div(mse[OURS], axis=0))
    columns = {
        "problems": logs.count(),
        RATIO: np.exp(logs.mean()),
        "two SEs below": np.exp(logs.mean() - 2 * logs.sem()),
        "two SEs above": np.exp(logs.mean() + 2 * logs.sem()),
        "worst problem": np.exp(logs.max()),
    }
    note = (
        "Each row changes one thing in the last step. The ratio is a geometric mean over the "
        "problems; above 1, the part that was taken out pays. A change is clear if the ratio "
        "is over two standard errors (SEs) from 1."
    )
    table = pd.DataFrame(columns)
    return wording.paragraphs(_finding(table), note, style.markdown_table(table.reset_index()))


def _finding(table: pd.DataFrame) -> str:
    worse, better = table[table["two SEs below"] > 1], table[table["two SEs above"] < 1]

    def named(rows: pd.DataFrame) -> str:
        each = [f"`{name}` ({wording.number(ratio)} times)" for name, ratio in rows[RATIO].items()]
        return wording.listed(each or ["none"])

    return (
        f"The default estimator was changed in {wording.counted(len(table), 'way')}, each tried on "
        f"{wording.counted(table['problems'].max(), 'problem')}. The error clearly rises with "
        f"{named(worse)}, and clearly falls with {named(better)}."
    )
