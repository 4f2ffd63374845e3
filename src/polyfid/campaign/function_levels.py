"""The ledgers of Python functions that give the same outputs."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.regression.inner_product import InnerProduct
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.function_ledger import FunctionLedger
from polyfid.runner.level import Level
from polyfid.runner.record import Point
from polyfid.runner.store import RunStore
from polyfid.runner.workers import Workers

AnyLedger = TypeVar("AnyLedger", bound=FunctionLedger)


class FunctionLevels(Generic[AnyLedger]):
    """A level's runs are reused while its name, or else its place among the levels, and the inputs stay the same.

    ``design`` is anything else that the meaning of a point depends on.
    """

    def __init__(
        self,
        kind: type[AnyLedger],
        levels: Sequence[Level],
        inputs: Inputs,
        store: RunStore,
        workers: Workers,
        *,
        to_row: Callable[[Point], Array],
        norm: InnerProduct | None = None,
        design: Sequence[Any] = (),
    ) -> None:
        self._norm = norm
        correlation = None if inputs.correlation is None else inputs.correlation.tolist()
        distributions = [inputs.names, list(map(str, inputs.marginals)), correlation]
        # Among several threads, one death says little about any one call.
        suspect_after = min(workers.capacity(), 2) if workers.in_this_process else math.inf
        self.ledgers = [
            kind(
                level.name or str(place + 1),
                level,
                fingerprint([level.name or [place, len(levels)], distributions, *design]),
                store,
                to_row=to_row,
                confirm_width=self._confirm_width,
                suspect_after=suspect_after,
            )
            for place, level in enumerate(levels)
        ]
        for ledger in self.ledgers[::-1]:
            ledger.load()

    @property
    def naming(self) -> AnyLedger:
        """The best level that has given outputs."""
        return next((ledger for ledger in self.ledgers[::-1] if ledger.outputs), self.ledgers[-1])

    def _confirm_width(self, name: str, width: int) -> None:
        if self._norm is not None and self._norm.matrix.shape[0] != width:
            raise PolyfidError(f"inner_product has shape {self._norm.matrix.shape}, but a run has {width} outputs.")
        if self.naming.outputs and width != len(self.naming.outputs):
            raise PolyfidError(
                f"Level {name} returned {width} values for one run, and an earlier run of level {self.naming.name} "
                f"gave {len(self.naming.outputs)}. Every level must give the same outputs, as (n,) or (n, q)."
            )
