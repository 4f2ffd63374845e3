"""The record of how a budget was spent. A built model keeps it in ``fit_.extras["campaign"]``."""

from dataclasses import dataclass

from polyfid.archive.codec import storable
from polyfid.models.summary import counted, percent


@storable("campaign_round", runs="*levels")
@dataclass(frozen=True)
class Round:
    """Where a campaign stood after a batch."""

    runs: tuple[int, ...]
    """At each level so far, failed ones included."""
    cost: float
    error: float | None
    """The planner's stated error, over the output's standard deviation; None while the runs are too few."""
    planner: str
    """What chose the batch: "pilot", "sequential" or "multilevel"."""


@storable("campaign", levels="*levels", costs="*levels", failed="*levels", rounds="*_ levels=levels")
@dataclass(frozen=True)
class Campaign:
    levels: tuple[str, ...]
    costs: tuple[float, ...]
    """Of one run at each level, in ``unit``."""
    unit: str
    rounds: tuple[Round, ...]
    failed: tuple[int, ...]
    dropped: tuple[int, ...]
    """The positions of the levels that did not pay, and are no part of the model."""
    stopped: str
    error: float | None
    """The final model's stated error in the goal's outputs, over their standard deviation."""
    goal: str = "accuracy"
    limit: float | None = None
    output: str | None = None
    best_point: dict[str, float | str] | None = None
    best_value: float | None = None
    """For a minimum or a maximum: the best run at the top level."""

    @property
    def runs(self) -> tuple[int, ...]:
        return self.rounds[-1].runs

    @property
    def spent(self) -> float:
        return self.rounds[-1].cost

    @property
    def notes(self) -> tuple[str, ...]:
        made = ", ".join(f"{count:,} at {name}" for name, count in zip(self.levels, self.runs, strict=True))
        notes = [f"Spent {self.spent:.4g} {self.unit} on {counted(sum(self.runs), 'run')} ({made}): {self.stopped}."]
        notes += [f"Level {self.levels[level]} was dropped: it did not help enough to pay." for level in self.dropped]
        if self.best_point is not None:
            shown = {name: x if isinstance(x, str) else f"{x:.6g}" for name, x in self.best_point.items()}
            place = ", ".join(f"{name} = {value}" for name, value in shown.items())
            notes.append(
                f"The {self.goal} of {self.output} among the top-level runs: {self.best_value:.6g}, at {place}."
            )
        if self.goal != "accuracy":
            notes.append(f"The runs gather near the {self.goal}, so the error may be larger elsewhere.")
        return tuple(notes)

    def __repr__(self) -> str:
        rows = [("cost", *self.levels, "error", "planner")] + [
            (f"{step.cost:.4g}", *map(str, step.runs), "-" if step.error is None else percent(step.error), step.planner)
            for step in self.rounds
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(["  ".join(map(str.rjust, row, widths)) for row in rows] + list(self.notes))
