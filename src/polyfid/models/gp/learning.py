"""Fitting the shapes of kernels, one after the other, by their marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polyfid.arrays import Array
from polyfid.models.gp.components import clipped_in_z, families_for, trend_kernel
from polyfid.models.gp.evidence import Evidence, KernelPrior, jitter
from polyfid.models.gp.polynomial_kernel import PolynomialKernel
from polyfid.models.gp.polynomial_prior import PolynomialPrior, degree_limits, screened
from polyfid.models.gp.stationary_kernel import Stationary
from polyfid.models.gp.stationary_prior import StationaryPrior
from polyfid.models.gp.structure import POLYNOMIAL, RIDGES, STATIONARY, Structure
from polyfid.models.gp.training import TrainingData
from polyfid.models.predictors.process import LINKED, PLAIN, Term
from polyfid.models.runs import Runs

_FEWEST_RUNS = 4
_POOR_FIT = 0.05  # a share of the variance; the warps of a fit that leaves more are chance
_NEGLIGIBLE = 1e-4  # of the squared error
_RUNS_TO_SEARCH, _RUNS_TO_REFINE = 300, 1000
# The share of the variance which the first runs must leave unexplained for a stationary kernel to need more.
_WORTH_REFINING = 1e-4
_MOST_RIDGES, _MOST_INPUTS_IN_RIDGES = 2, 20


@dataclass(frozen=True, eq=False)
class Learned:
    name: str
    terms: tuple[Term, ...]
    """The new kernel, then those that it was fitted beside."""
    noise: float = 0.0
    misfit: float = 0.0
    """Minus the log likelihood."""
    complexity: float = 0.0
    """Minus the log of Occam's factor: the share of the prior over the parameters that the runs leave."""
    squared_error: float = 1.0
    """Of leave-one-out."""
    centres: Array | None = None
    weights: Array | None = None
    """The fit is the sum of ``terms`` at ``centres`` times these."""
    residuals: Array | None = None
    """Of leave-one-out, if every run took part; as is ``tuning``."""
    tuning: Array | None = None
    """(n, n): the covariance of the changes that other parameters would make to the fit at the runs."""

    @property
    def cost(self) -> float:
        return self.misfit + self.complexity


def learn(name: str, data: TrainingData, structure: Structure) -> Learned:
    """Above the cheapest level, the kernel is one of the inputs and z, if the structure allows that."""
    if name not in data.kernels:
        role = LINKED if data.lower is not None and LINKED in structure.roles else PLAIN
        earlier = [learn(each, data, structure) for each in structure.learned[: structure.learned.index(name)]]
        search = {STATIONARY: _stationary, POLYNOMIAL: _polynomial, RIDGES: _ridges}[name]
        data.kernels[name] = search(_Search(name, data, structure, role), earlier)
    return data.kernels[name]


class _Search:
    def __init__(self, name: str, data: TrainingData, structure: Structure, role: str) -> None:
        self.name, self.data, self.structure, self.role = name, data, structure, role
        self.space = data.linked_space if role == LINKED else data.space
        self.runs = Runs(data.points if role == LINKED else data.X, data.Y)
        self.warps = np.pad(data.warps, (0, role == LINKED))

    def _term(self, prior: KernelPrior, parameters: Array, variance: float, squared_error: float = 0.0) -> Term:
        if isinstance(kernel := prior.kernel(parameters), PolynomialKernel):
            kernel = kernel.trimmed(_NEGLIGIBLE * squared_error / variance)
            kernel = clipped_in_z(kernel, self.data) if self.role == LINKED else kernel
        return Term(self.role, variance, kernel)

    def __call__(self, prior: KernelPrior, beside: Sequence[Term], starts: Sequence[Array]) -> Learned:
        """Each start holds the logs of the nugget and of the share of ``beside``, and then the prior's parameters."""
        data, is_local = self.data, self.name != POLYNOMIAL
        if len(data) < _FEWEST_RUNS or not data.Y.any():
            return Learned(self.name, (self._term(prior, starts[0][2:], 1.0),))

        def evidence_of(rows: TrainingData) -> Evidence:
            prior.prepare(rows.points if self.role == LINKED else rows.X)
            return Evidence(prior, beside, starts[0][1], rows, self.structure)

        evidence = evidence_of(data.subset(_RUNS_TO_SEARCH))
        parameters = evidence.improve(evidence.best_of(starts), 60)
        unexplained = np.mean(evidence.likelihood(parameters).leave_one_out()[0] ** 2)
        if len(data) > len(evidence.data) and unexplained > _WORTH_REFINING * is_local:
            # What looks like noise among a few runs may be detail that more of them resolve.
            evidence = evidence_of(data.subset(_RUNS_TO_REFINE, clustered=is_local))
            start = evidence.best_of([parameters, *starts]) if is_local else parameters
            parameters = evidence.improve(start, round(12_000 * self.structure.effort / len(evidence.data)) + 1)
        fit, n = evidence.likelihood(parameters), len(evidence.data)
        variance, weights = float(fit.scale.mean()), np.ascontiguousarray(fit.weights[:, 0])
        # To first order the parameters are further regressors, which gives Laplace's approximation.
        changes = prior.changes(parameters[2:], weights) / np.sqrt(2 * fit.scale.sum())
        tuning = changes @ changes.T
        tuning.flat[:: n + 1] *= 1 + 10 * jitter(n)
        narrowing = evidence.likelihood(parameters, tuning).log_determinant - fit.log_determinant
        (nugget, share), residuals = variance * np.exp(parameters[:2]), fit.leave_one_out()[0]
        return Learned(
            self.name,
            (
                self._term(prior, parameters[2:], variance, float(np.median(residuals**2))),
                *(replace(t, variance=share * t.variance) for t in beside),
            ),
            nugget,
            fit.cost / len(fit.scale),
            evidence.penalty(parameters)[0] + narrowing,
            float(np.mean(residuals**2)),
            evidence.data.points,
            weights / variance,
            *((residuals, variance * tuning) if n == len(data) else ()),
        )


