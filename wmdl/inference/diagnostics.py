"""What each source brought to the fit."""

import numpy as np
import pandas as pd

from wmdl.inference.scores import NEGLIGIBLE_SHARE, Scores
from wmdl.inference.support import thin_arm
from wmdl.nuisance.overlap import auc_by_source


def diagnostics(scores: Scores) -> pd.DataFrame:
    data, nuisances, weights = scores.data, scores.nuisances, scores.weights
    controls, treated = scores.arm_counts.T

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(data.source, values)

    table = pd.DataFrame({"rows": controls + treated, "treated": treated, "control": controls})
    if data.groups is not None:
        table["clusters"] = pd.Series(data.groups).groupby(data.source).nunique()
    propensity = pd.Series(nuisances.propensity).groupby(data.source)
    spread = total((data.y - (total(data.y) / (controls + treated))[data.source]) ** 2)
    table = table.assign(
        propensity_min=propensity.min(),
        propensity_max=propensity.max(),
        clipped=total(nuisances.clipped).astype(int),
        no_overlap=total(~scores.overlap).astype(int),
        effective_rows=np.nan_to_num(_ratio(total(weights) ** 2, total(weights**2))),
        weight_share=total(weights) / weights.sum(),
        borrowing=scores.borrowing,
        outcome_r2=1 - _ratio(total(scores.residual**2), spread),
        propensity_auc=auc_by_source(nuisances.propensity, data.arm, data.source),
    )
    table["note"] = [_note(scores, s, share) for s, share in enumerate(table["weight_share"])]
    return table.set_axis(data.labels.rename("source"))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _note(scores: Scores, source: int, share: float) -> str:
    rows = scores.data.source_rows[source]
    if fault := scores.nuisances.fault[source]:
        return f"It {fault}, so it has no weight in the effect."
    notes = []
    if thin := thin_arm(scores, rows):
        notes.append(f"It has {thin}: {share:.1%} of the weight, and no interval of its own.")
    elif share == 0:
        notes.append("The target's fit borrows nothing from it.")
    if (lacking := 1 - scores.overlap[rows].mean()) > NEGLIGIBLE_SHARE:
        seen = scores.nuisances.propensity[rows]
        notes.append(
            f"Treatment is almost perfectly predictable in {lacking:.0%} of its rows (estimated "
            f"propensities run from {seen.min():.3f} to {seen.max():.3f})."
        )
    return " ".join(notes)
