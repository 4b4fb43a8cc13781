"""A verdict on each of the paper's claims, from paired differences."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import t

from wmdl_study.experiments.grid import CELL_COLUMNS
from wmdl_study.experiments.summary import mean_with_error, paired_difference
from wmdl_study.scripts import style, wording
from wmdl_study.scripts.table1 import ORDER

FUSED = [("WMDL", "WDL"), ("MDL", "DL")]
WITH_SOURCE = [(f"{name}-s", name) for name in ("CF", "XL", "TL", "SL")]
MIN_FOR_SPREAD = 5
COLUMNS = [*CELL_COLUMNS, "first", "second", "mean", "mcse", "df"]


def compare(
    rows: pd.DataFrame, pairs: Iterable[tuple[str, str]], metric: str = "mse"
) -> pd.DataFrame:
    """The first method's metric minus the second's, for each cell and pair that the rows have."""
    present = set(rows["method"])
    return _joined(
        paired_difference(rows, CELL_COLUMNS, first, second, metric).assign(
            first=first, second=second
        )
        for first, second in pairs
        if {first, second} <= present
    )


def _joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    found = [table for table in tables if len(table)]
    return (pd.concat(found, ignore_index=True) if found else pd.DataFrame()).reindex(
        columns=COLUMNS
    )


def verdict(differences: pd.DataFrame, scope: str) -> dict[str, int | str]:
    """Judge a claim that the differences are negative in "all", "most" or "some" comparisons."""
    margin = t.ppf(0.975, differences["df"]) * differences["mcse"]
    agree, disagree = (int((sign * differences["mean"] > margin).sum()) for sign in (-1, 1))
    total = len(differences)
    needed = {"all": total, "most": total // 2 + 1, "some": 1}[scope]
    if agree >= needed:
        word = "supported"
    elif total - disagree < needed:
        word = "contradicted"
    elif (differences["mean"] < 0).sum() >= needed:
        word = "true of the means, not significant"
    else:
        word = "undecided"
    unclear = total - agree - disagree
    return {"verdict": word, "for": agree, "unclear": unclear, "against": disagree}


def _gain_by_fusion(rows: pd.DataFrame) -> pd.DataFrame:
    """log(fused MSE / target-only MSE) under homogeneity, minus the same under heterogeneity."""
    keys = ["scenario", "n", "replicate", "draw"]
    logs = np.log(rows.pivot(index=keys, columns=["fusion", "method"], values="mse"))
    tables = []
    for fused, alone in FUSED:
        wanted = [(f, m) for f in ("homogeneous", "heterogeneous") for m in (fused, alone)]
        contrast = (logs.reindex(columns=wanted).dropna() @ [1, -1, -1, 1]).rename("contrast")
        if len(contrast):
            table = mean_with_error(contrast.reset_index(), ["scenario", "n"], "contrast")
            tables.append(table.assign(fusion="both", first=fused, second=alone))
    return _joined(tables)


def _with_spread(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each MSE's squared distance from its draw's mean or, with no repeats, from its cell's."""
    by = [*CELL_COLUMNS, "method"]
    # Two values lie equally far from their mean, which would pass for a sure difference.
    rows = rows[rows.groupby(by)["mse"].transform("size") >= MIN_FOR_SPREAD]
    if rows.duplicated([*by, "draw"], keep=False).mean() > 0.5:
        by.append("draw")
    return rows.assign(spread=(rows["mse"] - rows.groupby(by)["mse"].transform("mean")) ** 2)


def judge(rows: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Write claims.csv, with every comparison, and return a verdict on each claim with any."""
    first, second = (rows[rows["scenario"] == name] for name in ("I", "II"))
    steadier = [(direct, other) for direct in ORDER[:2] for other in ORDER[2:]]
    claims = {
        "(a) WMDL has the least MSE in every column": (
            compare(rows, [("WMDL", other) for other in ORDER[1:]]),
            "all",
        ),
        "(b) Weighting helps: WMDL beats MDL": (compare(rows, [("WMDL", "MDL")]), "all"),
        "(b) Weighting helps: WDL beats DL": (compare(rows, [("WDL", "DL")]), "all"),
        "(c) Fusing helps: WMDL beats WDL, and MDL beats DL": (compare(rows, FUSED), "all"),
        "(c) Fusing helps more under homogeneity": (_gain_by_fusion(rows), "all"),
        "(d) The source as a predictor mostly helps in Scenario I": (
            compare(first, WITH_SOURCE),
            "most",
        ),
        "(d) The source as a predictor can hurt in Scenario II": (
            compare(second, [(plain, with_source) for with_source, plain in WITH_SOURCE]),
            "some",
        ),
        "(e) WMDL and MDL mostly have smaller SDs": (
            compare(_with_spread(rows), steadier, "spread"),
            "most",
        ),
    }
    tested = {claim: pair for claim, pair in claims.items() if len(pair[0])}
    if not tested:
        return pd.DataFrame()
    details = pd.concat(table.assign(claim=claim) for claim, (table, _) in tested.items())
    details[["claim", *COLUMNS]].to_csv(folder / "claims.csv", index=False, float_format="%.4g")
    return pd.DataFrame({"claim": claim, **verdict(*pair)} for claim, pair in tested.items())


def finding(verdicts: pd.DataFrame) -> str:
    """How many claims hold and how many fail."""
    if verdicts.empty:
        return ""
    supported, contradicted = (
        (verdicts["verdict"] == word).sum() or "none" for word in ("supported", "contradicted")
    )
    return (
        f"Of {wording.counted(len(verdicts), 'claim')} of the paper, our results support "
        f"{supported} and contradict {contradicted}."
    )


def section(verdicts: pd.DataFrame) -> str:
    """The verdicts, and how they were reached."""
    if verdicts.empty:
        return ""
    return (
        f"## The paper's claims\n\n{style.markdown_table(verdicts)}\n\n"
        "Each comparison is of two methods on the same replicates of one cell. It is for or "
        "against a claim when its 95% interval, with draws as clusters and no correction for "
        "multiplicity, excludes zero. [claims.csv](claims.csv) lists them all."
    )
