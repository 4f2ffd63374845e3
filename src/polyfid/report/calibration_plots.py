"""Plots of a calibration: prior against posterior, pairs, and measurements against predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from polyfid.arrays import Array
from polyfid.calibration.posterior import Posterior
from polyfid.errors import PolyfidError
from polyfid.inputs.circular import Periodic
from polyfid.inputs.marginals import Discrete
from polyfid.names import locate_names, nearest_hint, quoted
from polyfid.report.canvas import BLUE, GREY, LEVEL_COLOURS, ORANGE, axes_or_new, finish, input_label, plain, some_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 60
_MOST_BARS = 24
_MOST_DOTS = 600
_MOST_CURVES = 5
_NARROW = 0.04  # of the prior's range


def _place(name: str | int, names: Any, kind: str) -> int:
    if isinstance(name, int | np.integer) and 0 <= name < len(names):
        return int(name)
    (found,) = locate_names([str(name)], names)
    if found is None:
        raise PolyfidError(f'"{name}" is not {kind}.{nearest_hint(name, names)} They are {quoted(names)}.')
    return found


def _unknown(posterior: Posterior, name: str | int) -> int:
    if not isinstance(posterior, Posterior):
        raise PolyfidError(f"This plot needs the result of calibrate, not a {type(posterior).__name__}.")
    return _place(name, posterior.names, "an unknown input")


def plot_posterior(
    posterior: Posterior, name: str | int = 0, other: str | int | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """An unknown input before and after the measurements; or, with ``other``, the samples of the two."""
    first = _unknown(posterior, name)
    second = None if other is None else _unknown(posterior, other)
    ax = axes_or_new(ax)
    return _draw_marginal(ax, posterior, first) if second is None else _draw_pair(ax, posterior, first, second)


def _draw_marginal(ax: "Axes", posterior: Posterior, unknown: int) -> "Axes":
    j, values = int(posterior.positions[unknown]), posterior.points[:, unknown]
    prior, label = posterior.prior.marginals[j], input_label(posterior.prior, j)
    if isinstance(prior, Discrete):
        shares = np.bincount(np.searchsorted(prior.values, values), minlength=len(prior.values)) / len(values)
        shown = np.sort(np.argsort(-shares - 1e-9 * prior.probabilities, kind="stable")[:_MOST_BARS])
        places = np.arange(len(shown))
        ax.bar(places - 0.2, prior.probabilities[shown], 0.4, color=GREY, alpha=0.5, label="prior")
        ax.bar(places + 0.2, shares[shown], 0.4, color=BLUE, label="posterior")
        names = [plain(prior.labels[int(v)], 10) if prior.labels else f"{v:g}" for v in prior.values[shown]]
        step = 1 if prior.labels else -(-len(shown) // 8)
        ax.set_xticks(places[::step], names[::step], rotation=30 * (len(names[::step]) > 5 and bool(prior.labels)))
        return finish(ax, label, "probability")
    low, high = np.quantile(values, [5e-4, 1 - 5e-4])
    ends = prior.from_normal(np.array([-3.0, 3.0]))
    if isinstance(prior, Periodic):
        ends = (low + high) / 2 + prior.period * np.array([-0.5, 0.5])
    if high - low < _NARROW * np.ptp(ends):
        # Beside the whole prior, the posterior would be a line.
        ends = np.array([2 * low - high, 2 * high - low])
    counts, edges = np.histogram(values, _BINS if high - low > np.ptp(ends) / 3 else _BINS // 3, (low, high))
    ax.stairs(counts / len(values) / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.75, label="posterior")
    grid = np.linspace(min(ends[0], low), max(ends[1], high), 4 * _BINS)
    masses = np.diff(ndtr(prior.to_normal(prior.wrapped(grid) if isinstance(prior, Periodic) else grid))) % 1
    ax.plot((grid[1:] + grid[:-1]) / 2, masses / np.diff(grid), "--", color=GREY, label="prior")
    ax.set_yticks([])
    return finish(ax, label, "density")


def _draw_pair(ax: "Axes", posterior: Posterior, first: int, second: int) -> "Axes":
    points, labels = posterior.points[:_MOST_DOTS, [first, second]].copy(), []
    for column, axis, j in zip(points.T, (ax.xaxis, ax.yaxis), posterior.positions[[first, second]], strict=True):
        labels.append(input_label(posterior.prior, j))
        if isinstance(own := posterior.prior.marginals[j], Discrete):
            column += np.diff(own.values).min() * np.random.default_rng(j).uniform(-0.2, 0.2, len(column))
            if own.labels is not None:
                axis.set_ticks(range(len(own.labels)), [plain(label, 10) for label in own.labels])
    ax.plot(*points.T, ".", color=BLUE, alpha=0.45, markersize=4.5, markeredgewidth=0)
    return finish(ax, *labels)


def plot_calibration(posterior: Posterior, output: str | int = 0, *, ax: "Axes | None" = None) -> "Axes":
    """The measurements of an output or curve, against calibrated predictions and the interval of a new measurement."""
    _unknown(posterior, 0)
    own = posterior.measurements
    number = _place(output, [group.name for group in own.groups], "a measured output")
    ax, name, members = axes_or_new(ax), plain(own.groups[number].name), np.flatnonzero(own.group == number)
    table, has_gap = posterior.comparison.iloc[members], own.groups[number].name in posterior.discrepancy
    experiments, places = own.experiment[members], own.place[members]
    if np.ptp(places):
        distinct = np.unique(experiments)
        shown = distinct[np.unique(np.linspace(0, len(distinct) - 1, _MOST_CURVES).round().astype(int))]
        for colour, experiment in zip((BLUE, *LEVEL_COLOURS), shown, strict=False):
            rows = experiments == experiment
            _draw_series(ax, places[rows], table[rows], (colour, colour), has_gap, labelled=experiment == shown[0])
        return finish(ax, "place along the curve", name)
    varying = np.flatnonzero(np.ptp(own.settings[experiments], axis=0))
    if len(varying) == 1 and posterior.prior.numeric[j := own.known[varying[0]]]:
        _draw_series(ax, own.settings[experiments, varying[0]], table, (BLUE, ORANGE), has_gap, labelled=True)
        return finish(ax, input_label(posterior.prior, j), name)
    table = table.iloc[some_rows(len(table))]
    # With one setting, every prediction is the same.
    across = table["predicted"] if len(varying) else table["row"] + 1
    ax.vlines(across, table["lower"], table["upper"], color=BLUE, alpha=0.3, linewidth=5, label="interval")
    ax.plot(across, table["predicted"], "_", color=BLUE, markersize=9, label="calibrated")
    ax.plot(across, table["measured"], "o", color=ORANGE, markersize=4, label="measured")
    if not len(varying):
        ax.set(xticks=across.iloc[:: -(-len(across) // 8)], xlim=(across.min() - 1, across.max() + 1))
    return finish(ax, f"predicted {name}" if len(varying) else "row", name)


def _draw_series(ax: "Axes", x: Array, table: Any, colours: tuple[str, str], has_gap: bool, labelled: bool) -> None:
    order = np.argsort(x, kind="stable")[some_rows(len(x))]
    x, table, hidden = x[order], table.iloc[order], "" if labelled else "_"
    ax.fill_between(x, table["lower"], table["upper"], color=colours[0], alpha=0.2, linewidth=0)
    ax.plot(x, table["predicted"], color=colours[0], linewidth=1.2, label=f"{hidden}calibrated")
    if has_gap:
        ax.plot(x, table["simulated"], "--", color=colours[0], linewidth=1, label=f"{hidden}simulator")
    size = 4 if len(x) < 40 else 2
    ax.plot(x, table["measured"], "o", color=colours[1], markersize=size, label=f"{hidden}measured")
