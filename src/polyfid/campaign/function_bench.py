"""Python functions as the simulators of a campaign."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.campaign.journal import Journal
from polyfid.campaign.stored import StoredBench
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.models.runs import Runs
from polyfid.notation import find_derivatives
from polyfid.regression.inner_product import InnerProduct
from polyfid.runner.dispatch import Dispatcher
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.function_ledger import FunctionLedger, positions
from polyfid.runner.level import Level
from polyfid.runner.points import to_coded, to_points
from polyfid.runner.record import Point
from polyfid.runner.store import RunStore
from polyfid.runner.workers import Workers


class FunctionBench(StoredBench[FunctionLedger]):
    """A level's runs are reused while its name, or else its place among the levels, and the inputs stay the same."""

    def __init__(
        self,
        levels: Sequence[Level],
        inputs: Inputs,
        norm: InnerProduct | None,
        store: RunStore,
        workers: Workers,
        terms: list[Any],
        goal: list[Any],
    ) -> None:
        self._inputs, self._norm = inputs, norm
        correlation = None if inputs.correlation is None else inputs.correlation.tolist()
        distributions = [inputs.names, list(map(str, inputs.marginals)), correlation]
        # Among several threads, one death says little about any one call.
        suspect_after = min(workers.capacity(), 2) if workers.in_this_process else math.inf
        ledgers = [
            FunctionLedger(
                level.name or str(place + 1),
                level,
                fingerprint([level.name or [place, len(levels)], distributions]),
                store,
                to_row=lambda point: inputs.decode(to_coded(inputs, [point])),
                confirm_width=self._confirm_width,
                suspect_after=suspect_after,
            )
            for place, level in enumerate(levels)
        ]
        costs, home = [level.cost for level in levels], store.home if store.on_disk else None
        journal = Journal.read(home, [ledger.recipe for ledger in ledgers], [terms, goal, costs], goal)
        super().__init__(ledgers, costs, Dispatcher(store, workers), journal, home)
        for ledger in ledgers[::-1]:
            ledger.load()

    @property
    def _naming(self) -> FunctionLedger:
        """The best level that has given outputs."""
        return next((ledger for ledger in self._ledgers[::-1] if ledger.outputs), self._ledgers[-1])

    @property
    def _derivatives(self) -> dict[str, tuple[str, str]]:
        """The columns with a name such as "dCD/dalpha", each with its output and its input."""
        numbers = [name for name, numeric in zip(self._inputs.names, self._inputs.numeric, strict=True) if numeric]
        found = find_derivatives(self._naming.outputs, self._naming.outputs, numbers)
        return {name: pair for name, pair in found.items() if pair[0] not in found}

    @property
    def output_names(self) -> list[str]:
        derivatives = self._derivatives
        return [name for name in self._naming.outputs if name not in derivatives]

    @property
    def flat(self) -> bool:
        return self._naming.flat

    def _confirm_width(self, name: str, width: int) -> None:
        if self._norm is not None and self._norm.matrix.shape[0] != width:
            raise PolyfidError(f"inner_product has shape {self._norm.matrix.shape}, but a run has {width} outputs.")
        if self._naming.outputs and width != len(self._naming.outputs):
            raise PolyfidError(
                f"Level {name} returned {width} values for one run, and an earlier run of level {self._naming.name} "
                f"gave {len(self._naming.outputs)}. Every level must give the same outputs, as (n,) or (n, q)."
            )

    def resume(self) -> None:
        unmade = [(ledger, point) for ledger, point in self._batch() if fingerprint(point) not in ledger.runs]
        # If the top level gave nothing at all, the cause most likely lay in the set-up, and has been put right.
        self._send(unmade or ([] if self._ledgers[-1].has_good_run else self._failed()))

    def _send(self, runs: list[tuple[FunctionLedger, Point]]) -> None:
        for ledger in self._ledgers:
            ledger.expect([point for level, point in runs if level is ledger])
        super()._send(runs)

    def _points(self, name: str, X: Array) -> list[Point]:
        return to_points(self._inputs, X)

    def tables(self) -> list[Runs]:
        return [self._table(ledger) for ledger in self._ledgers]

    def _table(self, ledger: FunctionLedger) -> Runs:
        records, columns = ledger.in_order(), self._naming.outputs
        Y = np.full((len(records), max(len(columns), 1)), np.nan)
        for row, record in zip(Y, records, strict=True):
            if record.done:
                row[:] = record.outputs["row"]
        X = to_coded(self._inputs, [record.inputs for record in records])
        Y = Y[:, positions(columns, ledger.outputs)]
        if not (derivatives := self._derivatives):
            return Runs(X, Y)
        outputs = self.output_names
        gradients = np.full((len(X), len(outputs), len(self._inputs)), np.nan)
        for name, (output, input_) in derivatives.items():
            gradients[:, outputs.index(output), self._inputs.position(input_)] = Y[:, columns.index(name)]
        return Runs(X, Y[:, [name not in derivatives for name in columns]], None, gradients)
