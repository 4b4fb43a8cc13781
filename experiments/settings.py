"""Swept settings: the config under any values of them, and their values where none is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, cast

from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from wmdl_study.experiments.catalogue import Catalogue
from wmdl_study.experiments.config import Config, StudyError, check_count
from wmdl_study.experiments.grid import STREAM_SETTINGS, changes_methods, is_setting
from wmdl_study.experiments.hashing import digest


def setting_key(override: str) -> str | None:
    """The setting to which one of Hydra's overrides gives a value, if any."""
    key, _, value = override.lstrip("+").partition("=")
    merges_into_learner = key == "learner" and value.startswith("{")
    return key if is_setting(key) and not merges_into_learner else None


class Settings:
    """A command's config without its settings, to which those of any cell can be applied.

    Parameters
    ----------
    compose : callable
        Composes the config and its `hydra` node, given further overrides.
    folders : sequence
        Hydra's search path.
    """

    def __init__(
        self, compose: Callable[[list[str]], DictConfig], folders: Sequence[Traversable]
    ) -> None:
        self._compose = compose
        self._folders = folders
        self._composed: dict[str | None, DictConfig] = {}
        self._learners: dict[str | None, str] = {}
        self._catalogues: dict[str, Catalogue] = {}

    def catalogue(self, settings: Mapping[str, Any]) -> Catalogue:
        """The scenarios and methods under these settings."""
        key = digest(settings)
        if key not in self._catalogues:
            composed = self._with_learner(settings.get("learner")).copy()
            for name in sorted(settings.keys() - {"learner"}):
                OmegaConf.update(composed, name, settings[name], force_add=True)
            config = cast(Config, OmegaConf.to_object(composed))
            check_count("n_test", config.n_test)
            if config.draws is not None:
                check_count("draws", config.draws)
            self._catalogues[key] = Catalogue(config, self._folders)
        return self._catalogues[key]

    def completed(self, settings: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
        """Add the values that `keys` and the random streams have under these settings.

        An argument that no config file sets has no known value, and is left out.
        """
        catalogue = self.catalogue(settings)
        values = {key: getattr(catalogue.config, key) for key in STREAM_SETTINGS}
        for key in filter(changes_methods, keys):
            group, *path = key.split(".")
            try:
                if key == "learner":
                    value: Any = self._learners[settings.get("learner")]
                elif group == "learner":
                    value = catalogue.config.learner
                else:
                    value = catalogue.method(path.pop(0))
                for part in path:
                    value = value[part]
            except StudyError, KeyError, TypeError:
                continue
            values[key] = value
        return dict(sorted({**settings, **values}.items()))

    def _with_learner(self, name: str | None) -> DictConfig:
        if name not in self._composed:
            try:
                composed = self._compose([] if name is None else [f"learner={name}"])
            except HydraException as error:
                raise StudyError(str(error).partition("Config search path")[0].strip()) from error
            self._learners[name] = composed.hydra.runtime.choices["learner"]
            self._composed[name] = _without_hydra(composed)
        return self._composed[name]


def _without_hydra(composed: DictConfig) -> DictConfig:
    OmegaConf.set_struct(composed, False)
    del composed["hydra"]
    OmegaConf.set_struct(composed, True)
    return composed
