"""A campaign's runs, made by the runner and kept in its store."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from polyfid.arrays import Array
from polyfid.campaign.bench import Progress
from polyfid.campaign.journal import Journal
from polyfid.runner.dispatch import Dispatcher
from polyfid.runner.ledger import BaseLedger
from polyfid.runner.record import Point

AnyLedger = TypeVar("AnyLedger", bound=BaseLedger)


class StoredBench(ABC, Generic[AnyLedger]):
    """The part of a ``Bench`` that a study and ``build`` share. Without a ``home``, the journal is not saved."""

    def __init__(
        self,
        ledgers: list[AnyLedger],
        costs: list[float | None],
        dispatcher: Dispatcher,
        journal: Journal,
        home: Path | None,
    ) -> None:
        self._ledgers, self._dispatcher, self._home = ledgers, dispatcher, home
        self.names = [ledger.name for ledger in ledgers]
        self.costs = costs
        self.journal = journal
        self.progress = Progress.of(journal)

    @abstractmethod
    def _points(self, name: str, X: Array) -> list[Point]:
        """Coded rows as the level's simulator gets them."""

    def as_run(self, X: Array) -> Array:
        return X

    def workers(self) -> int:
        return self._dispatcher.capacity()

    def resume(self) -> None:
        # The dispatcher knows which failed runs deserve another try.
        self._send(self._batch() + self._failed())

    def run(self, points: list[Array]) -> None:
        self.journal.batch = {name: self._points(name, X) for name, X in zip(self.names, points, strict=True)}
        self.journal.finished = False
        self.remember()
        self._send(self._batch())

    def _batch(self) -> list[tuple[AnyLedger, Point]]:
        """The longest runs start first, and the short ones fill the gaps."""
        return [(ledger, point) for ledger in self._ledgers[::-1] for point in self.journal.batch.get(ledger.name, ())]

    def _failed(self) -> list[tuple[AnyLedger, Point]]:
        return [(ledger, run.inputs) for ledger in self._ledgers for run in ledger.made() if not run.done]

    def _send(self, runs: list[tuple[AnyLedger, Point]]) -> None:
        self._dispatcher.run(runs)

    def remember(self) -> None:
        if self._home:
            self.journal = self.journal.model_copy(update=asdict(self.progress))
            self.journal.save(self._home)

    def seconds(self) -> list[Array]:
        return [np.sort([run.seconds or 0.0 for run in ledger.made()]) for ledger in self._ledgers]

    def failure(self, level: int) -> str:
        ledger = self._ledgers[level]
        if failed := next((run for run in ledger.runs.values() if not run.done), None):
            return ledger.describe_failure(failed)
        return "it lacks some of the outputs" if ledger.runs else "none could be made"
