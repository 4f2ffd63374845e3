"""A fitted model in plain words."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from polyfid.models.outcome import Fit

_MOST_LISTED_OUTPUTS = 12


@dataclass(frozen=True)
class OutputSummary:
    name: str
    method: str
    error: float | None
    """The validated RMSE over the output's standard deviation; None if the runs are too few to validate."""
    rmse: float | None
    noise: float | None
    helped: str | None
    gain: float | None
    rho: tuple[float | None, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.method}"]
        if self.error is None:
            lines.append("The error cannot be validated: no run is spare. Add runs before you trust this model.")
        else:
            lines.append(f"Expected error: {self.rmse:.3g}, or {percent(self.error)} of its standard deviation.")
        if self.noise and self.rmse and self.noise > self.rmse / 3:
            lines.append(f"Noise, or detail too fine to resolve: standard deviation {self.noise:.3g}.")
        return "\n  ".join([*lines, *self.notes])


@dataclass(frozen=True)
class Summary:
    model: str
    inputs: tuple[str, ...]
    runs: int
    cheap_runs: tuple[int | None, ...]
    """For each cheap level; None for a function or a fitted model."""
    failed_runs: int
    outputs: tuple[OutputSummary, ...]
    field_error: float | None
    """For many outputs or an inner product: the validated error of all together, over their spread."""
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return asdict(self)

    def __contains__(self, words: str) -> bool:
        return words in str(self)

    def __str__(self) -> str:
        cheap = ["a cheap model" if count is None else counted(count, "cheap run") for count in self.cheap_runs]
        sources = " + ".join([counted(self.runs, "expensive run" if cheap else "run"), *reversed(cheap)])
        lines = [f"{self.model} of {counted(len(self.inputs), 'input')}, from {sources}"]
        if self.field_error is not None:
            lines.append(
                f"All {len(self.outputs):,} outputs: expected error {percent(self.field_error)} of their spread."
            )
        if len(self.outputs) <= _MOST_LISTED_OUTPUTS:
            lines += map(str, self.outputs)
        else:
            worst = max(self.outputs, key=lambda output: (output.error or 0) * (output.rmse or 0))
            lines.append(f"The least accurate is {worst}")
        return "\n".join([*lines, *self.notes])

    __repr__ = __str__


def summarise(model: str, fit: Fit) -> Summary:
    outputs = []
    for output, name in enumerate(fit.output_names):
        found = fit.outcome.finding(output)
        error, rmse, noise = (_known(values[output]) for values in (fit.errors, fit.rmse, fit.noise))
        rho = tuple(map(_known, found.rho))
        outputs.append(
            OutputSummary(name, found.method, error, rmse, noise, found.helped, found.gain, rho, found.notes)
        )
    is_field = fit.inner_product is not None or len(outputs) > _MOST_LISTED_OUTPUTS
    return Summary(
        model,
        fit.inputs.names,
        len(fit.runs),
        tuple(None if level is None else len(level) for level in fit.cheap),
        sum(map(len, fit.failed)),
        tuple(outputs),
        _known(fit.field_error) if is_field else None,
        fit.notes,
    )


def percent(share: float) -> str:
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
