"""The `wmdl-exhibits` command: tables, figures and findings from the CSVs, with no refitting."""

import argparse
import logging
import shutil
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from wmdl_study.experiments.app import plain_errors
from wmdl_study.experiments.config import StudyError
from wmdl_study.experiments.grid import is_setting
from wmdl_study.experiments.index import write_index
from wmdl_study.experiments.pages import TERMS, write_page
from wmdl_study.experiments.results import Results, read_results
from wmdl_study.experiments.store import Store

OVERVIEW = "wmdl_study.scripts.overview"
DATA_FILES = ("replicates.csv", "summary.csv", "run.json")


def draw_exhibits(folder: Path, script: str | None = None) -> None:
    """Run the folder's script, a module with `TITLE` and `draw(results) -> Markdown`.

    The rows of a run that is unfinished or still going are published first.
    """
    store = Store(folder)
    with store.lock, TemporaryDirectory() as scratch:
        store.publish()
        results = read_results(folder)
        module = _import_script(script or _script_of(results))
        # It draws on a copy, so that its files are known before any of them replaces another.
        for name in DATA_FILES:
            shutil.copy(folder / name, scratch)
        copy = replace(results, folder=Path(scratch))
        body = module.draw(copy).strip() if results.summary["replicates"].any() else ""
        drawn = {
            path.relative_to(scratch).as_posix(): path
            for path in sorted(Path(scratch).rglob("*"))
            if path.is_file() and path.name not in DATA_FILES
        }
        write_page(folder, f"# {module.TITLE}\n\n{body}\n\n{_footer(results)}\n", drawn)


def _script_of(results: Results) -> str:
    script = results.run["config"]["exhibits"]
    # The package's other exhibits each know one design, and would pool the values of a setting.
    is_ours = script.startswith("wmdl_study.scripts.")
    return OVERVIEW if is_ours and any(map(is_setting, results.cell_columns)) else script


def _import_script(script: str) -> ModuleType:
    try:
        return import_module(script)
    except ModuleNotFoundError as error:
        raise StudyError(f"Cannot import the exhibit script {script}: {error}.") from error


def _footer(results: Results) -> str:
    summary = results.summary
    counts = summary["replicates"] + summary["failed"]
    replicates = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    seconds = results.replicates.drop_duplicates(["fingerprint", "replicate"])["seconds"].sum()
    return (
        f"{TERMS} A cell is one setting of the simulation, and a replicate is one data set from "
        f"it.\n\nReplicates for each cell and method: {replicates}. "
        f"{summary['failed'].sum():,} of {counts.sum():,} fits failed, and all took "
        f"{seconds / 60:.1f} CPU minutes. "
        "Data: [summary.csv](summary.csv), [replicates.csv](replicates.csv). "
        "Settings and versions: [run.json](run.json)."
    )


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(prog="wmdl-exhibits", description=__doc__)
    parser.add_argument("folder", type=Path, help="an output_dir, or a folder of them to index")
    parser.add_argument("--script", help="the module to draw with (default: the experiment's)")
    parser.add_argument("--config-dir", help="the folder that holds a script of your own")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wmdl_study").setLevel(logging.INFO)
    if arguments.config_dir:
        sys.path.append(arguments.config_dir)
    root = arguments.folder.expanduser()
    with plain_errors():
        if (root / "run.json").exists() or (root / "checkpoints/manifest.json").exists():
            draw_exhibits(root, arguments.script)
        elif runs := sorted(root.glob("*/run.json")):
            for run in runs:
                draw_exhibits(run.parent, arguments.script)
            write_index(root)
        else:
            raise StudyError(f"{root} holds no results: no run.json in it or one level below.")
