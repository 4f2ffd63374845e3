"""Plots of how a model was fitted. Each takes Matplotlib axes, or makes them, and returns them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.interpolate import RBFInterpolator

from polyfid.analysis.quantity_of_interest import fit_of, output_positions, require_level
from polyfid.analysis.validation import LearningCurve, Validation, learning_curve
from polyfid.arrays import Array
from polyfid.errors import PolyfidError, ignoring
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import Discrete
from polyfid.models.direction import Direction
from polyfid.models.outcome import Fit
from polyfid.models.runs import Runs, named_levels, point_keys
from polyfid.names import quoted
from polyfid.report.canvas import BLUE, GREY, LEVEL_COLOURS, axes_or_new, finish, input_label, plain, some_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NEIGHBOURS = 96
_MOST_INTERPOLATED_RUNS = 20_000


def _one_output(names: tuple[str, ...], output: str | int | None) -> int:
    if output is None and len(names) > 1:
        raise PolyfidError(f"This plot shows one output, and there are {len(names):,}: {quoted(names)}. Give output=.")
    return int(output_positions(names, output)[0])


def _diagonal(ax: "Axes", values: Array) -> None:
    ends = [np.nanmin(values), np.nanmax(values)]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=1)


def plot_parity(source: Any, *, output: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Predictions against results, for a ``Validation``, or for a model with each of its runs left out in turn."""
    if isinstance(source, Validation):
        names, observed, predicted = source.names, source.observed, source.predicted
    else:
        fit = fit_of(source)
        names, observed, predicted = fit.output_names, fit.runs.Y, fit.runs.Y - fit.outcome.held_out.value
    columns, ax = output_positions(names, output), axes_or_new(ax)
    observed, predicted = (values.reshape(len(values), -1)[:, columns].ravel() for values in (observed, predicted))
    # However many points are left out, the worst are shown.
    shown = np.union1d(some_rows(len(observed)), np.argsort(-np.nan_to_num(np.abs(observed - predicted)))[:10])
    _diagonal(ax, observed)
    ax.plot(observed[shown], predicted[shown], "o", color=BLUE, markersize=4, alpha=0.7, markeredgewidth=0)
    return finish(
        ax, f"simulated {plain(names[columns[0]])}" if len(columns) == 1 else "simulated", "predicted, unseen"
    )


def _cheap_at(X: Array, level: Runs, output: int, inputs: Inputs) -> tuple[Array, bool]:
    """A cheap level's values at the expensive points, and whether they are runs, not estimates."""
    level = level.outputs(np.array([output]))
    known = dict(zip(point_keys(level.X, level.X).tolist(), level.Y[:, 0], strict=True))
    values = np.array([known.get(key, np.nan) for key in point_keys(X, level.X).tolist()])
    if np.mean(np.isfinite(values)) >= 0.5:
        return values, True
    return _interpolated(X, level[some_rows(len(level), _MOST_INTERPOLATED_RUNS)], inputs), False


def _interpolated(X: Array, level: Runs, inputs: Inputs) -> Array:
    """By local splines, which are quick however many runs there are, and follow a rough level."""
    if len(level) < 3 or not level.varying.any():
        return np.full(len(X), level.Y.mean())
    points, features = np.vstack([level.X, X]), []
    for j in np.flatnonzero(level.varying):
        column, own = points[:, j, None], level.X[:, j]
        is_number = inputs.marginals[j].labels is None
        features.append((column - own.mean()) / own.std() if is_number else 1.0 * (column == np.unique(own)))
    known, wanted = np.split(np.hstack(features), [len(level)])
    # The trend is taken out once, as a neighbourhood may be too flat to determine it.
    mean = level.Y.mean()
    slopes = np.linalg.lstsq(known - known.mean(axis=0), level.Y[:, 0] - mean, rcond=1e-3)[0]
    trend, wanted_trend = (mean + (rows - known.mean(axis=0)) @ slopes for rows in (known, wanted))
    with ignoring("`degree` should not be below"):  # SciPy would rather have a trend in each neighbourhood
        spline = RBFInterpolator(known, level.Y[:, 0] - trend, _NEIGHBOURS, 1e-3, "cubic", degree=0)
    return wanted_trend + spline(wanted)


def plot_levels(model: Any, *, output: str | int | None = None, ax: "Axes | None" = None) -> "Axes":
    """The expensive results against each cheap level's. A level that was run elsewhere is interpolated."""
    fit = fit_of(model)
    column, names = _one_output(fit.output_names, output), named_levels(fit.level_names, len(fit.cheap))
    levels = [(name, level) for name, level in zip(names, fit.cheap, strict=False) if level is not None]
    if not levels:
        raise PolyfidError("The model has no cheap runs to plot. Fit it with low=[(X, y)].")
    ax, rows = axes_or_new(ax), some_rows(len(fit.runs))
    for place, (name, level) in enumerate(levels):
        values, were_run = _cheap_at(fit.runs.X[rows], level, column, fit.inputs)
        label = plain(name, 20) + ", interpolated" * (len(levels) == 1 and not were_run)
        style = {"color": LEVEL_COLOURS[place % len(LEVEL_COLOURS)], "fillstyle": "full" if were_run else "none"}
        ax.plot(values, fit.runs.Y[rows, column], "o", markersize=3.5, alpha=0.75, label=label, **style)  # type: ignore[arg-type]
    _diagonal(ax, fit.runs.Y[:, column])
    name = plain(fit.output_names[column], 28)
    return finish(ax, f"cheap {name}", f"expensive {name}")


