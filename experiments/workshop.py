"""Today's definition of any cell and method, and the calls that compute their rows."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import cloudpickle
import numpy as np

from wmdl_study.experiments.catalogue import Spec
from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.definitions import Definition, define, metric_key
from wmdl_study.experiments.grid import RESULT_COLUMNS, STREAM_SETTINGS, Cell
from wmdl_study.experiments.hashing import digest
from wmdl_study.experiments.manifest import Entry, replicate_of
from wmdl_study.experiments.predictions import Stored, load_estimate
from wmdl_study.experiments.settings import Settings
from wmdl_study.experiments.worker import Call, Packed

FIRST_SAMPLE = "its first sample"
TRIAL_SAMPLES = 5  # a scenario that fails this often in a row is taken to be impossible

Wanted = tuple[Entry, int]  # an entry and a replicate's number


class Workshop:
    """Builds each scenario, method and metric once, so that a faulty one is refused at once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.impossible: dict[Cell, str] = {}  # the cells that give no data, with the error
        self._definitions: dict[str, Definition] = {}
        self._packed: dict[str, Packed] = {}
        self._scenarios: dict[Cell, Definition] = {}

    def entry(self, cell: Cell, method: str) -> Entry:
        """Define a method in a cell, under the cell's own settings."""
        catalogue = self.settings.catalogue(cell.settings)
        estimator = self._define(f"method {method}", catalogue.method(method))
        data = cell.with_settings({key: cell.settings[key] for key in STREAM_SETTINGS})
        if data not in self._scenarios:
            spec = catalogue.scenario(cell.scenario, cell.parameters)
            scenario = self._define(f"scenario {cell.scenario}", spec)
            # The sample shows a change in a file that the scenario reads and no config names.
            sample = {FIRST_SAMPLE: self._sample_digest(data, scenario)}
            self._scenarios[data] = scenario | {"data": scenario.get("data", {}) | sample}
        return Entry(cell, method, self._scenarios[data], estimator)

    def can_run(self, entry: Entry) -> bool:
        """Whether an entry is defined as this command defines it."""
        return entry.estimator in self._definitions.values() and (
            entry.scenario in self._scenarios.values()
        )

    def metric(self, name: str) -> Definition:
        """Define a metric."""
        if name in RESULT_COLUMNS:
            raise StudyError(f"Leave {name} out of `metrics`: the results always have it.")
        return self._define(f"metric {name}", self.settings.catalogue({}).metric(name))

    def unchanged_metrics(self, metrics: Mapping[str, Definition]) -> dict[str, Definition]:
        """Today's definitions of those of a folder's metrics that are still what they were."""
        unchanged = {}
        for name, earlier in metrics.items():
            with suppress(StudyError):
                if metric_key(name, today := self.metric(name)) == metric_key(name, earlier):
                    unchanged[name] = today
        return unchanged

    def calls(
        self,
        wanted: Iterable[Wanted],
        metrics: Mapping[str, Definition],
        return_predictions: bool = False,
        stored: Mapping[tuple[str, int], Path] | None = None,
    ) -> Iterator[Call]:
        """One call a data set. Rows whose predictions are `stored` are only scored.

        They come by replicate first: cheap and dear cells mix, so the time left is right.
        """
        groups: dict[tuple[int, str], list[Entry]] = {}
        for entry, number in sorted(wanted, key=lambda pair: pair[1]):
            groups.setdefault((number, entry.data_mark), []).append(entry)
        scorers = {metric_key(name, d): self._pack(d) for name, d in metrics.items()}
        for (number, _), entries in groups.items():
            methods = {}
            for entry in entries:
                methods[entry.fingerprint] = self._pack(entry.estimator)
                if path := (stored or {}).get((entry.fingerprint, number)):
                    stand_in = cloudpickle.dumps(Stored(load_estimate(path)))
                    methods[entry.fingerprint] = Packed(stand_in, {})
            replicate = replicate_of(entries[0].cell, number)
            scenario = self._pack(entries[0].scenario)
            yield Call(replicate, scenario, methods, scorers, return_predictions)

    def _define(self, name: str, spec: Spec) -> Definition:
        key = digest(spec)
        if key not in self._definitions:
            definition = define(spec)
            self._packed[key] = Packed.of(name, definition)
            self._definitions[key] = definition
        return self._definitions[key]

    def _pack(self, definition: Definition) -> Packed:
        return self._packed[digest(definition["config"])]

    def _sample_digest(self, cell: Cell, scenario: Definition) -> str | None:
        for number in range(TRIAL_SAMPLES):
            try:
                sample = replicate_of(cell, number).sample(self._pack(scenario).unpack())
            except Exception as error:
                problem = f"Cannot simulate {cell}: {error}"
            else:
                arrays = (*astuple(sample.data), sample.X_test, sample.truth.delta)
                return digest([_rounded(array) for array in arrays])
        self.impossible[cell] = problem
        return None


def _rounded(values: Collection | None) -> str:
    """Single precision hides the last bits, in which processors differ."""
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return hashlib.sha256(array.astype("<f4").tobytes()).hexdigest()
    return str(array.tolist())
