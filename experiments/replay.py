"""The `wmdl-replay` command: compute stored rows again, and check them or show why they failed."""

import argparse
import math
import sys
from collections.abc import Container, Iterator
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

TOLERANCE = 1e-3  # relative, for every number of a row
# With the same code and libraries, only the processor can move a row. Its rounding can change a
# tree's split, and so all later trees, but leaves the MSE within this factor.
ROUNDING_FACTOR = 2.0


def judge(stored: Row, fresh: Row, same_code: bool) -> tuple[str, bool]:
    """Say how a fresh row compares with the stored one, and whether that passes."""
    if agrees(stored, fresh, TOLERANCE):
        return "as stored", True
    was, now = (row.get("mse", math.nan) for row in (stored, fresh))
    if same_code and was / ROUNDING_FACTOR <= now <= was * ROUNDING_FACTOR:
        return f"near the stored row (mse {was}), from the same code", True
    return f"DIFFERS from the stored row (mse {was})", False


def replay(
    manifest: Manifest, table: pd.DataFrame, changed: Container[str]
) -> Iterator[tuple[str, bool]]:
    """Yield a line for each row, and whether it passes. A method's error is raised.

    `changed` has the fingerprints whose code or data are no longer those that were stored.
    """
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
            verdict, passes = judge(old, new, mark not in changed)
            name = f"{entries[mark].cell} {entries[mark].method} #{number}"
            yield f"{name}: mse {new['mse']:.8g}, {verdict}", passes


def _changes(manifest: Manifest, marks: set[str]) -> set[tuple[str, str]]:
    """Each fingerprint whose scenario or method has changed, with what has."""

    def today(old: Definition) -> Definition:
        new = define(old["config"])
        return new | {"data": old.get("data", {}) | new.get("data", {})}

    return {
        (entry.fingerprint, f"{name} now has {change}")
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
        changes = _changes(results.manifest, set(rows["fingerprint"]))
        for change in sorted({change for _, change in changes}):
            print(change)
        differing = 0
        for line, passes in replay(results.manifest, rows, {mark for mark, _ in changes}):
            print(line, flush=True)
            differing += not passes
        if differing:
            raise StudyError(f"{differing} of {len(rows)} rows differ from {results.folder}.")
