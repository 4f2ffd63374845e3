"""``build``: a campaign on Python functions."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.columns import column_names
from polyfid.inputs.inputs import Inputs
from polyfid.models.multilevel.estimator import MultilevelSurrogate
from polyfid.models.runs import Runs
from polyfid.regression.inner_product import InnerProduct
from polyfid.runner.level import Level
from polyfid.runner.workers import Workers
from polyfid.study.budget.loop import Progress, Spender
from polyfid.study.budget.terms import Budget, Goal


def build(
    levels: Sequence[Level],
    inputs: Inputs,
    *,
    budget: float | str | timedelta | None,
    seed: int = 0,
    executor: Executor | None = None,
    goal: str = "accuracy",
    limit: float | None = None,
    output: str | int | None = None,
    target_error: float | None = None,
    method: str = "auto",
    inner_product: Any = None,
) -> MultilevelSurrogate:
    """Choose and make the runs of ``levels``, cheapest first, and fit the last one. See the model's ``campaign_``.

    ``budget`` is in the unit of the levels' costs (top-level runs if none has one), or a wall time such as "2 h".
    ``target_error``, a share of the
    standard deviation, may end the campaign sooner. ``goal`` is "accuracy", "minimum", "maximum", or "limit" for the
    probability that ``output`` passes ``limit``. ``method`` is "sequential" or "multilevel" to insist on a planner.

    A function is called with one row at a time, in this process or on ``executor``. A run that raises, or returns NaN,
    has failed; it is charged all the same.
    """
    levels = [levels] if isinstance(levels, Level) else levels
    if not isinstance(levels, Sequence) or not levels or not all(isinstance(level, Level) for level in levels):
        raise PolyfidError("levels must list each simulator as pf.Level(function, cost=...), cheapest first.")
    given = [level.cost for level in levels if level.cost is not None]
    if given != sorted(given):
        raise PolyfidError(f"The levels cost {given}. List them cheapest first, with the one to be modelled last.")
    inputs = Inputs(inputs) if isinstance(inputs, Mapping) else inputs
    if not isinstance(inputs, Inputs):
        raise PolyfidError(f"inputs must be a pf.Inputs, not {type(inputs).__name__}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise PolyfidError(f"seed={seed!r} must be a whole number from 0 up.")
    is_time = isinstance(budget, str | timedelta)
    terms = Budget.of(None if is_time else budget, budget if is_time else None, target_error)
    norm = (
        inner_product
        if inner_product is None or isinstance(inner_product, InnerProduct)
        else InnerProduct(inner_product)
    )
    bench = _Functions(levels, inputs, executor, norm)
    spender = Spender(bench, inputs, terms, Goal(goal, limit, output), seed=seed, method=method, inner_product=norm)
    spender.spend()
    return spender.model()


class _Result(NamedTuple):
    value: Any
    fault: str
    seconds: float


def _attempt(level: Level, row: Array) -> _Result:
    start = time.perf_counter()
    try:
        value, fault = level(row), ""
    except Exception as error:  # a simulator may fail in any way
        value, fault = None, f"it raised {type(error).__name__}: {error}"
    return _Result(value, fault, time.perf_counter() - start)


class _Functions:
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
        self._X = [np.empty((0, len(inputs))) for _ in levels]
        self._rows: list[list[Array | None]] = [[] for _ in levels]
        self._seconds: list[list[float]] = [[] for _ in levels]
        self._faults: dict[int, str] = {}

    def workers(self) -> int:
        return self._workers

    def run(self, points: list[Array]) -> None:
        # The longest runs start first, and the short ones fill the gaps.
        jobs = [(k, self._inputs.decode(x[None].copy())) for k in reversed(range(len(points))) for x in points[k]]
        call = map if self._executor is None else self._executor.map
        results = call(_attempt, [self._levels[level] for level, _ in jobs], [row for _, row in jobs])
        for (level, _), result in zip(jobs, results, strict=True):
            if result.fault:
                self._faults.setdefault(level, result.fault)
            self._rows[level].append(None if result.value is None else self._row(level, result.value))
            self._seconds[level].append(result.seconds)
        self._X = [np.vstack(pair) for pair in zip(self._X, points, strict=True)]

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
        outputs = (
            np.reshape([failed if row is None else row for row in rows], (-1, len(failed))) for rows in self._rows
        )
        return [Runs(X, Y) for X, Y in zip(self._X, outputs, strict=True)]

    def seconds(self) -> list[Array]:
        return list(map(np.array, self._seconds))

    def failure(self, level: int) -> str:
        return self._faults.get(level, "it returned no finite number")
