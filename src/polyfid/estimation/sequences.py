"""Independently scrambled Sobol sequences. Every level is run at the first points of each."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from polyfid.arrays import BLOCK_VALUES, Array
from polyfid.errors import PolyfidError
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import Discrete

# For each replicate.
_KEPT_NUMBERS = 2**19


@dataclass(frozen=True, eq=False)
class Variables:
    """Independent variables of mean 0 and variance 1 behind the first points of each replicate.

    They are uniform where ``bounded`` (d,), and else normal.
    """

    replicates: list[Array]
    bounded: Array


class Sequences:
    """The points follow from the seed, the replicate and the position alone. The first ones are kept."""

    def __init__(self, inputs: Inputs, seed: int) -> None:
        if len(inputs) > qmc.Sobol.MAXDIM:
            raise PolyfidError(f"There are {len(inputs)} inputs, and Sobol points have at most {qmc.Sobol.MAXDIM}.")
        self.inputs, self._seed = inputs, seed
        self._engines: dict[int, qmc.Sobol] = {}
        self._most_kept = 2 ** int(math.log2(_KEPT_NUMBERS / len(inputs)))
        self._unit: list[Array] = []
        self._coded: list[Array] = []
        self._ahead: tuple[int, int, Array] = -1, 0, np.empty(0)

    def _draw(self, replicate: int, start: int, stop: int) -> Array:
        if replicate not in self._engines:
            self._engines[replicate] = qmc.Sobol(len(self.inputs), rng=np.random.default_rng([self._seed, replicate]))
        engine = self._engines[replicate]
        if start < engine.num_generated:
            engine.reset()
        if start > engine.num_generated:
            engine.fast_forward(start - engine.num_generated)
        # SciPy warns unless a first draw is a power of two. The allocation knows what other sizes lose.
        first = engine.random(int(start == 0 < stop))
        return np.vstack([first, engine.random(stop - start - len(first))]) + 2.0**-31

    def prepare(self, counts: Array) -> None:
        """Map the first points of all replicates together, since a call is slow when there are many inputs."""
        self._counts: list[int] = counts.tolist()
        empty = [np.empty((0, len(self.inputs)))] * (len(counts) - len(self._unit))
        self._unit, self._coded = self._unit + empty, self._coded + empty
        new = [
            self._draw(replicate, len(kept), count) if count > len(kept) else kept[:0]
            for replicate, (kept, count) in enumerate(
                zip(self._unit, np.minimum(counts, self._most_kept).tolist(), strict=True)
            )
        ]
        if any(map(len, new)):
            coded = np.split(self.inputs.from_unit(np.vstack(new)), np.cumsum(list(map(len, new)))[:-1])
            self._unit = list(map(np.vstack, zip(self._unit, new, strict=True)))
            self._coded = list(map(np.vstack, zip(self._coded, coded, strict=True)))

    def points(self, replicate: int, start: int, stop: int) -> Array:
        """Coded, and the caller's own to change."""
        if stop <= len(self._coded[replicate]):
            return self._coded[replicate][start:stop].copy()
        own, first, ahead = self._ahead
        if own != replicate or start < first or stop > first + len(ahead):
            end = max(stop, min(start + BLOCK_VALUES // len(self.inputs), self._counts[replicate]))
            own, first, ahead = self._ahead = replicate, start, self.inputs.from_unit(self._draw(replicate, start, end))
        return ahead[start - first : stop - first].copy()

    def variables(self) -> Variables:
        """Of the points that are kept."""
        inputs = self.inputs
        bounded = np.array([isinstance(each, Discrete) or np.isfinite(each.support).all() for each in inputs.marginals])
        if inputs.correlation is not None:
            bounded &= np.count_nonzero(inputs.correlation, axis=0) == 1
        replicates = [math.sqrt(12) * (U - 0.5) for U in self._unit]
        for W, U in zip(replicates, self._unit, strict=True):
            W[:, ~bounded] = ndtri(U[:, ~bounded])
        return Variables(replicates, bounded)

    def identity(self) -> list[float]:
        """Some digits of the sequences, which differ with the seed and with the way of scrambling."""
        return self._draw(0, 0, 3)[:, -3:].ravel().tolist()
