"""What a command leaves running in the background, which may be the solver itself."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from polyfid.runner.guardian import MARKER, is_solver_in
from polyfid.runner.record import RunFailed

# These write no result. A script that waits for one of them is a process of its own.
_ONLOOKERS = re.compile(r"(\S*/)?(sleep|Xvfb|tail.* (-\w*[fF]|--follow\S*))( .*)?")
_IDLE_SECONDS = 20.0
_BUSY_SHARE = 0.05
_POLL_SECONDS = 0.05


class Leftovers:
    """The processes of a run's ``folder``. Make it before the command starts: only newer processes are examined."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen = set(psutil.pids())
        self._canary = 0
        self._found: list[psutil.Process] = []

    def wait(self, leader: int) -> None:
        """Wait for what the ``leader`` left."""
        if not self._alive(leader):
            return
        # Their exit status cannot be had. Whatever ends the run from outside ends this process too, and that shows.
        with subprocess.Popen(
            ["cat"], stdin=subprocess.PIPE, cwd=self._folder, env=os.environ | {MARKER: "1"}
        ) as canary:
            self._canary = canary.pid
            self._wait_while_busy(leader)
            if psutil.Process(canary.pid).status() == psutil.STATUS_STOPPED:
                canary.kill()
        if canary.returncode:
            raise RunFailed("it was killed while it worked in the background", -signal.SIGKILL)

    def _wait_while_busy(self, leader: int) -> None:
        """If they neither work nor end, nobody can tell that the run is over."""
        since, worked = time.monotonic(), 0.0
        while names := self._alive(leader):
            time.sleep(_POLL_SECONDS)
            if time.monotonic() - since > _IDLE_SECONDS:
                before, worked = worked, self._processor_seconds()
                if abs(worked - before) < _BUSY_SHARE * _IDLE_SECONDS:
                    raise RunFailed(
                        f"the command left {', '.join(sorted(names))} idle in the background, so its files may be "
                        'unfinished. Make it wait for the solver or, if this is only a helper, set background = "end"'
                    )
                since = time.monotonic()

    def _alive(self, leader: int) -> set[str]:
        """The names of those that still run, but for onlookers."""
        names, self._found, earlier = set(), [], self._found
        # Any of them can start another and end, so the list is read until it holds nothing new.
        while candidates := earlier or self._newcomers(leader):
            earlier = []
            for process in candidates:
                with suppress(psutil.Error):
                    if process.status() != psutil.STATUS_ZOMBIE:
                        self._found.append(process)
                        if not _ONLOOKERS.fullmatch(" ".join(process.cmdline())):
                            names.add(process.name())
        return names

    def _newcomers(self, leader: int) -> list[psutil.Process]:
        found: list[psutil.Process] = []
        while not found and (new := (present := set(psutil.pids())) - self._seen):
            self._seen = present
            for pid in new - {self._canary}:
                with suppress(psutil.Error, OSError):
                    if os.getsid(pid) == leader or is_solver_in(psutil.Process(pid), self._folder):
                        found.append(psutil.Process(pid))
        return found

    def _processor_seconds(self) -> float:
        total = 0.0
        for process in self._found:
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total
