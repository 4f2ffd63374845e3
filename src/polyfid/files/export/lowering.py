"""From each kind of predictor to the primitives that compute its mean."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.files.export.program import Node, Program, add, affine, clip, join, multiply, pick, scale
from polyfid.inputs.marginals import CATEGORY, LINEAR, LOGARITHMIC
from polyfid.models.given_levels import Called
from polyfid.models.gp.amplitude import REACH, Amplitude, ModulatedFunction
from polyfid.models.gp.features import Features
from polyfid.models.gp.stationary_kernel import KernelSum
from polyfid.models.outcome import Fit
from polyfid.models.predictors.bounded import SIDES, Bounded, Offset
from polyfid.models.predictors.circles import OffCircles, OnCircles
from polyfid.models.predictors.columns import Columns, Rewired, SideBySide
from polyfid.models.predictors.extrapolation import Extrapolated
from polyfid.models.predictors.functions import ClippedFunction
from polyfid.models.predictors.gaussian_process import GaussianProcess
from polyfid.models.predictors.levels import Corrected, Multiplied, Observed
from polyfid.models.predictors.mesh_limit import MeshLimit
from polyfid.models.predictors.pod import PodField, PodScores
from polyfid.models.predictors.polynomial import Polynomial, Truncated
from polyfid.models.predictors.shifted import Shifted
from polyfid.models.predictors.sums import Sum
from polyfid.models.predictors.surface import Surface
from polyfid.models.predictors.transform import Rescaled
from polyfid.models.runs import point_grid, point_keys
from polyfid.polynomials.basis import Expansion

Outputs = Array | slice
ALL = slice(None)


def program_of(fit: Fit, outputs: Outputs = ALL) -> Program:
    """The program for these outputs of a fit. It holds nothing that only other outputs need."""
    point = Node("point", (len(fit.inputs),))
    return Program(point, At(point).mean(fit.predictor, outputs))


class At:
    """Lowers predictors and functions at one point, each once, as the levels of a chain share those below."""

    def __init__(self, point: Node) -> None:
        self.point = point
        self._done: dict[tuple[Any, bytes | None], Node] = {}
        self._boxes: dict[bytes, At] = {}

    def mean(self, part: Any, outputs: Outputs = ALL) -> Node:
        key = part, None if isinstance(outputs, slice) else outputs.tobytes()
        if key not in self._done:
            self._done[key] = rule_for(type(part))(self, part, outputs)
        return self._done[key]

    def within(self, box: Array) -> "At":
        """At the nearest point of a box."""
        return self._boxes.setdefault(box.tobytes(), At(clip(self.point, box)))


Rule = Callable[[At, Any, Outputs], Node]
_RULES: dict[type, Rule] = {}


def rule_for(kind: type) -> Rule:
    """A subclass has its parent's rule only as long as it has its parent's mean."""
    for parent in kind.__mro__:
        if parent in _RULES:
            return _RULES[parent]
        if {"mean", "__call__"} & vars(parent).keys():
            break
    raise PolyfidError(f"The model holds a {kind.__name__}, which cannot be exported. Use polyfid's own models.")


def _lowers(*kinds: type) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


def _variables(point: Node, columns: Array, maps: Array) -> Node:
    return Node("variables", (len(columns),), (point, columns, maps))


@_lowers(Expansion)
def _expansion(at: At, expansion: Expansion, outputs: Outputs) -> Node:
    families, coef = expansion.basis.families, expansion.coef[:, outputs].astype(float)
    used = np.flatnonzero(families.degrees)
    maps = families.maps[used]
    is_category = maps[:, 0] == CATEGORY
    maps[is_category, 0] = LINEAR  # the polynomials of a category take its code
    offsets = np.append(families.offsets[used], families.offsets[-1])
    arguments = (_variables(at.point, used, maps), is_category.astype(int), offsets, families.steps)
    table = Node("tabulate", (len(families.steps), len(used)), arguments)

    def combined(weights: Array) -> Node:
        return Node("polynomial", (weights.shape[1], *rows.shape), (table, rows, weights))

    kept = coef.any(axis=1)
    rows, coef = expansion.basis.table_rows[kept], coef[kept]
    if len(coef) < coef.shape[1] // 2:
        # As an affine map of its few terms, a field merges with a projection or a norm that follows.
        return affine(combined(np.eye(len(coef))), coef, np.zeros(coef.shape[1]))
    return combined(coef)


@_lowers(Polynomial)
def _polynomial(at: At, predictor: Polynomial, outputs: Outputs) -> Node:
    return at.mean(predictor.as_expansion(), outputs)


def _features(point: Node, features: Features) -> Node:
    table = features.warp_table
    warped = Node("warp", (len(table),), (_variables(point, features.columns, features.maps), table))
    if features.ridges is None:
        return warped
    return join([warped, affine(warped, features.ridges, np.zeros(features.ridges.shape[1]))])


def _exponential(source: Node) -> Node:
    return Node("unscale", (source.size,), (source, 1, 0.0, 1.0, -700.0, 700.0))


@_lowers(Amplitude)
def _amplitude(at: At, amplitude: Amplitude, _: Outputs) -> Node:
    places = clip(_features(at.point, amplitude.features), np.outer(REACH, np.ones(len(amplitude.rates))))
    odds = _exponential(affine(places, -amplitude.rates[:, None], np.array([-amplitude.offset])))
    return _exponential(_variables(odds, np.zeros(1, dtype=int), np.array([[LOGARITHMIC, -1.0, 1.0, -1.0]])))


@_lowers(ModulatedFunction)
def _modulated(at: At, function: ModulatedFunction, outputs: Outputs) -> Node:
    return pick(multiply(at.mean(function.amplitude), at.mean(function.source)), outputs)


@_lowers(Shifted)
def _shifted(at: At, shifted: Shifted, outputs: Outputs) -> Node:
    size = at.mean(shifted.size)
    factors, steps = (affine(size, row[None], 0 * row) for row in (shifted.growths, shifted.steps))
    return At(add([multiply(at.point, _exponential(factors)), steps])).mean(shifted.source, outputs)


@_lowers(KernelSum)
def _kernel_sum(at: At, kernels: KernelSum, outputs: Outputs) -> Node:
    arguments = (_features(at.point, kernels.features), kernels.shape, kernels.centres.T, kernels.weights)
    return pick(Node("kernel_sum", (1, *kernels.centres.T.shape), arguments), outputs)


@_lowers(Surface)
def _surface(at: At, surface: Surface, outputs: Outputs) -> Node:
    if (lower := surface.lower) is None:
        return add([at.mean(function, outputs) for function in surface.plain])
    parts = [at.mean(function) for function in surface.plain]
    below = at.mean(lower.predictor)
    if (way := lower.scale) is not None:
        maps = np.array([[way.kind, way.origin, way.width, 1.0]])
        below = _variables(clip(below, way.limits[:, None]), np.zeros(1, dtype=int), maps)
    z = scale(below, 1 / lower.spread, lower.centre)
    if surface.scaled:
        parts.append(multiply(z, add([at.mean(function) for function in surface.scaled])))
    parts += map(At(join([at.point, z])).mean, surface.linked)
    return pick(add(parts), outputs)


@_lowers(ClippedFunction)
def _clipped(at: At, function: ClippedFunction, outputs: Outputs) -> Node:
    return at.within(function.box).mean(function.source, outputs)


@_lowers(Extrapolated)
def _extrapolated(at: At, extrapolated: Extrapolated, outputs: Outputs) -> Node:
    nearest, slopes = at.within(extrapolated.box), extrapolated.slopes[:, outputs]
    beyond = add([at.point, scale(nearest.point, -1)])
    return add([nearest.mean(extrapolated.source, outputs), affine(beyond, slopes, np.zeros(slopes.shape[1]))])


@_lowers(GaussianProcess)
def _gaussian_process(at: At, process: GaussianProcess, outputs: Outputs) -> Node:
    return at.mean(process.surface, outputs)


@_lowers(Columns)
def _columns(at: At, some: Columns, outputs: Outputs) -> Node:
    return at.mean(some.source, some.columns[outputs])


@_lowers(SideBySide)
def _side_by_side(at: At, whole: SideBySide, outputs: Outputs) -> Node:
    wanted = np.arange(sum(map(len, whole.columns)))[outputs]
    parts, given = [], []
    for part, columns in zip(whole.parts, whole.columns, strict=True):
        if (needed := np.isin(columns, wanted)).any():
            parts.append(at.mean(part, ALL if needed.all() else np.flatnonzero(needed)))
            given.append(columns[needed])
    order = np.argsort(joined := np.concatenate(given))
    return pick(join(parts), order[np.searchsorted(joined, wanted, sorter=order)])


@_lowers(PodField)
def _field(at: At, field: PodField, outputs: Outputs) -> Node:
    return affine(at.mean(field.scores), field.modes[:, outputs], field.centre[outputs])


@_lowers(PodScores)
def _pod_scores(at: At, scores: PodScores, outputs: Outputs) -> Node:
    duals = scores.duals[outputs].T
    return affine(at.mean(scores.source), duals, -scores.centre @ duals)


@_lowers(Corrected)
def _corrected(at: At, level: Corrected, outputs: Outputs) -> Node:
    return add([scale(at.mean(level.lower, outputs), level.rho), at.mean(level.discrepancy, outputs)])


@_lowers(Multiplied)
def _multiplied(at: At, level: Multiplied, outputs: Outputs) -> Node:
    return multiply(at.mean(level.factor, outputs), at.mean(level.lower, outputs))


@_lowers(Sum)
def _weighted_sum(at: At, whole: Sum, outputs: Outputs) -> Node:
    return add([scale(at.mean(part, outputs), weight) for part, weight in zip(whole.parts, whole.weights, strict=True)])


@_lowers(Rescaled)
def _rescaled(at: At, rescaled: Rescaled, outputs: Outputs) -> Node:
    source, way = at.mean(rescaled.source, outputs), rescaled.scale
    if np.isfinite([rescaled.least, rescaled.most]).any():
        source = clip(source, np.repeat([[rescaled.least], [rescaled.most]], source.size, axis=1))
    numbers = np.nan_to_num([way.origin, way.width, way.low, way.high]).tolist()
    return Node("unscale", (source.size,), (source, int(way.kind == LOGARITHMIC), *numbers))


@_lowers(MeshLimit, Offset)
def _less_certain(at: At, predictor: MeshLimit | Offset, outputs: Outputs) -> Node:
    return at.mean(predictor.source, outputs)


@_lowers(Bounded)
def _bounded(at: At, bounded: Bounded, outputs: Outputs) -> Node:
    values, link = at.mean(bounded.source, outputs), bounded.link[outputs]
    if link.shift.any():
        values = affine(values, np.eye(values.size), -link.shift)
    for side, sign in enumerate(SIDES):
        if not link.is_plain[side]:
            values = clip(values, link.bounds)
            onsets = np.column_stack([np.nan_to_num(link.bounds[side]), link.powers[side], link.jumps[side]])
            values = Node("onset", (values.size,), (values, np.column_stack([onsets, sign * link.width])))
    return clip(values, link.bounds)


@_lowers(Truncated)
def _truncated(at: At, truncated: Truncated, outputs: Outputs) -> Node:
    """The norm needs every output, but a field's norm follows from its few scores."""
    whole, product = at.mean(truncated.source), truncated.inner_product
    if whole.primitive == "affine":
        scores, fields = whole.arguments[0], np.vstack(whole.arguments[1:])
    elif product is None:
        return _truncate(pick(whole, outputs), whole, truncated.bound)
    else:
        scores, fields = whole, np.eye(whole.size + 1, whole.size)
    energies, directions = np.linalg.eigh((fields if product is None else product.apply(fields)) @ fields.T)
    root = directions * np.sqrt(energies.clip(0))
    return _truncate(at.mean(truncated.source, outputs), affine(scores, root[:-1], root[-1]), truncated.bound)


