"""Turns the engine's events into changes to the incident table, which wait in memory until they can be written."""

from collections import deque
from collections.abc import Callable, Sequence
from sqlite3 import Connection
from typing import Any, get_args

import numpy as np

from monitord.detect.arrays import Floats
from monitord.detect.engine import Engine
from monitord.detect.views import Ending, Event, SharedIncident
from monitord.server.incidents import queries
from monitord.server.incidents.queries import Key, Open
from monitord.server.incidents.shared import describe_shared
from monitord.server.storage.database import Database
from monitord.server.suspects.investigator import Investigator
from monitord.units import explanation, subject_of

_MOST_WAITING = 300_000
_DESCRIBED_AT_ONCE = 500  # alerts; any more are described in the following intervals
_WORSE = 1.1  # an alert is described again once its score has grown by this factor


class Tracker:
    """`flush` is for a worker thread, and the rest for the engine's."""

    def __init__(self, database: Database, investigator: Investigator) -> None:
        self.waiting: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self._database, self._investigator = database, investigator
        self._peaks: Floats = np.zeros(0, np.float32)  # by slot: the score at which it was last described
        self._starts: dict[int, float] = {}  # of the open shared incidents, by number
        self._sizes: dict[int, tuple[int, str]] = {}  # their size and common traits when last described
        self._in_step_with: int | None = (
            None  # the database's `creations` when last reconciled; None after lost changes
        )

    def note(self, events: Sequence[Event]) -> None:
        self._starts |= {event.incident: event.time for event in events if event.kind == "alert" and not event.host}
        for event in events:
            started = self._starts.get(event.incident)
            if not event.host and started is None:
                continue  # it ended before the first review, which has closed it
            key = Key(event.host) if event.host else Key(subject_of(None, event.group), started)
            if event.kind == "alert":
                self.queue(queries.begin, key, event.group, event.time)
                if 0 <= event.slot < len(self._peaks):
                    self._peaks[event.slot] = 0
            elif event.kind == "critical":
                self.queue(queries.escalate, key)
            elif event.kind in get_args(Ending):
                self.queue(queries.end, key, event.kind, event.time)
            if event.host and event.kind in ("alert", "folded") and started is not None:
                self.queue(queries.fold, key, started)

    def review(self, engine: Engine, now: float) -> None:
        """Describes the alerts that are new or worse, and catches up after a start, a new file or lost changes."""
        hosts, open_shared = engine.hosts, engine.shared
        self._starts = {shared.number: shared.since for shared in open_shared}
        self._sizes = {number: size for number, size in self._sizes.items() if number in self._starts}
        if self._in_step_with != self._database.creations and len(self.waiting) < _MOST_WAITING:
            self._in_step_with, self._peaks, self._sizes = self._database.creations, self._peaks[:0], {}
            self.queue(queries.reconcile, self._open_alerts(engine), now)
        if len(self._peaks) < hosts.size:
            self._peaks = np.pad(self._peaks, (0, hosts.size - len(self._peaks)))
        flagged = np.flatnonzero(hosts.alert)
        levels = np.fmax(hosts.score, 0) + hosts.limited  # a finding is described whatever the score
        worse = flagged[levels[flagged] > _WORSE * self._peaks[flagged]]
        if len(worse := worse[np.argsort(self._peaks[worse], kind="stable")[:_DESCRIBED_AT_ONCE]]):
            self._peaks[worse] = levels[worse]
            for slot, reasons in engine.explain(worse, 3).items():
                score = None if hosts.limited[slot] and not hosts.score[slot] > 1 else float(hosts.score[slot])
                self.queue(queries.describe, Key(hosts.names[slot]), score, explanation(reasons))
        for host, findings in self._investigator.take_unstored(engine):
            self.queue(queries.attach, Key(host), findings)
        for shared in open_shared:
            size, last = (len(shared.slots), self._investigator.in_common(shared)), self._sizes.get(shared.number, (0,))
            if size[0] >= last[0] and size != last:
                self._sizes[shared.number] = size
                self.queue(queries.describe, _key_of(shared), None, describe_shared(engine, shared, self._investigator))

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

    def queue(self, change: Callable[..., None], *values: Any) -> None:
        """`change` will be called with a connection and `values`."""
        if len(self.waiting) < _MOST_WAITING:
            self.waiting.append((change, values))
        else:
            self._in_step_with = None

    def _open_alerts(self, engine: Engine) -> dict[Key, Open]:
        hosts = engine.hosts
        alerts = {_key_of(shared): Open(shared.group, shared.since, bool(shared.critical)) for shared in engine.shared}
        for slot in np.flatnonzero(hosts.alert).tolist():
            since, critical = float(hosts.alert_since[slot]), bool(hosts.critical[slot])
            shared_started = self._starts.get(int(hosts.incident[slot]))
            alerts[Key(hosts.names[slot])] = Open(hosts.groups[slot], since, critical, shared_started)
        return alerts


def _key_of(shared: SharedIncident) -> Key:
    return Key(subject_of(None, shared.group), shared.since)
