"""Calling a user's Python function in processes that are kept from one run to the next."""

import json
import os
import select
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polyfid.runner import function_host
from polyfid.runner.processes import Supervisor, send, solver_environment, start_helper
from polyfid.runner.record import RETURNED, STDERR, STDOUT, RunFailed

_lock = threading.Lock()
_idle: dict[tuple[int, Path, str], list["subprocess.Popen[bytes]"]] = {}


def _reply(host: "subprocess.Popen[bytes]") -> bytes:
    pipe: Any = host.stdout
    waiting = select.poll()
    waiting.register(pipe)
    # A child of the function can hold the pipe open after the host has crashed.
    while not waiting.poll(500):
        if host.poll() is not None:
            return b""
    return pipe.readline()


def call_function(
    name: str, root: Path, version: str, arguments: Mapping[str, Any], env: Mapping[str, Any], supervisor: Supervisor
) -> int:
    """Call the function in the supervisor's folder. Return 0, or the exit status of a process that died in it."""
    with _lock:
        idle = _idle.setdefault((os.getpid(), root, version), [])
        idle[:] = [host for host in idle if host.poll() is None]
        host = idle.pop() if idle else None
    host = host or start_helper(
        function_host.__file__, name, str(root), cwd=root, env=solver_environment(env), stdout=subprocess.PIPE
    )
    with supervisor.watching(host.pid):
        send(host, [arguments, supervisor.folder, RETURNED, STDOUT, STDERR])
        reply = _reply(host)
        if not reply:
            return host.wait()
    with _lock:
        idle.append(host)
    if reason := json.loads(reply):
        raise RunFailed(reason)
    return 0


def release_hosts(root: Path) -> None:
    """End the idle processes of the study in ``root``."""
    with _lock:
        hosts = [host for key in list(_idle) if key[:2] == (os.getpid(), root) for host in _idle.pop(key)]
    for host in hosts:
        host.stdin.close()  # type: ignore[union-attr]
    for host in hosts:
        try:
            host.wait(1)
        except subprocess.TimeoutExpired:
            host.kill()
        host.stdout.close()  # type: ignore[union-attr]
