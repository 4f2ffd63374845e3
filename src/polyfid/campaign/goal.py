"""What a campaign's runs are for, in the user's words. It needs no run, and so no output's name."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from polyfid.campaign.terms import Budget
from polyfid.errors import PolyfidError
from polyfid.models.question import Question
from polyfid.names import suggestion
from polyfid.optimization.statement import GOALS, pose

_GOALS = ("accuracy", "limit", "reliability", *GOALS)
_METHODS = ("auto", "sequential", "multilevel")


@dataclass(frozen=True)
class Goal:
    kind: str = "accuracy"
    """One of ``_GOALS``, or "front" for several objectives."""
    limit: float | None = None
    output: str | int | None = None
    """For accuracy or a limit: a name or a position. Without it, accuracy is that of all outputs."""
    question: Question | None = None

    @classmethod
    def of(
        cls,
        goal: Any = None,
        limit: Any = None,
        output: Any = None,
        constraints: Any = None,
        design: Any = None,
        specifications: Any = None,
    ) -> "Goal":
        """Without ``goal``, the other arguments tell it."""
        is_one = output is None or isinstance(output, str | Real)
        if goal is None:
            is_design = constraints is not None or design is not None or not is_one
            goal = "minimum" if is_design else "accuracy"
            goal = "limit" if limit is not None else "reliability" if specifications is not None else goal
        if isinstance(goal, str) and goal not in _GOALS:
            raise PolyfidError(f"goal={goal!r} is unknown. {suggestion(goal, _GOALS)}")
        kind = goal if isinstance(goal, str) else "front"
        if (kind == "limit") != (limit is not None):
            raise PolyfidError('The goal "limit" needs a limit, and no other goal takes one.')
        if limit is not None and not (isinstance(limit, Real) and math.isfinite(limit)):
            raise PolyfidError(f"limit={limit!r} must be one finite number, in the output's unit.")
        if kind in (*GOALS, "front"):
            if specifications is not None:
                raise PolyfidError('An optimum takes constraints, not specifications. Write "P(margin < 0) <= 1e-3".')
            question = pose(goal=goal, output=output, constraints=constraints, design=design)
            return cls("front" if len(question.goals) > 1 else question.goals[0], question=question)
        if design is not None or not is_one:
            raise PolyfidError(f'design and a list of outputs are for a minimum or a maximum, not for "{kind}".')
        question = pose(goal=None, constraints=constraints, specifications=specifications)
        if (kind == "reliability") != bool(question.specifications):
            raise PolyfidError(
                'The goal "reliability" needs specifications, such as ["margin >= 0"], and no other goal takes them.'
            )
        if kind == "reliability" and output is not None:
            raise PolyfidError("The specifications name their own outputs. Leave out output.")
        return cls(kind, None if limit is None else float(limit), output, None if question == Question() else question)

    @property
    def seeks_design(self) -> bool:
        return self.question is not None and bool(self.question.objectives)

    def require_fit_with(self, budget: Budget, method: str) -> None:
        if method not in _METHODS:
            raise PolyfidError(f"method={method!r} is unknown. {suggestion(str(method), _METHODS)}")
        if self.kind != "accuracy" and method == "multilevel":
            raise PolyfidError(f'The method "multilevel" aims only at accuracy. For the {self.kind}, leave it out.')
        if self.kind != "accuracy" and budget.error:
            raise PolyfidError(f"A target error aims only at accuracy. For the {self.kind}, give a cost or a time.")

    def identity(self) -> list[Any]:
        """Plain data that is the same in every process, and differs for another goal."""
        if (question := self.question) is None:
            return [self.kind, self.limit, self.output]
        design = [[each.name, str(each.scatter), each.relative, each.range] for each in question.design or ()]
        words = question.goals, question.objectives, question.constraints, question.specifications
        return [self.kind, self.limit, self.output, *words, design]
