"""A few terms picked one at a time, for functions whose terms follow no pattern that a prior could learn."""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack
from scipy.special import gammaln

from polyfid.archive.codec import Deferred
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.equations import Equations, design_of, needs_equations
from polyfid.models.chaos.exact import fit_exactly, up_to_degree
from polyfid.models.chaos.generalised import prior_misfits
from polyfid.models.chaos.least_squares import Fitted
from polyfid.models.chaos.marking import near_the_strongest
from polyfid.models.distinct import DistinctRuns
from polyfid.models.outcome import Finding, Outcome
from polyfid.models.predictors.polynomial import LeastSquaresPolynomial
from polyfid.models.runs import Lookup, Runs
from polyfid.models.selection.folds import held_out_errors
from polyfid.polynomials.basis import Basis
from polyfid.polynomials.index_sets import IndexSet

_MOST_TERMS = 160
_POOL_VALUES = 1_500_000
_PATIENCE = 25
_MOST_ROWS_FOR_SHORTLIST = 500
_SHORTLIST_NUGGET = 1e-4
_ROUNDS = 5
_DEPENDENT = 1e-9


def prices(terms: IndexSet, inputs: int) -> Array:
    """About the logarithm of the number of terms as simple as each: the evidence that it takes to single it out."""
    factors = np.count_nonzero(terms.factors, axis=1)
    return gammaln(inputs + 1) - gammaln(factors + 1) - gammaln(inputs - factors + 1) + 0.5 * terms.degrees + 0.5


def select(design: Array, y: Array, price: Array, rounding: float, hopeless: float = np.inf) -> Array:
    """The columns worth their price, column 0 first.

    A greedy path goes astray among many terms of equal size, so a second one keeps to a shortlist made all at once,
    unless the first leaves an RMS residual above ``hopeless``.
    """
    least = len(y) * rounding**2 + 1e-280
    cost, residual, chosen = _forward(design, y, price, least, _PATIENCE)
    if len(y) <= min(design.shape[1] / 0.75, _MOST_ROWS_FOR_SHORTLIST) and 2 * rounding < residual < hopeless:
        listed = _shortlist(design, y, price)
        other_cost, _, other = _forward(design[:, listed], y, price[listed], least, len(listed))
        chosen = listed[other] if other_cost < cost else chosen
    return chosen[_worth_keeping(design[:, chosen], y, price[chosen], least)]


