"""What a scenario, method or metric is: its config, the data that it reads and its code."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wmdl_study.experiments import replicate
from wmdl_study.experiments.catalogue import Spec
from wmdl_study.experiments.fingerprint import code_versions, is_plug_in, targets
from wmdl_study.experiments.hashing import digest, file_digest

METRIC_PREFIX = "metric:"

Definition = dict[str, Any]  # "config", a spec; "code", versions by module; maybe "data", hashes


def define(spec: Spec) -> Definition:
    """Pair a spec with the code that it would run now, and with the files that it names."""
    definition = {"config": spec, "code": code_versions([*targets(spec), replicate.__name__])}
    paths = {text: os.path.expanduser(text) for text in _texts(spec)}
    data = {text: file_digest(Path(path)) for text, path in paths.items() if os.path.isfile(path)}
    return definition | {"data": data} if data else definition


def _texts(spec: Any) -> Iterator[str]:
    if isinstance(spec, str):
        yield spec
    elif isinstance(spec, dict | list):
        for value in spec.values() if isinstance(spec, dict) else spec:
            yield from _texts(value)


def metric_key(name: str, definition: Definition) -> str:
    """The name of a metric in the checkpoints, which changes with its config and own code."""
    target = definition["config"]["_target_"]
    code = definition["code"].items()
    own = {module: mark for module, mark in code if is_plug_in(module) or f"{module}." in target}
    return f"{METRIC_PREFIX}{name}@{digest(definition | {'code': own})}"


def meant_to_differ(old: Definition, new: Definition) -> bool:
    """Whether the user changed an argument, their data or their own code.

    Such a change may be aimed at a rare case, so no sample of rows can show it to be harmless.
    """
    return (
        other_arguments(old["config"], new["config"])
        or ("data" in old and old["data"] != new.get("data"))
        or any(map(is_plug_in, _other(old, new, "code")))
    )


def other_arguments(old: Any, new: Any) -> bool:
    """Whether two specs differ in an argument. Of two classes, only shared arguments compare."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old != new
    if old.get("_target_") == new.get("_target_") and old.keys() != new.keys():
        return True
    return any(
        other_arguments(old[key], new[key]) for key in old.keys() & new.keys() - {"_target_"}
    )


def describe_change(old: Definition, new: Definition) -> str:
    """Name the config keys, data and modules in which two definitions differ."""
    parts = [f"{k} was {a}, is now {b}" for k, a, b in _differences(old["config"], new["config"])]
    for kind in ("data", "code"):
        if kind in old and (names := _other(old, new, kind)):
            more = f" and {len(names) - 4} more" if len(names) > 4 else ""
            parts.append(f"other {kind} in {', '.join(names[:4])}{more}")
    return "; ".join(parts)


def _other(old: Definition, new: Definition, kind: str) -> list[str]:
    was, now = old.get(kind, {}), new.get(kind, {})
    return [name for name in was | now if was.get(name) != now.get(name)]


def _differences(old: Spec, new: Spec, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    for key in old | new:
        was, now = old.get(key, "not set"), new.get(key, "not set")
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _differences(was, now, f"{prefix}{key}.")
        elif was != now:
            yield f"{prefix}{key}", was, now
