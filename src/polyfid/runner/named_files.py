"""Files that a command names where they lie, such as ``{{ study_dir }}/steel.dat``. An edit of one changes the runs."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path

from polyfid.runner.fingerprints import WatchedFiles, file_fingerprint
from polyfid.runner.shell_text import VARYING
from polyfid.runner.user_code import with_local_imports

_REDIRECTED_OUTPUT = re.compile(r"""(>[>|]?|\btee( +-a)? )[ \t]*("[^"]*"|'[^']*'|[^\s;&|()])+""")
_QUOTED = re.compile(r"""["']([^"'\n]*)["']""")
_SEPARATORS = re.compile(r"[\s;&|<>()`=,:@]+")
_NOT_DATA = re.compile("/(dev(?!/shm/)|proc|sys)/")
_NOT_INPUT = re.compile(r"(^|/)(__pycache__|\.git|[^/]*\.(runs|polyfid))(/|$)")


def _words(text: str) -> Iterator[str]:
    text = _REDIRECTED_OUTPUT.sub(" ", text)
    unquoted = re.sub("[\"']", "", text)
    for word in (*_SEPARATORS.split(unquoted), *re.split(r"[\s;|<]+", unquoted), *_QUOTED.findall(text)):
        yield re.sub(r"^-\w(?=/)", "", word).replace("\0", " ")


def _matches(pattern: str, labels: Collection[str]) -> list[str]:
    """The paths that a shell's stars give, with a label or a whole number wherever the name varies from run to run."""
    choices = "|".join([r"\d+", *map(re.escape, labels)])
    exact = re.escape(pattern).replace(r"\*", "[^/]*").replace(VARYING, f"({choices})")
    names = glob.glob(glob.escape(pattern).replace("[*]", "*").replace(VARYING, "*"))  # noqa: PTH207
    return [name for name in names if re.fullmatch(exact, name, re.IGNORECASE)]


def _files(name: str, root: Path) -> list[Path]:
    """Folders count only inside the study's, and programs outside it are installed solvers."""
    path = Path(name)
    if not os.access(name, os.R_OK) or _NOT_DATA.match(name):
        return []
    if path.is_file():
        return with_local_imports(path) if root in path.resolve().parents or not os.access(name, os.X_OK) else []
    if root in path.parents and not _NOT_INPUT.search(path.name):
        return [file for file in path.rglob("*") if file.is_file()]
    return []


class NamedFiles:
    """The ``paths`` by their names from ``root``, and the ``fingerprints`` of those that a recipe rests on.

    Nothing tells an input from a log until a run has ended well. What has been written by then does not count, and the
    rest is ``settled``. ``texts`` are the commands, and ``skipped`` the patterns and paths to leave out.
    """

    def __init__(
        self, texts: Iterable[str], root: Path, labels: Collection[str], supplied: Iterable[str], skipped: list[str]
    ) -> None:
        words = {word for text in texts for word in _words(text) if word.strip(f"*/{VARYING}")} - set(supplied)
        # A command that is told the study's folder may look there for any other name that it is given.
        bases = [root / "NAME.runs" / "level" / "run"] + [root] * bool(words & {str(root), f"{root}/"})
        self.paths: dict[str, Path] = {}
        self._named_outright: set[str] = set()
        for pattern in sorted({os.path.normpath(base / word) for base in bases for word in words}):
            varies = "*" in pattern or VARYING in pattern
            for match in _matches(pattern, labels) if varies else [pattern]:
                for path in _files(match, root):
                    name = (path.relative_to(root) if root in path.parents else path).as_posix()
                    if not _NOT_INPUT.search(name) and not any(_covers(each, name, path) for each in skipped):
                        self.paths[name] = path
                        self._named_outright |= {name} if str(path) == pattern else set()
        self.rest_on(())

    def are_as(self, recorded: Mapping[str, str]) -> bool:
        return all(file_fingerprint(self.paths[name]) == recorded[name] for name in recorded.keys() & self.paths.keys())

    def rest_on(
        self, names: Iterable[str], recorded: Mapping[str, str] | None = None, *, settled: bool = False
    ) -> None:
        """Watch these. One that is absent, as on another machine, keeps its ``recorded`` fingerprint."""
        self._watched = WatchedFiles({name: self.paths[name] for name in names if name in self.paths})
        self.fingerprints = {**(recorded or {}), **self._watched.fingerprints}
        self.settled = settled

    def drop_outputs(self) -> bool:
        """Stop counting those that the runs have turned out to write, and say whether there were any."""
        written = self._watched.written()
        # A folder or a pattern can hold results that only a later run replaces.
        outputs = [name for name in written if not (self.settled and name in self._named_outright)]
        self._watched.forget(outputs)
        for name in outputs:
            del self.fingerprints[name]
        return bool(outputs)

    def confirm_unchanged(self) -> None:
        self._watched.confirm_unchanged(" If the runs themselves write it, list it under unwatched.")


def _covers(pattern: str, name: str, path: Path) -> bool:
    pattern = os.path.normpath(pattern)
    return pattern == str(path) or any(fnmatch(name, pattern + below) for below in ("", "/*"))
