"""Which of a folder's earlier rows today's config, data and code would still give.

A row is stale if the user changed an argument, their data or their own code. After any other
change, as in wmdl or a library, some rows are computed again and decide for the rest.
"""

import logging
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from statistics import median
from typing import Any

from wmdl_study.experiments.checkpoints import Checkpoints, Rows
from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.definitions import (
    METRIC_PREFIX,
    describe_change,
    meant_to_differ,
    other_arguments,
)
from wmdl_study.experiments.grid import changes_methods
from wmdl_study.experiments.manifest import Entry
from wmdl_study.experiments.replicate import Row
from wmdl_study.experiments.workshop import Wanted, Workshop

log = logging.getLogger(__name__)

FEWEST_CHECKS = 5  # rows of each method; there is also at least one in each of its cells
TOLERANCE = 1e-6  # relative; it allows for sums taken in another order

Succession = tuple[Entry, Entry]  # an entry as it was stored, and as it is defined today


def successors(
    earlier: list[Entry], named: Mapping[str, Any], keys: set[str], workshop: Workshop
) -> list[Succession]:
    """Define earlier entries again, with a value for each of the settings `keys`.

    An entry that never recorded a setting had its default, unless the value that this command
    has `named` fits every entry: format 1 recorded none. An entry that this command cannot
    define, as without its --config-dir, stays as it is.
    """

    def under(old: Entry, settings: Mapping[str, Any]) -> Entry:
        with suppress(StudyError):
            values = workshop.settings.completed({**settings, **old.cell.settings}, keys)
            old = replace(old, cell=old.cell.with_settings(values))
            return workshop.entry(old.cell, old.method)
        return old

    def misfits(pairs: list[Succession]) -> int:
        return sum(other_arguments(*(e.estimator["config"] for e in pair)) for pair in pairs)

    guesses = [{key: value for key, value in named.items() if changes_methods(key)}, {}]
    return min(([(old, under(old, guess)) for old in earlier] for guess in guesses), key=misfits)


def find_stale(
    pairs: list[Succession],
    checkpoints: Checkpoints,
    compute: Callable[[list[Wanted]], Iterable[Row]],
) -> list[Succession]:
    """Return the pairs whose rows no longer hold. The others' rows get today's fingerprints."""
    rows = checkpoints.read()
    stale = []
    by_method: dict[str, list[Succession]] = {}
    for old, new in pairs:
        if old.fingerprint == new.fingerprint or not rows[old.fingerprint]:
            continue
        if not _successes(rows, old):
            _carry(old, new, rows, checkpoints)
        elif meant_to_differ(old.scenario, new.scenario) or meant_to_differ(
            old.estimator, new.estimator
        ):
            stale.append((old, new))
        else:
            by_method.setdefault(old.method_mark, []).append((old, new))

    wanted = [check for group in by_method.values() for check in _checks(group, rows)]
    if missing := [(new, number) for new, number in wanted if number not in rows[new.fingerprint]]:
        log.info("The code has changed. Checking whether the stored rows still hold.")
    checked: dict[str, dict[int, Row]] = {}
    for row in compute(missing):
        checked.setdefault(row["fingerprint"], {})[row["replicate"]] = row

    for group in by_method.values():
        holds = all(
            agrees(rows[old.fingerprint][number], row)
            for old, new in group
            for number, row in (rows[new.fingerprint] | checked.get(new.fingerprint, {})).items()
            if rows[old.fingerprint].get(number, {}).get("status") == "ok"
        )
        for old, new in group:
            if holds:
                _carry(old, new, rows, checkpoints)
            else:
                stale.append((old, new))
                checkpoints.append(checked.get(new.fingerprint, {}).values())
    return stale


def agrees(stored: Row, fresh: Row, tolerance: float = TOLERANCE) -> bool:
    """Whether a fresh row has the numbers of a stored one, less its time and optional metrics."""
    return fresh["status"] == stored["status"] and all(
        math.isclose(value, fresh.get(key, math.nan), rel_tol=tolerance, abs_tol=1e-12)
        for key, value in stored.items()
        if isinstance(value, float) and key != "seconds" and not key.startswith(METRIC_PREFIX)
    )


def reasons(stale: list[Succession]) -> Iterator[str]:
    """Say what has changed. The study's own code is in both definitions, so it is named once."""
    for old, new in stale:
        change = describe_change(old.estimator, new.estimator)
        if change and not meant_to_differ(old.scenario, new.scenario):
            yield f"method {old.method}: {change}"
        else:
            yield f"scenario {old.cell.scenario}: {describe_change(old.scenario, new.scenario)}"


def _successes(rows: Rows, entry: Entry) -> list[int]:
    return sorted(n for n, row in rows[entry.fingerprint].items() if row["status"] == "ok")


def _checks(group: list[Succession], rows: Rows) -> Iterator[Wanted]:
    """Replicates at random, but the same for all methods of a cell, which then share fits."""
    each = math.ceil(FEWEST_CHECKS / len({old.fingerprint for old, _ in group}))
    for old, new in group:
        numbers = _successes(rows, old)
        random.Random(old.data_mark).shuffle(numbers)
        yield from ((new, number) for number in numbers[:each])


def _carry(old: Entry, new: Entry, rows: Rows, checkpoints: Checkpoints) -> None:
    mark = {"fingerprint": new.fingerprint}
    stored = rows[old.fingerprint].items()
    checkpoints.append(row | mark for n, row in stored if n not in rows[new.fingerprint])


def describe_distance(pairs: list[Succession], before: Rows, after: Rows) -> str:
    """Say how far the MSEs that replaced earlier ones are from them."""
    same, changes = [], {}
    for old, new in {new.fingerprint: (old, new) for old, new in pairs}.values():
        was, now = before[old.fingerprint], after[new.fingerprint]
        common = set(_successes(before, old)) & set(_successes(after, new))
        errors = [(was[n]["mse"], now[n]["mse"]) for n in common if was[n] != now[n]]
        same += [math.isclose(*pair, rel_tol=1e-9) for pair in errors]
        if total := sum(earlier for earlier, _ in errors):
            changes[f"{new.cell} {new.method}"] = abs(sum(later for _, later in errors) / total - 1)
    text = f"{sum(same)} of {len(same)} rows have the same MSE" if same else ""
    if all(same) or not changes:
        return text
    where = max(changes, key=changes.__getitem__)
    return (
        f"{text}; the means differ by {median(changes.values()):.2%} in the median "
        f"and by at most {changes[where]:.2%} ({where})"
    )
