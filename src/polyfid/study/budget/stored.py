"""A campaign on a study's simulators, through its run store."""

from dataclasses import asdict

import numpy as np

from polyfid.arrays import Array
from polyfid.models.runs import Runs
from polyfid.runner.ledger import Ledger, describe_failure
from polyfid.runner.record import Point
from polyfid.study.budget.journal import Journal
from polyfid.study.budget.loop import Progress, Spender
from polyfid.study.file import BudgetSettings
from polyfid.study.session import Session


def spend_through_store(session: Session, budget: BudgetSettings) -> Spender:
    """Finish any batch that was interrupted, and carry on."""
    bench = _Stored(session)
    spender = Spender(
        bench, session.inputs, budget.terms, budget.aim, seed=session.definition.file.seed, method=budget.method
    )
    spender.spend()
    bench.journal.finished = True
    bench.remember()
    return spender


class _Stored:
    """A ``Bench`` whose runs are all those recorded for the present decks. Imported ones are free."""

    def __init__(self, session: Session) -> None:
        self._session, self._ledgers = session, list(session.ledgers.values())
        self.journal = Journal.of(session.definition)
        self.names = list(session.ledgers)
        self.costs = [ledger.simulator.settings.cost for ledger in self._ledgers]
        self.output_names = list(session.columns)
        self.flat = len(self.output_names) == 1
        self.progress = Progress.of(self.journal)

    def workers(self) -> int:
        return self._session.dispatcher.capacity()

    def resume(self) -> None:
        # The dispatcher knows which failed runs deserve another try.
        failed = [
            (ledger, run.inputs)
            for ledger in self._ledgers
            for run in ledger.runs.values()
            if run.folder and not run.done
        ]
        self._send(failed)

    def run(self, points: list[Array]) -> None:
        pairs = zip(self.names, points, strict=True)
        self.journal.batch = {name: self._session.as_written(name, X) for name, X in pairs}
        self.journal.finished = False
        self.remember()
        self._send([])

    def _send(self, others: list[tuple[Ledger, Point]]) -> None:
        """The longest runs start first, and the short ones fill the gaps."""
        asked = [(ledger, point) for ledger in self._ledgers[::-1] for point in self.journal.batch.get(ledger.name, ())]
        self._session.dispatcher.run(asked + others)

    def remember(self) -> None:
        self.journal = self.journal.model_copy(update=asdict(self.progress))
        self.journal.save(self._session.definition.home)

    def tables(self) -> list[Runs]:
        return [Runs(runs.X, runs.y) for runs in map(self._session.recorded, self.names)]

    def seconds(self) -> list[Array]:
        return [np.sort([run.seconds or 0.0 for run in ledger.runs.values() if run.folder]) for ledger in self._ledgers]

    def failure(self, level: int) -> str:
        failed = next((run for run in self._ledgers[level].runs.values() if not run.done), None)
        return (
            "none could be made" if failed is None else "\n" + describe_failure(failed, self._session.definition.home)
        )
