"""The hosts that come from a query API, and when their absence may count. Used only on the engine's thread.

A queried host may seem silent just because Prometheus is down, so it falls silent only when Prometheus has answered
without it. A host that is known from history alone never does: it is soon heard live, or quietly forgotten.
"""

import logging
import math
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitord.config.root import Config
from monitord.detect.arrays import Ints, State
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.durations import HOUR, MINUTE
from monitord.samples import Samples
from monitord.sources.prometheus.source import Chunk

log = logging.getLogger(__name__)

_SLOWEST_SCRAPE = 2 * MINUTE
_SCRAPES_OVERDUE = 2.5  # one failed scrape is not silence
_FIRST_SCRAPE = 75.0  # a Prometheus that has just started answers before it has scraped anything


class Matches(NamedTuple):
    """Of the hosts in the history, how many have since been heard live, may still be, and were given up."""

    matched: int = 0
    waiting: int = 0
    unmatched: int = 0


class PolledHosts:
    def __init__(self, config: Config) -> None:
        self._scope = scope_of(config)
        self._matched: set[str] = set()
        self._unmatched = 0
        self._groups: dict[str, str] = {}  # by the latest query
        self._heard: dict[str, float] = {}  # the hosts that live queries have given, and when last
        self._due: dict[str, float] = {}  # when an answer without the host starts to count against it
        self._answered_at = -math.inf
        self._waiting: set[str] = set()
        self._waiting_since = math.inf  # a sample after this time is live
        self._reported = True
        self._began_waiting = math.inf
        self._excused_until = math.nan

    @property
    def matches(self) -> Matches:
        return Matches(len(self._matched), len(self._waiting), self._unmatched)

    def has_agents(self, engine: Engine) -> bool:
        hosts = engine.hosts
        ours = self._heard.keys() | self._waiting
        return any(
            name not in ours or hosts.last_heard[slot] > self._waiting_since for name, slot in hosts.slots.items()
        )

    def note_history(self, engine: Engine, chunk: Chunk, until: float, now: float) -> Samples:
        """Returns the samples in their hosts' groups. `until` is where the history that this chunk is part of ends."""
        samples = chunk.samples
        if history_only := {name for name in _reporting(samples) if name not in self._heard} - self._matched:
            self._waiting |= history_only
            self._waiting_since, self._began_waiting, self._reported = until, now, False
        self._drop_gone(engine, samples.times.min(initial=chunk.end))
        return self._regrouped(engine, samples, move_at_first_sight=False)

    def hide_past_scores(self, engine: Engine) -> None:
        """A score from the history says nothing about the present, so these hosts show as learning."""
        engine.discard_scores(self._waiting)

    def end_history(self, engine: Engine, now: float, live: bool) -> None:
        if live:
            self._drop_gone(engine, now, longest=HOUR)
        self._waiting_since, self._began_waiting = min(self._waiting_since, now), now
        self._confirm(engine)

    def note_live(self, engine: Engine, chunk: Chunk, now: float, after_outage: bool) -> Samples:
        if after_outage:
            self._due = dict.fromkeys(self._heard, now + _FIRST_SCRAPE)
        if not chunk.partial:
            self._answered_at = now
        samples = chunk.samples
        for name in _reporting(samples):
            gap = min(now - self._heard.get(name, now - MINUTE), _SLOWEST_SCRAPE)
            self._heard[name], self._due[name] = now, now + _SCRAPES_OVERDUE * gap
        if moved := chunk.foreign & self._groups.keys():
            self._forget(engine, moved, now)
        return self._regrouped(engine, samples, move_at_first_sight=True)

    def _await_all(self, engine: Engine, now: float) -> None:
        """The queries now cover other hosts. Those that they no longer give have not died."""
        for slot in _slots(engine, self._heard).tolist():
            if engine.hosts.status[slot] != Status.SILENT:
                self._waiting.add(name := engine.hosts.names[slot])
                del self._heard[name]
        self._waiting_since, self._began_waiting = now + engine.config.interval, now

    def review(self, engine: Engine, now: float) -> None:
        """After each live interval: confirms or forgets waiting hosts, and defers silence that is not yet certain."""
        settings, hosts = engine.config.prometheus, engine.hosts
        if (scope := scope_of(engine.config)) != self._scope:
            self._scope = scope
            self._await_all(engine, now)
        polled = bool(settings.url and settings.live)
        for name in [name for name in {*self._groups, *self._waiting, *self._matched} if name not in hosts.slots]:
            self._drop(name)
        self._confirm(engine)
        waited = (self._answered_at if polled else now) - self._began_waiting
        if self._waiting and waited >= settings.match_within:
            self._report(engine, "are forgotten")
            self._unmatched += len(self._waiting)
            self._forget(engine, set(self._waiting), now)
        elif not self._reported and (not self._waiting or waited >= min(2 * MINUTE, 12 * engine.config.interval)):
            self._report(engine, "have not reported yet")

        excused = [name for name in self._heard if self._due.get(name, 0) >= self._answered_at] if polled else []
        slots = _slots(engine, [*excused, *self._waiting])
        # Only our own excuse is withdrawn or renewed: an agent's reboot may have earned the host a longer one.
        ours = np.flatnonzero(hosts.excused_until == self._excused_until)
        engine.excuse([hosts.names[slot] for slot in np.setdiff1d(ours, slots).tolist()], -math.inf)
        self._excused_until = now + max(MINUTE, 3 * engine.config.interval)
        renewed = slots[hosts.excused_until[slots] < self._excused_until]
        engine.excuse([hosts.names[slot] for slot in renewed.tolist()], self._excused_until)

    def state(self) -> State:
        return {"scope": self._scope, "heard": list(self._heard), "waiting": list(self._waiting)}

    def restore(self, state: State, now: float) -> None:
        self._heard, self._waiting = dict.fromkeys(state["heard"], -math.inf), set(state["waiting"])
        self._scope, self._groups = state["scope"], dict.fromkeys(self._heard, "")
        self._waiting_since = self._began_waiting = now

    def _regrouped(self, engine: Engine, samples: Samples, move_at_first_sight: bool) -> Samples:
        """A known host moves only when its group label changes, or it would swing between two sources' groups."""
        groups = list(samples.groups)
        for index in np.unique(samples.host_index).tolist():
            name, group = samples.hosts[index], groups[index]
            previous = self._groups.get(name) or (None if move_at_first_sight else group)
            self._groups[name] = group
            if previous == group and name in engine.hosts.slots:
                groups[index] = engine.hosts.groups[engine.hosts.slots[name]]
        return replace(samples, groups=groups)

    def _confirm(self, engine: Engine) -> None:
        slots = _slots(engine, self._waiting)
        heard = slots[engine.hosts.last_heard[slots] > self._waiting_since]
        names = {engine.hosts.names[slot] for slot in heard.tolist()}
        self._waiting -= names
        self._matched |= names

    def _drop_gone(self, engine: Engine, now: float, longest: float = math.inf) -> None:
        """Retired hosts go as the history passes them, so that memory follows the fleet and not its turnover."""
        hosts, gone = engine.hosts, set()
        for slot in _slots(engine, self._waiting).tolist():
            settings = engine.groups[hosts.groups[slot]].settings
            if now - hosts.last_heard[slot] > min(longest, HOUR if settings.ephemeral else settings.forget_after):
                gone.add(hosts.names[slot])
        self._forget(engine, gone, now)

    def _forget(self, engine: Engine, names: set[str], now: float) -> None:
        engine.forget(names, now)
        for name in names:
            self._drop(name)

    def _drop(self, name: str) -> None:
        self._waiting.discard(name)
        self._matched.discard(name)
        for table in (self._groups, self._heard, self._due):
            table.pop(name, None)

    def _report(self, engine: Engine, outcome: str) -> None:
        self._reported = True
        matched, waiting, _ = self.matches
        message = f"{matched} of {matched + waiting} hosts known from Prometheus matched a live host"
        if waiting:
            message += f"; {waiting} {outcome}, such as {min(self._waiting)}"
        if waiting and (without_history := engine.hosts.slots.keys() - self._groups.keys()):
            message += (
                f"; {len(without_history)} live hosts have no history, such as {min(without_history)}"
                " (if only the names differ, see prometheus.host_label and hosts.strip_domains)"
            )
        if matched or waiting:
            log.log(logging.WARNING if waiting else logging.INFO, "%s", message)


def scope_of(config: Config) -> str:
    """The settings that decide which hosts the queries give, and under which names."""
    settings, hosts = config.prometheus, config.hosts
    which = settings.live, settings.matchers, settings.shard, settings.built_in, sorted(settings.queries.items())
    return repr((bool(settings.url), *which, settings.host_label, hosts.strip_domains, hosts.keep_port))


def only_hosts(samples: Samples, names: Container[str]) -> Samples:
    kept = np.array([name in names for name in samples.hosts], np.bool_)[samples.host_index]
    return replace(samples, host_index=samples.host_index[kept], times=samples.times[kept], values=samples.values[kept])


def _reporting(samples: Samples) -> list[str]:
    return [samples.hosts[index] for index in np.unique(samples.host_index).tolist()]


def _slots(engine: Engine, names: Iterable[str]) -> Ints:
    known = engine.hosts.slots
    return np.array([known[name] for name in names if name in known], np.intp)
