"""What the study commands share: their options, and the display of progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from polyfid.runner.dispatch import Progress

DEFAULT_STUDY = Path("study.toml")
StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Runs to make at once.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
Local = Annotated[bool, typer.Option("--local", help="Run on this machine, whatever the [cluster] table says.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Make the failed runs again.")]

_SECONDS_BETWEEN_LINES = 30.0
_INTERRUPTED = 130


@contextmanager
def showing_progress() -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, or a line now and then in a log. Ctrl-C ends the command with a word of comfort."""
    from rich import progress as rich_progress
    from rich.console import Console

    from polyfid.study.status import duration

    console = Console(stderr=True)
    columns = (rich_progress.BarColumn(), "{task.description}", rich_progress.TimeElapsedColumn())
    bar = rich_progress.Progress(*columns, console=console, redirect_stdout=False)
    task = bar.add_task("")
    last_line = -_SECONDS_BETWEEN_LINES

    def show(progress: "Progress") -> None:
        nonlocal last_line
        made = progress.done + progress.failed
        text = f"{made} of {progress.total} runs made" + (f", {progress.failed} failed" if progress.failed else "")
        if progress.seconds_left:
            text += f", about {duration(progress.seconds_left)} left"
        if console.is_terminal:
            bar.update(task, description=text, completed=made, total=progress.total)
            bar.start() if made < progress.total else bar.stop()
        elif made == progress.total or time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            print(text, file=sys.stderr, flush=True)
            last_line = time.monotonic()

    try:
        yield show
    except KeyboardInterrupt:
        print("\nInterrupted. Finished runs are recorded; the same command resumes.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    finally:
        if bar.live.is_started:
            bar.stop()
