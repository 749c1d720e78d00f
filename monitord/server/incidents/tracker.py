"""Turns the engine's events into changes to the incident table, which wait in memory until they can be written."""

from collections import deque
from collections.abc import Callable, Sequence
from sqlite3 import Connection
from typing import Any

import numpy as np

from monitord.detect.arrays import Floats
from monitord.detect.engine import Engine
from monitord.detect.views import Event
from monitord.server.incidents import queries
from monitord.server.storage.database import Database
from monitord.server.ui.fleet import group_event
from monitord.units import explanation

_MOST_WAITING = 300_000
_DESCRIBED_AT_ONCE = 500  # the rest of a storm gets its words in the intervals that follow
_WORSE = 1.1


class Tracker:
    """`flush` is for a worker thread, and the rest for the engine's."""

    def __init__(self, database: Database) -> None:
        self.waiting: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self._database = database
        self._peaks: Floats = np.zeros(0, np.float32)  # by slot: the score at which it was last described
        self._event_sizes: dict[str, int] = {}
        self._in_step_with: int | None = None  # the database's `creations`

    def note(self, events: Sequence[Event]) -> None:
        for event in events:
            subject = queries.subject_of(event.host, event.group)
            if event.kind == "alert":
                self._queue(queries.begin, subject, event.group, event.time)
                if event.host is None:
                    self._event_sizes.pop(event.group, None)
                elif event.slot < len(self._peaks):
                    self._peaks[event.slot] = 0
            elif event.kind == "critical":
                self._queue(queries.escalate, subject)
            elif event.kind not in ("folded", "silent", "removed"):
                self._queue(queries.end, subject, event.kind, event.time)

    def review(self, engine: Engine, now: float) -> None:
        """Describes the alerts that are new or worse, and catches up after a start, a new file or lost changes."""
        hosts = engine.hosts
        events = [group for group in engine.groups.values() if group.incidents.event_since is not None]
        if self._in_step_with != self._database.creations and len(self.waiting) < _MOST_WAITING:
            self._in_step_with, self._peaks, self._event_sizes = self._database.creations, self._peaks[:0], {}
            self._queue(queries.reconcile, _open_alerts(engine), now)
        if len(self._peaks) < hosts.size:
            self._peaks = np.pad(self._peaks, (0, hosts.size - len(self._peaks)))
        flagged = np.flatnonzero(hosts.alert)
        worse = flagged[hosts.score[flagged] > _WORSE * self._peaks[flagged]]
        if len(worse := worse[np.argsort(self._peaks[worse], kind="stable")[:_DESCRIBED_AT_ONCE]]):
            self._peaks[worse] = hosts.score[worse]
            for slot, reasons in engine.explain(worse, 3).items():
                self._queue(queries.describe, hosts.names[slot], float(hosts.score[slot]), explanation(reasons))
        for group in events:
            if (size := int(hosts.alert[group.members.slots].sum())) > self._event_sizes.get(group.name, 0):
                self._event_sizes[group.name] = size
                event = group_event(engine, group)
                self._queue(queries.describe, queries.subject_of(None, group.name), None, event.explanation)

    def flush(self) -> int:
        """Writes what waits and returns how much that was. With nothing, it still tests the database."""
        with self._database.lock:
            changes = [self.waiting.popleft() for _ in range(len(self.waiting))]

            def apply(connection: Connection) -> None:
                for change, values in changes:
                    change(connection, *values)

            try:
                self._database.write(apply)
            except BaseException:
                self.waiting.extendleft(reversed(changes))
                raise
            return len(changes)

    def _queue(self, change: Callable[..., None], *values: Any) -> None:
        if len(self.waiting) < _MOST_WAITING:
            self.waiting.append((change, values))
        else:
            self._in_step_with = None


def _open_alerts(engine: Engine) -> dict[str, tuple[str, float, bool]]:
    hosts = engine.hosts
    alerts = {
        hosts.names[slot]: (hosts.groups[slot], float(hosts.alert_since[slot]), bool(hosts.critical[slot]))
        for slot in np.flatnonzero(hosts.alert).tolist()
    }
    for name, group in engine.groups.items():
        if group.incidents.event_since is not None:
            alerts[queries.subject_of(None, name)] = (name, group.incidents.event_since, False)
    return alerts
