"""Run what a plan still lacks, and publish the folder."""

import logging
import platform
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tqdm import tqdm

from wmdl_study.experiments.backends import Pool
from wmdl_study.experiments.catalogue import build
from wmdl_study.experiments.checkpoints import INHERITED, REVISION, Rows
from wmdl_study.experiments.config import Config, StudyError
from wmdl_study.experiments.definitions import Definition, metric_key
from wmdl_study.experiments.grid import Plan
from wmdl_study.experiments.manifest import Entry, Manifest
from wmdl_study.experiments.predictions import save_estimate
from wmdl_study.experiments.replicate import Row
from wmdl_study.experiments.results import Results
from wmdl_study.experiments.settings import Settings
from wmdl_study.experiments.staleness import (
    Succession,
    agrees,
    describe_distance,
    find_stale,
    reasons,
    successors,
)
from wmdl_study.experiments.store import Store
from wmdl_study.experiments.worker import Call, compute
from wmdl_study.experiments.workshop import FIRST_SAMPLE, Wanted, Workshop

log = logging.getLogger(__name__)

# The default lock is a semaphore, which leaks with a warning when a launcher kills this job.
tqdm.set_lock(threading.RLock())


class Run:
    """One job: a plan to be carried out in a folder.

    Parameters
    ----------
    named : mapping
        The settings that the command line gives.
    """

    def __init__(
        self, config: Config, plan: Plan, named: Mapping[str, Any], settings: Settings
    ) -> None:
        self._config, self._plan, self._named = config, plan, named
        self._workshop = Workshop(settings)
        for cell in plan:
            settings.catalogue(cell.settings).check_mentions()
        self._metrics = {name: self._workshop.metric(name) for name in config.metrics}
        self._entries = self._own_entries({key for cell in plan for key in cell.settings})
        self._backend = build("the backend", config.backend | {"n_jobs": config.n_jobs})

    def refuse_if_impossible(self) -> None:
        """Stop before any work if no cell gives data."""
        if all(entry.scenario["data"][FIRST_SAMPLE] is None for entry in self._entries):
            raise StudyError(next(iter(self._workshop.impossible.values())))

    def execute(self, folder: Path, own_rows_only: bool) -> tuple[Results | None, int]:
        """Return the folder's results if it could be published, and how many rows failed.

        With `own_rows_only`, stale rows outside the plan are left to the other jobs of a sweep.
        """
        store = Store(folder)
        with self._backend as pool:
            with store.lock:
                manifest, stale = self._claim(store, pool)
                owed = store.owed()
            before = store.checkpoints.read()
            replaced = self._entries if own_rows_only else manifest.entries
            wanted = self._missing(replaced, owed, before, folder)
            log.info("%d rows to compute in %s", len(wanted), folder)
            metrics = self._workshop.unchanged_metrics(manifest.metrics)
            failed = self._compute(wanted, metrics, before, store, pool)
        with store.lock:
            if store.lacks(self._entries):
                raise StudyError(
                    f"Another run took over {folder} with another config or other code. "
                    "This run's rows are in the checkpoints, and not in the results."
                )
            results = store.publish()
        # Stale rows, and those that `recompute` did not trust, are set against their successors.
        redone = {e.fingerprint: e for e, n in wanted if n in before[e.fingerprint]}
        again = [(entry, entry) for entry in redone.values() if self._config.recompute]
        if distance := describe_distance(stale + again, before, store.checkpoints.read()):
            log.info("Against the folder's earlier rows: %s.", distance)
        return results, failed

    def _own_entries(self, keys: set[str]) -> list[Entry]:
        settings = self._workshop.settings
        return [
            self._workshop.entry(cell.with_settings(settings.completed(cell.settings, keys)), name)
            for cell, names in self._plan.items()
            for name in names
        ]

    def _claim(self, store: Store, pool: Pool) -> tuple[Manifest, list[Succession]]:
        """Add this run to the folder's manifest. Return that, and the entries that were stale."""
        earlier = store.open()
        keys = {key for entry in earlier.entries + self._entries for key in entry.cell.settings}
        self._entries = self._own_entries(keys)
        pairs = successors(earlier.entries, self._named, keys, self._workshop)
        entries = {e.label: e for e in [*(new for _, new in pairs), *self._entries]}
        pairs = [(old, entries[new.label]) for old, new in pairs]
        if unknown := {e.method for e in entries.values() if not self._workshop.can_run(e)}:
            names = ", ".join(sorted(unknown))
            log.warning("This command cannot define some rows of %s. They stay, unchecked.", names)

        def check(wanted: list[Wanted]) -> Iterator[Row]:
            return _rows(self._workshop.calls(wanted, {}), wanted, pool)

        stale = find_stale(pairs, store.checkpoints, check)
        rows = store.checkpoints.read()
        if not self._config.set_aside_stale:
            self._refuse_changes(stale, earlier.metrics, rows, store.folder)
        earlier_owed = store.owed()
        owed = {
            new.fingerprint: earlier_owed[old.fingerprint]
            for old, new in pairs
            if old.fingerprint in earlier_owed
        }
        for old, new in stale:
            count = max(rows[old.fingerprint]) + 1
            owed[new.fingerprint] = max(count, owed.get(new.fingerprint, 0))
        if stale:
            store.set_aside([old for old, _ in stale])
        manifest = Manifest(list(entries.values()), {**earlier.metrics, **self._metrics})
        store.claim(manifest, owed, _provenance(self._config))
        return manifest, stale

    def _refuse_changes(
        self, stale: list[Succession], metrics: Mapping[str, Definition], rows: Rows, folder: Path
    ) -> None:
        lines = list(dict.fromkeys(reasons(stale)))
        marks = {old.fingerprint for old, _ in stale}
        for name in metrics.keys() & self._metrics.keys():
            key = metric_key(name, metrics[name])
            scored = {mark for mark in rows if any(key in row for row in rows[mark].values())}
            if scored and key != metric_key(name, self._metrics[name]):
                lines.append(f"metric {name}: its config or code has changed")
                marks |= scored
        if lines:
            seconds = [row.get("seconds", 0) for mark in marks for row in rows[mark].values()]
            raise StudyError(
                f"{len(seconds)} rows in {folder} are stale:\n  "
                + "\n  ".join(lines)
                + "\nChoose another output_dir, or add set_aside_stale=true to compute them all "
                f"again and keep the rest. They took {sum(seconds) / 60:.1f} CPU minutes."
            )

    def _missing(
        self, replaced: list[Entry], owed: Mapping[str, int], rows: Rows, folder: Path
    ) -> list[Wanted]:
        """The plan's rows that are absent or incomplete, and those that replace stale rows."""
        config = self._config
        keys = {metric_key(name, definition) for name, definition in self._metrics.items()}

        def is_done(row: Row) -> bool:
            return (
                row.get("status") == "ok"
                and keys <= row.keys()
                and not (config.recompute and row.get(INHERITED))
                and not (config.store_predictions and _stored(row, folder) is None)
            )

        wanted: dict[tuple[str, int], Wanted] = {}
        for entry in self._entries:
            for number in range(max(config.replicates, owed.get(entry.fingerprint, 0))):
                if not is_done(rows[entry.fingerprint].get(number, {})):
                    wanted[entry.fingerprint, number] = entry, number
        for entry in filter(self._workshop.can_run, replaced):
            for number in range(owed.get(entry.fingerprint, 0)):
                if number not in rows[entry.fingerprint]:
                    wanted[entry.fingerprint, number] = entry, number
        return list(wanted.values())

    def _compute(
        self,
        wanted: list[Wanted],
        metrics: dict[str, Definition],
        before: Rows,
        store: Store,
        pool: Pool,
    ) -> int:
        """Put the rows in the checkpoints as they finish, and return how many failed."""
        config = self._config
        stored = {}
        for entry, number in wanted:
            row = before[entry.fingerprint].get(number, {})
            if not (config.recompute and row.get(INHERITED)) and (
                path := _stored(row, store.folder)
            ):
                stored[entry.fingerprint, number] = path
        calls = self._workshop.calls(wanted, metrics, config.store_predictions, stored)
        method_of = {entry.fingerprint: entry.method for entry, _ in wanted}
        failures: Counter[str] = Counter()
        for row in _rows(calls, wanted, pool):
            mark, number = row["fingerprint"], row["replicate"]
            earlier = before[mark].get(number)
            estimate = row.pop("predictions", None)
            if row["status"] != "ok":
                failures[method_of[mark]] += 1
                if failures[method_of[mark]] == 1:
                    tqdm.write(f"{method_of[mark]} failed: {row['error']}", file=sys.stderr)
            elif (mark, number) in stored:
                row |= before[mark][number]
            else:
                if earlier and agrees(earlier, row):  # it keeps its other metrics
                    row = earlier | row | {INHERITED: False}
                if estimate:
                    row["predictions"] = save_estimate(estimate, store.folder)
            if earlier:
                row[REVISION] = earlier.get(REVISION, 0) + 1
            store.checkpoints.append([row])
        return failures.total()


def _rows(calls: Iterator[Call], wanted: list[Wanted], pool: Pool) -> Iterator[Row]:
    if wanted:
        total = len({(entry.fingerprint, number) for entry, number in wanted})
        rows = (row for rows in compute(calls, pool) for row in rows)
        yield from tqdm(rows, total=total, unit="row", smoothing=0)


def _stored(row: Row, folder: Path) -> Path | None:
    """The file of a row's predictions, if it has one."""
    path = folder / row.get("predictions", "")
    return path if path.is_file() else None


def _provenance(config: Config) -> dict[str, Any]:
    """The last run's config, less what describes the machine and not the results."""
    local = ("output_dir", "backend", "n_jobs", "set_aside_stale", "recompute", "plot")
    return {
        "wmdl": version("wmdl"),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "config": {key: value for key, value in asdict(config).items() if key not in local},
    }
