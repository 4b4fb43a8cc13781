"""The `wmdl-replay` command: compute stored rows again, and check them or show why they failed."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from wmdl_study.experiments.app import plain_errors
from wmdl_study.experiments.catalogue import build
from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.definitions import Definition, define, describe_change
from wmdl_study.experiments.manifest import Manifest, replicate_of
from wmdl_study.experiments.replicate import Row, run_replicate
from wmdl_study.experiments.results import as_logged, read_results
from wmdl_study.experiments.staleness import agrees

# Relative. Another processor rounds the learners' single precision differently, which moves a
# number far less than this; another seed or a changed method moves it far more.
TOLERANCE = 1e-3


def replay(manifest: Manifest, table: pd.DataFrame) -> Iterator[tuple[str, bool]]:
    """Yield a line for each row, and whether it came out as stored. A method's error is raised."""
    entries = {entry.fingerprint: entry for entry in manifest.entries}
    by_data: dict[tuple[str, int], dict[str, Row]] = {}
    for row in as_logged(table, manifest.metric_keys):
        data = entries[row["fingerprint"]].data_mark, row["replicate"]
        by_data.setdefault(data, {})[row["fingerprint"]] = row
    for (_, number), stored in by_data.items():
        first = entries[next(iter(stored))]
        scenario = build(first.cell.scenario, first.scenario["config"])
        methods = {m: build(entries[m].method, entries[m].estimator["config"]) for m in stored}
        with threadpool_limits(1):
            replicate = replicate_of(first.cell, number)
            again = run_replicate(replicate, scenario, methods, record_errors=False)
        for new, (mark, old) in zip(again, stored.items(), strict=True):
            same = agrees(old, new, TOLERANCE)
            verdict = "as stored" if same else f"DIFFERS from the stored row (mse {old.get('mse')})"
            name = f"{entries[mark].cell} {entries[mark].method} #{number}"
            yield f"{name}: mse {new['mse']:.8g}, {verdict}", same


def _changes(manifest: Manifest, marks: set[str]) -> set[str]:
    def today(old: Definition) -> Definition:
        new = define(old["config"])
        return new | {"data": old.get("data", {}) | new.get("data", {})}

    return {
        f"{name} now has {change}"
        for entry in manifest.entries
        if entry.fingerprint in marks
        for name, old in [(entry.cell.scenario, entry.scenario), (entry.method, entry.estimator)]
        if (change := describe_change(old, today(old)))
    }


def _choose(rows: pd.DataFrame, arguments: argparse.Namespace) -> pd.DataFrame:
    if arguments.method:
        rows = rows[rows["method"] == arguments.method]
    if arguments.line is not None:
        return rows[rows.index + 2 == arguments.line]
    if arguments.failed:
        return rows[rows["status"] != "ok"].head(1)
    return rows[(rows["replicate"] == arguments.replicate) & (rows["status"] == "ok")]


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(prog="wmdl-replay", description=__doc__)
    parser.add_argument("folder", type=Path, help="an output_dir")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--replicate", type=int, default=0, help="of every cell (default: 0)")
    which.add_argument("--line", type=int, help="one line of replicates.csv; the header is 1")
    which.add_argument("--failed", action="store_true", help="the first failed row")
    parser.add_argument("--method", help="only this method's rows")
    parser.add_argument("--config-dir", help="the folder that holds your own modules")
    arguments = parser.parse_args()
    if arguments.config_dir:
        sys.path.append(arguments.config_dir)
    with plain_errors():
        results = read_results(arguments.folder.expanduser())
        rows = _choose(results.replicates, arguments)
        if rows.empty:
            raise StudyError(f"{results.folder} has no such row.")
        for change in sorted(_changes(results.manifest, set(rows["fingerprint"]))):
            print(change)
        differing = 0
        for line, same in replay(results.manifest, rows):
            print(line, flush=True)
            differing += not same
        if differing:
            raise StudyError(f"{differing} of {len(rows)} rows differ from {results.folder}.")
