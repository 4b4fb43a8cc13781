"""An output folder: its manifest, its checkpoints, and the CSVs that are published from them."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from wmdl_study.experiments.checkpoints import INHERITED, REVISION, Checkpoints, Rows
from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.definitions import METRIC_PREFIX
from wmdl_study.experiments.files import replace_files
from wmdl_study.experiments.grid import ROW_COLUMNS, spell
from wmdl_study.experiments.hashing import file_digest
from wmdl_study.experiments.manifest import Entry, Manifest
from wmdl_study.experiments.results import Results, as_logged, read_rows
from wmdl_study.experiments.summary import metric_columns, summarise

log = logging.getLogger(__name__)

_STARTS = {
    "replicates.csv": r"fusion,scenario,n,.*\breplicate,.*\bfingerprint\b",
    "summary.csv": r"fusion,scenario,n,.*\breplicates,failed,",
    "run.json": r'\{\s*"wmdl":',
}


class Store:
    """Any number of processes may use one folder at once. All but `checkpoints` need `lock`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        private = folder / "checkpoints"
        private.mkdir(parents=True, exist_ok=True)
        self.checkpoints = Checkpoints(private)
        self.lock = FileLock(private / "lock")
        self._set_aside_file = private / "set_aside.csv"
        self._state_file = private / "manifest.json"
        self._csv = folder / "replicates.csv"

    def open(self) -> Manifest:
        """Return all that earlier runs defined, and put all published rows in the checkpoints."""
        self._refuse_foreign_files()
        state = self._state()
        own = Manifest.from_json(state) if state else Manifest()
        if not self._csv.exists() or state.get("csv") == file_digest(self._csv):
            return own
        # The CSV came from elsewhere, as in a clone or after a pull.
        published = Manifest()
        if (run := self.folder / "run.json").exists():
            published = Manifest.from_json(_read_json(run, "Restore it, or use another folder."))
        rows = as_logged(read_rows(self._csv), published.metric_keys)
        logged = self.checkpoints.read()
        marks = {row["fingerprint"] for row in rows}
        entries = [entry for entry in published.entries if entry.fingerprint in marks]
        if marks - {entry.fingerprint for entry in entries + own.entries} - logged.keys():
            raise StudyError(
                f"{run} is missing, or does not say where all rows of {self._csv} came from. "
                "Restore it, or use another output_dir."
            )
        self.checkpoints.append(
            row | {INHERITED: True}
            for row in rows
            if logged[row["fingerprint"]].get(row["replicate"], {}).get("status") != "ok"
        )
        return Manifest(entries + own.entries, {**published.metrics, **own.metrics})

    def claim(self, manifest: Manifest, owed: Mapping[str, int], provenance: dict) -> None:
        """Make `manifest` the folder's. It is published once each fingerprint has its rows."""
        self._save(provenance | manifest.to_json() | {"owed": owed})

    def owed(self) -> dict[str, int]:
        """For each fingerprint that replaces a stale one, how many replicates that one had."""
        return self._state().get("owed", {})

    def set_aside(self, entries: list[Entry]) -> None:
        """Keep a copy of the rows of stale entries."""
        rows = _label(self.checkpoints.read(), Manifest(entries))
        log.warning("Replacing %d stale rows. They are kept in %s", len(rows), self._set_aside_file)
        if self._set_aside_file.exists():
            rows = pd.concat([read_rows(self._set_aside_file), rows])
        kept = rows.drop_duplicates(["fingerprint", "replicate"], keep="last")
        replace_files({self._set_aside_file: kept.to_csv(index=False)})

    def lacks(self, entries: Iterable[Entry]) -> bool:
        """Whether another run has redefined any of these entries."""
        marks = {entry.fingerprint for entry in Manifest.from_json(self._state()).entries}
        return any(entry.fingerprint not in marks for entry in entries)

    def publish(self) -> Results | None:
        """Write the CSVs and run.json from the checkpoints, unless that would lose a row."""
        state = self._state()
        if "csv" not in state or state["csv"] != self._csv_digest():
            return None
        manifest, logged = Manifest.from_json(state), self.checkpoints.read()
        owed = state["owed"].items()
        if waiting := sum(n not in logged[mark] for mark, count in owed for n in range(count)):
            log.warning("The CSVs stay as they are until %d more stale rows are replaced.", waiting)
            return None
        entries = [entry for entry in manifest.entries if logged[entry.fingerprint]]
        if not entries:
            return None
        manifest = Manifest(entries, manifest.metrics)
        rows = _label(logged, manifest)
        summary = summarise(rows, manifest.cell_columns)
        record = {k: v for k, v in state.items() if k not in ("owed", "csv")} | manifest.to_json()
        replace_files(
            {
                self.folder / "run.json": json.dumps(record, indent=1) + "\n",
                self._csv: rows.to_csv(index=False),
                self.folder / "summary.csv": summary.to_csv(index=False, float_format="%.8g"),
            }
        )
        self._save(state | {"owed": {}})
        return Results(self.folder, rows, summary, record)

    def _save(self, state: dict[str, Any]) -> None:
        """Record also which replicates.csv the checkpoints are known to hold in full."""
        replace_files({self._state_file: json.dumps(state | {"csv": self._csv_digest()})})

    def _csv_digest(self) -> str | None:
        return file_digest(self._csv) if self._csv.exists() else None

    def _state(self) -> dict[str, Any]:
        if not self._state_file.exists():
            return {}
        return _read_json(self._state_file, "Delete it: each run finds its own rows again.")

    def _refuse_foreign_files(self) -> None:
        """Publishing must not replace a file of the user's that has one of our names."""
        for name, start in _STARTS.items():
            if (path := self.folder / name).exists():
                with path.open(encoding="utf-8", errors="replace") as file:
                    head = file.read(2**16)
                if not re.match(start, head):
                    raise StudyError(f"{path} is not this program's: use another output_dir.")


def _read_json(path: Path, remedy: str) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise StudyError(f"{path} is damaged. {remedy}") from error


def _label(logged: Rows, manifest: Manifest) -> pd.DataFrame:
    """The rows of the manifest's entries as one table, in the order of their cells."""
    columns = manifest.cell_columns

    def cell(entry: Entry) -> dict[str, Any]:
        return {key: spell(value) for key, value in entry.cell.columns.items() if key in columns}

    def order(entry: Entry) -> list[tuple[bool, bool, Any]]:
        """Numbers, then text, then blanks."""
        return [(v is None, isinstance(v, str), v) for v in map(cell(entry).get, columns)]

    names = {key: name for name, key in manifest.metric_keys.items()}
    if "seed" in columns:
        names["seed"] = "method_seed"
    rows = []
    for entry in sorted(manifest.entries, key=order):
        labels = cell(entry) | {"method": entry.method}
        for _, row in sorted(logged[entry.fingerprint].items()):
            rows.append({names.get(key, key): value for key, value in row.items()} | labels)
    table = pd.DataFrame(rows)
    outdated = [column for column in table if column.startswith(METRIC_PREFIX)]
    table = table.drop(columns=[*outdated, INHERITED, REVISION], errors="ignore")
    first = dict.fromkeys([*columns, *(name for name in ROW_COLUMNS if name in table)])
    last = ["error", *(["predictions"] if "predictions" in table else []), "fingerprint"]
    return table.reindex(columns=[*first, *metric_columns(table, columns), *last])