def _stationary(search: _Search, _: Sequence[Learned]) -> Learned:
    structure = search.structure
    prior = StationaryPrior(search.space, search.runs, search.warps if structure.warp else None, structure.kernel)
    trend = [] if structure.trend == "constant" else [Term(PLAIN, 1.0, trend_kernel(search.data, structure))]
    # Whoever asks for a quadratic expects it to carry the output.
    share = 5.0 if structure.trend == "quadratic" else -2.0
    # From too long lengths a search takes everything for noise, or a wave for roughness.
    trials = [(-8, 0, 0), (-7, 1, 0), (-12, -1, 0), (-16, 0, 12), (-16, 1, 12), (-16, 2, 12)]
    trials = trials[: None if len(search.data) > 20 else 1]
    return search(
        prior, trend, [np.r_[nugget, share, prior.start(shorter, smoother)] for nugget, shorter, smoother in trials]
    )


def _polynomial(search: _Search, earlier: Sequence[Learned]) -> Learned:
    space, runs, warps = search.space, search.runs, search.warps
    if (
        earlier
        and earlier[0].squared_error < _POOR_FIT
        and isinstance(kernel := earlier[0].terms[0].kernel, Stationary)
    ):
        # A polynomial converges faster in the stationary kernel's coordinates, but swings in a stretched end.
        columns, steepest = kernel.features.columns, np.log(len(runs)) / 2
        warps[columns] = kernel.features.warps.clip(-steepest, np.maximum(space.log_warps[columns], steepest))
    degrees = screened(space.inputs, runs, degree_limits(space.inputs, runs))
    prior = PolynomialPrior(families_for(space, search.structure, degrees, warps), runs.X)
    return search(prior, [], [np.r_[-8.0, 0.0, np.zeros(len(prior.bounds))]])


def _ridges(search: _Search, earlier: Sequence[Learned]) -> Learned:
    """Beside the best kernel so far, one with its own lengths that may also follow products of powers of the inputs."""
    base, space, X = min(earlier, key=lambda each: each.cost), search.space, search.runs.X[:_RUNS_TO_SEARCH]
    warps = space.usual_warps(logarithmic=True)
    features = space.features.of_columns(np.flatnonzero(search.runs.varying))
    ridges = np.zeros((len(features.columns), 0))
    if 1 < len(features.columns) <= _MOST_INPUTS_IN_RIDGES and base.centres is not None and base.weights is not None:
        # The search starts along the directions in which the fit so far changes most.
        parts = [term.kernel.combination(base.centres, term.variance * base.weights[:, None]) for term in base.terms]
        slopes = np.sum([part.gradient(X)[:, 0] for part in parts], axis=0)
        units = features.scaled(warps[features.columns], features.inverse_lengths).slopes(X)
        _, sizes, directions = np.linalg.svd(
            np.divide(slopes[:, features.columns], units, out=0 * units, where=units != 0), full_matrices=False
        )
        ridges = (directions.T * np.sqrt(sizes / (sizes[0] or 1.0)))[:, : min(_MOST_RIDGES, len(sizes) - 1)]
    prior = StationaryPrior(space, search.runs, warps, "auto", ridges.shape[1])
    # It may take over from the base, or only mend what that leaves.
    remainder = -np.log(base.squared_error + 1e-16) - 2
    trials = [(0.0, -1, 1.5), (2.0, -1, 3.0), (remainder, 1, 0.15)]
    starts = [np.r_[-12.0, share, prior.start(shorter, -1, size * ridges)] for share, shorter, size in trials]
    found = search(prior, base.terms, starts)
    tuning = (
        None
        if found.tuning is None or base.tuning is None
        else found.tuning + base.tuning * min(1, found.terms[1].variance / base.terms[0].variance)
    )
    presence = min(1, 10 * found.terms[-1].variance / base.terms[-1].variance)
    return replace(found, complexity=found.complexity + presence * base.complexity, tuning=tuning)
