"""The runs of one ``Level``, which have no folders."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.runner.calls import Call
from polyfid.runner.fingerprints import canonical, fingerprint
from polyfid.runner.ledger import BaseLedger
from polyfid.runner.level import Level
from polyfid.runner.record import Point, Record
from polyfid.runner.store import RunStore


class _CallLog:
    """A line as each call starts, and one as it ends. It does for calls what receipts do for runs with folders."""

    def __init__(self, store: RunStore, recipe: str) -> None:
        self._path = store.home / f"{recipe}.calls" if store.on_disk else None
        self._lock = threading.Lock()

    def write(self, key: str, event: str, record: Record | None = None) -> None:
        if self._path:
            # Trouble with the disk is for the store to report.
            with self._lock, suppress(OSError), self._path.open("a") as stream:
                stream.write("\n" + canonical([key, event, record and vars(record)]))

    def read(self) -> tuple[list[Record], Counter[str]]:
        """The calls that ended, and how often each other one was in progress when its process died."""
        records, deaths = [], Counter[str]()
        for line in self._path.read_bytes().splitlines() if self._path and self._path.exists() else ():
            with suppress(ValueError):  # A kill can cut a line short.
                key, event, fields = json.loads(line)
                deaths[key] = deaths[key] + 1 if event == "started" else 0
                records += [Record(**fields)] if fields else []
        return records, deaths

    def clear(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


class FunctionLedger(BaseLedger):
    """Each row holds the ``outputs`` in order. ``to_row`` gives the (1, d) array of a point.

    ``confirm_width`` may refuse a number of outputs. A call that was in progress at ``suspect_after`` deaths of this
    process is made in a fork of it.
    """

    def __init__(
        self,
        name: str,
        level: Level,
        recipe: str,
        store: RunStore,
        *,
        to_row: Callable[[Point], Array],
        confirm_width: Callable[[str, int], None],
        suspect_after: float,
    ) -> None:
        super().__init__(name, recipe, store)
        self._level, self._to_row, self._confirm_width = level, to_row, confirm_width
        self._suspect_after = suspect_after
        self._log = _CallLog(store, recipe)
        self._deaths = Counter[str]()
        self._asked: dict[str, None] = {}
        description = store.recipes().get(recipe, ("", {}))[1]
        self.outputs: list[str] = description.get("outputs", [])
        self.flat: bool = description.get("flat", True)

    def load(self) -> None:
        """Take in the store's runs, and those that ended without reaching it."""
        stored = self.store.records(self.recipe)
        super().note(stored)
        self._asked = dict.fromkeys(map(fingerprint, self.store.plan(self.recipe, 2**62)))
        self.expect([record.inputs for record in stored])
        ended, self._deaths = self._log.read()
        adopted = []
        for record in ended:
            if (known := self.runs.get(record.point)) is None or (record.done and not known.done):
                with suppress(PolyfidError):  # It was refused when it ended, and the function may be mended by now.
                    self.note([record])
                    adopted.append(self.runs[record.point])
        self.store.add(adopted)

    def expect(self, points: Sequence[Point]) -> None:
        """Fix the order of these runs, which would else depend on when they end."""
        new = {key: point for point in points if (key := fingerprint(point)) not in self._asked}
        self.store.extend_plan(self.recipe, len(self._asked), new.values())
        self._asked |= dict.fromkeys(new)

    def in_order(self) -> list[Record]:
        return [self.runs[key] for key in self._asked if key in self.runs]

    def note(self, records: Iterable[Record]) -> list[Record]:
        return super().note([self._arranged(record) if record.done else record for record in records])

    def _arranged(self, record: Record) -> Record:
        returned: dict[str, Any] = record.outputs
        row, names = np.asarray(returned["row"]), returned["names"]
        self._confirm_width(self.name, len(row))
        if not self.outputs:
            self.flat = returned["flat"]
            self.outputs = names or (["y"] if self.flat else [f"y{column}" for column in range(len(row))])
            self.store.describe(self.recipe, self.name, {"outputs": self.outputs, "flat": self.flat})
        arranged: dict[str, Any] = {"row": row[positions(self.outputs, names)]}
        return replace(record, outputs=arranged)

    def job(self, point: Point) -> Call:
        key = fingerprint(point)
        self._log.write(key, "started")
        apart = self._deaths[key] >= self._suspect_after
        return Call(self._level, self.name, self.recipe, point, self._to_row(point), apart)

    def ended(self, point: Point, future: Future[Record]) -> None:
        record = None if future.cancelled() or future.exception() else future.result()
        self._log.write(fingerprint(point), "ended", record)

    def all_recorded(self) -> None:
        self._log.clear()


def positions(wanted: list[str], names: list[str]) -> list[int] | slice:
    """Where each of the ``wanted`` outputs is among ``names``: by name if both have the same, else by position."""
    if names == wanted or set(names) != set(wanted):
        return slice(None)
    return [names.index(name) for name in wanted]
