"""Accept, forget, rename and maintenance. Each is written to a journal before it is applied or acknowledged.

A snapshot holds the number of the last action applied, so a start does again whatever came after it.
"""

import asyncio
import logging
import re
from collections.abc import Sequence
from fnmatch import translate
from sqlite3 import Connection
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct

from monitord.config.maintenance import MOST_WINDOWS
from monitord.detect.arrays import Ints, State
from monitord.detect.engine import Engine
from monitord.detect.views import Event, Status
from monitord.durations import HOUR
from monitord.errors import UserError
from monitord.server.extension import Runtime
from monitord.server.incidents.shared import shared_id
from monitord.server.storage.database import Database
from monitord.sources.maintenance.windows import Target, Window

log = logging.getLogger(__name__)

Kind = Literal["accept", "forget", "maintenance", "end_maintenance", "rename"]
_REACCEPT_WITHIN = HOUR  # how long after a start an accept that the snapshot lacks can still be repeated


class NotFoundError(Exception):
    """No such host, group, incident or window here; another shard may have it."""


class Action(Struct, omit_defaults=True):
    kind: Kind
    time: float
    target: Target
    hosts: list[str] = []
    leading: dict[str, str] = {}  # for accept: the leading feature of each host that was flagged
    start: float = 0  # of a window that lies ahead
    until: float = 0
    to: str = ""  # the new name
    reason: str = ""


class Actions:
    def __init__(self, daemon: Runtime, database: Database) -> None:
        self.caught_up = False
        self._daemon, self._database = daemon, database
        self._windows: list[Window] = []  # opened by operators
        self._declared: list[Window] = []  # from schedules, queries and silences
        self._engine_windows: list[Window] = []  # the windows last given to the engine
        self._applied = 0
        self._pending_accepts: dict[str, str] = {}  # by host, the leading feature whose next alert is to be accepted
        self._pending_until = 0.0
        self._lock = asyncio.Lock()

    def windows(self) -> list[Window]:
        """Those in force, and then those that lie ahead."""
        now = self._daemon.now()
        windows = (window for window in (*self._windows, *self._declared) if window.until > now)
        return sorted(windows, key=lambda window: max(window.started, now))

    async def declare(self, windows: list[Window]) -> None:
        """Replaces the windows that no operator gave, and puts in force all whose time has come."""
        self._declared = windows
        if self._in_force() != self._engine_windows:
            await self._daemon.call(self._update_engine_windows, changes=True)

    def state(self) -> State:
        own = [window for window in self.windows() if window.source == "operator"]
        return {"applied": self._applied, "windows": msgspec.to_builtins(own), "owed": dict(self._pending_accepts)}

    def restore(self, engine: Engine, state: State | None) -> None:
        if state:
            self._applied, self._windows = state["applied"], msgspec.convert(state["windows"], list[Window])
            self._pending_accepts = dict(state["owed"])
        self._pending_until = self._daemon.now() + _REACCEPT_WITHIN
        self._update_engine_windows(engine)

    def missed(self) -> list[tuple[int, Action]]:
        """The journal after the last action applied. Blocks."""
        sql = "SELECT number, action FROM actions WHERE number > ? ORDER BY number"
        rows = self._database.read(lambda connection: connection.execute(sql, (self._applied,)).fetchall())
        return [(number, msgspec.json.decode(text, type=Action)) for number, text in rows]

    def redo(self, engine: Engine, missed: Sequence[tuple[int, Action]]) -> None:
        """Applies them again, except to a host that reported after it was forgotten, or alerted after an accept."""
        hosts, now = engine.hosts, self._daemon.now()
        for number, action in missed:
            later = hosts.last_heard if action.kind in ("forget", "rename") else hosts.alert_since
            limit = action.time + engine.config.interval
            action.hosts = [
                name for name in action.hosts if name in hosts.slots and not later[hosts.slots[name]] > limit
            ]
            if action.kind == "accept":
                self._defer_accept(engine, action)
            self._apply(engine, number, action)
        if missed:
            self._pending_until = now + _REACCEPT_WITHIN
            self._update_engine_windows(engine)
        self.caught_up = True

    def repeat_accepts(self, engine: Engine, events: Sequence[Event]) -> Sequence[Event]:
        """Accepts again the hosts whose accepted change has come back as an alert, and leaves out those alerts."""
        if self._pending_accepts and self._daemon.now() > self._pending_until:
            self._pending_accepts = {}
        if not self._pending_accepts:
            return events
        raised = [event.host for event in events if event.kind == "alert" and event.host in self._pending_accepts]
        again = {
            name for name, feature in _leading(engine, raised).items() if self._pending_accepts.pop(name) == feature
        }
        engine.accept(again, self._daemon.now())
        return [event for event in events if event.host not in again]

    async def catch_up(self) -> None:
        """For a journal that could not be read at the start."""
        async with self._lock:
            if not self.caught_up:
                missed = await asyncio.to_thread(self.missed)
                await self._daemon.call(lambda engine: self.redo(engine, missed), changes=bool(missed))

    async def take(
        self, kind: Kind, target: Target, duration: float = 0, reason: str = "", *, start: float = 0, to: str = ""
    ) -> Action:
        """Returns once the action is on the disk and in force. A client that hangs up does not cut it in half."""
        return await asyncio.shield(self._take(Action(kind, 0, target, start=start, reason=reason, to=to), duration))

    async def _take(self, action: Action, duration: float) -> Action:
        kind, target = action.kind, action.target
        await self.catch_up()
        async with self._lock:
            action.time = self._daemon.now()
            action.until = (action.start or action.time) + duration
            await self._daemon.call(lambda engine: self._resolve(engine, action))
            number = await asyncio.to_thread(self._database.write, lambda connection: self._journal(connection, action))

            def apply(engine: Engine) -> None:
                self._apply(engine, number, action)
                if kind in ("maintenance", "end_maintenance", "rename"):
                    self._update_engine_windows(engine)

            await self._daemon.call(apply, changes=True)
        log.info("%s of %s: %d host(s)", kind.replace("_", " "), target, len(action.hosts))
        if kind == "accept":
            await self._daemon.save()  # the journal can name the hosts, but only a snapshot holds their new normal
        return action

    def _resolve(self, engine: Engine, action: Action) -> None:
        hosts, target = engine.hosts, action.target
        action.hosts = _members(engine, target)
        if action.kind == "end_maintenance":
            if not self._replaced_by(action):
                if elsewhere := [window.source for window in self.windows() if window.target == target]:
                    raise UserError(f"the window for {target} comes from a {elsewhere[0]}, so end it there")
                others = [str(w.target) for w in self.windows() if target.host and w.target.covers(engine, target.host)]
                hint = f"; it is covered by the one for {' and '.join(others)}" if others else ""
                raise NotFoundError(f"there is no maintenance window for {target}{hint}")
        elif not action.hosts and not (action.kind == "maintenance" and target.pattern):
            raise NotFoundError(f"no host matches {target}" if target.pattern else f"{target} is not known")
        elif action.kind == "accept":
            action.leading = _leading(engine, action.hosts)
        elif action.kind == "forget" and not target.host:
            action.hosts = [name for name in action.hosts if hosts.status[hosts.slots[name]] == Status.SILENT]
            if not action.hosts:
                raise NotFoundError(f"no silent host matches {target}; a live one is forgotten only by its full name")
        elif action.kind == "maintenance" and action.until <= action.time:
            raise UserError("that window is over already")
        elif action.kind == "maintenance" and len(self._kept_after(action)) >= MOST_WINDOWS:
            raise UserError(f"there are {MOST_WINDOWS} maintenance windows already; use a pattern or a group")

    def _journal(self, connection: Connection, action: Action) -> int:
        # Numbered by the clock, so that the numbers still rise in a database that was begun anew.
        number = max(self._applied + 1, int(action.time * 1e6))
        text = msgspec.json.encode(action).decode()
        connection.execute("INSERT INTO actions VALUES (?, ?, ?)", (number, action.until, text))
        return number

    def _apply(self, engine: Engine, number: int, action: Action) -> None:
        if action.kind == "accept":
            engine.accept(action.hosts, action.time)
        elif action.kind == "forget":
            engine.forget(action.hosts, action.time)
        elif action.kind == "rename":
            for host in action.hosts:
                engine.rename(host, action.to, action.time)
                engine.describe(action.to, self._daemon.labels(action.to))
        else:
            window = Window(action.target, max(action.start, action.time), action.until, action.reason)
            self._windows = [*self._kept_after(action), window]
        self._applied = number

    def _defer_accept(self, engine: Engine, action: Action) -> None:
        """A snapshot from before the alert lacks the accepted change, so the accept waits until it alerts again."""
        if self._daemon.now() - action.time < engine.config.detection_for("").absorb_after:
            flagged = _leading(engine, action.hosts)
            self._pending_accepts |= {name: feature for name, feature in action.leading.items() if name not in flagged}

    def _in_force(self) -> list[Window]:
        now = self._daemon.now()
        return [window for window in self.windows() if window.started <= now]

    def _kept_after(self, action: Action) -> list[Window]:
        replaced = self._replaced_by(action)
        return [window for window in self._windows if window.until > action.time and window not in replaced]

    def _replaced_by(self, action: Action) -> list[Window]:
        """A new window replaces those that it overlaps. An end takes the one in force, or else those that lie ahead."""
        own = [window for window in self._windows if window.target == action.target and window.until > action.time]
        start = max(action.start, action.time)
        overlapping = [window for window in own if window.started <= action.until and window.until > start]
        return overlapping or (own if action.kind == "end_maintenance" else [])

    def _update_engine_windows(self, engine: Engine) -> None:
        self._engine_windows = self._in_force()
        engine.set_maintenance([window.for_engine() for window in self._engine_windows], self._daemon.now())


