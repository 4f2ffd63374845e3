"""A design question as plain data, which a model's file can hold. ``polyfid.optimization`` poses and answers it."""

from dataclasses import dataclass

from polyfid.archive.codec import storable
from polyfid.inputs.marginals import Marginal


@storable("design_input")
@dataclass(frozen=True)
class DesignInput:
    """An input whose nominal value is chosen."""

    name: str
    scatter: Marginal | None = None
    """What is added to the nominal value in each part that is made."""
    relative: bool = False
    """Whether the scatter is a fraction of the nominal value."""
    range: tuple[float, float] | None = None
    """Of the nominal value; None for that of the input's distribution."""


@storable("question")
@dataclass(frozen=True)
class Question:
    """The user's own words. ``optimization.statement.pose`` makes one, and ``DesignProblem`` gives it meaning."""

    goals: tuple[str, ...] = ()
    """"minimum" or "maximum", for each objective. There is none in a question of reliability alone."""
    objectives: tuple[str | int | None, ...] = ()
    """Each is an expression, the position of an output, or None for the only output."""
    constraints: tuple[str, ...] = ()
    design: tuple[DesignInput, ...] | None = None
    """None if every input is chosen. Otherwise the other inputs stay random."""
    specifications: tuple[str, ...] = ()
    """Conditions that must all hold in a good part."""
