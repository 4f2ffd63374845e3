"""Gradients, noise and bounds, from the forms in which users give them to arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.columns import as_array, as_numbers, as_pandas, column_names, is_frame
from polyfid.models.runs import Runs
from polyfid.names import locate_names, nearest_hint, quoted
from polyfid.notation import derivative_name, find_derivatives, find_noises

_MOST_GRADIENT_VALUES = 500_000_000
# A solver's tolerance can leave a value beyond its bound by this share of the output's range.
_ROUNDING = 1e-4
_FARTHEST_NOISE = 5


def _numbers(given: Any, argument: str) -> Array:
    given = as_pandas(given)
    if is_frame(given):
        return np.column_stack([as_numbers(column, str(name)) for name, column in given.items()])
    values = given if hasattr(given, "iloc") and not np.ndim(given.iloc[0]) else as_array(given, argument)
    try:
        return as_numbers(values, argument)
    except (TypeError, StopIteration):
        raise PolyfidError(f"{argument} must hold numbers, with NaN where one is unknown.") from None


def _by_name(given: Any) -> dict[Any, Any] | None:
    """The entries of a mapping, or the columns of a frame that has names."""
    given = as_pandas(given)
    if isinstance(given, Mapping):
        return dict(given)
    if not is_frame(given) or not (column_names(given) or given.columns.nlevels == 2):
        return None
    if given.columns.has_duplicates:
        raise PolyfidError(f"The column {quoted(given.columns[given.columns.duplicated()])} occurs twice. Keep one.")
    return dict(given.items())


@dataclass(frozen=True, eq=False)
class Layout:
    """What the gradients and the noise of one level's runs must match."""

    role: str
    rows: int
    outputs: Sequence[str]
    inputs: Sequence[str]
    present: Array
    """(d,): whether the level has each input."""
    numeric: Array
    named: bool
    """Whether the inputs' names are the user's."""

    def gradients(self, given: Any) -> Array | None:
        """(n, q, d), NaN where unknown."""
        if given is None:
            return None
        shape = self.rows, len(self.outputs), len(self.inputs)
        if np.prod(shape, dtype=float) > _MOST_GRADIENT_VALUES:
            raise PolyfidError(
                f"{self.role}: gradients of shape {shape} pass the limit of {_MOST_GRADIENT_VALUES:,} values. "
                "Fit fewer outputs at a time."
            )
        gradients = np.full(shape, np.nan)
        self._fill(gradients, given)
        gradients[~np.isfinite(gradients) | ~(self.present & self.numeric)] = np.nan
        return gradients

    def _fill(self, gradients: Array, given: Any) -> None:
        entries = _by_name(given)
        found = [] if entries is None else list(self._places(entries))
        if entries is None or not (self.named or isinstance(given, Mapping) or any(place for _, place in found)):
            return self._fill_in_order(gradients, _numbers(given, "gradients"))
        filled = set()
        for key, place in found:
            if place is None:
                raise self._unknown(key)
            if place in filled:
                raise PolyfidError(f'{self.role}: gradients gives the derivative "{key}" under two names. Keep one.')
            filled.add(place)
            output, position = place
            if position is None:
                alone = replace(self, role=f'{self.role}, output "{key}"', outputs=[self.outputs[output or 0]])
                alone._fill(gradients[:, output, None], entries[key])
            else:
                target = gradients[:, slice(None) if output is None else slice(output, output + 1), position]
                target[:] = self._by_one_input(entries[key], key, position, target.shape[1])
        return None

    def _places(self, entries: dict[Any, Any]) -> Iterator[tuple[Any, tuple[int | None, int | None] | None]]:
        """Each key with the output and the input that it stands for, None for all of them; or else with None."""
        labels = [key for key in entries if not isinstance(key, tuple)]
        spelt = find_derivatives(map(str, labels), self.outputs, self.inputs)
        outputs, inputs = (
            {labels[found]: place for place, found in enumerate(locate_names(names, labels)) if found is not None}
            for names in (self.outputs, self.inputs)
        )
        for key, values in entries.items():
            if isinstance(pair := spelt.get(str(key), key), tuple) and len(pair) == 2:
                (output,), (position,) = (
                    locate_names([str(pair[0])], self.outputs),
                    locate_names([str(pair[1])], self.inputs),
                )
                yield key, None if output is None or position is None else (output, position)
            elif spelt and (key in inputs or key in outputs) and np.ndim(values) == 1:
                continue  # the whole table of runs was given
            elif key in inputs:
                yield key, (None, inputs[key])
            else:
                yield key, (outputs[key], None) if key in outputs else None

    def _unknown(self, key: Any) -> PolyfidError:
        examples = [derivative_name(output, name) for output in self.outputs[:20] for name in self.inputs[:100]]
        return PolyfidError(
            f'{self.role}: "{key}" in gradients is no derivative of {quoted(self.outputs)} by {quoted(self.inputs)}.'
            f'{nearest_hint(key, [*examples, *self.inputs])} Name it as in "{examples[0]}", or leave it out.'
        )

    def _by_one_input(self, given: Any, key: Any, position: int, outputs: int) -> Array:
        values = _numbers(given, str(key))
        values = values[:, None] if values.ndim == 1 else values
        if values.shape != (self.rows, outputs):
            naming = f' Name the output too, as in "{derivative_name(self.outputs[0], self.inputs[position])}".'
            raise PolyfidError(
                f'{self.role}: "{key}" in gradients has shape {values.shape}, for {self.rows} runs of {outputs} '
                f"output{'s' * (outputs > 1)}.{naming if outputs > 1 else ' Give NaN for a run that has none.'}"
            )
        self._require_derivable(values[:, :, None], np.array([position]))
        return values

    def _fill_in_order(self, gradients: Array, values: Array) -> None:
        """An array may leave out the categories, and the inputs that the level lacks."""
        rows, outputs, width = gradients.shape
        for columns in (np.arange(width), *map(np.flatnonzero, (self.present, self.present & self.numeric))):
            whole = rows, outputs, len(columns)
            if values.shape in (whole, (rows, *(size for size in whole[1:] if size > 1)), whole[:: 1 + (outputs < 2)]):
                gradients[:, :, columns] = values.reshape(whole)
                return self._require_derivable(values.reshape(whole), columns)
        wanted = (rows, width) if outputs == 1 else (rows, outputs, width)
        swapped = " Its axes seem to be in another order." * (sorted(values.shape) == sorted(wanted))
        raise PolyfidError(
            f"{self.role}: gradients has shape {values.shape}, but needs {wanted}: "
            f"{'runs and inputs' if outputs == 1 else 'runs, outputs and inputs'}, as model.gradient(X) has."
            f"{swapped} Give NaN where a derivative is unknown, or give a data frame with columns such as "
            f'"{derivative_name(self.outputs[0], self.inputs[0])}".'
        )

    def _require_derivable(self, values: Array, columns: Array) -> None:
        if len(wrong := columns[(np.abs(values) > 0).any(axis=(0, 1)) & ~self.numeric[columns]]):
            raise PolyfidError(
                f'{self.role}: gradients has derivatives by "{self.inputs[wrong[0]]}", which is a category. Give 0 or '
                f"NaN there, and check the order of the inputs: {quoted(self.inputs)}."
            )

    def noise(self, given: Any) -> Array | None:
        """(n, q) standard deviations, NaN where not given."""
        if given is None:
            return None
        noise, entries = np.full((self.rows, len(self.outputs)), np.nan), _by_name(given)
        if entries is None or (is_frame(as_pandas(given)) and len(entries) == len(self.outputs) == 1):
            noise[:] = self._deviations(given, len(self.outputs))
        else:
            spelt = find_noises(list(map(str, entries)), self.outputs)
            for key, values in entries.items():
                output, is_variance = spelt.get(str(key), (str(key), False))
                columns = outputs_called(str(key) if key in self.outputs else output, self.outputs, "noise")
                noise[:, columns] = self._deviations(values, len(columns)) ** (0.5 if is_variance else 1)
        return noise

    def _deviations(self, given: Any, outputs: int) -> Array:
        values = _numbers(given, "noise")
        if values.shape == (self.rows,) == (outputs,) != (1,):
            raise PolyfidError(
                f"{self.role}: noise has {outputs} values, which could be one for each run or one for each output. "
                f"Give it the shape ({outputs}, 1) for runs, or (1, {outputs}) for outputs."
            )
        values = values[:, None] if values.shape == (self.rows,) else np.atleast_2d(values)
        if values.ndim != 2 or values.shape[0] not in (1, self.rows) or values.shape[1] not in (1, outputs):
            raise PolyfidError(
                f"{self.role}: noise has shape {np.shape(given)}. Give one standard deviation, or one for each of the "
                f"{self.rows} runs{f', or an array shaped like y, {(self.rows, outputs)}' * (outputs > 1)}."
            )
        for row, column in np.argwhere((values < 0) | np.isinf(values))[:1]:
            raise PolyfidError(
                f"{self.role}: noise is {values[row, column]:g} in row {row + 1}. Give a standard deviation from 0 "
                "up, or NaN where it is unknown."
            )
        return values


