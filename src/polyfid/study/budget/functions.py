"""Python functions as the simulators of a campaign."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.columns import column_names
from polyfid.inputs.inputs import Inputs
from polyfid.models.runs import Runs
from polyfid.regression.inner_product import InnerProduct
from polyfid.runner.level import Level
from polyfid.runner.workers import Workers
from polyfid.study.budget.loop import Progress


class _Result(NamedTuple):
    value: Any
    fault: str
    seconds: float


class Run(NamedTuple):
    point: Array
    row: Array | None
    fault: str
    seconds: float


def _attempt(level: Level, row: Array) -> _Result:
    start = time.perf_counter()
    try:
        value, fault = level(row), ""
    except Exception as error:  # a simulator may fail in any way
        value, fault = None, f"it raised {type(error).__name__}: {error}"
    return _Result(value, fault, time.perf_counter() - start)


class Functions:
    """A ``Bench`` that keeps its runs in memory. One call for each run means that a failure costs no other run."""

    def __init__(
        self, levels: Sequence[Level], inputs: Inputs, executor: Executor | None, norm: InnerProduct | None
    ) -> None:
        self._levels, self._inputs, self._executor, self._norm = levels, inputs, executor, norm
        self._workers = 1 if executor is None else Workers(executor).capacity()
        self.names = [level.name or str(place + 1) for place, level in enumerate(levels)]
        self.costs = [level.cost for level in levels]
        self.progress = Progress()
        self.output_names: list[str] = []
        self.flat = True
        self._runs: list[list[Run]] = [[] for _ in levels]

    def workers(self) -> int:
        return self._workers

    def run(self, points: list[Array]) -> None:
        # The longest runs start first, and the short ones fill the gaps.
        jobs = [(level, x) for level in reversed(range(len(points))) for x in points[level]]
        call = map if self._executor is None else self._executor.map
        rows = [self._inputs.decode(x[None].copy()) for _, x in jobs]
        for (level, x), result in zip(jobs, call(_attempt, [self._levels[k] for k, _ in jobs], rows), strict=True):
            row = None if result.value is None else self._row(level, result.value)
            self._add(
                level, Run(x, row, result.fault or "it returned no finite number" * (row is None), result.seconds)
            )

    def _add(self, level: int, run: Run) -> None:
        self._runs[level].append(run)

    def _row(self, level: int, value: Any) -> Array | None:
        names = column_names(value) or ([value.name] if isinstance(getattr(value, "name", None), str) else [])
        try:
            row = np.array(value, dtype=float)
        except (TypeError, ValueError):
            raise PolyfidError(f"Level {self.names[level]} returned a {type(value).__name__}, not numbers.") from None
        if not np.isfinite(row).any():
            return None
        if not self.output_names:
            self.flat = row.ndim < 2 and row.size == 1
            self.output_names = names or (["y"] if self.flat else [f"y{column}" for column in range(row.size)])
            if self._norm is not None and self._norm.matrix.shape[0] != row.size:
                raise PolyfidError(
                    f"inner_product has shape {self._norm.matrix.shape}, but a run has {row.size} outputs."
                )
        if row.size != len(self.output_names):
            raise PolyfidError(
                f"Level {self.names[level]} returned {row.size} values for one run, and an earlier run gave "
                f"{len(self.output_names)}. Every level must give the same outputs, as (n,) or (n, q)."
            )
        order = (
            [names.index(name) for name in self.output_names] if set(names) == set(self.output_names) else slice(None)
        )
        return np.where(np.isfinite(row), row, np.nan).ravel()[order]

    def resume(self) -> None:
        """Nothing came before the call."""

    def remember(self) -> None:
        """Nothing outlasts the call."""

    def tables(self) -> list[Runs]:
        failed = np.full(max(len(self.output_names), 1), np.nan)
        return [
            Runs(
                np.reshape([run.point for run in runs], (-1, len(self._inputs))),
                np.reshape([failed if run.row is None else run.row for run in runs], (-1, len(failed))),
            )
            for runs in self._runs
        ]

    def seconds(self) -> list[Array]:
        return [np.array([run.seconds for run in runs]) for runs in self._runs]

    def failure(self, level: int) -> str:
        return next((run.fault for run in self._runs[level] if run.fault), "it lacks some of the outputs")
