"""The study's settings: the schema that Hydra checks, and the checks that it cannot make."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from omegaconf import MISSING

FUSIONS = ("homogeneous", "heterogeneous")


class StudyError(Exception):
    """A fault that the user can mend; it is shown without a traceback."""


@dataclass
class Config:
    """The keys of conf/config.yaml, which explains them and holds their defaults."""

    name: str = MISSING
    grid: list[Any] = MISSING
    scenario: dict[str, Any] = field(default_factory=dict)
    fusion: str | None = None
    n: int | None = None
    methods: list[str] = MISSING
    estimators: dict[str, Any] = field(default_factory=dict)
    learner: Any = None  # Hydra lets misspelt keys into a field typed as a dict
    metrics: list[str] = MISSING
    store_predictions: bool = MISSING
    replicates: int = MISSING
    draws: int | None = None
    n_test: int = MISSING
    seed: int = MISSING
    n_jobs: int = MISSING
    backend: Any = None
    output_dir: str = MISSING
    set_aside_stale: bool = MISSING
    recompute: bool = MISSING
    exhibits: str = MISSING
    against: str | None = None
    plot: bool = MISSING


def check_config(config: Config) -> None:
    """Refuse impossible values, by name."""
    check_count("replicates", config.replicates)
    if config.n_jobs == 0:
        raise StudyError("n_jobs=0 is impossible: give a number of processes, or -1 for all cores.")
    if not config.methods:
        raise StudyError("methods is empty: name at least one, as in 'methods=[WMDL,MDL]'.")


def check_count(key: str, value: Any) -> None:
    """Refuse anything but a positive integer."""
    if not isinstance(value, int) or value < 1:
        raise StudyError(f"{key}={value} is impossible: it must be a whole number, at least 1.")


def check_choice(kind: str, value: Any, choices: Iterable[str]) -> None:
    """Refuse a value that is not among the choices, and suggest the nearest."""
    known = sorted(choices)
    if value not in known:
        nearest = get_close_matches(str(value), known, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise StudyError(f"Unknown {kind} {value!r}.{hint} Choose from: {', '.join(known)}.")