def outputs_called(name: str, outputs: Sequence[str], argument: str) -> list[int]:
    """The positions of an output, of the points of a curve, or of the outputs that a wildcard matches."""
    (found,) = locate_names([name], outputs)
    patterns = name.replace("[", "[[]"), name.replace("[", "[[]") + "[[]*]"
    if found is not None:
        return [found]
    if matched := [place for place, own in enumerate(outputs) if any(fnmatchcase(own, each) for each in patterns)]:
        return matched
    raise PolyfidError(
        f'{argument}: "{name}" is not an output.{nearest_hint(name, outputs[:1000])} They are {quoted(outputs)}.'
    )


def declared_bounds(given: Any, outputs: Sequence[str]) -> Array | None:
    """(2, q), from a pair for all outputs, a pair for each, or a mapping from names to pairs."""
    if given is None:
        return None
    bounds = np.tile([[-np.inf], [np.inf]], len(outputs))
    if isinstance(given, Mapping):
        for name, pair in given.items():
            bounds[:, outputs_called(str(name), outputs, "bounds")] = _pair(pair, f' of "{name}"')[:, None]
    elif isinstance(given, Sequence | np.ndarray) and len(given) == len(outputs) and all(map(np.iterable, given)):
        bounds[:] = np.column_stack([_pair(pair, f' of "{name}"') for name, pair in zip(outputs, given, strict=True)])
    else:
        bounds[:] = _pair(given, "")[:, None]
    return bounds if np.isfinite(bounds).any() else None


