"""Compiling kernels, and sharing the cores between them and LAPACK."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numba
from numba.core import event
from threadpoolctl import ThreadpoolController

# Everything but the licence to assume finite values, which the range checks rely on.
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}
_WORK_PER_THREAD = 2_000_000
THREADED_MATRIX_SIZE = 700
_divided = ContextVar("divided", default=False)
_limiting_blas = threading.RLock()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function`` on first use. It releases the GIL, and is cached on disk."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(function, **options)


class _FirstUseNotice(event.Listener):
    """Explains the wait, once. Numba reports no compilation when it finds the kernel in its cache."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.given and str(compilation.data["dispatcher"].py_func.__module__).startswith("polyfid."):
            self.given = True
            logging.getLogger("polyfid").warning("polyfid is compiling code on first use. This takes some seconds.")

    def on_end(self, compilation: event.Event) -> None:
        """Numba requires it."""


event.register("numba:compile", _FirstUseNotice())


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix=f"polyfid-{process_id}")


def over_rows(function: Callable[..., None], rows: int, work_per_row: int, *arguments: Any) -> None:
    """Call ``function(start, stop, *arguments)`` over all rows, on as many threads as the work pays for.

    Plain threads sleep when idle, where an OpenMP pool would spin against LAPACK's.
    """
    threads = min(numba.config.NUMBA_NUM_THREADS, rows * work_per_row // _WORK_PER_THREAD, rows)
    if threads < 2 or _divided.get():
        function(0, rows, *arguments)
        return

    def share(start: int, stop: int) -> None:
        """Work that is already divided keeps the cores busy, and must not wait for the pool that it runs in."""
        token = _divided.set(True)
        try:
            function(start, stop, *arguments)
        finally:
            _divided.reset(token)

    edges = [rows * part // threads for part in range(threads + 1)]
    pool = _pool(os.getpid())
    others = [pool.submit(share, edges[part], edges[part + 1]) for part in range(1, threads)]
    share(edges[0], edges[1])
    for other in others:
        other.result()


@cache
def _blas_pools() -> tuple[ThreadpoolController, ThreadpoolController]:
    """All of them, and the one that NumPy brings for itself."""
    import scipy.linalg  # noqa: F401  SciPy brings its own BLAS, which must be loaded to be found.

    pools = ThreadpoolController().select(user_api="blas")
    return pools, pools.select(filepath=[pool["filepath"] for pool in pools.info() if "numpy" in pool["filepath"]])


@contextmanager
def blas_threads_for(size: int) -> Iterator[None]:
    """One BLAS thread for matrices so small that more would only wait for each other.

    Larger ones get SciPy's threads alone: idle threads spin, and two pools that take turns are slower than one thread.
    """
    # The limit may hold for the whole process. A second thread would take it for the usual one, and restore it.
    if not _limiting_blas.acquire(blocking=False):
        yield
        return
    try:
        with _blas_pools()[size >= THREADED_MATRIX_SIZE].limit(limits=1):
            yield
    finally:
        _limiting_blas.release()
