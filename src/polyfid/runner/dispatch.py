"""Keeping the workers busy with a batch of runs, and recording each as it finishes."""

import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.job import was_killed
from polyfid.runner.ledger import Ledger, adopt_finished_runs, describe_failure
from polyfid.runner.record import Point, Record
from polyfid.runner.store import RunStore
from polyfid.runner.workers import Workers

# How often a wait ends, to notice workers that have joined.
_WAKE_SECONDS = 1.0
# Very short runs share a commit, which waits for the disk. Their receipts keep them safe meanwhile.
_COMMIT_SECONDS = 0.1


@dataclass(frozen=True)
class Progress:
    """How far a batch has come. ``total`` counts only the runs that have to be made."""

    done: int
    failed: int
    total: int
    seconds_left: float | None


class Dispatcher:
    """Runs batches of points. A point that has failed is tried again, once, if ``retry_failed`` is set or if its
    level has no good run at all, since the cause then most likely lay in the set-up.
    """

    def __init__(
        self, store: RunStore, workers: Workers, *, retry_failed: bool, progress: Callable[[Progress], None] | None
    ) -> None:
        self._store = store
        self._workers = workers
        self._retry_failed = retry_failed
        self._progress = progress
        self._tried: set[tuple[Ledger, str]] = set()
        self._killed_once: set[tuple[Ledger, str]] = set()
        self._failures: dict[Ledger, list[Record]] = {}

    def capacity(self) -> int:
        return self._workers.capacity()

    def run(self, batch: Sequence[tuple[Ledger, Point]]) -> list[Record]:
        """The record of each point, from the store or from a new run."""
        keys = [(ledger, fingerprint(point)) for ledger, point in batch]
        needed = {key: point for key, (_, point) in zip(keys, batch, strict=True) if self._needs_run(*key)}
        if needed:
            self._make([(ledger, point) for (ledger, _), point in needed.items()])
        return [ledger.runs[key] for ledger, key in keys]

    def _needs_run(self, ledger: Ledger, key: str) -> bool:
        if (record := ledger.runs.get(key)) is None:
            return True
        return not record.done and (ledger, key) not in self._tried and (self._retry_failed or not ledger.has_good_run)

    def _make(self, runs: list[tuple[Ledger, Point]]) -> None:
        self._waiting = deque(runs)
        self._left = Counter(ledger for ledger, _ in runs)
        self._running: dict[Future[Record], tuple[Ledger, Point]] = {}
        self._finished: SimpleQueue[Future[Record]] = SimpleQueue()
        self._counts: Counter[bool] = Counter()
        self._trouble: PolyfidError | None = None
        self._unsaved: list[Record] = []
        self._revised: list[Record] = []
        self._committed = 0.0
        try:
            self._submit()
            self._report(len(runs))
            while self._running:
                self._collect(_COMMIT_SECONDS if self._unsaved else _WAKE_SECONDS)
                # The next runs start first, so that the workers do not wait for the disk.
                self._submit()
                if not self._running or time.monotonic() - self._committed >= _COMMIT_SECONDS:
                    self._commit()
                self._report(len(runs))
        except BaseException:
            self._workers.stop(list(self._running), self._store.home)
            with suppress(PolyfidError):
                self._commit()
                adopt_finished_runs(self._store)
            raise
        if self._trouble:
            raise self._trouble

    def _commit(self) -> None:
        # Emptied first, so that an interruption cannot record a run twice.
        records, revised, self._unsaved, self._revised = self._unsaved, self._revised, [], []
        if records:
            self._store.add(records)
            self._store.revise(revised)
            self._committed = time.monotonic()

    def _in_doubt(self) -> list[Ledger]:
        """Levels whose first runs have all failed."""
        return [
            ledger
            for ledger, failures in self._failures.items()
            if not ledger.has_good_run and len(failures) >= ledger.simulator.settings.give_up_after
        ]

    def _submit(self) -> None:
        # Failures tend to come back sooner than results, so a level is given up only once none of its runs is out.
        for ledger in self._in_doubt():
            if all(level is not ledger for level, _ in self._running.values()):
                self._halt(all_failed(ledger, self._failures[ledger]))
        capacity = self._workers.capacity()
        while self._waiting and len(self._running) < capacity and not (self._trouble or self._in_doubt()):
            ledger, point = self._waiting.popleft()
            future = self._workers.submit(ledger.job(point))
            self._running[future] = ledger, point
            future.add_done_callback(self._finished.put)

    def _halt(self, trouble: PolyfidError) -> None:
        """Start no more runs, but let those in progress finish."""
        if self._trouble is None:
            self._trouble = trouble
            if self._running:
                cause = str(trouble).partition("\n")[0]
                warnings.warn(f"Stopping when the runs in progress have ended. {cause}", PolyfidWarning, stacklevel=1)

    def _collect(self, timeout: float) -> None:
        """Take in the runs that have finished, waiting a while for the first."""
        futures = []
        with suppress(Empty):
            futures.append(self._finished.get(timeout=timeout))
            while True:
                futures.append(self._finished.get_nowait())
        for future in futures:
            ledger, point = self._running.pop(future)
            if (record := self._result(future)) is None:
                continue
            key = ledger, record.point
            if was_killed(record) and key not in self._killed_once:
                self._killed_once.add(key)
                self._waiting.appendleft((ledger, point))
                continue
            self._revised += ledger.note([record])
            record = ledger.runs[key[1]]
            self._unsaved.append(record)
            if not record.done:
                self._failures.setdefault(ledger, []).append(record)
            self._tried.add(key)
            self._left[ledger] -= 1
            self._counts[record.done] += 1

    def _result(self, future: Future[Record]) -> Record | None:
        try:
            return future.result()
        except PolyfidError as error:
            self._halt(error)
        except Exception as error:  # Each executor has its own errors for a lost worker.
            self._halt(
                PolyfidError(
                    f"The executor lost a run ({type(error).__name__}: {error}). Recorded runs are safe. Check that "
                    "the workers are alive and have this version of polyfid, and run again."
                )
            )
        return None

    def _report(self, total: int) -> None:
        if self._progress is None:
            return
        means = [(ledger.mean_seconds, count) for ledger, count in self._left.items() if count]
        seconds = None
        if all(mean is not None for mean, _ in means):
            work = sum((mean or 0) * count for mean, count in means)
            seconds = work / max(1, min(self._workers.capacity(), self._left.total()))
        self._progress(Progress(self._counts[True], self._counts[False], total, seconds))


def all_failed(ledger: Ledger, failures: list[Record]) -> PolyfidError:
    return PolyfidError(
        f"Level {ledger.name}: the first {len(failures)} runs all failed, so the study has stopped. One of them:\n"
        f"{describe_failure(failures[0], ledger.store.home)}\n"
        "Put the cause right and run again. If so many failures are to be expected, raise give_up_after."
    )