def typical_point(inputs: Inputs) -> Array:
    """(d,), coded: each input at its median, and each category at its likeliest label."""
    point = inputs.from_scores(np.zeros((1, len(inputs))))[0]
    for j, marginal in enumerate(inputs.marginals):
        if isinstance(marginal, Discrete) and marginal.labels is not None:
            likeliest = marginal.values[marginal.probabilities == marginal.probabilities.max()]
            point[j] = likeliest[len(likeliest) // 2]
    return point


def plot_slice(
    model: Any,
    along: str | int = 0,
    *,
    output: str | int | None = None,
    at: dict[str, Any] | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The prediction and its band along one input, with the runs. The others are at their medians, or as in ``at``."""
    fit = fit_of(model)
    inputs, column = fit.inputs, _one_output(fit.output_names, output)
    position = (
        along if isinstance(along, int | np.integer) and 0 <= along < len(inputs) else inputs.position(str(along))
    )
    marginal, base = inputs.marginals[position], typical_point(inputs)
    for name, value in (at or {}).items():
        base[inputs.position(name)] = inputs.encode_column(inputs.position(name), np.array([value], dtype=object))[0]
    low, high = (ends[position] for ends in fit.fitted_range)
    places = np.linspace(low, high, 101)
    if listed := isinstance(marginal, Discrete) and len(marginal.values) <= 30:
        places = marginal.values
    elif marginal.labels is not None:
        places = np.unique(places.round())
    X = np.repeat(base[None], len(places), axis=0)
    X[:, position] = places
    mean, (lower, upper) = fit.predictor.mean(X)[:, column], fit.predictor.interval(X, require_level(level))

    ax, rows, band = axes_or_new(ax), some_rows(len(fit.runs)), f"{100 * level:g}% band"
    if listed:
        ax.vlines(places, lower[:, column], upper[:, column], color=BLUE, alpha=0.3, linewidth=7, label=band)
    else:
        ax.fill_between(places, lower[:, column], upper[:, column], color=BLUE, alpha=0.2, linewidth=0, label=band)
    ax.plot(places, mean, "D" if listed else "-", color=BLUE, markersize=5, label="prediction", zorder=3)
    dots = fit.runs.X[rows, position], fit.runs.Y[rows, column]
    ax.plot(*dots, "o", color=GREY, markersize=3, alpha=0.5, markeredgewidth=0, label="runs")
    if listed and marginal.labels is not None:
        labels = [plain(label, max(4, 44 // len(places))) for label in marginal.labels]
        ax.set_xticks(places, labels, rotation=90 * (len(places) > 8))
    return finish(ax, input_label(inputs, position), plain(fit.output_names[column], 32))


def draw_direction(fit: Fit, output: int, direction: Direction, ax: "Axes") -> "Axes":
    """The runs of each level against a product of powers of the inputs."""
    names, span = named_levels(fit.level_names, len(fit.cheap)), direction(fit.integration_points)
    for place, (name, level) in enumerate(zip(names, (*fit.cheap, fit.runs), strict=True)):
        if level is not None:
            runs, is_top = level[some_rows(len(level))], level is fit.runs
            colour, size = (BLUE, 4.5) if is_top else (LEVEL_COLOURS[place % len(LEVEL_COLOURS)], 2.5)
            label = plain(name.removeprefix("the "), 20) if fit.cheap else None
            ax.plot(
                direction(runs.X),
                runs.Y[:, output],
                "o",
                color=colour,
                markersize=size,
                alpha=0.7,
                markeredgewidth=0,
                label=label,
            )
    if span.max() > 30 * span.min():
        ax.set_xscale("log")
        ax.minorticks_off()
    return finish(ax, plain(direction.phrase(fit.inputs.names), 48), plain(fit.output_names[output], 32))


def plot_coefficients(model: Any, *, output: str | int | None = None, ax: "Axes | None" = None) -> "Axes":
    """The size of a polynomial model's coefficients against their degree. They fall as the fit converges."""
    fit = fit_of(model)
    column, expansion = _one_output(fit.output_names, output), fit.predictor.as_expansion()
    if expansion is None:
        raise PolyfidError("This model is not a polynomial, so it has no coefficients. Fit a PolynomialChaos.")
    degrees, sizes = expansion.basis.index_set.degrees, np.abs(expansion.coef[:, column])
    degrees, sizes = degrees[(degrees > 0) & (sizes > 0)], sizes[(degrees > 0) & (sizes > 0)]
    ax, shown = axes_or_new(ax), np.argsort(-sizes)[:400]
    ax.plot(degrees[shown], sizes[shown], "o", color=BLUE, markersize=3, alpha=0.45, markeredgewidth=0, label="a term")
    present = np.unique(degrees)
    ax.plot(present, np.sqrt(np.bincount(degrees, sizes**2)[present]), color=GREY, label="all of a degree")
    ax.set_yscale("log" if len(sizes) else "linear")
    ax.minorticks_off()
    ax.locator_params(axis="x", integer=True)
    return finish(ax, "total degree", "size of coefficient")


def plot_convergence(source: Any, *, output: str | int | None = None, ax: "Axes | None" = None) -> "Axes":
    """The stated error against the number of expensive runs, for a ``LearningCurve`` or by refitting a model."""
    curve = source if isinstance(source, LearningCurve) else learning_curve(source, output=output)
    ax = axes_or_new(ax)
    ax.loglog(curve.runs, np.maximum(curve.errors, 1e-16), "o-", color=BLUE)
    ax.set_xticks(curve.runs, [f"{count:,}" for count in curve.runs])
    ax.minorticks_off()
    return finish(ax, "expensive runs", "error / standard deviation")
