"""The code behind a scenario or method: our modules and plug-ins by hash, libraries by version."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from wmdl_study.experiments.hashing import digest

PROJECT = ("wmdl", "wmdl_study")


def targets(spec: Any) -> Iterator[str]:
    """Every `_target_` in a config, however deep."""
    if isinstance(spec, dict):
        if "_target_" in spec:
            yield spec["_target_"]
        spec = list(spec.values())
    if isinstance(spec, list):
        for value in spec:
            yield from targets(value)


def code_versions(names: Iterable[str]) -> dict[str, str]:
    """Follow the imports from these dotted names, without running any module.

    Comments, docstrings and layout do not count. The search stops at installed libraries.
    """
    versions: dict[str, str] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names:
            continue
        if library := _library_version(top):
            versions[top] = library
        elif (module := _defining_module(name)) and module.name not in versions:
            versions[module.name], imports = _read(module.origin, module.parent)
            pending += imports
    return dict(sorted(versions.items()))


def is_plug_in(module: str) -> bool:
    """Whether an entry of `code_versions` is a user's own file."""
    top = module.partition(".")[0]
    return top not in PROJECT and not _library_version(top)


_distributions = cache(packages_distributions)


@cache
def _library_version(top: str) -> str | None:
    spec = None if top in PROJECT else find_spec(top)
    if spec is None or top not in _distributions():
        return None
    # A plug-in installed in editable mode changes without a new version.
    location = spec.origin or next(iter(spec.submodule_search_locations or []), "")
    installed = {"site-packages", "dist-packages"} & set(Path(location).parts)
    return version(_distributions()[top][0]) if installed else None


def _defining_module(name: str) -> ModuleSpec | None:
    """The innermost Python file on a dotted path."""
    parts = name.split(".")
    # An editable install maps each package under wmdl_study to a folder of its own.
    depth = 2 if parts[0] == "wmdl_study" else 1
    spec = find_spec(".".join(parts[:depth]))
    for part in parts[depth:]:
        if spec is None or not spec.submodule_search_locations:
            break
        inner = PathFinder.find_spec(f"{spec.name}.{part}", list(spec.submodule_search_locations))
        if inner is None:
            break
        spec = inner
    return spec if spec and spec.origin and spec.origin.endswith(".py") else None


@cache
def _read(path: str, package: str) -> tuple[str, list[str]]:
    """A file's digest, and the dotted names that it imports anywhere."""
    tree = ast.parse(Path(path).read_bytes())
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imports += [f"{module}.{alias.name}" for alias in node.names]
        elif (
            isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            and ast.get_docstring(node) is not None
        ):
            del node.body[0]
    return digest(_canonical(tree)), imports


def _canonical(node: Any) -> Any:
    """Like `ast.dump`, but without the empty fields that each Python version adds."""
    if isinstance(node, ast.AST):
        fields = {key: _canonical(v) for key, v in ast.iter_fields(node) if v not in (None, [])}
        return [type(node).__name__, fields]
    return [_canonical(item) for item in node] if isinstance(node, list) else repr(node)
