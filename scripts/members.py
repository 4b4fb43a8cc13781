"""What each part of the default's last step is worth, on problems drawn at random."""

import numpy as np
import pandas as pd

from wmdl_study.experiments.results import Results
from wmdl_study.scripts import overview, style
from wmdl_study.scripts.ranking import OURS

TITLE = "The parts of the default estimator, on random problems"


def draw(results: Results) -> str:
    """Each variant's MSE over that of WMDL+, as a geometric mean over the problems."""
    mse = results.summary.pivot_table("mse_mean", results.cell_columns, "method")
    if OURS not in mse or len(mse.columns) < 2:
        return overview.draw(results)
    logs = np.log(mse.drop(columns=OURS).div(mse[OURS], axis=0))
    columns = {
        "problems": logs.count(),
        f"MSE over that of {OURS}": np.exp(logs.mean()),
        "two SEs below": np.exp(logs.mean() - 2 * logs.sem()),
        "two SEs above": np.exp(logs.mean() + 2 * logs.sem()),
        "worst problem": np.exp(logs.max()),
    }
    note = (
        "Each row changes one thing in the last step. The ratio is a geometric mean over the "
        "problems; above 1, the part that was taken out pays."
    )
    return f"{note}\n\n{style.markdown_table(pd.DataFrame(columns).reset_index())}"
