"""Keeping the workers busy with a batch of runs, and recording each as it finishes."""

import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from polyfid.errors import PolyfidError, PolyfidWarning
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.job import Job, was_killed
from polyfid.runner.ledger import BaseLedger, adopt_finished_runs
from polyfid.runner.record import Point, Record
from polyfid.runner.store import RunStore
from polyfid.runner.workers import Postponed, WorkerLost, Workers

# How often a wait ends, to notice workers that have joined.
_WAKE_SECONDS = 1.0
# Very short runs share a commit, which waits for the disk. Their receipts keep them safe meanwhile.
_COMMIT_SECONDS = 0.1
_KILLED_ITS_WORKER = "its worker died each time that it was made: from a crash, for lack of memory, or at a wall time"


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

    A run whose worker dies is made again, and fails only if that happens with no other run to blame. ``folders`` is
    where the runs have their folders, if they have any.
    """

    def __init__(
        self,
        store: RunStore,
        workers: Workers,
        folders: Path | None = None,
        *,
        retry_failed: bool = False,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._store = store
        self._workers = workers
        self._folders = folders
        self._retry_failed = retry_failed
        self._progress = progress
        self._tried: set[tuple[BaseLedger, str]] = set()
        self._killed_once: set[tuple[BaseLedger, str]] = set()
        self._lost_once: set[tuple[BaseLedger, str]] = set()
        self._failures: dict[BaseLedger, list[Record]] = {}

    def capacity(self) -> int:
        return self._workers.capacity()

    def run(self, batch: Sequence[tuple[BaseLedger, Point]]) -> list[Record]:
        """The record of each point, from the store or from a new run."""
        keys = [(ledger, fingerprint(point)) for ledger, point in batch]
        needed = {key: point for key, (_, point) in zip(keys, batch, strict=True) if self._needs_run(*key)}
        if needed:
            self._make([(ledger, point) for (ledger, _), point in needed.items()])
        return [ledger.runs[key] for ledger, key in keys]

    def _needs_run(self, ledger: BaseLedger, key: str) -> bool:
        if (record := ledger.runs.get(key)) is None:
            return True
        return not record.done and (ledger, key) not in self._tried and (self._retry_failed or not ledger.has_good_run)

    def _make(self, runs: list[tuple[BaseLedger, Point]]) -> None:
        self._waiting = deque(runs)
        self._left = Counter(ledger for ledger, _ in runs)
        self._running: dict[Future[Record], tuple[BaseLedger, Point, Job]] = {}
        self._suspects: list[tuple[BaseLedger, Point]] = []
        self._alone: Future[Record] | None = None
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
            self._workers.stop(list(self._running), self._folders)
            with suppress(PolyfidError):
                self._commit()
                if self._folders:
                    adopt_finished_runs(self._store)
            raise
        if self._trouble:
            raise self._trouble
        for ledger in self._left:
            ledger.all_recorded()

    def _commit(self) -> None:
        # Emptied first, so that an interruption cannot record a run twice.
        records, revised, self._unsaved, self._revised = self._unsaved, self._revised, [], []
        if records:
            self._store.add(records)
            self._store.revise(revised)
            self._committed = time.monotonic()

    def _in_doubt(self) -> list[BaseLedger]:
        """Levels whose first runs have all failed."""
        return [
            ledger
            for ledger, failures in self._failures.items()
            if not ledger.has_good_run and len(failures) >= ledger.give_up_after
        ]

    def _submit(self) -> None:
        # Failures tend to come back sooner than results, so a level is given up only once none of its runs is out.
        for ledger in self._in_doubt():
            if all(level is not ledger for level, *_ in self._running.values()):
                self._halt(all_failed(ledger, self._failures[ledger]))
        capacity = self._workers.capacity()
        if self._trouble or self._in_doubt() or self._alone in self._running:
            return
        while self._waiting and len(self._running) < capacity and not (self._suspects or self._trouble):
            self._start(*self._waiting.popleft())
        if self._suspects and not self._running:
            self._alone = self._start(*self._suspects.pop())

    def _start(self, ledger: BaseLedger, point: Point) -> Future[Record] | None:
        try:
            job = ledger.job(point)
        except PolyfidError as error:
            self._halt(error)
            return None
        future = self._workers.submit(job)
        self._running[future] = ledger, point, job
        future.add_done_callback(partial(ledger.ended, point))
        future.add_done_callback(self._finished.put)
        return future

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
            ledger, point, job = self._running.pop(future)
            if (record := self._result(future, ledger, point, job)) is None:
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

    def _result(self, future: Future[Record], ledger: BaseLedger, point: Point, job: Job) -> Record | None:
        try:
            return self._workers.result(future)
        except Postponed:
            self._waiting.appendleft((ledger, point))
        except WorkerLost as loss:
            if (key := (ledger, fingerprint(point))) not in self._lost_once:
                self._lost_once.add(key)
                self._waiting.appendleft((ledger, point))
            elif loss.shared and future is not self._alone:
                self._suspects.append((ledger, point))
            else:
                return job.failed(_KILLED_ITS_WORKER)
        except PolyfidError as error:
            self._halt(error)
        except Exception as error:  # Each executor has its own errors.
            self._halt(
                PolyfidError(
                    f"The executor lost a run ({type(error).__name__}: {error}). Recorded runs are safe. Check that "
                    "the workers can import polyfid and the simulator, and run again."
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


def all_failed(ledger: BaseLedger, failures: list[Record]) -> PolyfidError:
    return PolyfidError(
        f"Level {ledger.name}: the first {len(failures)} runs all failed, so the study has stopped. One of them:"
        f"{ledger.describe_failure(failures[0])}\n"
        "Put the cause right and run again. If so many failures are to be expected, raise give_up_after."
    )
