"""The log of finished rows: one append-only JSON Lines file for each writer.

No two processes share a file, and nothing is ever rewritten. A kill or a full disk can only
tear a file's last line, which then fails to parse and is computed again.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

from wmdl_study.experiments.replicate import Row

INHERITED = "inherited"  # true of a row that was read from replicates.csv, not computed here
REVISION = "revision"  # how often a row was written again, as with a further metric

Rows = defaultdict[str, dict[int, Row]]  # by fingerprint, then by replicate


class Checkpoints:
    """The rows of every run in one folder, whatever settings and code they came from."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own_file = folder / f"{uuid4().hex}.jsonl"

    def append(self, rows: Iterable[Row]) -> None:
        """Put rows on the disk."""
        if lines := [json.dumps(row) + "\n" for row in rows]:
            with self._own_file.open("a", encoding="utf-8") as file:
                file.writelines(lines)
                file.flush()
                os.fsync(file.fileno())

    def read(self) -> Rows:
        """Return the best version of each row."""
        rows: Rows = defaultdict(dict)
        for path in sorted(self._folder.glob("*.jsonl")):
            for line in path.read_bytes().splitlines():
                try:
                    row = json.loads(line)
                except ValueError:
                    continue
                known = rows[row["fingerprint"]]
                number = row["replicate"]
                known[number] = max(known.get(number, row), row, key=_merit)
        return rows


def _merit(row: Row) -> tuple[bool, bool, int, int]:
    """Prefer a success, then a row computed here, then the one that was last added to."""
    return row["status"] == "ok", not row.get(INHERITED), row.get(REVISION, 0), len(row)
