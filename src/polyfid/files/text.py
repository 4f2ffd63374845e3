"""The text of a user's file."""

import os
from pathlib import Path

from polyfid.errors import PolyfidError


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    """The content of a file or a pipe, refused if it is longer than ``limit`` bytes."""
    file = Path(path)
    try:
        if file.stat().st_size <= limit:
            with file.open("rb") as stream:
                # A pipe has no size, so the limit applies to the read as well.
                data = stream.read() if file.is_file() else stream.read(limit + 1)
            if len(data) <= limit:
                return data
    except FileNotFoundError:
        raise PolyfidError(f"{path} does not exist. Check the name and the folder.") from None
    except OSError as error:
        raise PolyfidError(f"{path} cannot be read: {error.strerror}.") from None
    raise PolyfidError(f"{path} is larger than the limit of {limit >> 20:,} MB. Split it, or keep only what is needed.")


def decode(data: bytes, path: str | os.PathLike[str]) -> str:
    """``data`` as text, from UTF-8, UTF-16 or Windows-1252, with line feeds for line ends."""
    from charset_normalizer import from_bytes

    # Tables are not prose, so no sample is scored: the first of these encodings that fits is the one.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise PolyfidError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str], *, limit: int = 256 << 20) -> str:
    """The text of a file of up to ``limit`` bytes, without its byte-order mark and with line feeds for line ends."""
    return decode(read_bytes(path, limit), path)
