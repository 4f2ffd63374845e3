"""Old results among the copied files, which must never pass for a run's own."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from polyfid.runner.outputs import Output, RunFiles
from polyfid.runner.record import RunFailed, Value
from polyfid.runner.support_files import is_untouched_copy

_old_values: dict[tuple[str, str, tuple[str, ...]], Value | None] = {}


def refuse_if_stale(output: Output, value: Value, files: RunFiles, copies: Mapping[str, Path], recipe: str) -> None:
    """Fail if the copies that the run left as they were, or only added to, give the same value by themselves.

    ``RunFiles`` hides untouched copies, but cannot do so from a function, nor hide the start of a file.
    """
    names = list(copies)
    if not output.settings.function:
        names = [name for name in names if output.settings.file and files.folder / name == files.path(output.file)]
    kept = {name: copies[name] for name in names if _is_kept(files.folder / name, copies[name])}
    if not kept:
        return
    if (key := (recipe, output.key, tuple(kept))) not in _old_values:
        old = _read_from(output, kept, files.folder)
        # A function may have a value of its own for files that are missing.
        _old_values[key] = None if old is None or old == _read_from(output, {}, files.folder) else old
    old = _old_values[key]
    if old == value or (old is not None and output.settings.take in ("mean", "sum")):
        raise RunFailed(f"{output.name} comes from an old result among the copied files. Remove that from copy")


def _is_kept(copy: Path, source: Path) -> bool:
    if not copy.is_file():
        return False
    if is_untouched_copy(copy):
        return True
    with copy.open("rb") as stream:
        return copy.stat().st_size > (size := source.stat().st_size) and stream.read(size) == source.read_bytes()


def _read_from(output: Output, sources: Mapping[str, Path], run: Path) -> Value | None:
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            if is_untouched_copy(run / name):
                Path(folder, name).symlink_to(run / name)
            else:
                shutil.copy(source, Path(folder, name))
        try:
            return output.read(RunFiles(Path(folder)))
        except RunFailed:
            return None
