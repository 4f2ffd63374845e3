"""The SQLite file that holds every run of a study."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from polyfid.errors import PolyfidError
from polyfid.runner.fingerprints import canonical, fingerprint
from polyfid.runner.record import Point, Record

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"pfid")
STORE_NAME = "store.sqlite"
_LOCK_NAME = "lock"

_SCHEMA = f"""
BEGIN;
CREATE TABLE recipes (recipe TEXT PRIMARY KEY, level TEXT NOT NULL, description TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, point TEXT NOT NULL, latest INTEGER NOT NULL, status TEXT NOT NULL,
    checksum INTEGER NOT NULL, recipe TEXT NOT NULL, inputs TEXT NOT NULL, folder TEXT NOT NULL,
    finished REAL NOT NULL, seconds REAL, exit_status INTEGER, fault TEXT NOT NULL, log TEXT NOT NULL,
    reading TEXT NOT NULL, reason TEXT NOT NULL, outputs TEXT NOT NULL, read_by TEXT NOT NULL, line_ends TEXT NOT NULL
);
CREATE INDEX runs_by_point ON runs (recipe, point, latest, status, seconds);
CREATE TABLE plans (
    design TEXT NOT NULL, position INTEGER NOT NULL, point TEXT NOT NULL, inputs TEXT NOT NULL,
    PRIMARY KEY (design, position)
) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_FIELDS = tuple(Record.__dataclass_fields__)
_JSON_FIELDS = ("inputs", "outputs", "read_by", "line_ends")
_COLUMNS = ("point", "status", "checksum", *_FIELDS)
_INSERT = f"INSERT INTO runs (latest, {', '.join(_COLUMNS)}) VALUES (1, :{', :'.join(_COLUMNS)})"
_LATEST = "recipe = :recipe AND point = :point AND latest"
_UPDATE = f"UPDATE runs SET {', '.join(f'{name} = :{name}' for name in _COLUMNS)} WHERE {_LATEST}"


def _checksum(row: dict[str, Any]) -> int:
    return zlib.crc32(f"{row['recipe']}{row['inputs']}{row['outputs']}".encode())


def _row(record: Record) -> dict[str, Any]:
    row = vars(record) | {name: canonical(getattr(record, name)) for name in _JSON_FIELDS}
    return row | {"point": record.point, "status": "done" if record.done else "failed", "checksum": _checksum(row)}


def _take_lock(home: Path, timeout: float) -> sqlite3.Connection | None:
    """A connection that holds the study's lock, which the system releases however the process ends."""
    lock = sqlite3.connect(home / _LOCK_NAME, timeout=timeout, isolation_level=None)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return None
    return lock


def is_running(home: Path) -> bool:
    """Whether some process has the store in ``home`` open for writing."""
    try:
        with closing(sqlite3.connect(f"{(home / _LOCK_NAME).as_uri()}?mode=ro", uri=True, timeout=0)) as lock:
            lock.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