def _truncate(values: Node, measured: Node, bound: float) -> Node:
    if bound == np.inf:
        return values
    return Node("limit_norm", (values.size, measured.size), (values, measured, float(bound)))


@_lowers(Observed)
def _observed(at: At, observed: Observed, outputs: Outputs) -> Node:
    X = observed.runs.X
    cells, grid = point_keys(X, X).view(float).reshape(X.shape), np.column_stack(point_grid(X))
    return _lookup(at.point, at.mean(observed.source, outputs), grid, cells, observed.runs.Y[:, outputs])


def _lookup(point: Node, otherwise: Node, grid: Array, cells: Array, values: Array) -> Node:
    """The first row of ``values`` whose cell of the grid holds the point."""
    keys, rows = np.unique(cells, axis=0, return_index=True)
    return Node("lookup", (otherwise.size, *keys.shape), (point, otherwise, grid, keys, values[rows].astype(float)))


@_lowers(Rewired)
def _rewired(at: At, rewired: Rewired, outputs: Outputs) -> Node:
    own = [pick(at.point, position) for position in rewired.positions[:, None]]
    for place, codes in enumerate(rewired.codes):
        if codes is not None:
            old = np.arange(len(codes), dtype=float)[:, None]
            own[place] = _lookup(own[place], own[place], np.array([[0.0, 1.0]]), old, codes[:, None])
    return At(join(own)).mean(rewired.source, outputs)


