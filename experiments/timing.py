"""Measure the time, peak memory and error of fit and predict, each in a fresh process."""

import argparse
import os
import platform
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from wmdl_study.experiments.contract import Method, Task
from wmdl_study.experiments.methods.bayesian_trees import BCF
from wmdl_study.experiments.methods.econml_defaults import DefaultDML
from wmdl_study.experiments.methods.rivals_extra import require_econml, require_stochtree
from wmdl_study.scenarios.base import Data
from wmdl_study.scenarios.paper import Paper

FORMAT = 1
RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss, in bytes

Fit = Callable[[Data, np.ndarray], np.ndarray]  # training data and X_test, to tau


@dataclass(frozen=True)
class Size:
    """The paper's homogeneous Scenario I. Covariates beyond its four are noise."""

    rows: int
    sources: int = 10
    covariates: int = 4


def wmdl(threads: int) -> Fit:
    from wmdl import WMDL

    def fit(data: Data, X_test: np.ndarray) -> np.ndarray:
        model = WMDL(data.target, n_jobs=threads, random_state=0)
        model.fit(data.X, data.y, treatment=data.treatment, source=data.source)
        return model.predict(X_test)

    return fit


def causal_forest(threads: int) -> Fit:
    from econml.dml import CausalForestDML

    return _econml(CausalForestDML, threads, n_estimators=200, n_jobs=threads)


def non_param(threads: int) -> Fit:
    from econml.dml import NonParamDML
    from lightgbm import LGBMRegressor

    return _econml(NonParamDML, threads, model_final=LGBMRegressor(n_jobs=threads, verbose=-1))


def _econml(estimator: type, threads: int, **settings: Any) -> Fit:
    """LightGBM's defaults and one column for the source: quicker than the benchmark's peers."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    def fit(data: Data, X_test: np.ndarray) -> np.ndarray:
        model = estimator(
            model_y=LGBMRegressor(n_jobs=threads, verbose=-1),
            model_t=LGBMClassifier(n_jobs=threads, verbose=-1),
            discrete_treatment=True,
            cv=5,
            random_state=0,
            **settings,
        )
        model.fit(data.y, data.treatment, X=data.X, W=data.source[:, None], inference=None)
        return model.effect(X_test)

    return fit


def default_causal_forest(threads: int) -> Fit:
    return _default_econml("CausalForestDML", n_jobs=threads)


def default_linear(threads: int) -> Fit:
    return _default_econml("LinearDML")


def _default_econml(estimator: str, **settings: Any) -> Fit:
    import_module("econml.dml")  # before the clock starts
    return _rival(DefaultDML(estimator, settings))


def bcf(threads: int) -> Fit:
    import_module("stochtree")
    return _rival(BCF())


def _rival(method: Method) -> Fit:
    """A method just as the benchmark runs it."""
    return lambda data, X_test: 2 * method(Task(data, X_test, "homogeneous", seed=0)).delta


METHODS = {
    "WMDL+": wmdl,
    "CausalForestDML": causal_forest,
    "NonParamDML": non_param,
    "CausalForestDML-default": default_causal_forest,
    "LinearDML-default": default_linear,
    "BCF": bcf,
}


def plan(rows: int) -> dict[str, tuple[Size, list[tuple[str, int]]]]:
    """Each case's data, and the methods to run on it with their numbers of threads."""
    base, ours = Size(rows), ("WMDL+", 1)
    # These grow full random forests, which is too slow for the largest case.
    defaults = [("CausalForestDML-default", 1), ("LinearDML-default", 1)]
    return {
        "small": (Size(3000), 3 * [ours, ("CausalForestDML", 1), *defaults, ("BCF", 1)]),
        "base": (base, [ours, ("NonParamDML", 1), defaults[1]]),
        "sources": (replace(base, sources=100), [ours]),
        "covariates": (replace(base, covariates=40), [ours]),
        "rows": (replace(base, rows=10 * rows), [ours, ("WMDL+", 2), ("NonParamDML", 1)]),
    }


def generate(size: Size, path: Path) -> None:
    """Save training data, test covariates and their true delta."""
    design, rng = np.random.default_rng(0).spawn(2)
    sample = Paper(n_sources=size.sources).sample(size.rows, 1000, "homogeneous", design, rng)
    X, X_test = (
        np.hstack([X, rng.uniform(-1, 1, (len(X), size.covariates - X.shape[1]))])
        for X in (sample.data.X, sample.X_test)
    )
    joblib.dump((replace(sample.data, X=X), X_test, sample.truth.delta), path)


def measure(method: str, threads: int, path: Path) -> tuple[dict[str, float], np.ndarray]:
    """Time fit and predict. The peak memory is the process's, with its imports and data."""
    fit = METHODS[method](threads)
    data, X_test, delta = joblib.load(path)
    with threadpool_limits(threads):
        wall, cpu = time.perf_counter(), time.process_time()
        tau = fit(data, X_test)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT / 1e6
    mse = np.mean((tau / 2 - delta) ** 2)
    return {"seconds": wall, "cpu_seconds": cpu, "peak_mb": peak, "mse": mse}, tau


def machine() -> dict[str, Any]:
    """The hardware and the versions."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    libraries = ("wmdl", "econml", "stochtree", "lightgbm", "scikit-learn", "numpy")
    return {
        "processor": next(names, platform.machine()),
        "cores": joblib.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9),
        "software": f"{platform.system()}, Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in libraries),
    }


def run(cases: dict[str, tuple[Size, list[tuple[str, int]]]]) -> pd.DataFrame:
    """One row a measurement. `difference` is from the method's first predictions in that case."""
    rows = []
    # A child inherits its parent's peak memory, so the parent never holds the data.
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        path = Path(scratch) / "data.joblib"
        for case, (size, runs) in tqdm(cases.items(), unit="case"):
            fresh.submit(generate, size, path).result()
            first: dict[str, np.ndarray] = {}
            for method, threads in runs:
                measured, tau = fresh.submit(measure, method, threads, path).result()
                measured["difference"] = np.abs(tau - first.setdefault(method, tau)).max()
                rows.append(
                    {"case": case, **asdict(size), "method": method, "threads": threads, **measured}
                )
    return pd.DataFrame(rows).assign(**machine(), format=FORMAT)


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write timing.csv")
    parser.add_argument("--rows", type=int, default=100_000, help="a tenth of the largest case")
    arguments = parser.parse_args()
    if arguments.rows < 1000:
        parser.error(f"--rows must be at least 1000, to fill 100 sources; got {arguments.rows}")
    try:
        require_econml()
        require_stochtree()
    except ModuleNotFoundError as error:
        parser.error(str(error))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    table = run(plan(arguments.rows))
    table.to_csv(arguments.folder / "timing.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
