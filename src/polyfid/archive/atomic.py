"""Writing a file so that readers see the old one or the whole new one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from polyfid.errors import PolyfidError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open ``path`` for writing bytes. It is replaced only if the block ends without an error."""
    target = Path(path)
    if target.is_dir():
        raise PolyfidError(f"{path} is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        # Renaming would replace a device or a pipe, not write to it.
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise PolyfidError(f"{path}: the folder {target.parent} does not exist. Create it, or write elsewhere.")
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise PolyfidError(f"{path} could not be written: {error.strerror}. Any earlier file is unchanged.") from error
    finally:
        draft.unlink(missing_ok=True)
