"""Telling a full disk, which stops a study, from a log that only mentions one."""

import os
import re
import tempfile
from pathlib import Path

from polyfid.runner.record import Record

# For SIGXFSZ, directly and as a shell reports it.
_FILE_TOO_LARGE = (-25, 128 + 25)
_MENTION = re.compile("No space left on device|Disk quota exceeded|File too large|File size limit exceeded")
# As programs report the system's error, at the end of a line.
_ERROR = rf"({_MENTION.pattern})(: '.*')?\W*"
_FAILED_WRITE = re.compile(rf"(write error|error writing|write failed).*{_ERROR}$", re.IGNORECASE | re.MULTILINE)
_LAST_WORDS = re.compile(rf"{_ERROR}\Z")
_PROBE_BYTES = 2**16


def ran_out_of_space(record: Record, folder: Path) -> bool:
    if record.exit_status in _FILE_TOO_LARGE:
        return True
    if not _MENTION.search(record.log):
        return False
    # The full disk may be another one, or the solver may have freed it as it ended.
    if _FAILED_WRITE.search(record.log) or (not record.done and _LAST_WORDS.search(record.log)):
        return True
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            written = probe.write(os.urandom(_PROBE_BYTES))
            os.fsync(probe.fileno())
    except OSError:
        return True
    return written < _PROBE_BYTES