def prune(connection: Connection, before: float) -> None:
    """Only from the oldest on, since a later action may end an earlier one's window."""
    first_kept = "SELECT coalesce(min(number), 9e18) FROM actions WHERE until >= ?"
    connection.execute(f"DELETE FROM actions WHERE number < ({first_kept})", (before,))


def members_of(engine: Engine, incident: str) -> Ints:
    for shared in engine.shared:
        if shared_id(shared) == incident:
            return shared.slots
    raise NotFoundError(f"there is no open shared incident {incident}")


def _members(engine: Engine, target: Target) -> list[str]:
    hosts = engine.hosts
    if target.incident:
        return sorted(hosts.names[slot] for slot in members_of(engine, target.incident).tolist())
    if target.host:
        return [target.host] if target.host in hosts.slots and target.covers(engine, target.host) else []
    names = list(hosts.slots)
    if target.group:
        group = engine.groups.get(target.group)
        names = [hosts.names[slot] for slot in group.slots.tolist()] if group else []
    return sorted(filter(re.compile(translate(target.pattern)).match, names) if target.pattern else names)


def _leading(engine: Engine, names: Sequence[str | None]) -> dict[str, str]:
    """The leading feature of those hosts that are flagged."""
    hosts = engine.hosts
    slots = np.array([hosts.slots[name] for name in names if name in hosts.slots], np.intp)
    explained = engine.explain(slots[hosts.alert[slots]], 1)
    return {hosts.names[slot]: reasons[0].feature.name for slot, reasons in explained.items() if reasons}
