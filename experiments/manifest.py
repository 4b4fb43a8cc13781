"""What the rows of a folder were computed from: settings, configs, data and code."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.definitions import Definition, metric_key
from wmdl_study.experiments.grid import CELL_COLUMNS, STREAM_SETTINGS, Cell
from wmdl_study.experiments.hashing import digest
from wmdl_study.experiments.replicate import Replicate

FORMAT = 2


def replicate_of(cell: Cell, number: int) -> Replicate:
    """The random streams of one replicate."""
    streams = {key: cell.settings[key] for key in STREAM_SETTINGS}
    return Replicate(cell.scenario, cell.fusion, cell.n, number, **streams)


@dataclass(frozen=True, eq=False)
class Entry:
    """One method in one cell, which is one row of summary.csv."""

    cell: Cell
    method: str
    scenario: Definition
    estimator: Definition

    @property
    def label(self) -> tuple[Cell, str]:
        return self.cell, self.method

    @cached_property
    def data_mark(self) -> str:
        """Equal for the entries that see the same data."""
        streams = {key: self.cell.settings[key] for key in STREAM_SETTINGS}
        return digest([streams, self.cell.with_settings({}).columns, self.scenario])

    @cached_property
    def method_mark(self) -> str:
        """Equal for the entries that run the same method."""
        return digest([self.method, self.estimator])

    @cached_property
    def fingerprint(self) -> str:
        """The mark of its rows. Entries that a swept key does not tell apart share their rows."""
        # The letter keeps CSV readers from taking a fingerprint for a number.
        return "f" + digest([self.data_mark, self.method_mark])


@dataclass(frozen=True)
class Manifest:
    """The entries and metrics of a folder. Only rows that match it count."""

    entries: list[Entry] = field(default_factory=list)
    metrics: Mapping[str, Definition] = field(default_factory=dict)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Manifest:
        """Read what `to_json` wrote, in this release or an earlier one."""
        if record["format"] > FORMAT:
            raise StudyError(f"These results have format {record['format']}: upgrade wmdl.")
        if record["format"] == 1:
            record = _from_format_1(record)
        entries = [
            Entry(
                replace(Cell.from_columns(cell["columns"]), settings=cell["settings"]),
                name,
                cell["scenario"],
                record["methods"][variant],
            )
            for cell in record["cells"]
            for name, variant in cell["methods"].items()
        ]
        return cls(entries, record["metrics"])

    def to_json(self) -> dict[str, Any]:
        """The manifest as plain containers, with each method's definition written once."""
        cells: dict[Any, Any] = {}
        methods: dict[str, Definition] = {}
        for entry in self.entries:
            variant = entry.method
            if methods.setdefault(variant, entry.estimator) != entry.estimator:
                variant += f"@{entry.method_mark}"
                methods[variant] = entry.estimator
            record = {
                "columns": entry.cell.with_settings({}).columns,
                "settings": entry.cell.settings,
                "scenario": entry.scenario,
                "methods": {},
            }
            cell = cells.setdefault((entry.cell, entry.data_mark), record)
            cell["methods"][entry.method] = variant
        return {
            "format": FORMAT,
            "cells": list(cells.values()),
            "methods": methods,
            "metrics": self.metrics,
        }

    @property
    def cell_columns(self) -> list[str]:
        """The CSV columns that tell the cells apart. A setting is one only if it varies."""
        cells = [entry.cell for entry in self.entries]
        varied = [
            key
            for key in sorted({key for cell in cells for key in cell.settings})
            if any(c.settings.get(key, ...) != cells[0].settings.get(key, ...) for c in cells)
        ]
        return [*CELL_COLUMNS, *sorted({key for c in cells for key in c.parameters}), *varied]

    @property
    def metric_keys(self) -> dict[str, str]:
        """Each metric's name in the checkpoints."""
        return {name: metric_key(name, definition) for name, definition in self.metrics.items()}


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one value of each setting, and any method could run in any cell."""
    shared = {"settings": record["settings"], "methods": {name: name for name in record["methods"]}}
    return record | {"cells": [cell | shared for cell in record["cells"]], "metrics": {}}