def _shortlist(design: Array, y: Array, price: Array) -> Array:
    """Half as many columns as rows, by sparse Bayesian learning: each has its own variance, and the least drop out."""
    listed, variances = np.arange(design.shape[1]), np.exp(-price / 5)
    while len(listed) > max(2, len(y) // 2):
        scaled = design[:, listed] * np.sqrt(variances)
        covariance = blas.dsyrk(1.0, scaled, lower=1)
        covariance.flat[:: len(y) + 1] += _SHORTLIST_NUGGET * covariance.diagonal().mean()
        inverse = lapack.dtrtri(lapack.dpotrf(covariance, lower=1)[0], lower=1)[0]
        whitened = blas.dtrmm(1.0, inverse, scaled, lower=1)
        variances = variances * (inverse @ y @ whitened) ** 2 / (np.einsum("ij,ij->j", whitened, whitened) + 1e-280)
        variances[0] = variances.max() + 1e-280
        kept = np.argsort(-variances, kind="stable")[: int(len(listed) * (0.88 if len(listed) < 3 * len(y) else 0.7))]
        listed, variances = listed[kept], variances[kept] / variances[0]
    return listed


def _forward(design: Array, y: Array, price: Array, least: float, patience: int) -> tuple[float, float, Array]:
    """The best start of the path of orthogonal least squares: its cost, its RMS residual and its columns.

    A sum of squares of ``least`` counts as exact.
    """
    rows = len(y)
    steps = min(_MOST_TERMS, design.shape[1], int(0.75 * rows))
    directions, residual, chosen = np.empty((steps, rows)), y.copy(), [0]
    squares, overlaps = np.einsum("ij,ij->j", design, design), y @ design
    floor = _DEPENDENT * squares
    spent, best, best_count, best_left = 0.0, np.inf, 1, np.inf
    for step in range(steps):
        direction = design[:, chosen[-1]].copy()
        for _ in range(2):
            direction -= directions[:step] @ direction @ directions[:step]
        directions[step] = direction = direction / np.linalg.norm(direction)
        part = direction @ residual
        residual -= part * direction
        left, spare = max(float(residual @ residual), least), rows - step - 1
        # Minus the log evidence, if each coefficient has a prior of its own size.
        spent += price[chosen[-1]] + np.log(max(part**2, left / spare)) / 2 if step else 0.0
        if (cost := spent + spare / 2 * np.log(left / spare)) < best:
            best, best_count, best_left = cost, step + 1, left
        if left == least or step > best_count + patience:
            break
        shares = direction @ design
        squares -= shares**2
        # Updates would leave the overlaps with the rounding errors of a much larger residual.
        overlaps = overlaps - part * shares if step % 8 else residual @ design
        free = squares > floor
        if not free.any():
            break
        gains = np.minimum(overlaps**2 / np.where(free, squares, np.inf) / left, 1 - 1e-12)
        chosen.append(int(np.argmax(np.where(free, -spare / 2 * np.log1p(-gains) - price / 2, -np.inf))))
    return best, np.sqrt(best_left / rows), np.array(chosen[:best_count])


def _worth_keeping(design: Array, y: Array, price: Array, least: float) -> Array:
    """Drop, one by one, the columns that later ones have made needless."""
    orthonormal, upper = linalg.qr(design, mode="economic")
    root = linalg.solve_triangular(upper, np.eye(len(upper)))
    coef, inverse = root @ (y @ orthonormal), root @ root.T
    left, kept = max(np.square(y - design @ coef).sum(), least), np.ones(len(coef), dtype=bool)
    while kept.sum() > 1:
        open_ = np.flatnonzero(kept)[1:]
        losses = coef[open_] ** 2 / np.maximum(inverse.diagonal()[open_], 1e-280)
        worth = (len(y) - kept.sum()) / 2 * np.log1p(losses / left) - price[open_]
        if worth.min() > 0:
            break
        weakest, left = open_[np.argmin(worth)], left + losses[np.argmin(worth)]
        column = inverse[weakest] / inverse[weakest, weakest]
        coef, inverse = coef - coef[weakest] * column, inverse - np.outer(column, inverse[weakest])
        kept[weakest] = False
    return kept


def fit_sparse(inputs: Inputs, data: DistinctRuns, limits: Array, hints: IndexSet, to_beat: float) -> Outcome | None:
    """For one output, if cross-validation of the whole selection gives an error below ``to_beat``.

    The pool starts with degree 2. It gains degree 3 and the first ``hints``, and grows around the picked terms.
    """
    # The noise of a mean of repeats already counts them.
    runs = data.runs if data.runs.noise is None else replace(data.runs, weights=None)
    rows = Equations.of(inputs, runs, prior_misfits(inputs)) if needs_equations(runs) else runs
    active, rounding, room = (
        int(np.count_nonzero(limits)),
        float(data.rounding[0]),
        max(1500, _POOL_VALUES // len(rows)),
    )
    pool = up_to_degree(limits, 1 + (active**2 / 2 < room))
    base = pool | hints[: len(data) + 50] | up_to_degree(limits, 3 * (active**3 / 6 < 500))
    terms, error = pool[:1], np.inf
    for round_ in range(_ROUNDS):
        roots = np.sqrt(np.asarray(rows.weights))
        design, price = design_of(Basis.of(inputs, pool), rows) * roots[:, None], prices(pool, active)
        picked = pool[select(design, roots * rows.Y[:, 0], price, rounding, 2 * to_beat)]
        solution = Fitted.of(inputs, Basis.of(inputs, picked), runs)
        flattered = float(data.rms(solution.held_out())[0])
        if flattered < 0.95 * error:
            terms, error, tried = picked, flattered, (design, price, roots, roots * rows.Y[:, 0])
        rows = solution.rows
        if error <= 10 * rounding or (round_ and error > 3 * to_beat) or (round_ > 1 and terms is not picked):
            break
        pool = base | picked | near_the_strongest(picked, solution.expansion.coef[:, 0] ** 2, limits, room)
    if not error < to_beat:
        return None
    if (
        not data.degrees_of_freedom
        and 1.4 * len(terms) + 3 <= len(data)
        and (exact := fit_exactly(inputs, terms, data))
    ):
        return exact

    def selected_again(kept: Runs, X: Array) -> Array:
        own, (design, price, roots, y) = np.isin(run, run_at(kept.X)), tried
        others = np.asfortranarray(design[own])
        columns = select(others, y[own], price, rounding)
        coef = linalg.lstsq(others[:, columns], y[own], lapack_driver="gelsy")[0]
        return (design[:, columns] @ coef / roots)[np.searchsorted(run, run_at(X)), None]

    run_at, run = Lookup(runs.X), rows.run if isinstance(rows, Equations) else np.arange(len(runs))
    if not data.rms(held_out := held_out_errors(selected_again, runs, inputs))[0] < to_beat:
        return None
    solution = Fitted.of(inputs, Basis.of(inputs, terms.graded()), runs)
    noise, known = (
        np.sqrt(solution.residual_variance() / data.run_weight),
        solution.uncertainty(data.rms(held_out) ** 2),
    )
    known = replace(
        known, residual_variance=known.residual_variance / data.run_weight, root=known.root * np.sqrt(data.run_weight)
    )
    predictor = LeastSquaresPolynomial(solution.expansion, Deferred(value=known))
    return Outcome(predictor, (Finding("picked one by one"),), Deferred(value=held_out), Deferred(value=noise))
