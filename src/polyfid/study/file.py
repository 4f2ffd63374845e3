"""The tables of a study file."""

from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from polyfid.errors import PolyfidError
from polyfid.files.spelling import suggestion
from polyfid.runner.settings import ClusterSettings, OutputSettings, Settings, SimulatorSettings


class LevelSettings(SimulatorSettings):
    """A ``[levels.NAME]`` table: what differs from ``[simulator]`` and from ``[outputs]``."""

    outputs: dict[str, OutputSettings] = Field(default={})

    def over(self, shared: SimulatorSettings) -> SimulatorSettings:
        """``shared`` with this level's keys in place of its own. ``vars`` and ``env`` are merged."""
        own = {key: getattr(self, key) for key in self.model_fields_set - {"outputs"}}
        if own.keys() & {"command", "function"}:
            own = {"command": None, "function": None} | own
        return shared.model_copy(update=own | {"vars": shared.vars | self.vars, "env": shared.env | self.env})


class StudyFile(Settings):
    """A whole study. The inputs are checked by ``read_inputs``, which needs SciPy."""

    seed: int = Field(default=0, ge=0)
    jobs: int | None = Field(default=None, ge=1)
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
        return levels
