"""The polynomial that the runs make most likely under a prior that is fitted to them, and its error."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import stdtrit

from polyfid.archive.codec import Deferred, storable
from polyfid.arrays import Array, row_blocks
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.distinct import DistinctRuns
from polyfid.models.chaos.expected_error import Spots
from polyfid.models.chaos.polynomial import Polynomial
from polyfid.models.chaos.prior import PolynomialPrior
from polyfid.models.chaos.product_kernel import PolynomialKernel, pruned
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.reduction import spread_rows
from polyfid.polynomials.basis import Expansion
from polyfid.regression.likelihood import Likelihood, minimise

TUNING_ROWS = 400
# The first parameter is the logarithm of the nugget, in this unit.
_NUGGET_UNIT = 3.0
_NUGGET_BOUNDS = np.log([1e-14, 100.0]) / _NUGGET_UNIT
_NUGGET_START = np.log(1e-3) / _NUGGET_UNIT
_NO_NUGGET = np.log(1e-12) / _NUGGET_UNIT
_WORTH_OF_AGREEMENT, _MOST_WORTH_OF_AGREEMENT = 2.0, 12.0
_ITERATIONS, _TOLERANCE = 60, 0.1
_PRUNED_SHARE_OF_ERROR, _NEGLIGIBLE_SHARE_OF_ERROR = 0.003, 1e-14
_FEW_POINTS, _FEW_TERMS = 30, 40
_TAMING_NUGGETS = (1e-10, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_WILD_RATIO, _LOPSIDED_RATIO = 30, 200
HARMLESS_ERROR = 2e-3
_MOST_FREEDOM = 10


class Evidence:
    """The marginal likelihood of some rows of the runs, as a function of the nugget and the prior's parameters."""

    def __init__(self, prior: PolynomialPrior, data: DistinctRuns, rows: Array) -> None:
        self.runs, self.weights = data.runs[rows], data.weights[rows]
        self.prior, self.unit = prior.at(self.runs.X), np.maximum(data.runs.spread, 1e-150)
        share = len(rows) / len(data)
        self._scatter, self._freedom = share * data.scatter / self.unit**2, share * data.freedom

    def solve(self, parameters: Array) -> tuple[Likelihood, Callable[[Array], Array]]:
        """Of the outputs over ``unit``. Repeats that disagree have their say in the scale."""
        K, gradient = self.prior.gram(parameters[1:])
        nugget = nugget_of(parameters)
        K.flat[:: len(K) + 1] += nugget / self.weights + 1e-15 * K.diagonal()
        likelihood = Likelihood(K, np.ones((len(K), 1)), self.runs.Y / self.unit)
        if self._freedom:
            own, freedom = likelihood.freedom, likelihood.freedom + self._freedom
            scale = (own * likelihood.scale + self._scatter / nugget) / freedom
            change = freedom * np.log(scale) - own * np.log(likelihood.scale) + self._freedom * np.log(nugget)
            likelihood.cost, likelihood.scale = likelihood.cost + change.sum() / 2, scale
        return likelihood, gradient

    def objective(self, parameters: Array) -> tuple[float, Array]:
        likelihood, gradient = self.solve(parameters)
        penalty, slope = self.prior.penalty(parameters[1:])
        lower, nugget = likelihood.sensitivity(), nugget_of(parameters)
        by_repeats = (self._freedom - self._scatter / nugget / likelihood.scale).sum() / 2
        by_nugget = _NUGGET_UNIT * (nugget * (lower.diagonal() / self.weights).sum() + by_repeats)
        # Outputs that share a prior are far from independent, so together they count as one.
        outputs = len(self.unit)
        return likelihood.cost / outputs + penalty, np.r_[by_nugget / outputs, gradient(lower) / outputs + slope]

    def improve(
        self, start: Array, iterations: int, floor: float = _NUGGET_BOUNDS[0], ceiling: float = _NUGGET_BOUNDS[1]
    ) -> tuple[Array, float]:
        """Better parameters, at which the covariance can be factorised, and their cost. The bounds hold the first."""
        start = np.r_[np.clip(start[0], floor, ceiling), start[1:]]
        while True:
            bounds = np.vstack([[floor, max(ceiling, start[0])], self.prior.bounds])
            best, cost = minimise(self.objective, start, bounds, iterations=iterations, tolerance=_TOLERANCE)
            if np.isfinite(cost) or start[0] > _NUGGET_BOUNDS[1]:
                return best, cost
            start[0] += 1


def nugget_of(parameters: Array) -> float:
    return float(np.exp(_NUGGET_UNIT * parameters[0]))


