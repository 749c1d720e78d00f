"""The SQLite file of incidents and actions. Its calls block, so they belong on a worker thread.

Each use has a connection of its own, so a file that is unlocked, mended or replaced works again without a restart.
The rollback journal, unlike WAL, lets a database on a full or read-only disk still be read.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Literal, TypeVar

from monitord.errors import UserError

T = TypeVar("T")
Verdict = Literal["real", "false"]
log = logging.getLogger(__name__)

_FIRST_SCHEMA = (
    """CREATE TABLE incidents (
        subject TEXT NOT NULL,  -- a host's name, or 'Group:' and a group's
        peer_group TEXT NOT NULL,
        started REAL NOT NULL,
        ended REAL,
        outcome TEXT,
        critical INTEGER NOT NULL DEFAULT 0,
        peak_score REAL,
        explanation TEXT NOT NULL DEFAULT '',
        verdict TEXT CHECK (verdict IN ('real', 'false')),
        note TEXT NOT NULL DEFAULT '',
        PRIMARY KEY (subject, started))""",
    "CREATE INDEX incidents_by_start ON incidents (started)",
    "CREATE INDEX incidents_by_group ON incidents (peer_group, started)",
    "CREATE INDEX incidents_by_end ON incidents (ended)",
    "CREATE TABLE actions (number INTEGER PRIMARY KEY, until REAL NOT NULL, action TEXT NOT NULL)",
)
_MEMBERSHIP = (
    "ALTER TABLE incidents ADD COLUMN shared_started REAL",  # of the shared incident that a host's is part of
    # Until then a group had one at a time, which took in its hosts' incidents from a minute before its start.
    """UPDATE incidents AS own SET shared_started = (
        SELECT min(started) FROM incidents WHERE subject = 'Group:' || own.peer_group
        AND own.started BETWEEN started - 60 AND coalesce(ended, 9e99))
    WHERE subject NOT GLOB 'Group:*'""",
)
_CURVES = (
    "CREATE INDEX incidents_by_shared ON incidents (peer_group, shared_started, started)",
    """CREATE TABLE curves (
        subject TEXT NOT NULL, started REAL NOT NULL,  -- the incident's
        name TEXT NOT NULL, title TEXT NOT NULL, unit TEXT NOT NULL, points BLOB NOT NULL,
        UNIQUE (subject, started, name))""",
    """CREATE TRIGGER drop_curves AFTER DELETE ON incidents BEGIN
        DELETE FROM curves WHERE subject = old.subject AND started = old.started;
    END""",
)
_FINDINGS = ("ALTER TABLE incidents ADD COLUMN findings TEXT NOT NULL DEFAULT '{}'",)  # JSON
_MIGRATIONS = (_FIRST_SCHEMA, _MEMBERSHIP, _CURVES, _FINDINGS)  # by the version that they start from
VERSION = len(_MIGRATIONS)
_WRITE_WAIT, _READ_WAIT = 2.0, 0.5


class StorageError(Exception):
    """The database cannot be used now. Nothing was changed."""


class NewerSchemaError(StorageError):
    pass


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: str | None = None  # why the latest write failed
        self.damaged = self._set_aside_files()
        self.creations = 0  # rises when the file starts empty
        self.lock = threading.RLock()

    @property
    def healthy(self) -> bool:
        """A damaged file counts until someone has seen it and taken it away."""
        return self.problem is None and not self.damaged

    def refuse_newer(self) -> None:
        try:
            self.read(lambda _: None)
        except NewerSchemaError as error:
            raise UserError(f"{error}; upgrade monitord, or move the file away") from None
        except StorageError:
            pass  # the first write reports it

    def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        try:
            uri = f"{self.path.absolute().as_uri()}?mode=rw"  # may roll back a crashed write, but creates nothing
            with closing(sqlite3.connect(uri, timeout=_READ_WAIT, uri=True)) as connection:
                self._version(connection)
                return query(connection)
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def write(self, change: Callable[[sqlite3.Connection], T]) -> T:
        """One transaction, which is on the disk when this returns."""
        with self.lock:
            try:
                result = self._transact(change)
            except StorageError as error:
                if self.problem is None:
                    log.error("%s; scoring goes on, and actions are refused until this is mended", error)
                self.problem = str(error)
                raise
            if self.problem is not None:
                log.info("%s can be written again", self.path)
            self.problem, self.damaged = None, self.damaged and self._set_aside_files()
            return result

    def _transact(self, change: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with closing(sqlite3.connect(self.path, timeout=_WRITE_WAIT, isolation_level=None)) as connection:
                connection.execute("PRAGMA synchronous = EXTRA")
                connection.execute("BEGIN IMMEDIATE")
                version = self._version(connection)
                for statement in chain(*_MIGRATIONS[version:]):
                    connection.execute(statement)
                if version < VERSION or self.problem:  # only a real write shows that a full disk has room again
                    connection.execute(f"PRAGMA user_version = {VERSION}")
                result = change(connection)
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            raise self._explain(error) from None
        self.creations += version == 0
        return result

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise NewerSchemaError(f"{self.path} has schema version {version}, and this release reads up to {VERSION}")
        return version

    def _explain(self, error: sqlite3.Error) -> StorageError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self._set_aside()
        return StorageError(f"cannot use {self.path}: {error}")

    def _set_aside(self) -> None:
        target = self.path.with_name(f"{self.path.name}.corrupt-{time.time_ns() // 1000}")
        with self.lock:
            try:
                self.path.rename(target)
                if (journal := Path(f"{self.path}-journal")).exists():
                    journal.rename(f"{target}-journal")
            except OSError:
                return
            log.error("%s is corrupt; it is kept as %s, and a new one is begun", self.path, target.name)
            self.damaged = self._set_aside_files()

    def _set_aside_files(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.path.name}.corrupt-*[0-9]"))
