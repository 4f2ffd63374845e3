"""The files that a simulator takes from the study's folder."""

import codecs
import os
import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from polyfid.errors import PolyfidError
from polyfid.names import suggestion
from polyfid.runner.user_code import with_local_imports

_SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".m", ".jl", ".r", ".pl", ".rb", ".tcl", ".lua", ".js", ".awk"}
# Every copy gets this time, 1 January 2000, which any write replaces.
_COPIED_AT = 946_684_800


def is_untouched_copy(path: Path) -> bool:
    """Whether this is a file that was copied into a run's folder, and has not been written since."""
    return path.stat().st_mtime == _COPIED_AT


def is_shell_script(name: str, text: str) -> bool:
    return name.endswith((".sh", ".bash")) or bool(re.match(r"#!.*\b(ba|da|k|z)?sh\b", text))


def name_in_run(name: str) -> str:
    """A file keeps its path under the study's folder; one from elsewhere keeps only its name."""
    path = Path(os.path.normpath(name))
    return path.name if path.is_absolute() or ".." in path.parts else path.as_posix()


def matching(key: str, patterns: Iterable[str], root: Path) -> list[str]:
    """The files and folders that the patterns under ``key`` name."""
    names = []
    for pattern in patterns:
        path = Path(pattern)
        base = Path(path.anchor) if path.is_absolute() else root
        found = [root / path] if (root / path).exists() else sorted(base.glob(pattern.removeprefix(path.anchor)))
        if not found:
            hint = suggestion(path.name, (file.name for file in (root / path).parent.glob("*") if file.is_file()))
            raise PolyfidError(f"{key}: {pattern} does not exist in {root}. {hint}".rstrip())
        names += [str(file if path.is_absolute() else file.relative_to(root)) for file in found]
    return names


def contents(key: str, patterns: Iterable[str], root: Path) -> dict[str, Path]:
    """Everything that the patterns name, with what is inside folders, by its name in a run's folder."""
    entries: dict[str, Path] = {}
    for name in matching(key, ["." if Path(pattern) == Path("*") else pattern for pattern in patterns], root):
        source, target = root / name, Path(name_in_run(name))
        if root.is_relative_to(source.resolve()) or source.suffix == ".runs":
            raise PolyfidError(f"{key}: {name} holds the study's own runs. Name the files that the solver needs.")
        if entries.setdefault(target.as_posix(), source) != source:
            raise PolyfidError(f"{key}: two files would both be called {target}. Rename one.")
        for folder, folders, files in os.walk(source, followlinks=True):
            folders[:] = sorted(set(folders) - {"__pycache__", ".git"})
            for path in (Path(folder, entry) for entry in (*folders, *sorted(files))):
                entries[(target / path.relative_to(source)).as_posix()] = path
    return entries


def copy_file(source: Path, target: Path) -> None:
    """Copy a file, without the two things from Windows that break runs: a byte-order mark, and CRLF in a script."""
    shutil.copy(source, target)
    with source.open("rb") as stream:
        first_line = stream.readline(1000)
    is_script = source.suffix in (".sh", ".bash") or first_line.removeprefix(codecs.BOM_UTF8).startswith(b"#!")
    mend_lines = is_script and first_line.endswith(b"\r\n")
    if mend_lines or first_line.startswith(codecs.BOM_UTF8):
        content = source.read_bytes().removeprefix(codecs.BOM_UTF8)
        target.write_bytes(content.replace(b"\r\n", b"\n") if mend_lines else content)
    os.utime(target, (time.time(), _COPIED_AT))


def scripts_named(words: list[str], root: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    """The user's own programs among a command's words: those to copy into each run, and those that run in place.

    Other files are left alone, since they may be what an earlier run wrote.
    """
    copied: dict[str, Path] = {}
    in_place: dict[str, Path] = {}
    for position, word in enumerate(words):
        path = root / word
        if len(word) > 1000 or not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a very long word)
            continue
        own_program = position == 0 and "/" in word and path.resolve().is_relative_to(root)
        if not (own_program or path.suffix.lower() in _SCRIPT_SUFFIXES):
            continue
        for file in with_local_imports(path):
            if Path(word).is_absolute():
                in_place[file.relative_to(path.parent).as_posix()] = file
            elif ".." not in Path(word).parts:
                copied[file.relative_to(root).as_posix()] = file
    return copied, in_place
