"""All that `Operations` keeps on the disk, and the chores that keep it current and bounded. Every method blocks."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from monitord.durations import HOUR
from monitord.server.extension import Runtime
from monitord.server.incidents import actions, queries
from monitord.server.incidents.queries import Incident
from monitord.server.incidents.tracker import Tracker
from monitord.server.storage.database import Database, StorageError, Verdict
from monitord.server.storage.recorder import Recorder

T = TypeVar("T")


class Records:
    def __init__(self, daemon: Runtime) -> None:
        self.database = Database(daemon.state_dir / "operations.db")
        self.tracker = Tracker(self.database, daemon.investigator)
        self.recorder = Recorder(daemon.state_dir / "recordings")
        self._daemon = daemon
        self._labels_stale = True
        self._pruned_at = 0.0

    def problems(self) -> list[str]:
        damaged = [f"the incident database was corrupt and is kept as {path}" for path in self.database.damaged]
        recording = self._daemon.config.operations.record_samples and self.recorder.problem
        return [problem for problem in (self.database.problem, *damaged, recording) if problem]

    def tend(self) -> None:
        """A failure shows in `problems`, and is tried again the next time."""
        settings, now = self._daemon.config.operations, self._daemon.now()
        if self.recorder.waiting:
            self.recorder.flush(settings)
        with suppress(StorageError):
            self._flush_incidents()
            if abs(now - self._pruned_at) > HOUR:
                self.recorder.prune(now - settings.retention)
                self.database.write(lambda connection: _prune(connection, now - settings.retention))
                self._pruned_at = now
            self._write_labels()

    def back_up(self, folder: Path) -> None:
        self.tend()
        with closing(sqlite3.connect(folder / self.database.path.name)) as copy:
            self.database.read(lambda connection: connection.backup(copy))
        if self.recorder.folder.exists():  # it may be large, and its files only grow
            (folder / self.recorder.folder.name).symlink_to(self.recorder.folder.absolute())

    def read(self, query: Callable[[Connection], T]) -> T:
        if self.tracker.waiting and not self.database.problem:
            with suppress(StorageError):
                self._flush_incidents()
        return self.database.read(query)

    def judge(self, subject: str, at: float | None, verdict: Verdict | None, note: str | None) -> Incident | None:
        self._flush_incidents()
        incident = self.database.write(lambda connection: queries.judge(connection, subject, at, verdict, note))
        with self.database.lock, suppress(StorageError):
            self._labels_stale = True
            self._write_labels()
        return incident

    def _flush_incidents(self) -> None:
        with self.database.lock:
            if self.tracker.flush():
                self._labels_stale = True

    def _write_labels(self) -> None:
        with self.database.lock:
            if self._labels_stale and (since := self.recorder.oldest()) is not None:
                rows = self.database.read(lambda connection: list(queries.labels(connection, since)))
                self._labels_stale = not self.recorder.write_labels(rows)


def _prune(connection: Connection, before: float) -> None:
    queries.prune(connection, before)
    actions.prune(connection, before)
