"""From the arguments of ``optimize``, ``reliability`` and ``build`` to a ``Question``."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from polyfid.errors import PolyfidError
from polyfid.inputs.marginals import as_marginal
from polyfid.models.question import DesignInput, Question
from polyfid.names import suggestion
from polyfid.optimization.syntax import Source, parse

GOALS = ("minimum", "maximum")
MOST_OBJECTIVES = 8
MOST_CONDITIONS = 500
_DESIGN_KEYS = ("range", "scatter", "relative")

Objectives = str | int | Sequence[str | int] | None
Conditions = str | Sequence[str] | None
DesignInputs = str | Sequence[str] | Mapping[str, Any] | None


def pose(
    *,
    goal: str | Sequence[str] | None = "minimum",
    output: Objectives = None,
    constraints: Conditions = None,
    design: DesignInputs = None,
    specifications: Conditions = None,
) -> Question:
    """A question from the user's arguments. It needs no outputs' names, so it can be posed before the first run.

    ``goal`` is one for all objectives or one for each, or None for a question of reliability alone. ``design`` lists
    names, or maps each to None, to its scatter, to a range ``(low, high)``, or to a dict of ``range``, ``scatter`` and
    ``relative``. The syntax of conditions is checked here, and names by ``DesignProblem``.
    """
    objectives = () if goal is None else _objectives(output)
    goals = (goal,) * len(objectives) if goal is None or isinstance(goal, str) else tuple(_listed("goal", goal))
    for each in goals:
        if each not in GOALS:
            raise PolyfidError(f"goal={each!r} is unknown. {suggestion(str(each), GOALS)}")
    if len(goals) != len(objectives):
        raise PolyfidError(f"goal has {len(goals)} entries, and output has {len(objectives)}. Give one for each.")
    return Question(
        tuple(map(str, goals)),
        objectives,
        _conditions("constraints", constraints),
        None if design is None else _design(design),
        _conditions("specifications", specifications),
    )


def _listed(argument: str, given: Any) -> list[Any]:
    if isinstance(given, str | Integral):
        return [given]
    if not isinstance(given, Iterable) or isinstance(given, Mapping):
        raise PolyfidError(f"{argument}={given!r:.60} must be a text, or a list of texts. Expressions go in quotes.")
    return sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)


def _objectives(given: Objectives) -> tuple[str | int | None, ...]:
    if given is None:
        return (None,)
    listed = _listed("output", given)
    if not 1 <= len(listed) <= MOST_OBJECTIVES:
        raise PolyfidError(f"output has {len(listed):,} objectives. Give from 1 to {MOST_OBJECTIVES}.")
    for each in listed:
        if isinstance(each, bool) or not isinstance(each, str | Integral):
            raise PolyfidError(f'output: {each!r:.60} is no name or expression. Write a text, such as "CD / CL".')
    return tuple(str(each) if isinstance(each, str) else int(each) for each in listed)


def _conditions(argument: str, given: Conditions) -> tuple[str, ...]:
    listed = [] if given is None else _listed(argument, given)
    if len(listed) > MOST_CONDITIONS:
        raise PolyfidError(f"{argument} has {len(listed):,} entries, and the limit is {MOST_CONDITIONS}. Join some.")
    for each in listed:
        if not isinstance(each, str):
            raise PolyfidError(f'{argument}: {each!r:.60} is no text. Write each in quotes, such as "CL >= 0.8".')
        parse(Source(argument, each))
    return tuple(map(str, listed))


def _design(given: DesignInputs) -> tuple[DesignInput, ...]:
    pairs = given.items() if isinstance(given, Mapping) else [(name, None) for name in _listed("design", given)]
    if not pairs:
        raise PolyfidError("design is empty. Name the inputs to choose, or leave it out to choose all.")
    return tuple(_design_input(str(name), setting) for name, setting in pairs)


def _design_input(name: str, setting: Any) -> DesignInput:
    if not isinstance(setting, Mapping):
        setting = {"range" if isinstance(setting, list | tuple) else "scatter": setting}
    for key in setting:
        if key not in _DESIGN_KEYS:
            raise PolyfidError(f'design: "{name}" has the unknown key "{key}". {suggestion(key, _DESIGN_KEYS)}')
    ends, scatter = setting.get("range"), setting.get("scatter")
    if ends is not None:
        is_pair = isinstance(ends, list | tuple) and len(ends) == 2
        if not (is_pair and all(isinstance(end, Real) and math.isfinite(end) for end in ends) and ends[0] <= ends[1]):
            raise PolyfidError(f'design: the range {ends!r:.60} of "{name}" must be two numbers, the lower first.')
        ends = float(ends[0]), float(ends[1])
    if isinstance(scatter, Real):
        raise PolyfidError(
            f'design: "{name}" has the bare number {scatter!r}. For scatter, write scipy.stats.norm(0, {scatter!r}); '
            f"to hold the input there, the range ({scatter!r}, {scatter!r})."
        )
    try:
        marginal = None if scatter is None else as_marginal(scatter)
    except PolyfidError as error:
        raise PolyfidError(f'design: the scatter of "{name}": {error}') from None
    if marginal is not None and marginal.labels is not None:
        raise PolyfidError(f'design: the scatter of "{name}" must be numbers, such as scipy.stats.norm(0, 0.05).')
    if marginal is not None:
        low, high = np.where(
            np.isfinite(marginal.support), marginal.support, marginal.from_normal(np.array([-4.0, 4.0]))
        )
        if not low <= 0 <= high:
            raise PolyfidError(
                f'design: the scatter of "{name}" is added to its nominal value, so it must lie about 0, but is '
                f"{marginal}. Write it as in scipy.stats.norm(0, 0.05), and a range as (low, high)."
            )
    return DesignInput(name, marginal, bool(setting.get("relative")), ends)
