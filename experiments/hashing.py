"""Short hashes of settings and files."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold. As in Python, 1.0 equals 1."""
    uniform = json.loads(json.dumps(value), parse_float=_whole_if_possible)
    return hashlib.sha256(json.dumps(uniform, sort_keys=True).encode()).hexdigest()[:16]


def _whole_if_possible(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def file_digest(path: Path) -> str:
    """A short hash of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