def tuned(prior: PolynomialPrior, data: DistinctRuns) -> tuple[Evidence, Array]:
    """The evidence of a few hundred rows, and the parameters that it favours."""
    evidence = Evidence(prior, data, spread_rows(len(data), TUNING_ROWS))
    start = np.r_[_NUGGET_START, prior.start]
    parameters, cost = evidence.improve(start, _ITERATIONS)
    agreeing = 0 if data.freedom else len(data.groups) - len(data)
    if agreeing and len(data) <= _FEW_POINTS and parameters[0] > _NO_NUGGET:
        # Few points cannot tell noise from signal, so repeats that agree have a say. More may be copies of noisy rows.
        noiseless, its_cost = evidence.improve(start, _ITERATIONS, ceiling=_NO_NUGGET)
        if its_cost < cost + min(_WORTH_OF_AGREEMENT * agreeing, _MOST_WORTH_OF_AGREEMENT):
            return evidence, noiseless
    return evidence, parameters


@storable("polynomial_posterior", kernel="d=d", centres="n d", upper="n n")
@dataclass(frozen=True, eq=False)
class Posterior:
    """The covariance that the runs leave, for a prior of unit size and a free constant."""

    kernel: PolynomialKernel
    centres: Array
    upper: Array
    """The Cholesky factor of the runs' covariance."""

    def _whitened(self, X: Array) -> tuple[Array, Array]:
        """What the runs explain of each point, and what the unknown constant takes back."""
        columns = np.vstack([np.ones(len(self.centres)), self.kernel.matrix(X, self.centres)]).T
        solved = linalg.solve_triangular(self.upper, columns, trans=1, overwrite_b=True, check_finite=False)
        ones, explained = solved[:, 0], solved[:, 1:]
        return explained, (1 - ones @ explained) / np.linalg.norm(ones)

    def variance(self, X: Array) -> Array:
        variance = np.empty(len(X))
        for rows in row_blocks(len(X), len(self.centres) + len(self.kernel.alone)):
            (explained, constant), prior = self._whitened(X[rows]), self.kernel.diagonal(X[rows])
            left = prior - np.einsum("ij,ij->j", explained, explained) + constant**2
            variance[rows] = np.maximum(left, 1e-15 * prior)
        return variance

    def coefficient_variance(self) -> float:
        """The sum of the variances left in the leading coefficients, less its rounding."""
        basis, priors = self.kernel.leading_terms(min(2 * len(self.centres), 1000) + len(self.kernel.alone))
        whitened = linalg.solve_triangular(self.upper, basis(self.centres), trans=1, check_finite=False)
        return float(priors @ (1 - priors * np.einsum("ij,ij->j", whitened, whitened))) - 1e-11

    def covariance(self, A: Array, B: Array) -> Array:
        first = self._whitened(A)
        second = first if B is A else self._whitened(B)
        return self.kernel.matrix(A, B) - first[0].T @ second[0] + np.outer(first[1], second[1])


@storable("posterior_polynomial", expansion="d=d q=q", posterior="d=d", scale="q", rough="q")
@dataclass(frozen=True, eq=False)
class PosteriorPolynomial(Polynomial):
    posterior: Posterior
    scale: Array
    """(q,): what turns the posterior's variance into each output's."""
    rough: Array
    """(q,): the variance of the noise, and of the terms too small to keep."""
    freedom: float

    def variance(self, X: Array) -> Array:
        return np.outer(self.posterior.variance(X), self.scale) + self.rough

    def covariance(self, A: Array, B: Array, output: int) -> Array:
        return self.scale[output] * self.posterior.covariance(A, B)

    def reach(self, level: float) -> float:
        return float(stdtrit(self.freedom, 0.5 + level / 2))


def fit_posterior(inputs: Inputs, evidence: Evidence, parameters: Array, data: DistinctRuns) -> Outcome:
    """The likeliest fit, unless it buys its accuracy at the runs with wild tails: then larger nuggets are tried."""
    # Ranges taken from the runs are no law to average over, but categories have no values in between.
    listed = not inputs.numeric[data.runs.varying].any()
    spots = Spots.of(inputs) if listed or not inputs.assumed else None
    if spots is not None and inputs.correlation is not None:
        # These tails will be fenced off.
        spots = replace(spots, points=spots.points.clip(data.runs.X.min(axis=0), data.runs.X.max(axis=0)))
    best, least, wild = _conditioned(evidence, parameters, data, spots, _NUGGET_BOUNDS[0])
    for floor in np.log(_TAMING_NUGGETS) / _NUGGET_UNIT if wild and least > HARMLESS_ERROR else ():
        if floor > parameters[0] + 0.5:
            parameters = evidence.improve(np.r_[_NUGGET_START, evidence.prior.start], _ITERATIONS, floor)[0]
            outcome, risk, _ = _conditioned(evidence, parameters, data, spots, floor)
            if risk > 3 * least:
                break
            if risk < 0.8 * least:
                best, least = outcome, risk
    return best


