"""Python functions whose runs go into a run store, so that their campaign can resume."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.regression.inner_product import InnerProduct
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.level import Level
from polyfid.runner.record import Record
from polyfid.runner.store import RunStore
from polyfid.study.budget.functions import Functions, Run
from polyfid.study.budget.journal import Journal
from polyfid.study.budget.loop import Progress
from polyfid.study.points import to_coded, to_points

# A commit waits for the disk, so very short runs share one.
_SECONDS_BETWEEN_COMMITS = 0.2


class KeptFunctions(Functions):
    """A level's runs are reused while its name, or else its place among the levels, and the inputs stay the same."""

    def __init__(
        self,
        levels: Sequence[Level],
        inputs: Inputs,
        executor: Executor | None,
        norm: InnerProduct | None,
        store: RunStore,
        terms: list[Any],
    ) -> None:
        super().__init__(levels, inputs, executor, norm)
        self._store, self._committed = store, time.monotonic()
        self._waiting: list[Record] = []
        correlation = None if inputs.correlation is None else inputs.correlation.tolist()
        laws = [inputs.names, list(map(str, inputs.marginals)), correlation]
        self._recipes = [fingerprint([level.name or [k, len(levels)], laws]) for k, level in enumerate(levels)]
        self._journal = Journal.read(store.home, self._recipes, [terms, self.costs])
        self.progress = Progress.of(self._journal)
        described = store.recipes()
        for runs, recipe in zip(self._runs, self._recipes, strict=True):
            if recipe in described:
                self.output_names, self.flat = described[recipe][1]["outputs"], described[recipe][1]["flat"]
            records = store.records(recipe)
            for record, x in zip(records, to_coded(inputs, [record.inputs for record in records]), strict=True):
                row = np.array(record.outputs["row"]) if record.done else None
                runs.append(Run(x, row, record.reason, record.seconds or 0.0))

    def resume(self) -> None:
        left = []
        for name, recipe in zip(self.names, self._recipes, strict=True):
            made = self._store.points(recipe)
            left.append([point for point in self._journal.batch.get(name, ()) if fingerprint(point) not in made])
        super().run([to_coded(self._inputs, points) for points in left])

    def run(self, points: list[Array]) -> None:
        self._journal.batch = {name: to_points(self._inputs, X) for name, X in zip(self.names, points, strict=True)}
        self.remember()
        super().run(points)

    def _add(self, level: int, run: Run) -> None:
        if run.row is not None and all(earlier.row is None for earlier in self._runs[level]):
            description = {"outputs": self.output_names, "flat": self.flat}
            self._store.describe(self._recipes[level], self.names[level], description)
        super()._add(level, run)
        point, outputs = (
            to_points(self._inputs, run.point[None])[0],
            {} if run.row is None else {"row": run.row.tolist()},
        )
        self._waiting.append(
            Record(
                self._recipes[level],
                point,
                finished=time.time(),
                seconds=run.seconds,
                reason=run.fault,
                outputs=outputs,
            )
        )
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self._commit()

    def _commit(self) -> None:
        self._store.add(self._waiting)
        self._waiting, self._committed = [], time.monotonic()

    def remember(self) -> None:
        self._commit()
        self._journal = self._journal.model_copy(update=asdict(self.progress))
        self._journal.save(self._store.home)
