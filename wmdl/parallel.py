"""Threads whose number never changes a result."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

MIN_ROWS_FOR_THREADS = 20_000  # Below this, threads mostly wait for the interpreter lock.
_thread_pools = cache(ThreadpoolController)


def threads_for(n_rows: int, n_jobs: int | None) -> int:
    """How many threads to use on this many rows."""
    return int(effective_n_jobs(n_jobs)) if n_rows >= MIN_ROWS_FOR_THREADS else 1


def in_threads[T](work: Callable[[Any], T], items: Iterable[Any], n_jobs: int) -> list[T]:
    """Map `work` over `items`; NumPy and LightGBM release the interpreter lock."""
    if n_jobs == 1:
        return [work(item) for item in items]
    results: list[T] = Parallel(n_jobs, require="sharedmem")(map(delayed(work), items))
    return results


def one_blas_thread() -> AbstractContextManager[Any]:
    """Our matrices are small, and sums must not depend on the number of cores."""
    context: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return context