@_lowers(OnCircles)
def _on_circles(at: At, periodic: OnCircles, outputs: Outputs) -> Node:
    circles, width = periodic.circles, at.point.size
    maps = np.column_stack([np.full(len(circles), LINEAR), circles.origins, np.ones(len(circles)), circles.rates])
    pairs = Node("circle", (2 * len(circles),), (_variables(at.point, circles.columns, maps),))
    order = np.r_[:width, width + len(circles) : width + 2 * len(circles)]
    order[circles.columns] = width + np.arange(len(circles))
    return At(pick(join([at.point, pairs]), order)).mean(periodic.source, outputs)


@_lowers(OffCircles)
def _off_circles(at: At, embedded: OffCircles, outputs: Outputs) -> Node:
    circles, order = embedded.circles, np.arange(at.point.size - len(embedded.circles))
    cosines, sines = pick(at.point, circles.columns), pick(at.point, slice(len(order), None))
    values = affine(Node("angle", (len(circles),), (cosines, sines)), np.diag(1 / circles.rates), circles.origins)
    order[circles.columns] = at.point.size + np.arange(len(circles))
    return At(pick(join([at.point, values]), order)).mean(embedded.source, outputs)


@_lowers(Called)
def _called(at: At, called: Called, outputs: Outputs) -> Node:
    raise PolyfidError(
        f"{called.role} is a function or another library's regressor, which cannot be exported. Give cheap levels as "
        "runs, (X, function(X)), or as fitted polyfid models, and use polyfid's own models for the other parts."
    )
