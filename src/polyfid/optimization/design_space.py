"""Which inputs are chosen and within what ranges, and how the parts that are made scatter about a chosen point."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polyfid.analysis.input_distribution import quick_to_sample
from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.circular import Periodic
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import LOGARITHMIC, Discrete, fixed
from polyfid.models.question import DesignInput
from polyfid.names import quoted

_OPEN_END = 3.0  # the normal score at which an unbounded range ends


class DesignSpace:
    """A *nominal* point is a coded point (d,) in which the random inputs stand at their medians.

    ``design`` lists the inputs that are chosen; None chooses all that have no samples, and () none.
    """

    def __init__(self, inputs: Inputs, design: Sequence[DesignInput] | None) -> None:
        self.inputs = inputs
        # What a posterior or a table of samples describes is uncertain, and not for choosing.
        free = np.array(inputs.names, dtype=object)[~inputs.sampled | (inputs.resolution > 0)]
        listed = [DesignInput(name) for name in free] if design is None else design
        try:
            given = {inputs.position(each.name): each for each in listed}
        except PolyfidError as error:
            raise PolyfidError(f"design: {error}") from None
        if len(given) < len(listed):
            raise PolyfidError(f"design names an input twice: {quoted(each.name for each in listed)}. Keep one.")
        self.design: Array = np.array(sorted(given), dtype=int)
        """(k,): the positions of the design inputs."""
        self.centre: Array = inputs.from_scores(np.zeros((1, len(inputs))))[0]
        self.low, self.high = self.centre.copy(), self.centre.copy()
        self.choices: dict[int, Array] = {}
        """The values that each whole or categorical design input may take."""
        self.is_whole_turn = np.zeros(len(inputs), dtype=bool)
        """(d,): whether a design input is periodic, and a search may go all round its circle."""
        for j, each in given.items():
            self._bound(j, each)
        self.relative = np.array([j in given and given[j].relative for j in range(len(inputs))])
        self.is_design = np.isin(np.arange(len(inputs)), self.design)
        self.scattered = np.array([j in given and given[j].scatter is not None for j in range(len(inputs))])
        self.variation = self._variation(given)
        """The random inputs, with each design input's scatter in its place."""
        varies = [not isinstance(each, Discrete) or len(each.values) > 1 for each in self.variation.marginals]
        self.random: Array = np.flatnonzero(varies)
        """(r,): the positions of the inputs that are random, or have scatter."""
        self._sampler = quick_to_sample(self.variation)
        maps = [marginal.variable_map for marginal in inputs.marginals]
        self._origins = np.array([each.origin if each.kind == LOGARITHMIC else np.nan for each in maps])
        self._floors = np.array(
            [each.origin + 1e-9 * each.width if each.kind == LOGARITHMIC else -np.inf for each in maps]
        )

    def _bound(self, j: int, given: DesignInput) -> None:
        marginal, name = self.inputs.marginals[j], self.inputs.names[j]
        if marginal.labels is not None and (given.range or given.scatter):
            raise PolyfidError(
                f'design: "{name}" is a category, which has no range or scatter. '
                f'Rule out a value by a constraint, such as {name} != "{marginal.labels[0]}".'
            )
        if isinstance(marginal, Discrete):
            low, high = given.range or marginal.support
            self.choices[j] = values = marginal.values[(low <= marginal.values) & (marginal.values <= high)]
            if not len(values):
                raise PolyfidError(f'design: "{name}" is {marginal}, and none lies in the range {given.range}.')
            self.low[j], self.high[j] = values[0], values[-1]
            return
        if isinstance(marginal, Periodic) and given.range is None:
            low, high = marginal.support
            self.is_whole_turn[j] = high - low >= (1 - 1e-9) * marginal.period
            self.low[j], self.high[j] = (marginal.low, marginal.high) if self.is_whole_turn[j] else (low, high)
            return
        remote = marginal.from_normal(np.array([-_OPEN_END, _OPEN_END]))
        kind, origin, *_ = marginal.variable_map
        is_open = [not math.isfinite(end) or (kind == LOGARITHMIC and end <= origin) for end in marginal.support]
        self.low[j], self.high[j] = given.range or np.where(is_open, remote, marginal.support)
        if kind == LOGARITHMIC and self.low[j] <= origin:
            raise PolyfidError(f'design: "{name}" only exists above {origin:.6g}. Raise the lower end of its range.')

    def _variation(self, given: dict[int, DesignInput]) -> Inputs:
        # A value that is chosen tells nothing of the others.
        scatters = {j: each.scatter or fixed(0.0) for j, each in given.items()}
        return self.inputs.replacing(scatters) if given else self.inputs

    @property
    def is_random(self) -> bool:
        return bool(len(self.random))

    def from_unit(self, U: Array) -> Array:
        """(n, d) nominal points from (n, k) in the unit cube, evenly over the ranges or their logarithms."""
        X = np.tile(self.centre, (len(U), 1))
        for j, unit in zip(self.design.tolist(), U.T, strict=True):
            low, high, origin = self.low[j], self.high[j], self._origins[j]
            if j in self.choices:
                X[:, j] = self.choices[j][(unit * len(self.choices[j])).astype(int).clip(0, len(self.choices[j]) - 1)]
            elif math.isnan(origin):
                X[:, j] = low * (1 - unit) + high * unit
            else:
                X[:, j] = origin + (low - origin) * ((high - origin) / (low - origin)) ** unit
        return X.clip(self.low, self.high)

    def to_unit(self, X: Array) -> Array:
        """(n, k): the inverse of ``from_unit``, for the nearest points within the ranges."""
        U = np.full((len(X), len(self.design)), 0.5)
        for place, j in enumerate(self.design.tolist()):
            low, high, origin = self.low[j], self.high[j], self._origins[j]
            values = X[:, j].clip(low, high)
            if j in self.choices:
                choices = self.choices[j]
                U[:, place] = (np.searchsorted((choices[1:] + choices[:-1]) / 2, values) + 0.5) / len(choices)
            elif high > low and math.isnan(origin):
                U[:, place] = (values - low) / (high - low)
            elif high > low:
                U[:, place] = np.log((values - origin) / (low - origin)) / math.log((high - origin) / (low - origin))
        return U

    def stretch(self, nominal: Array) -> Array:
        """(k,): the derivative of ``from_unit`` at one point, for the continuous design inputs."""
        low, high, origin = self.low, self.high, self._origins
        with np.errstate(all="ignore"):
            logarithmic = (nominal - origin) * np.log((high - origin) / (low - origin))
        return np.where(np.isnan(origin), high - low, logarithmic)[self.design]

    def departures(self, Z: Array) -> Array:
        """(m, d): the random inputs and the scatter, from (m, r) independent standard normal numbers."""
        normals = np.zeros((len(Z), len(self.inputs)))
        normals[:, self.random] = Z
        return self._sampler.from_normal(normals)

    def made(self, nominal: Array, departures: Array) -> Array:
        """(..., m, d): the coded points of the parts that are made to the nominal points (..., d)."""
        nominal = nominal[..., None, :]
        chosen = nominal + departures * (np.where(self.relative, nominal, 1.0) if self.relative.any() else 1.0)
        return np.maximum(np.where(self.is_design, chosen, departures), self._floors)

    def named(self, nominal: Array) -> dict[str, float | int | str]:
        """The design inputs of one point, as users write them."""
        values = self.inputs.decode(nominal[None])[0]
        point = {}
        for j in self.design.tolist():
            is_number = self.inputs.marginals[j].labels is None
            is_whole = j in self.choices and (self.choices[j] % 1 == 0).all()
            point[self.inputs.names[j]] = (int if is_whole else float)(values[j]) if is_number else values[j]
        return point


def coded(inputs: Inputs, point: Mapping[str, Any]) -> dict[int, float]:
    """Some inputs' values as users write them, by position and in their codes."""
    places = {inputs.position(name): np.array([value], dtype=object) for name, value in point.items()}
    return {j: float(inputs.encode_column(j, value)[0]) for j, value in places.items()}