def _conditioned(
    evidence: Evidence, parameters: Array, data: DistinctRuns, spots: Spots | None, floor: float
) -> tuple[Outcome, float, bool]:
    """The fit on all runs, a cautious figure for its error, and whether most of that lies where runs are rare.

    The cost is cubic in the rows, so beyond a few hundred the parameters get only a few steps on all of them.
    """
    if len(data) > len(evidence.runs):
        evidence = Evidence(evidence.prior, data, np.arange(len(data)))
        parameters = evidence.improve(parameters, int(np.clip(9_000 / len(data), 4, 20)), floor)[0]
    likelihood, kernel = evidence.solve(parameters)[0], evidence.prior.kernel(parameters[1:])
    X, unit, nugget = data.runs.X, evidence.unit, nugget_of(parameters)
    whole = kernel.projection(X, likelihood.weights)
    whole.coef[0] = likelihood.beta[0]
    posterior = Posterior(kernel, X, likelihood.upper)

    residuals, variances = likelihood.leave_one_out()
    shown = 1 - _tuning_leverages(evidence.prior, likelihood, whole, X)[:, None]
    scale = likelihood.scale * np.mean((residuals / shown) ** 2 / variances, axis=0) * unit**2
    held_out = residuals / shown * unit
    risk, wild = float(np.linalg.norm(data.rms(held_out) / unit)), _is_lopsided(held_out / unit)
    # Pruning moves the fit off the runs. It does not pay for a few terms, and must not if repeats confirm every run.
    keeps_all = len(whole.basis) <= _FEW_TERMS or (not data.freedom and np.bincount(data.groups).min() > 1)
    allowance = (_NEGLIGIBLE_SHARE_OF_ERROR if keeps_all else _PRUNED_SHARE_OF_ERROR) * np.median(held_out**2, axis=0)
    if spots is not None:
        left = posterior.variance(spots.points) + nugget
        average = max(spots.weights @ left, posterior.coefficient_variance() if spots.incomplete else 0)
        expected = np.sqrt(scale * average)
        risk = float(np.linalg.norm(np.hypot(expected, data.rms(held_out)) / unit))
        wild = spots.has_tails and bool(average > _WILD_RATIO * np.median(left[len(left) // 2 :]))
        # A few runs seldom fall where the error is, so the error that the posterior expects has an equal say.
        held_out = held_out * np.sqrt(shown)
        ratio = expected / np.maximum(data.rms(held_out), 1e-280)
        held_out *= np.clip(np.sqrt(ratio), ratio / 3, 3 * ratio)

    expansion = pruned(Expansion(whole.basis, whole.coef * unit), allowance)
    # What the explicit terms miss of the posterior mean is error too.
    dropped = data.runs.Y - nugget / data.weights[:, None] * likelihood.weights * unit - expansion(X)
    held_out = np.copysign(np.hypot(held_out, dropped), held_out)
    rough = nugget / data.run_weight * scale + np.maximum(allowance, np.median(dropped**2, axis=0))
    predictor = PosteriorPolynomial(expansion, posterior, scale, rough, tail_freedom(len(data) - 1))
    noise = np.sqrt(nugget / data.run_weight * likelihood.scale) * unit
    outcome = Outcome(predictor, (Finding("under a fitted prior"),), Deferred(value=held_out), Deferred(value=noise))
    return outcome, risk, wild


def _is_lopsided(held_out: Array) -> bool:
    """Whether a few runs hold nearly all the error, as when the fit swings in the gaps between outlying runs."""
    squares = np.square(held_out).sum(axis=1)
    return bool(squares.mean() > _LOPSIDED_RATIO * np.median(squares))


def tail_freedom(spare: float) -> float:
    """For Student's t. However many runs are spare, errors have heavier tails than a Gaussian."""
    return float(np.clip(spare, 1, _MOST_FREEDOM))


def _tuning_leverages(prior: PolynomialPrior, likelihood: Likelihood, mean: Expansion, X: Array) -> Array:
    """(n,): the share of each run's leave-one-out error that tuning the prior on that run has hidden.

    To first order the parameters are further regressors: the changes that they make to the fitted function.
    """
    outputs = mean.coef.shape[1]
    coef = mean.coef[:, 0] / np.sqrt(likelihood.scale[0])
    incidence = prior.incidence(mean.basis).multiply(coef[:, None]).tocsc()
    by_variances = np.vstack([mean.basis(X[rows]) @ incidence for rows in row_blocks(len(X), len(coef))])
    changes = prior.by_parameters(by_variances)
    # In the frame where the runs' covariance is the identity, and without the constant.
    whitened = linalg.solve_triangular(likelihood.upper, changes, trans=1)
    whitened -= likelihood.whitened_trend @ (likelihood.whitened_trend.T @ whitened)
    directions, strengths, _ = linalg.svd(whitened, full_matrices=False, lapack_driver="gesvd")
    absorbed = linalg.solve_triangular(likelihood.upper, directions * (strengths / np.hypot(1, strengths)))
    return np.minimum(np.square(absorbed).sum(axis=1) / likelihood.precision.diagonal() / outputs, 0.9)
