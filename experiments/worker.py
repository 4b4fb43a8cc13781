"""Replicates in other processes, which need the package but none of the user's modules."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from wmdl_study.experiments.backends import Pool
from wmdl_study.experiments.catalogue import build
from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.definitions import Definition
from wmdl_study.experiments.fingerprint import code_versions, is_plug_in
from wmdl_study.experiments.replicate import Replicate, Row, run_replicate

KILLED = "Its worker was killed, by a crash or for lack of memory."


@dataclass(frozen=True)
class Packed:
    """A scenario, method or metric as bytes: each replicate unpacks a fresh copy."""

    pickled: bytes
    installed_code: dict[str, str]

    @classmethod
    def of(cls, name: str, definition: Definition) -> Packed:
        """Build it, with the code of any plug-in inside."""
        instance = build(name, definition["config"])
        code = definition["code"]
        for module in filter(is_plug_in, code.keys() & sys.modules.keys()):
            cloudpickle.register_pickle_by_value(sys.modules[module])
        installed = {module: mark for module, mark in code.items() if not is_plug_in(module)}
        return cls(cloudpickle.dumps(instance), installed)

    def unpack(self) -> Any:
        """Return the object, unless this process has other code than the rows will claim."""
        here = code_versions(self.installed_code)
        if other := [name for name, mark in self.installed_code.items() if here.get(name) != mark]:
            raise StudyError(f"A worker has other code than the main process: {', '.join(other)}.")
        return cloudpickle.loads(self.pickled)


@dataclass(frozen=True)
class Call:
    """The work on one replicate's data. Its rows carry the keys of `methods` as fingerprints."""

    replicate: Replicate
    scenario: Packed
    methods: Mapping[str, Packed]
    metrics: Mapping[str, Packed]
    return_predictions: bool


def compute(calls: Iterable[Call], pool: Pool) -> Iterator[list[Row]]:
    """Yield rows as they finish. A method that kills its worker gets a failed row."""
    waiting = iter(calls)
    running: dict[Future, Call] = {}
    interrupted = []
    while True:
        for call in islice(waiting, pool.capacity - len(running)):
            try:
                running[pool.submit(_work, call)] = call
            except pool.death:
                interrupted.append(call)
        if not running:
            break
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            call = running.pop(future)
            if isinstance(future.exception(), pool.death):
                interrupted.append(call)
            else:
                yield future.result()
    # One death ends every call under way. Alone, each method shows whether it was the cause.
    for call in [*interrupted, *waiting]:
        for mark, method in call.methods.items():
            try:
                yield pool.submit(_work, replace(call, methods={mark: method})).result()
            except pool.death:
                row = call.replicate.failed(mark, KILLED)
                row["fingerprint"] = row.pop("method")
                yield [row]


def _work(call: Call) -> list[Row]:
    methods = {mark: method.unpack() for mark, method in call.methods.items()}
    metrics = {key: metric.unpack() for key, metric in call.metrics.items()}
    with threadpool_limits(1):
        rows = run_replicate(call.replicate, call.scenario.unpack(), methods, metrics)
    for row in rows:
        row["fingerprint"] = row.pop("method")
        if not call.return_predictions:
            row.pop("predictions", None)
    return rows
