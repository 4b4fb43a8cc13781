"""Where replicates run. A backend is a context that gives a `Pool`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor

from wmdl_study.experiments.config import StudyError

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
IDLE_SECONDS = 300  # long enough for the next job of a sweep to find the workers ready
CLUSTER_QUEUE = 500  # a long queue gives work to the workers that join late


@dataclass(frozen=True)
class Pool:
    """Workers that take a function and its argument."""

    submit: Callable[..., Future]
    capacity: int  # how many calls to have under way
    death: type[Exception]  # what a call raises when a worker was killed


@contextmanager
def local(n_jobs: int) -> Iterator[Pool]:
    """Processes on this machine, with one thread each.

    Even one job gets a process of its own, so that a crash there cannot end the study.
    """
    size = n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)
    under_way: set[Future] = set()

    def executor() -> Any:
        """The running executor, or a new one if a worker was killed."""
        return get_reusable_executor(
            size, timeout=IDLE_SECONDS, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD
        )

    def submit(*call: Any) -> Future:
        future = executor().submit(_call_from, os.getcwd(), sys.path, *call)
        under_way.add(future)
        future.add_done_callback(under_way.discard)
        return future

    try:
        yield Pool(submit, size, BrokenExecutor)
    finally:
        if not all(future.done() for future in under_way.copy()):
            executor().shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when the parent does, however it ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _call_from(folder: str, path: list[str], function: Callable[..., Any], argument: Any) -> Any:
    """A worker outlives a job, so each call brings the job's folder and import path."""
    os.chdir(folder)
    sys.path[:] = path
    return function(argument)


@contextmanager
def dask(n_jobs: int, address: str, timeout: float) -> Iterator[Pool]:
    """All workers of a running Dask scheduler; wait `timeout` seconds for the first."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise StudyError("backend=dask needs the package's `dask` extra.") from error

    with Client(address, timeout=timeout) as client:
        client.wait_for_workers(1, timeout=timeout)
        # Threads of one process would share the global random streams and the CPU clock.
        if any(threads > 1 for threads in client.nthreads().values()):
            raise StudyError("Start the Dask workers with `--nthreads 1`, and one process a core.")
        yield Pool(client.get_executor(pure=False).submit, CLUSTER_QUEUE, KilledWorker)
