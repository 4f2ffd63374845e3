"""Everything that a report says about one output or curve."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polyfid.analysis.distribution import Quantiles, quantiles_of
from polyfid.analysis.exceedances import Exceedance, exceedance
from polyfid.analysis.quantity_of_interest import QuantityOfInterest
from polyfid.analysis.sensitivity import Shapley, Sobol, sensitivity_of
from polyfid.analysis.statistical_moments import Moments, moments_of
from polyfid.arrays import Array
from polyfid.models.campaign import units_of
from polyfid.models.outcome import Finding, Fit
from polyfid.report.answer_plots import indices_in
from polyfid.report.subjects import Subject

PROBABILITIES = (0.05, 0.5, 0.95)


@dataclass(frozen=True, eq=False)
class Answers:
    qoi: QuantityOfInterest
    subject: Subject
    moments: Moments
    quantiles: Quantiles
    sensitivity: Sobol | Shapley
    exceedance: Exceedance | None

    @classmethod
    def of(
        cls, model: Any, subject: Subject, limit: float | None, below: bool, options: Mapping[str, Any]
    ) -> "Answers":
        asked = {"output": subject.output, **options}
        exceeding = None
        if limit is not None:
            # A curve exceeds a limit where any of its values does.
            whole = {"output": subject.columns, "function": _least if below else _greatest}
            # A probability settles more slowly than the other figures, and this one was asked for.
            patient = {**asked, "effort": 8 * options["effort"]}
            exceeding = exceedance(model, limit, below=below, **(patient if subject.grid is None else patient | whole))
        qoi = QuantityOfInterest(model, **asked)
        statistics = moments_of(qoi), quantiles_of(qoi, PROBABILITIES)
        return cls(qoi, subject, *statistics, sensitivity_of(qoi), exceeding)

    @property
    def fit(self) -> Fit:
        return self.qoi.fit

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def unit(self) -> str:
        """After a space, or empty."""
        return f" {unit}" if (unit := units_of(self.fit).get(self.name)) else ""

    @property
    def is_curve(self) -> bool:
        return self.subject.grid is not None

    @property
    def finding(self) -> Finding:
        """For a curve, that of the value which varies most."""
        columns = self.subject.columns
        return self.fit.outcome.finding(int(columns[self.fit.runs.spread[columns].argmax()]))

    @cached_property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.fit.rmse[self.subject.columns] ** 2)))

    @cached_property
    def error(self) -> float:
        """Over the output's standard deviation."""
        return self.subject.error(self.fit)

    @property
    def is_validated(self) -> bool:
        return not np.isnan(self.fit.loo_errors[self.subject.columns]).any()

    @property
    def noise(self) -> float:
        return float(np.sqrt(np.mean(self.fit.noise[self.subject.columns] ** 2)))

    @cached_property
    def indices(self) -> dict[str, tuple[Array, Array | None]]:
        """Empty where there is no variance to share."""
        kinds = indices_in(self.sensitivity)
        return {} if any(np.isnan(values).any() for values, _ in kinds.values()) else kinds

    @property
    def is_constant(self) -> bool:
        return not self.indices and bool(np.isfinite(self.moments.variance).all())

    @cached_property
    def ranking(self) -> list[tuple[int, float]]:
        """Each input's position and its total or Shapley share, greatest first."""
        values = [*self.indices.values()][-1][0] if self.indices else np.empty(0)
        return [(int(j), float(values[j])) for j in np.argsort(-values, kind="stable")]

    @property
    def leading_inputs(self) -> list[int]:
        """The positions of the inputs by rank; empty if they have none of their own."""
        return [j for j, _ in self.ranking] if self.sensitivity.names == self.qoi.distribution.names else []

    @property
    def interactions(self) -> float:
        """The share of the variance that no input explains alone; 0 where Shapley effects stand for the indices."""
        return max(1 - float(self.indices["first"][0].sum()), 0.0) if "first" in self.indices else 0.0

    @cached_property
    def notes(self) -> tuple[str, ...]:
        sensitivity = () if self.is_curve and self.indices else self.sensitivity.notes
        return tuple(dict.fromkeys([*self.moments.notes, *sensitivity]))

    def to_dict(self) -> dict[str, Any]:
        found, moments, exceeding = self.finding, self.moments, self.exceedance
        data: dict[str, Any] = {"name": self.name, "method": found.method, "error": self.error, "rmse": self.rmse}
        data |= {"noise": self.noise, "helped": found.helped, "gain": found.gain, "grid": self.subject.shown.grid}
        data["unit"] = self.unit.strip() or None
        data |= {"mean": moments.mean, "mean_interval": moments.mean_interval}
        data |= {"std": moments.std, "std_interval": moments.std_interval}
        data["quantiles"] = {"probabilities": PROBABILITIES, "values": self.quantiles.values}
        data["quantiles"]["interval"] = None if self.is_curve else self.quantiles.interval
        data["sensitivity"] = {kind: {"values": pair[0], "interval": pair[1]} for kind, pair in self.indices.items()}
        keys = ("limit", "below", "probability", "interval", "runs_near_limit")
        data["exceedance"] = exceeding and {
            **{key: getattr(exceeding, key) for key in keys},
            "cautions": exceeding.diagnostics,
        }
        return plain_data(data | {"notes": [*found.notes, *self.notes]})


def _greatest(Y: Array) -> Array:
    return Y.max(axis=-1)


def _least(Y: Array) -> Array:
    return Y.min(axis=-1)


def plain_data(value: Any) -> Any:
    """Ready for strict JSON, with null for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
