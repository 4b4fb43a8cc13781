"""From the config's grid to the cells to run, and the methods of each."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from wmdl_study.experiments.config import FUSIONS, Config, StudyError, check_choice, check_count
from wmdl_study.experiments.hashing import digest

CELL_COLUMNS = ["fusion", "scenario", "n"]
ROW_COLUMNS = ["method", "replicate", "draw", "seed", "method_seed", "status"]
LAST_COLUMNS = ["error", "predictions", "fingerprint"]
RESULT_COLUMNS = [*ROW_COLUMNS, *LAST_COLUMNS, "mse", "bias", "seconds", "replicates", "failed"]
STREAM_SETTINGS = ["seed", "draws", "n_test"]


def changes_methods(key: str) -> bool:
    """Whether a key is `learner`, `learner.KEY` or `estimators.NAME.KEY`."""
    group, *rest = key.split(".")
    return group == "learner" or (group == "estimators" and len(rest) > 1)


def is_setting(key: str) -> bool:
    """Whether a key of the config can be swept, beside those of the scenario."""
    return key in STREAM_SETTINGS or changes_methods(key)


def spell(value: Any) -> str | int | float:
    """A value as one entry of a CSV."""
    return value if isinstance(value, str | int | float) else json.dumps(value)


@dataclass(frozen=True)
class Cell:
    """One simulated setting."""

    fusion: str
    scenario: str
    n: int
    parameters: Mapping[str, Any] = field(default_factory=dict)  # of the scenario
    settings: Mapping[str, Any] = field(default_factory=dict)  # by their keys in the config

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Cell:
        """The inverse of `columns`."""
        rest = {key: columns[key] for key in sorted(columns) if key not in CELL_COLUMNS}
        settings = {key: rest.pop(key) for key in list(rest) if is_setting(key)}
        return cls(columns["fusion"], columns["scenario"], columns["n"], rest, settings)

    @property
    def columns(self) -> dict[str, Any]:
        """All that tells this cell from another."""
        first = {"fusion": self.fusion, "scenario": self.scenario, "n": self.n}
        return {**first, **self.parameters, **self.settings}

    def with_settings(self, settings: Mapping[str, Any]) -> Cell:
        """The same cell with these settings in place of its own."""
        return replace(self, settings=settings)

    def __hash__(self) -> int:
        return hash(digest(self.columns))

    def __str__(self) -> str:
        return " ".join(f"{key}={spell(value)}" for key, value in self.columns.items())


Plan = dict[Cell, list[str]]


def plan_cells(config: Config, scenario: str | None, changes: Mapping[str, Any]) -> Plan:
    """Expand the grid, then apply what the command line says of the cells.

    A scenario or fusion that the grid has selects its cells. Any other value, and any `n`,
    scenario parameter or setting, replaces the grid's.
    """
    cells = [pair for block in config.grid for pair in _expand(block, config)]
    for key, value in {"scenario": scenario, "fusion": config.fusion}.items():
        if value is not None:
            change: dict[str, Any] = {key: value}
            selected = [pair for pair in cells if getattr(pair[0], key) == value]
            cells = selected or [(replace(cell, **change), methods) for cell, methods in cells]
    size = {} if config.n is None else {"n": config.n}
    plan: Plan = {}
    for cell, methods in cells:
        cell = _checked(Cell.from_columns({**cell.columns, **size, **changes}))
        if methods:
            plan[cell] = list(dict.fromkeys([*plan.get(cell, []), *methods]))
    if not plan:
        raise StudyError(f"None of the chosen cells runs any of methods={config.methods}.")
    return plan


def _expand(block: Mapping[str, Any], config: Config) -> Iterator[tuple[Cell, list[str]]]:
    for key in block:
        # A learner may take any keyword in silence, so a new one needs Hydra's plus sign.
        if key.startswith("learner."):
            known = [f"learner.{name}" for name in config.learner]
            check_choice("key (a new one needs a + before it)", ".".join(key.split(".")[:2]), known)
    axes = {k.removeprefix("+"): v if isinstance(v, list) else [v] for k, v in block.items()}
    only = axes.pop("only", config.methods)
    if missing := [key for key in CELL_COLUMNS if key not in axes]:
        raise StudyError(f"The grid block {block} lacks {', '.join(missing)}.")
    for values in product(*axes.values()):
        cell = Cell.from_columns(dict(zip(axes, values, strict=True)))
        yield cell, [name for name in config.methods if name in only]


def _checked(cell: Cell) -> Cell:
    check_choice("fusion", cell.fusion, FUSIONS)
    check_count("n", cell.n)
    for key in cell.parameters:
        if key in RESULT_COLUMNS:
            raise StudyError(f"The scenario parameter {key!r} has the name of a result column.")
    return cell