class RunStore:
    """The store in the folder ``home``. One process at a time may ``write``; reading a missing store finds no runs.

    It uses SQLite's rollback journal, since a write-ahead log does not work on a cluster's network file system.
    Without a ``home``, it keeps plans and recipes in memory, and leaves the runs to the ledgers.
    """

    def __init__(self, home: Path | None, *, write: bool = False) -> None:
        self.on_disk = home is not None
        self.home = home or Path()
        self.path = self.home / STORE_NAME
        self._lock: sqlite3.Connection | None = None
        self._connection = sqlite3.connect(":memory:")
        try:
            with self._explained():
                if self.on_disk:
                    self._open(write)
                else:
                    self._connection.executescript(_SCHEMA)
        except BaseException:
            self.close()
            raise

    def _open(self, write: bool) -> None:
        if write:
            self.home.mkdir(exist_ok=True)
            self._lock = _take_lock(self.home, timeout=0.3)
            if self._lock is None:
                raise PolyfidError(
                    f"This study is already running: another process holds the lock in {self.home}. Wait for it, or "
                    "stop it; `polyfid status` shows its progress."
                )
        if write or self.path.exists():
            self._reconnect(self.path)
        # One statement, so that a store that is being created is seen either before or after.
        owner, version, tables = self._connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (owner, version, tables) == (0, 0, 0):
            if not write:
                self._reconnect(":memory:")
            self._connection.executescript(_SCHEMA)
        elif owner != APPLICATION_ID or version < 1:
            raise self._damaged("it is not a run store")
        elif version > FORMAT:
            raise PolyfidError(
                f"{self.path} has format {version}, from a newer polyfid; this one reads format {FORMAT}. "
                "Upgrade polyfid. The store is unchanged."
            )
        elif write and (finding := self._connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise self._damaged(finding.splitlines()[-1])

    def _reconnect(self, path: Path | str) -> None:
        self._connection.close()
        self._connection = sqlite3.connect(path, timeout=60)

    def close(self) -> None:
        self._connection.close()
        if self._lock:
            self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _damaged(self, finding: str) -> PolyfidError:
        return PolyfidError(
            f"{self.path} is damaged ({finding}). Restore a copy, or move it away and run again: the store is then "
            "rebuilt from the runs' folders, all but imported runs."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self._damaged(str(error)) from None
            raise PolyfidError(
                f"{self.path} cannot be used: {error}. Recorded runs are safe. Check the free space on the disk and "
                "the folder's permissions, and run again."
            ) from None
        except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
            raise self._damaged(str(error)) from None

    def _query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def add(self, records: Iterable[Record]) -> None:
        """Record runs, in one transaction. An earlier attempt at the same point stays, but is no longer the latest."""
        with self._explained(), self._connection as connection:
            for row in map(_row, records if self.on_disk else ()):
                connection.execute(f"UPDATE runs SET latest = 0 WHERE {_LATEST}", row)
                connection.execute(_INSERT, row)

    def revise(self, records: Iterable[Record]) -> None:
        """Store a new verdict on recorded runs."""
        with self._explained(), self._connection as connection:
            connection.executemany(_UPDATE, map(_row, records))

    def records(self, recipe: str, *, earlier_attempts: bool = False) -> list[Record]:
        """The runs of a recipe, in the order in which they were recorded."""
        sql = f"SELECT id, checksum, {', '.join(_FIELDS)} FROM runs WHERE recipe = ? AND latest >= ? ORDER BY id"
        records = []
        with self._explained():
            for number, checksum, *values in self._query(sql, recipe, not earlier_attempts):
                row = dict(zip(_FIELDS, values, strict=True))
                if checksum != _checksum(row):
                    raise self._damaged(f"run {number} does not match its checksum")
                records.append(Record(**row | {name: json.loads(row[name]) for name in _JSON_FIELDS}))
        return records

    def has_good_run(self, record: Record) -> bool:
        sql = "SELECT 1 FROM runs WHERE recipe = ? AND point = ? AND latest AND status = 'done'"
        return bool(self._query(sql, record.recipe, record.point))

    def points(self, recipe: str) -> set[str]:
        """The fingerprints of the points that have a run."""
        return {point for (point,) in self._query("SELECT point FROM runs WHERE recipe = ?", recipe)}

    def folders(self) -> set[str]:
        return {folder for (folder,) in self._query("SELECT folder FROM runs")}

    def describe(self, recipe: str, level: str, description: dict[str, Any]) -> None:
        with self._explained(), self._connection as connection:
            row = (recipe, level, canonical(description))
            connection.execute("INSERT OR REPLACE INTO recipes VALUES (?, ?, ?)", row)

    def recipes(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """The level's name and the description of each recipe, with the one used last at the end."""
        with self._explained():
            rows = self._query("SELECT * FROM recipes ORDER BY rowid")
            return {recipe: (level, json.loads(description)) for recipe, level, description in rows}

    def plan(self, design: str, count: int) -> list[Point]:
        """Up to ``count`` first points of a design, as they were first drawn."""
        sql = "SELECT point, inputs FROM plans WHERE design = ? AND position < ? ORDER BY position"
        with self._explained():
            planned = [(key, json.loads(inputs)) for key, inputs in self._query(sql, design, count)]
        if any(key != fingerprint(point) for key, point in planned):
            raise self._damaged("a planned point does not match its fingerprint")
        return [point for _, point in planned]

    def extend_plan(self, design: str, start: int, points: Iterable[Point]) -> None:
        rows = ((design, place, fingerprint(point), canonical(point)) for place, point in enumerate(points, start))
        with self._explained(), self._connection as connection:
            connection.executemany("INSERT INTO plans VALUES (?, ?, ?, ?)", rows)

    def planned_tally(self, recipe: str, design: str, count: int) -> tuple[int, int]:
        """How many of a design's first ``count`` points are done, and how many failed."""
        sql = """
            SELECT count(*), total(status = 'done') FROM plans CROSS JOIN runs
            WHERE design = ? AND position < ? AND recipe = ? AND runs.point = plans.point AND latest
        """
        recorded, done = self._query(sql, design, count, recipe)[0]
        return int(done), recorded - int(done)

    def tally(self) -> dict[str, tuple[int, int, float | None]]:
        """For each recipe: its points that are done, those that failed, and the mean seconds of a run."""
        sql = """
            SELECT recipe, sum(status = 'done'), sum(status = 'failed'), avg(seconds) FROM runs
            WHERE latest GROUP BY recipe
        """
        return {row[0]: row[1:] for row in self._query(sql)}

    def failures(self, recipe: str, most: int) -> list[tuple[str, int, str]]:
        """The commonest reasons for failure, each with its count and the folder of one such run."""
        sql = """
            SELECT reason, count(*), min(folder) FROM runs WHERE recipe = ? AND latest AND status = 'failed'
            GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?
        """
        return self._query(sql, recipe, most)
