"""Multilevel weighted least squares: for each level, the scales on those below and a space for what they leave."""

from dataclasses import dataclass, replace

import numpy as np

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.given_set import LeastSquaresPolynomial, uncertainty_of
from polyfid.models.chaos.growing import overlaps_and_chance
from polyfid.models.chaos.marking import neighbours, outside
from polyfid.models.chaos.prior import degree_limits
from polyfid.models.multilevel.ladder import Ladder
from polyfid.models.reduction import Reduction, is_field
from polyfid.models.runs import Runs, Task
from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet
from polyfid.regression.least_squares import LeastSquares

RUNS_A_TERM = 2.5
MOST_TERMS = 1000
_MOST_NEIGHBOURS = 4000
# Over the spare runs: the logarithm of the factor by which one more lower level must cut the squared error.
_PRICE_OF_A_SCALE = 5.0
_USUAL_RATE, _RATES = 2.0, (1.0, 6.0)


@dataclass(frozen=True, eq=False)
class Rung:
    """One level is ``rho`` times the levels below it, plus ``difference``."""

    rho: Array
    difference: Runs
    """With the weights that make least squares on ``basis`` stable."""
    basis: Basis
    coef: Array
    error: float
    """The weighted mean squared norm of the leave-one-out errors."""
    rate: float = _USUAL_RATE
    """``error`` falls as the number of terms to minus this power."""

    @property
    def inflation(self) -> float:
        """How much a fit of the difference flatters itself, since ρ came from the same runs."""
        runs, scales = len(self.difference), np.count_nonzero(self.rho)
        return (runs / max(runs - 1.5 * scales, 1)) ** 2

    def polynomial(self) -> LeastSquaresPolynomial:
        runs = self.difference
        known = Deferred(lambda: uncertainty_of(LeastSquares(self.basis(runs.X), runs.Y, runs.weights), runs))
        return LeastSquaresPolynomial(Expansion(self.basis, self.coef), known)

    def next_terms(self, inputs: Inputs, count: int) -> IndexSet:
        """At most ``count`` terms near the space: those that the residual leans on most."""
        runs, space = self.difference, self.basis.index_set
        strength = np.r_[np.inf, np.square(self.coef[1:]).sum(axis=1)]
        parents = space[np.argsort(-strength)[: max(1, _MOST_NEIGHBOURS // (2 * len(inputs)))]]
        near = outside(neighbours(parents, degree_limits(inputs, runs)), space)
        if not len(near):
            return near
        residual = runs.Y - Expansion(self.basis, self.coef)(runs.X)
        overlaps, chance = overlaps_and_chance(Basis.of(inputs, near), runs, residual)
        # Among terms that only chance tells apart, those of low degree are the likelier.
        scores = overlaps / (chance.mean() + 1e-300) - np.log1p(near.degrees)
        return near[np.argsort(-scores, kind="stable")[:count]]


def tables_of(task: Task) -> list[Runs]:
    return [level for level in (*task.cheap, task.runs) if isinstance(level, Runs)]


def scored_levels(task: Task) -> list[Runs]:
    """All levels, with outputs whose plain sum of squares is the norm, and whose variance in it is about one."""
    tables = tables_of(task)
    if is_field(task):
        reduction = Reduction.of(task)
        scores = [reduction.scores(table.Y) for table in tables]
        size = np.linalg.norm(scores[-1].std(axis=0)) or 1.0
        return [Runs(table.X, values / size) for table, values in zip(tables, scores, strict=True)]
    top = Runs(task.runs.X, task.runs.Y)
    sizes = np.where(top.spread > 0, top.spread, 1.0) * np.sqrt(len(top.spread))
    return [Runs(table.X, (table.Y - top.average(top.Y)) / sizes) for table in tables]


def fit_rungs(inputs: Inputs, tables: list[Runs]) -> tuple[list[Rung], Ladder]:
    rungs, ladder = [], Ladder()
    for runs in tables:
        rungs.append(rung := fit_rung(inputs, runs, ladder.values(runs)))
        ladder.add(runs, rung.rho, rung.polynomial())
    return rungs, ladder


def fit_rung(inputs: Inputs, runs: Runs, below: Array, most_terms: int = MOST_TERMS) -> Rung:
    """Grow a space as far as the runs carry it, and keep the stage that validates best. ``below`` is (levels, n, q)."""
    room = min(most_terms, int(len(runs) / RUNS_A_TERM))
    stages = [rung := _solve(inputs, IndexSet([[0] * len(inputs)]), runs, below)]
    while (size := len(rung.basis)) < room and rung.error > 1e-28:
        count = min(room - size, max(1, size // 2))
        if not len(marked := rung.next_terms(inputs, min(2 * count, len(runs) // 4))):
            break
        trial, weighted = rung.basis.index_set | marked, rung.difference
        coef = LeastSquares(Basis.of(inputs, trial)(runs.X), weighted.Y, weighted.weights).coef
        kept = marked[np.argsort(-np.square(coef[size:]).sum(axis=1), kind="stable")[:count]]
        stages.append(rung := _solve(inputs, rung.basis.index_set | kept, runs, below))
    # The term was picked for fitting these very runs, which few of them cannot tell from luck.
    best = min(stages, key=lambda stage: stage.error * (1 + 6 / len(runs)) ** min(len(stage.basis), 4))
    earlier = [stage for stage in stages if 2 <= len(stage.basis) <= len(rung.basis) / 3]
    if not earlier or not best.error:
        return best
    rate = np.log(earlier[-1].error / best.error) / np.log(len(rung.basis) / len(earlier[-1].basis))
    return replace(best, rate=float(np.clip(rate, *_RATES)))


def _solve(inputs: Inputs, space: IndexSet, runs: Runs, below: Array) -> Rung:
    basis = Basis.of(inputs, space)
    design = basis(runs.X)
    weights = 1 / np.einsum("ij,ij->i", design, design)
    weights /= weights.mean()
    together = np.hstack([runs.Y, *below])
    fit = LeastSquares(design, together, weights)
    residuals = np.array(np.hsplit((together - design @ fit.coef) * np.sqrt(weights)[:, None], len(below) + 1))
    rho, error = _scales(residuals[0], residuals[1:], fit.leverages, len(runs) - len(basis))
    coef = np.tensordot(np.r_[1, -rho], np.hsplit(fit.coef, len(below) + 1), 1)
    return Rung(rho, Runs(runs.X, runs.Y - np.tensordot(rho, below, 1), weights), basis, coef, error)


def _scales(own: Array, below: Array, leverages: Array, spare: int) -> tuple[Array, float]:
    """ρ from what the space leaves of each level, and the error. Lower levels join one by one, while they pay."""

    def attempt(levels: list[int]) -> tuple[float, list[int], Array]:
        columns = below[levels].reshape(len(levels), own.size).T
        inverse = np.linalg.pinv(columns, rcond=1e-12)
        rho, extra = inverse @ own.ravel(), np.einsum("ij,ji->i", columns, inverse).reshape(own.shape).sum(axis=1)
        left = np.square(own - (columns @ rho).reshape(own.shape)).sum(axis=1)
        return float(np.mean(left / np.maximum(1 - leverages - extra, 0.02) ** 2)), levels, rho

    error, used, scales = attempt([])
    while len(used) < min(len(below), spare - 1):
        trials = [attempt([*used, level]) for level in range(len(below)) if level not in used]
        best = min(trials, key=lambda trial: trial[0])
        if best[0] * np.exp(_PRICE_OF_A_SCALE / (spare - len(used) - 1)) >= error:
            break
        error, used, scales = best
    rho = np.zeros(len(below))
    rho[used] = scales
    return rho, error
