"""Time each method and command that users call, on inputs that grow tenfold in one way each."""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import wmdl
from wmdl_study.experiments.timing import RSS_UNIT, machine

FORMAT = 1
MEMORY = "peak memory in MB"
COVARIATES = "^x|kind"
WRITERS = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}


@dataclass(frozen=True)
class Shape:
    """A skewed, noisy outcome in confounded sources, with one category among the covariates."""

    rows: int = 30_000
    columns: int = 8
    sources: int = 5
    clusters: int = 0
    levels: int = 4

    def table(self) -> pd.DataFrame:
        rng, n = np.random.default_rng(0), self.rows
        X = rng.normal(size=(n, self.columns))
        arm = 1 * (rng.random(n) < expit(X[:, 1] / 2))
        table = pd.DataFrame(X).add_prefix("x").assign(arm=arm)
        table["y"] = rng.gamma(2, np.exp(np.tanh(X[:, 1]) + arm * (0.2 + 0.2 * (X[:, 0] > 0))))
        table["kind"] = pd.Series(rng.integers(self.levels, size=n)).map("k{}".format)
        table["site"] = np.arange(n) * self.sources // n
        return table.assign(cluster=np.arange(n) * self.clusters // n)


SHAPES = {
    "rows": {size: Shape(rows=size) for size in (3_000, 100_000, 1_000_000)},
    "columns": {size: Shape(columns=size) for size in (20, 200)},
    "sources": {size: Shape(sources=size) for size in (50, 500)},
    "clusters": {size: Shape(clusters=size) for size in (500, 5_000)},
    "levels": {size: Shape(levels=size) for size in (100, 1_000)},
}
FILE_ROWS = (3_000, 30_000)


def calls(shape: Shape, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    """The calls in order. The first that needs the sequential fits pays for them."""
    table, model, path = shape.table(), wmdl.WMDL(0, random_state=0), folder / "model.wmdl"
    X, groups = table.filter(regex=COVARIATES), table["cluster"] if shape.clusters else None
    roles = {"treatment": table["arm"], "source": table["site"], "groups": groups}
    yield "fit", partial(model.fit, X, table["y"], **roles)
    arguments: dict[str, list[Any]] = {
        "predict": [X],
        "predict_interval": [X],
        "group_effects": ["x0"],
        "effect_curve": ["x0"],
        "save": [path],
    }
    for name in (
        *arguments,
        *("average_effect", "arm_means", "source_effects", "between_sources", "compare_fusion"),
        *("test_homogeneity", "best_linear_projection", "test_variation", "importance"),
        *("calibration", "targeting_curve", "policy", "balance", "sensitivity", "diagnostics"),
    ):
        yield name, partial(getattr(model, name), *arguments.get(name, []))
    yield "policy, as a tree", partial(model.policy, budget=0.3, depth=2)
    yield "load and predict", lambda: wmdl.load(path).predict(X)


def seconds(call: Callable[[], object]) -> float:
    """The wall time of a call; NaN if the data cannot answer it."""
    start = time.perf_counter()
    try:
        call()
    except wmdl.NotEstimableError:
        return np.nan
    return time.perf_counter() - start


def measure_library(shape: Shape) -> dict[str, float]:
    """Each call's time, and the process's peak memory with its imports and data."""
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        planned = list(calls(shape, Path(folder)))
        with threadpool_limits(1):
            times = {name: seconds(call) for name, call in planned}
    return times | {MEMORY: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT / 1e6}


def measure_commands(rows: int) -> dict[str, float]:
    """Each command's time, with the start of Python."""
    table, programs = Shape(rows).table(), Path(sys.executable).parent
    covariates = ",".join(table.filter(regex=COVARIATES))
    roles = f"--outcome y --treatment arm --source site --covariates {covariates}"
    commands = {
        **{f"wmdl fit, {kind}": f"wmdl fit data.{kind} {roles} --out {kind}" for kind in WRITERS},
        "wmdl predict": "wmdl predict csv/model.wmdl data.csv --out effects.csv",
        "a sweep of 4 fits": f"wmdl-study -m scenario=I,II n={rows} methods=[WMDL+] replicates=2 "
        "n_jobs=1 output_dir=sweep",
        "import wmdl": "python -c __import__('wmdl')",
        "from wmdl import WMDL": "python -c __import__('wmdl').WMDL",
    }
    with TemporaryDirectory() as folder:
        for kind, writer in WRITERS.items():
            getattr(table, writer)(Path(folder) / f"data.{kind}", index=False)

        def run(program: str, *arguments: str) -> None:
            line = [str(programs / program), *arguments]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)

        return {name: seconds(partial(run, *line.split())) for name, line in commands.items()}


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write interfaces.csv")
    folder, records = parser.parse_args().folder, []
    jobs: dict[tuple[str, int], Callable[[], dict[str, float]]] = {
        (grows, size): partial(measure_library, shape)
        for grows, shapes in SHAPES.items()
        for size, shape in shapes.items()
    }
    jobs |= {("file rows", rows): partial(measure_commands, rows) for rows in FILE_ROWS}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for (grows, size), job in tqdm(jobs.items(), unit="case"):
            records += [(grows, size, *item) for item in fresh.submit(job).result().items()]
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(records, columns=["grows", "size", "call", "value"])
    table = table.assign(**machine(), format=FORMAT)
    table.to_csv(folder / "interfaces.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
