"""A sign of life from work that turns out to take long."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_PATIENCE = 2.0  # seconds


@dataclass
class _Work:
    start: float
    due: float = _PATIENCE
    steps: list[str] = field(default_factory=list)


_work: ContextVar[_Work | None] = ContextVar("work", default=None)


@contextmanager
def step(name: str) -> Iterator[None]:
    """A named part of the work. The outermost step starts the clock."""
    work = _work.get() or _Work(time.monotonic())
    token = _work.set(work)
    work.steps.append(name)
    try:
        tick()
        yield
    finally:
        work.steps.pop()
        _work.reset(token)


def tick() -> None:
    """Say where the work is, if that is due. The lines grow rarer as it goes on."""
    if (work := _work.get()) is not None and (elapsed := time.monotonic() - work.start) > work.due:
        work.due = elapsed + max(_PATIENCE, elapsed / 2)
        where = ", ".join(filter(None, work.steps))
        logging.getLogger("polyfid").warning("polyfid is %s (%.0f s so far).", where, elapsed)
