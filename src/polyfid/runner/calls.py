"""One run of a ``Level``: a call of its function, wherever the executor puts it."""

import multiprocessing
import signal
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.columns import column_names
from polyfid.runner.level import Level
from polyfid.runner.record import Point, Record

_inherited: "Call"


@dataclass(frozen=True)
class Call:
    """A good run's outputs are its ``row``, with the ``names`` that the function gave and whether it is ``flat``.

    With ``apart``, the function is called in a fork of the process, which it may have killed before.
    """

    level: Level
    name: str
    recipe: str
    point: Point
    X: Array
    apart: bool = False

    def perform(self) -> Record:
        if self.apart and "fork" in multiprocessing.get_all_start_methods():
            try:
                # The call is inherited, since a lambda cannot be pickled.
                with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _inherit, (self,)) as fork:
                    record = fork.submit(_call_inherited).result()
            except BrokenProcessPool:
                return self.failed("it killed the process that called it")
            # Some libraries refuse to work in a fork, so only a call in the process itself can fail the run.
            if record.done:
                return record
        return self._call()

    def failed(self, reason: str, seconds: float | None = None) -> Record:
        return Record(self.recipe, self.point, finished=time.time(), seconds=seconds, reason=reason)

    def _call(self) -> Record:
        started = time.perf_counter()
        try:
            value = self.level(self.X)
        except (Exception, SystemExit) as error:  # A simulator may fail in any way.
            if _came_from_a_signal(error):
                raise
            return self.failed(f"it raised {type(error).__name__}: {error}", time.perf_counter() - started)
        seconds = time.perf_counter() - started
        try:
            row = np.array(value, dtype=float)
        except (TypeError, ValueError):
            raise PolyfidError(f"Level {self.name} returned a {type(value).__name__}, not numbers.") from None
        if not np.isfinite(row).any():
            return self.failed("it returned no finite number", seconds)
        outputs: dict[str, Any] = {
            "row": np.where(np.isfinite(row), row, np.nan).ravel(),
            "names": column_names(value) or ([value.name] if isinstance(getattr(value, "name", None), str) else []),
            "flat": row.ndim < 2 and row.size == 1,
        }
        return Record(self.recipe, self.point, finished=time.time(), seconds=seconds, outputs=outputs)


def _came_from_a_signal(error: BaseException) -> bool:
    """Whether this is the caller's own handler ending the program, as on SIGTERM, and not the function's ``exit``."""
    if not isinstance(error, SystemExit):
        return False
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def _inherit(call: Call) -> None:
    global _inherited
    _inherited = call


def _call_inherited() -> Record:
    return _inherited._call()
