"""Stored estimates, from which a later metric is scored with no refit."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from wmdl_study.experiments.contract import Estimate, Task

_BY_NAME = [field.name for field in fields(Estimate) if field.name != "delta"]


def save_estimate(estimate: Estimate, folder: Path) -> str:
    """Write a new file of plain arrays, and return its path within the output folder."""
    arrays: dict[str, Any] = {"delta": np.asarray(estimate.delta)}
    for field in _BY_NAME:
        for name, value in getattr(estimate, field).items():
            plain = np.broadcast_arrays(*value) if field == "intervals" else value
            arrays[f"{field}.{name}"] = np.asarray(plain, dtype=float)
    name = f"predictions/{uuid4().hex}.npz"
    (folder / name).parent.mkdir(exist_ok=True)
    np.savez(folder / name, **arrays)
    return name


def load_estimate(path: Path) -> Estimate:
    """Read what `save_estimate` wrote."""
    by_name: dict[str, dict[str, Any]] = {field: {} for field in _BY_NAME}
    with np.load(path) as arrays:
        for key in set(arrays) - {"delta"}:
            field, _, name = key.partition(".")
            by_name[field][name] = tuple(arrays[key]) if field == "intervals" else arrays[key][()]
        return Estimate(arrays["delta"], **by_name)


@dataclass(frozen=True)
class Stored:
    """A stand-in for a method, which gives the answer that the method gave before."""

    estimate: Estimate

    def __call__(self, task: Task) -> Estimate:
        return self.estimate
