"""Short digests that tell whether a deck, a command or a way of reading has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError


def _plain(value: Any) -> Any:
    return value.tolist() if getattr(value, "ndim", 0) else str(value)


canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=_plain).encode


def fingerprint(data: Any) -> str:
    """Sixteen hexadecimal digits that depend on plain ``data``, but not on the order of its keys."""
    return hashlib.sha256(canonical(data).encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    """The same for the bytes of a file."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class WatchedFiles:
    """Named files whose content shapes the result of a run."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._stamps = {name: (path, _stamp(path)) for name, path in paths.items()}
        self.fingerprints = {name: file_fingerprint(path) for name, path in paths.items()}

    def changed(self) -> list[str]:
        """The names of those that are gone, or no longer hold what they did."""
        return [
            name
            for name, (path, stamp) in self._stamps.items()
            if not path.exists() or (_stamp(path) != stamp and file_fingerprint(path) != self.fingerprints[name])
        ]

    def written(self) -> list[str]:
        """The same for any write, even of the same content."""
        return [name for name, (path, stamp) in self._stamps.items() if not path.exists() or _stamp(path) != stamp]

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            del self._stamps[name], self.fingerprints[name]

    def confirm_unchanged(self, remedy: str = "") -> None:
        """Refuse to go on if a file was edited, since runs of two versions would be stored as one."""
        for name in self.changed():
            raise PolyfidError(
                f"{self._stamps[name][0]} changed while the study was running. Undo the change to go on with the "
                f"recorded runs, or keep it to start afresh; then run again.{remedy}"
            )
