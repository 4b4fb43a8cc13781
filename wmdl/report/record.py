"""The findings as JSON, for programs to read."""

import dataclasses
import json
import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wmdl.report.findings import Findings

FORMAT_VERSION = 1


def to_json(findings: Findings) -> str:
    results = _plain(findings)
    record = {"format_version": FORMAT_VERSION, **(results.pop("run") or {}), **results}
    return json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    """Reduce a value to JSON's types; what is not a finite number becomes null."""
    if dataclasses.is_dataclass(value):
        value = {name: getattr(value, name) for name in _public_names(value)}
    elif isinstance(value, pd.DataFrame | pd.Series):
        table = pd.DataFrame(value)
        value = table.reset_index(drop=not any(table.index.names)).to_dict("records")
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)


def _public_names(result: Any) -> list[str]:
    """A result's fields and properties, as its users in Python have them."""
    names = [field.name for field in dataclasses.fields(result)]
    members = vars(type(result)).items()
    names += [name for name, member in members if isinstance(member, property | cached_property)]
    return [name for name in names if not name.startswith("_")]
