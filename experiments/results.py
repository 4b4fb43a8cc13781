"""Reading a results folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.manifest import Manifest
from wmdl_study.experiments.replicate import Row
from wmdl_study.experiments.summary import paired_difference


@dataclass(frozen=True)
class Results:
    """The published files of one output folder."""

    folder: Path
    replicates: pd.DataFrame
    summary: pd.DataFrame
    run: dict[str, Any]  # run.json

    @property
    def manifest(self) -> Manifest:
        """What the rows were computed from."""
        return Manifest.from_json(self.run)

    @property
    def cell_columns(self) -> list[str]:
        """fusion, scenario, n, and any scenario parameters and settings that were varied."""
        return list(self.summary.loc[:, :"method"].columns[:-1])

    def paired(self, first: str, second: str, metric: str = "mse") -> pd.DataFrame:
        """For each cell, the mean and mcse of one method's metric minus another's."""
        return paired_difference(self.replicates, self.cell_columns, first, second, metric)


def read_rows(path: Path) -> pd.DataFrame:
    """Read one of our CSVs; a method called "None" or "1" keeps its name."""
    return pd.read_csv(
        path,
        dtype=dict.fromkeys(["scenario", "method", "error", "predictions"], "str"),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )


def read_results(folder: Path | str) -> Results:
    """Read the folder that a run or a sweep left."""
    folder = Path(folder)
    for name in ("replicates.csv", "summary.csv", "run.json"):
        if not (folder / name).is_file():
            raise StudyError(f"{folder} has no {name}: no run has finished a row here.")
    run = json.loads((folder / "run.json").read_bytes())
    Manifest.from_json(run)  # refuses the format of a later release
    return Results(
        folder, read_rows(folder / "replicates.csv"), read_rows(folder / "summary.csv"), run
    )


def as_logged(table: pd.DataFrame, metric_keys: Mapping[str, str]) -> list[Row]:
    """Rows of replicates.csv as the checkpoints hold them: with no labels and no blanks."""
    rows = table.loc[:, "replicate":].rename(columns={"method_seed": "seed", **metric_keys})
    return [{k: v for k, v in row.items() if v == v} for row in rows.to_dict("records")]