def _pair(given: Any, whose: str) -> Array:
    try:
        low, high = given
        pair = np.array([-np.inf if low is None else low, np.inf if high is None else high], dtype=float)
    except (TypeError, ValueError):
        pair = np.zeros(2)
    if pair.shape != (2,) or not pair[0] < pair[1]:
        raise PolyfidError(
            f"The bounds{whose} must be the least and the greatest value, with None for an open side, as in "
            f'(0, None) or {{"damage": (0, 1)}}, not {given!r}.'
        )
    return pair


def held_to_bounds(runs: Runs, bounds: Array, outputs: Sequence[str], rows: Array) -> tuple[Runs, list[str]]:
    """With values that rounding or their noise took past a bound put on it. ``rows`` are the runs' own, from 0."""
    inside = runs.Y.clip(*bounds)
    beyond, rounding = np.abs(runs.Y - inside), _ROUNDING * (np.nanmax(inside, axis=0) - np.nanmin(inside, axis=0))
    allowed = (
        rounding + 4 * np.spacing(inside) + (0 if runs.noise is None else _FARTHEST_NOISE * np.nan_to_num(runs.noise))
    )
    for row, column in np.argwhere(beyond > np.abs(allowed))[:1]:
        raise PolyfidError(
            f'Output "{outputs[column]}", row {rows[row] + 1}: {runs.Y[row, column]:.6g} is outside its bounds, '
            f"{bounds[0, column]:g} to {bounds[1, column]:g}. Correct the bounds or the value; empty it if the run "
            "failed; or, if noise took it there, give the noise."
        )
    moved = int((beyond > rounding).sum())
    return replace(runs, Y=inside), [f"Noise took {moved} of the values past a bound; they count as on it."] * (
        moved > 0
    )
