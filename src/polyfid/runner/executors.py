"""Executors that the standard library lacks."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any


class InPlace(Executor):
    """Makes each call at once, in the caller's thread."""

    _max_workers = 1

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except BaseException as error:  # As in a thread pool, the future raises it again.
            future.set_exception(error)
        return future


def pool_class(executor: Executor) -> type | None:
    """The standard library's process pool, or joblib's copy of it, if ``executor`` is one."""
    return next((kind for kind in type(executor).__mro__ if kind.__name__ == "ProcessPoolExecutor"), None)


class LastingPool(Executor):
    """The caller's process pool until a death breaks it for good, and then pools like it, of one process each.

    A later death then touches no other run, and shows which one caused it.
    """

    def __init__(self, pool: Executor) -> None:
        self._given: Any = pool
        self._idle: list[Executor] = []
        self._made: list[Executor] = []

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        if not self._made:
            with suppress(BrokenProcessPool):
                return self._given.submit(function, *arguments, **keywords)
        while True:
            pool = self._idle.pop() if self._idle else self._new_pool()
            try:
                future = pool.submit(function, *arguments, **keywords)
            except BrokenProcessPool:
                self._made.remove(pool)
            else:
                future.add_done_callback(lambda _, pool=pool: self._idle.append(pool))  # type: ignore[misc]
                return future

    def _new_pool(self) -> Executor:
        # A pool has no public way to tell how it was set up.
        kept = {
            name: f"_{name}" for name in ("mp_context", "context", "initializer", "initargs", "max_tasks_per_child")
        }
        options = {name: getattr(self._given, key) for name, key in kept.items() if hasattr(self._given, key)}
        self._made.append(pool_class(self._given)(1, **options))  # type: ignore[misc]
        return self._made[-1]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """The caller's own pool is left to the caller."""
        for pool in self._made:
            pool.shutdown(wait)
