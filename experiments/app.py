"""The `wmdl-study` command."""

import logging
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from wmdl_study.experiments.config import Config, StudyError, check_config

if TYPE_CHECKING:
    from wmdl_study.experiments.runner import Run

log = logging.getLogger(__name__)

# Plug-ins may name any class, so there is no whitelist to give. Hydra's blacklist still applies.
warnings.filterwarnings("ignore", r"(?s).*no\s+_execution_whitelist_")
ConfigStore.instance().store(name="schema", node=Config)
OmegaConf.register_resolver("expanduser", os.path.expanduser, replace=True)

_USER_ERRORS = (StudyError, OmegaConfBaseException, OSError)

# The jobs of a sweep in this process leave their table, drawing and exit status to the end.
_tables: dict[Path, str] = {}
_to_draw: set[Path] = set()
_failures: list[str] = []


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with the message alone for a fault that is the user's to mend."""
    try:
        yield
    except _USER_ERRORS as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)


def _check_script(name: str) -> None:
    """Refuse an exhibit module that does not exist, without the cost of importing it."""
    with suppress(ImportError, ValueError):
        if find_spec(name):
            return
    raise StudyError(f"There is no exhibit module {name!r}.")


@hydra.main(config_path="pkg://wmdl_study.conf", config_name="config")
def _job(composed: DictConfig) -> None:
    """Run one job. Its failure is told at the end, so that it stops no other job of a sweep."""
    launcher = HydraConfig.get().runtime.choices["hydra/launcher"]
    try:
        # Under hydra.job.chdir too, the paths in a config are relative to where it was typed.
        with chdir(HydraConfig.get().runtime.cwd):
            _run(composed, launcher)
    except _USER_ERRORS as error:
        _failures.append(str(error))
    if launcher != "basic":
        _finish()  # Hydra keeps any error until all jobs have ended.


def _run(composed: DictConfig, launcher: str) -> None:
    config = cast(Config, OmegaConf.to_object(composed))
    check_config(config)
    is_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
    if not is_sweep:
        _refuse_unused_sweep_settings(launcher)
    if launcher in ("joblib", "submitit_local") and config.n_jobs < 0:
        config.n_jobs = 1  # the launcher's jobs already fill this machine

    run = _plan(config, composed)
    if config.plot:
        _check_script(config.exhibits)
    if not is_sweep:
        run.refuse_if_impossible()
    folder = Path(config.output_dir).expanduser()
    results, failed = run.execute(folder, own_rows_only=launcher != "basic")
    if results:
        fusion, scenario, n, *others = results.cell_columns
        varied = [name for name in others if results.summary[name].nunique(dropna=False) > 1]
        shown = [fusion, scenario, n, *varied, "method", "replicates", "failed"]
        shown += ["mse_mean", "mse_mcse"]
        table = results.summary[shown].to_string(index=False, max_rows=40, float_format="%.4g")
        _tables[folder.absolute()] = table
        if config.plot:
            _to_draw.add(folder.absolute())
    if failed:
        quoted = shlex.quote(str(folder))
        _failures.append(f"{failed} rows failed. For a traceback: wmdl-replay {quoted} --failed")


def _plan(config: Config, composed: DictConfig) -> Run:
    """Turn the grid and the command line into cells."""
    # Imported late, so that --help and a misspelt key answer quickly.
    from wmdl_study.experiments.grid import is_setting, plan_cells
    from wmdl_study.experiments.runner import Run
    from wmdl_study.experiments.settings import Settings, setting_key

    hydra_config = HydraConfig.get()
    overrides, choices = list(hydra_config.overrides.task), hydra_config.runtime.choices
    others = [*hydra_config.overrides.hydra, *(t for t in overrides if not setting_key(t))]
    settings = Settings(
        lambda more: hydra.compose("config", others + more, return_hydra_config=True),
        _config_folders(),
    )
    named = {}
    for key in filter(None, map(setting_key, overrides)):
        value = choices[key] if key == "learner" else OmegaConf.select(composed, key)
        is_nested = OmegaConf.is_config(value)
        named[key] = OmegaConf.to_container(value, resolve=True) if is_nested else value

    overridden = [text.lstrip("+").partition("=")[0] for text in overrides]
    scenario = choices["scenario"]
    defaults = settings.catalogue({}).scenario(scenario, {}) if scenario else {}
    parameters = {
        key: value
        for key, value in config.scenario.items()
        if key != "base" and (f"scenario.{key}" in overridden or value != defaults.get(key))
    }
    for key in filter(is_setting, parameters):
        raise StudyError(f"The scenario parameter {key!r} has the name of a setting.")
    return Run(config, plan_cells(config, scenario, parameters | named), named, settings)


def _refuse_unused_sweep_settings(launcher: str) -> None:
    """Hydra ignores its launcher and sweeper in a single run."""
    if launcher != "basic" or HydraConfig.get().sweeper.get("params"):
        raise StudyError(
            "The config sets hydra/launcher or hydra.sweeper.params, which only a sweep uses. "
            "Add -m."
        )


def _config_folders() -> list[Traversable]:
    """Hydra's search path, the user's folders first. Python modules in those become importable."""
    sources = HydraConfig.get().runtime.config_sources
    own = [source.path for source in sources if source.schema == "file"]
    sys.path += [path for path in own if path not in sys.path]
    return [*map(Path, own), files("wmdl_study.conf")]


def _finish() -> None:
    """Show the summary, draw the exhibits, and raise if a job failed."""
    failures = list(dict.fromkeys(_failures))
    _failures.clear()
    while _tables:
        log.info("%s", _tables.popitem()[1])
    while _to_draw:
        from wmdl_study.experiments.exhibits import draw_exhibits

        draw_exhibits(_to_draw.pop())
    if failures:
        raise StudyError("\n".join(failures))


def _for_hydra(argument: str) -> str:
    """Spell two kinds of override as Hydra needs them."""
    # Hydra cannot tell whether a swept scenario has a key. Building the scenario checks it.
    argument = re.sub(r"^\+?(?=scenario\.\w+=)", "++", argument)
    # Its grammar takes a tilde only within quotes.
    return re.sub(r"^([\w.+]+)=(~[^,']*)$", r"\1='\2'", argument)


def main() -> None:
    """Run the command line."""
    sys.argv = list(map(_for_hydra, sys.argv))
    # Hydra then raises errors, in place of printing a job's traceback even for a user's slip.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with plain_errors():
        try:
            _job()
        except CompactHydraException as error:
            cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else ""
            raise StudyError(f"{error}\n{cause}".strip()) from error
        _finish()
