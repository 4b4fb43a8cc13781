"""What each source brought to the fit."""

import numpy as np
import pandas as pd

from wmdl.arrays import mean_by
from wmdl.data.dataset import Dataset, ExternalControls
from wmdl.data.labels import shown
from wmdl.inference.scores import NEGLIGIBLE_SHARE, Scores
from wmdl.inference.support import sentences, thin_arm, unseen_cause
from wmdl.nuisance.overlap import auc_by_source


def diagnostics(scores: Scores) -> pd.DataFrame:
    data, nuisances, weights = scores.data, scores.nuisances, scores.weights
    controls, treated = scores.arm_counts.T

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(data.source, values)

    table = pd.DataFrame({"rows": controls + treated, "treated": treated, "control": controls})
    if data.groups is not None:
        table["clusters"] = pd.Series(data.groups).groupby(data.source).nunique()
    table = table.assign(**_further_counts(data))
    propensity = pd.Series(nuisances.propensity).groupby(data.source)
    y, known = np.nan_to_num(data.recorded), data.outcome_weight
    spread = total(known * (y - mean_by(data.source, y, known)[data.source]) ** 2)
    table = table.assign(
        propensity_min=propensity.min(),
        propensity_max=propensity.max(),
        clipped=total(nuisances.clipped).astype(int),
        no_overlap=total(~scores.overlap & ~data.external).astype(int),
        effective_rows=np.nan_to_num(_ratio(total(weights) ** 2, total(weights**2))),
        weight_share=total(weights) / weights.sum(),
        borrowing=scores.borrowing,
        outcome_r2=1 - _ratio(total(scores.recorded_residual**2), spread),
        propensity_auc=auc_by_source(nuisances.propensity, data.arm, data.source),
    )
    table["note"] = [_note(scores, s, share) for s, share in enumerate(table["weight_share"])]
    return table.set_axis(data.labels.rename("source"))


def _further_counts(data: Dataset) -> dict[str, np.ndarray]:
    """The counts that only incomplete outcomes and external controls call for."""
    kinds = {} if data.known.all() else {"missing": ~data.known}
    if data.follow_up is not None:
        kinds = {"events": data.follow_up.failed, "censored": data.follow_up.censored}
    arms = {"treated": data.arm > 0, "control": (data.arm < 0) & ~data.external}
    rows = {}
    if data.controls is not None:
        rows["external_controls"] = arms["external"] = data.external
    rows |= {f"{kind}_{arm}": kinds[kind] & arms[arm] for kind in kinds for arm in arms}
    return {name: np.bincount(data.source, values).astype(int) for name, values in rows.items()}


def _controls_note(scores: Scores, controls: ExternalControls, rows: np.ndarray) -> str:
    data, rows = scores.data, rows[scores.data.arm[rows] < 0]
    weight = scores.nuisances.row_weight(data.population_weight)[rows]
    external = weight[controls.rows[rows]]
    share, worth = external.sum() / weight.sum(), external.sum() ** 2 / (external @ external)
    return sentences(
        f"The controls of source {shown(controls.label)} hold {share:.0%} "
        f"of its controls' weight, and are worth {worth:,.0f} rows.",
        scores.caveat,
    )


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
    if scores.data.controls is not None and source == scores.data.target:
        notes.append(_controls_note(scores, scores.data.controls, rows))
    rows = rows[~scores.data.external[rows]]
    lacking = 1 - scores.overlap[rows].mean()
    if lacking > NEGLIGIBLE_SHARE and (cause := unseen_cause(scores, rows[~scores.overlap[rows]])):
        notes.append(f"The effect is unknown in {lacking:.0%} of its rows: {cause}.")
    elif lacking > NEGLIGIBLE_SHARE:
        seen = scores.nuisances.propensity[rows]
        notes.append(
            f"Treatment is almost perfectly predictable in {lacking:.0%} of its rows (estimated "
            f"propensities run from {seen.min():.3f} to {seen.max():.3f})."
        )
    return " ".join(notes)
