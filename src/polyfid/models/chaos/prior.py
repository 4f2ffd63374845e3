"""A Gaussian prior on all polynomial coefficients at once, whose variances are fitted to the runs."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.models.chaos.product_kernel import PolynomialKernel, add_interactions, interaction_slopes
from polyfid.models.runs import Runs
from polyfid.polynomials.basis import Families, max_degrees

T = dict(
    level=-1.0,
    decay=-2.0,
    imp=2.5,
    tie=0.4,
    sl=0.6,
    par=1.0,
    dep=0.8,
    mimp=1.0,
    mdep=0.8,
    msl=0.3,
    glev=2.0,
    gsl=1.0,
    gcur=2.0,
    gm=2.0,
    gmsl=0.5,
    o=1.5,
    nu=6.0,
    cur=0.7,
    gpar=0.7,
)


def degree_limits(inputs: Inputs, runs: Runs) -> Array:
    """(d,): the highest degree worth considering for each input; 0 for one that never changes."""
    active = max(1, int(runs.varying.sum()))
    general = 4 * round(np.clip(2 + 6 / active**0.8 * (len(runs) / 100) ** 0.4, 2, 12))
    # Few levels, each run many times, say nothing of what lies between them.
    gridded = 2 * runs.distinct_values <= runs.repeats.max() + 1
    limits = np.where(gridded, np.minimum(runs.distinct_values - 1, general), general)
    labelled = np.array([marginal.labels is not None for marginal in inputs.marginals])
    return (np.minimum(np.where(labelled, np.inf, limits), max_degrees(inputs)) * runs.varying).astype(np.int64)


class PolynomialPrior:
    """The log variances fall about linearly with each input's degree. Every departure from that is a parameter.

    Parameters are in units of their own prior deviation: a few that all inputs share, two for the orders of
    interaction, then a block for each input that varies. All contrasts of a category count as degree 1.
    """

    def __init__(self, inputs: Inputs, runs: Runs) -> None:
        self.families = Families.of(inputs, degree_limits(inputs, runs))
        self._table = self.families.table(runs.X)
        degrees = self.families.degrees
        active = np.flatnonzero(degrees)
        labelled = np.array([inputs.marginals[j].labels is not None for j in active], dtype=bool)
        owners = np.repeat(np.arange(len(active)), degrees[active])
        steps = np.where(labelled[owners], 0, np.arange(1, len(self._table)) - self.families.offsets[active][owners])
        width = int(steps.max(initial=0)) + 1
        self._shared, self._own = _departures(width)
        cells = owners * 2 * width + steps
        self._cells = np.stack([cells, cells + width])
        """(2, table rows - 1): where each row's joint and lone variance stand in the (inputs, 2 * width) grid."""
        self._grid = (len(active), 2 * width)
        contrasts = np.where(labelled, degrees[active], 1)[owners]
        self._centre = T["level"] - np.log(max(len(active), 1) * contrasts) + T["decay"] * steps
        self.start = np.zeros(len(self._shared) + 2 + len(active) * len(self._own))
        self.bounds = np.tile([-12.0, 12.0], (len(self.start), 1))

    def _variances(self, parameters: Array) -> tuple[Array, Array, Array]:
        shared, orders, own = np.split(parameters, [len(self._shared), len(self._shared) + 2])
        grid = shared @ self._shared + own.reshape(-1, len(self._own)) @ self._own
        joint, alone = variances = np.zeros((2, len(self._table)))
        variances[:, 1:] = np.exp(np.clip(self._centre + grid.ravel()[self._cells], -100, 100))
        return alone, joint, np.exp(T["o"] * np.cumsum(orders))

    def kernel(self, parameters: Array) -> PolynomialKernel:
        """Scaled so that the variances of all terms sum to one."""
        alone, joint, orders = self._variances(parameters)
        total, ones = np.full((1, 1), alone.sum()), np.ones((len(joint), 1))
        add_interactions(0, 1, ones, ones, self.families.offsets, joint, orders, True, total)
        if not np.isfinite(total[0, 0]):
            raise linalg.LinAlgError("the variances overflow")
        size = total[0, 0] or 1.0
        return PolynomialKernel(self.families, alone / size, joint, orders / size)

    def gram(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        kernel = self.kernel(parameters)

        def slopes(table: Array, lower: Array) -> tuple[Array, Array]:
            """By the log variances."""
            by_joint, by_orders = interaction_slopes(table, self.families.offsets, kernel.joint, kernel.orders, lower)
            by_alone = np.einsum("ij,ij->i", table @ lower, table)
            return np.stack([by_joint * kernel.joint, by_alone * kernel.alone]), by_orders * kernel.orders

        def gradient(sensitivity: Array) -> Array:
            by_rows, by_orders = slopes(self._table, np.ascontiguousarray(sensitivity))
            # What the scaling to a total of one takes back.
            size_by_rows, size_by_orders = slopes(np.ones((len(self._table), 1)), np.ones((1, 1)))
            by_size = by_rows[1].sum() + by_orders.sum()
            return self._by_parameters(by_rows - by_size * size_by_rows, by_orders - by_size * size_by_orders)

        return kernel.between(self._table, self._table, lower=True), gradient

    def _by_parameters(self, by_rows: Array, by_orders: Array) -> Array:
        """From derivatives by the (2, table rows) log variances and the two log orders."""
        grid = np.bincount(self._cells.ravel(), by_rows[:, 1:].ravel(), self._grid[0] * self._grid[1])
        grid = grid.reshape(self._grid)
        orders = T["o"] * np.cumsum(by_orders[::-1])[::-1]
        return np.concatenate([self._shared @ grid.sum(axis=0), orders, (grid @ self._own.T).ravel()])

    def penalty(self, parameters: Array) -> tuple[float, Array]:
        """Student's t, so that an input can drop out, or lose its even degrees, at a modest price."""
        nu = T["nu"]
        spread = nu + parameters**2
        return float((nu + 1) / 2 * np.log(spread / nu).sum()), (nu + 1) * parameters / spread


def _departures(width: int) -> tuple[Array, Array]:
    """What one unit of each shared and each input's own parameter adds to the joint, then the lone, log variances."""
    steps, level, each = np.arange(float(width)), np.ones(width), np.eye(width)
    bend, parity = np.log1p(steps) - steps * np.log(2), (-1) ** steps

    def both(*shapes: Array) -> Array:
        return np.tile(np.vstack(shapes), 2)

    def lone(*shapes: Array) -> Array:
        return np.pad(np.vstack(shapes), ((0, 0), (width, 0)))

    shared = [
        both(T["glev"] * level, T["gsl"] * steps, T["gcur"] * bend, T["gpar"] * parity),
        lone(T["gm"] * level, T["gmsl"] * steps),
    ]
    # A weak input is usually also a nearly linear one.
    importance = T["imp"] * (level + T["tie"] * steps)
    own = [
        both(importance, T["sl"] * steps, T["cur"] * bend, T["par"] * parity, T["dep"] * each),
        lone(T["mimp"] * level, T["msl"] * steps, T["mdep"] * each),
    ]
    return np.vstack(shared), np.vstack(own)
