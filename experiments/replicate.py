"""One replicate: seeds, data, each method's fit, and its metrics.

This module is part of every row's fingerprint, so it holds only what decides a row's numbers.
"""

import hashlib
import random
import time
from collections.abc import Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from wmdl_study.experiments.contract import Method, Metric, Task
from wmdl_study.experiments.scoring import apply_metrics, score
from wmdl_study.scenarios.base import Sample, Scenario

Row = dict[str, Any]


@dataclass(frozen=True)
class Replicate:
    """All that the random streams of a replicate depend on.

    Cells that differ only in a scenario parameter share their streams, which steadies curves.
    """

    scenario: str
    fusion: str
    n: int
    number: int
    seed: int
    draws: int | None
    n_test: int

    @property
    def draw(self) -> int:
        """Which draw of the scenario's parameters this replicate uses."""
        return self.number if self.draws is None else self.number % self.draws

    @property
    def method_seed(self) -> int:
        """The seed that every method gets."""
        return int(self._own_stream("methods").integers(2**31 - 1))

    def sample(self, scenario: Scenario) -> Sample:
        """Generate the data."""
        design = _stream(self.seed, "design", self.draw)
        return scenario.sample(self.n, self.n_test, self.fusion, design, self._own_stream("units"))

    def row(self, method: str) -> Row:
        """The start of a method's row."""
        labels = {"replicate": self.number, "draw": self.draw, "seed": self.method_seed}
        return {"method": method, **labels}

    def failed(self, method: str, error: str) -> Row:
        """The row of a method that gave no usable estimate."""
        return self.row(method) | {"status": "failed", "error": error}

    def _own_stream(self, purpose: str) -> np.random.Generator:
        return _stream(self.seed, purpose, self.scenario, self.fusion, self.n, self.number)


def _stream(*names: str | int) -> np.random.Generator:
    return np.random.default_rng(int(hashlib.sha256(repr(names).encode()).hexdigest(), 16))


def run_replicate(
    replicate: Replicate,
    scenario: Scenario,
    methods: Mapping[str, Method],
    metrics: Mapping[str, Metric] | None = None,
    *,
    record_errors: bool = True,
) -> list[Row]:
    """Return one row a method, with its `Estimate` under "predictions" if it succeeded."""
    errors = (Exception, SystemExit) if record_errors else ()
    try:
        sample = replicate.sample(scenario)
    except errors as error:
        return [replicate.failed(name, f"In the scenario: {_told(error)}") for name in methods]
    seed = replicate.method_seed
    fits: dict[Hashable, Any] = {}
    rows = []
    for name, method in methods.items():
        # Copies and reset global streams keep a careless method from changing another's row.
        own = deepcopy(sample)
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        truth = own.truth if getattr(method, "oracle", False) else None
        task = Task(own.data, own.X_test, replicate.fusion, seed, truth, fits)
        start = time.process_time()
        try:
            estimate = method(task)
            seconds = time.process_time() - start
            scores = score(estimate, sample.truth) | apply_metrics(metrics or {}, estimate, sample)
            row = replicate.row(name) | {"status": "ok", **scores, "predictions": estimate}
        except errors as error:
            seconds = time.process_time() - start
            row = replicate.failed(name, _told(error))
        rows.append(row | {"seconds": round(seconds, 3)})
    return rows


def _told(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
