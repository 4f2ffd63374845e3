"""The tables of a study file."""

from itertools import pairwise
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from polyfid.campaign.terms import Budget, Goal
from polyfid.errors import PolyfidError
from polyfid.names import suggestion
from polyfid.runner.settings import ClusterSettings, Duration, OutputSettings, Settings, SimulatorSettings
from polyfid.study.companions import companions_among


class LevelSettings(SimulatorSettings):
    """A ``[levels.NAME]`` table: what differs from ``[simulator]`` and from ``[outputs]``."""

    outputs: dict[str, OutputSettings] = Field(default={})
    mesh_size: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    def over(self, shared: SimulatorSettings) -> SimulatorSettings:
        """``shared`` with this level's keys in place of its own. ``vars`` and ``env`` are merged."""
        own = {key: getattr(self, key) for key in self.model_fields_set - {"outputs", "mesh_size"}}
        if own.keys() & {"command", "function"}:
            own = {"command": None, "function": None} | own
        return shared.model_copy(update=own | {"vars": shared.vars | self.vars, "env": shared.env | self.env})


class BudgetSettings(Settings):
    """The ``[budget]`` table. A number alone is its ``cost``, and text alone its ``time``."""

    cost: float | None = Field(default=None, gt=0, allow_inf_nan=False, strict=True)
    time: Duration | None = None
    error: float | None = None
    goal: Literal["accuracy", "limit", "minimum", "maximum"] = "accuracy"
    limit: float | None = None
    output: str | None = None
    method: Literal["auto", "sequential", "multilevel"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _value_alone(cls, value: Any) -> Any:
        if isinstance(value, str) and not any(map(str.isalpha, value)):
            raise PolyfidError(f'"{value}" has no unit. Write a cost without quotes, or a time such as "2 h".')
        return value if isinstance(value, dict) else {"time" if isinstance(value, str) else "cost": value}

    @model_validator(mode="after")
    def _is_consistent(self) -> "BudgetSettings":
        self.aim.require_fit_with(self.terms, self.method)
        return self

    @property
    def terms(self) -> Budget:
        return Budget.of(self.cost, self.time, self.error)

    @property
    def aim(self) -> Goal:
        return Goal(self.goal, self.limit, self.output)


class StudyFile(Settings):
    """A whole study. The inputs are checked by ``read_inputs``, which needs SciPy."""

    seed: int = Field(default=0, ge=0)
    jobs: int | None = Field(default=None, ge=1)
    budget: BudgetSettings | None = None
    failure_codes: list[float] | None = None
    inputs: dict[str, Any]
    correlation: dict[str, Any] = Field(default={})
    simulator: SimulatorSettings = SimulatorSettings()
    outputs: dict[str, OutputSettings]
    levels: dict[str, LevelSettings] = Field(default={})
    cluster: ClusterSettings | None = None

    @field_validator("outputs")
    @classmethod
    def _names_are_distinct(cls, outputs: dict[str, OutputSettings], info: ValidationInfo) -> dict[str, OutputSettings]:
        if not outputs:
            raise PolyfidError("this is empty. Add a table such as [outputs.drag].")
        for name in outputs:
            if not name.strip() or name in info.data.get("inputs", ()):
                raise PolyfidError(f'"{name}" is blank, or is also an input. Give the output a name of its own.')
        if "inputs" in info.data:
            companions_among(outputs, info.data["inputs"])
        return outputs

    @field_validator("levels")
    @classmethod
    def _share_outputs(cls, levels: dict[str, LevelSettings], info: ValidationInfo) -> dict[str, LevelSettings]:
        shared = info.data.get("outputs", {})
        for level, settings in levels.items():
            for name, output in settings.outputs.items() if shared else ():
                if name not in shared:
                    raise PolyfidError(f'{level}.outputs: "{name}" is not in [outputs]. {suggestion(name, shared)}')
                if output.grid != shared[name].grid:
                    raise PolyfidError(f"{level}.outputs.{name} needs the same grid as outputs.{name}.")
                for key in ("bounds", "gradient_of", "by", "noise_of"):
                    if getattr(output, key) not in (None, getattr(shared[name], key)):
                        raise PolyfidError(
                            f"{level}.outputs.{name}: {key} holds for all levels. Put it in outputs.{name}."
                        )
        sizes = [settings.mesh_size for settings in levels.values() if settings.mesh_size]
        if sizes and (len(sizes) < 2 or not [*levels.values()][-1].mesh_size):
            raise PolyfidError("mesh_size is needed for the last level, and for at least one before it.")
        if any(finer >= coarser for coarser, finer in pairwise(sizes)):
            raise PolyfidError("mesh_size is that of an element, and must fall from each level to the next.")
        return levels
