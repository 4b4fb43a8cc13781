"""Scenarios, methods and metrics by name: their YAML files, and a config's variants."""

from collections.abc import Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, cast

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import OmegaConf

from wmdl_study.experiments.config import Config, StudyError, check_choice

Spec = dict[str, Any]  # a resolved config with a `_target_`


class Catalogue:
    """Look names up in the config folders; of two files with one name, the first folder's wins."""

    def __init__(self, config: Config, folders: Sequence[Traversable]) -> None:
        self.config = config
        self._files = {
            group: {
                file.name.removesuffix(".yaml"): file
                for folder in reversed(folders)
                if (folder / group).is_dir()
                for file in (folder / group).iterdir()
                if file.name.endswith(".yaml")
            }
            for group in ("scenario", "estimator", "metric")
        }

    def scenario(self, name: str, parameters: Mapping[str, Any]) -> Spec:
        """The scenario's spec, with these parameters changed."""
        return self._unfold("scenario", name, {}) | dict(parameters)

    def method(self, name: str) -> Spec:
        """The method's spec: its file, changed by its entry under `estimators`."""
        return self._unfold("estimator", name, self.config.estimators)

    def metric(self, name: str) -> Spec:
        """The metric's spec."""
        return self._unfold("metric", name, {})

    def check_mentions(self) -> None:
        """Refuse a misspelt name under `estimators` or `only`, which would else do nothing."""
        names = [*self.config.estimators]
        for block in self.config.grid:
            only = block.get("only", [])
            names += only if isinstance(only, list) else [only]
        for name in names:
            self.method(name)

    def _unfold(
        self, group: str, name: str, variants: Mapping[str, Any], chain: tuple[str, ...] = ()
    ) -> Spec:
        """Merge a definition over the one that its `base` key names."""
        if name in chain:
            raise StudyError(f"The {group} {name!r} is its own base: {' > '.join(chain)}.")
        files = self._files[group]
        check_choice(group, name, {*files, *variants})
        spec = self._read(files[name]) if name in files else {}
        spec = _merge(spec, variants.get(name) or {})
        if base := spec.pop("base", None):
            spec = _merge(self._unfold(group, base, variants, (*chain, name)), spec)
        if "_target_" not in spec:
            raise StudyError(f"The {group} {name!r} is misspelt, or lacks a `_target_` or `base`.")
        return spec

    def _read(self, file: Traversable) -> Spec:
        spec = OmegaConf.create(file.read_text("utf-8"))
        root = OmegaConf.create({"learner": self.config.learner, "spec": spec})
        return cast(Spec, OmegaConf.to_container(root.spec, resolve=True, throw_on_missing=True))


def _merge(base: Any, changes: Any) -> Any:
    """Merge nested configs; one with another `_target_` keeps none of the old arguments."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if "_target_" in base and changes.get("_target_", base["_target_"]) != base["_target_"]:
        return dict(changes)
    return base | {key: _merge(base.get(key), value) for key, value in changes.items()}


def build(name: str, spec: Spec) -> Any:
    """Instantiate a spec; a misspelt argument is reported under `name`."""
    try:
        return instantiate(spec, _convert_="all")
    except (InstantiationException, ImportError, TypeError, ValueError) as error:
        raise StudyError(f"Cannot set up {name}: {error.__cause__ or error}") from error
