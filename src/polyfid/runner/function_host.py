"""The process in which a user's Python function runs, one call after another, so that it is imported only once.

It reads a line of JSON for each call, ``[arguments, folder, file for the result, stdout file, stderr file]``, and
answers with a line: empty if the call returned, else the reason.
"""

import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from polyfid.runner.user_code import load_function


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it returned a {type(value).__name__}; return numbers, arrays or a dict of them")


def _serve(name: str, root: Path) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    function = None
    for line in requests:
        arguments, folder, returned, *logs = json.loads(line)
        reason = ""
        try:
            for descriptor, log in enumerate(logs, 1):
                with Path(folder, log).open("ab") as stream:
                    os.dup2(stream.fileno(), descriptor)
            function = function or load_function(name, root)
            os.chdir(folder)
            result = function(**arguments)
            Path(folder, returned).write_text(json.dumps(result, default=_plain) + "\n")
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            reason = f"{type(error).__name__}: {error}"[:300]
        sys.stdout.flush()
        sys.stderr.flush()
        os.chdir(root)
        replies.write(json.dumps(reason).encode() + b"\n")


if __name__ == "__main__":
    _serve(sys.argv[1], Path(sys.argv[2]))
