"""A process for one library, which may be in another interpreter. Jobs and figures travel as pickles."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

from benchmarks.clock import Clock

Job = Callable[[Clock], None]


class Worker:
    def __init__(self, python: str) -> None:
        root, pipe = Path(__file__).parents[1], subprocess.PIPE
        self._process = subprocess.Popen([python, "-m", __name__], cwd=root, stdin=pipe, stdout=pipe)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, limit: int = 0) -> dict[str, Any]:
        """The figures that the job records, by task. It runs in an empty folder."""
        figures = {}
        with tempfile.TemporaryDirectory() as folder:
            pickle.dump((job, limit, folder), self._process.stdin)
            self._process.stdin.flush()
            try:
                while figure := pickle.load(self._process.stdout):
                    figures.update(figure)
            except EOFError:
                if self._process.wait() != -signal.SIGALRM:
                    raise ChildProcessError(f"A benchmark failed in {self._process.args[0]}; see above.") from None
        return figures

    def close(self) -> None:
        self._process.communicate()


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # some peers print as they work
    warnings.simplefilter("ignore")

    def reply(message: dict[str, Any]) -> None:
        pickle.dump(message, replies)
        replies.flush()

    seen: dict[Job, set[str]] = defaultdict(set)
    while sys.stdin.buffer.peek(1):
        job, limit, folder = pickle.load(sys.stdin.buffer)
        with chdir(folder):
            job(Clock(lambda task, figure: reply({task: figure}), limit, seen[getattr(job, "func", job)]))
        signal.alarm(0)
        reply({})


if __name__ == "__main__":
    _serve()
