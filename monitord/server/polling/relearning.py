"""Learns from history what a daemon with state lacks: new groups, new or changed queries, and what was read in part.

An engine cannot go back in time for some of its series alone. So the history is learnt in a second engine while the
first goes on scoring, and what that has learnt of them then replaces what the first knows.
"""

import asyncio
import logging
import math
from collections import deque
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from monitord.config.root import Config
from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.durations import HOUR
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.series_names import split_series
from monitord.server.extension import Runtime
from monitord.server.polling.backfill import FINE_INTERVALS, read_chunks, use_step
from monitord.server.polling.hosts import only_hosts, scope_of
from monitord.sources.prometheus.queries import definitions, with_ratios
from monitord.sources.prometheus.source import Chunk, Source

log = logging.getLogger(__name__)

_OUTAGE_PAUSE, _LONGEST_PAUSE = 30.0, 6 * HOUR


class Task(NamedTuple):
    """What one reading of the history is for."""

    groups: frozenset[str]
    new: frozenset[str]  # features that are better learnt from part of the history than from none
    again: frozenset[str]  # features that gain only from all of it


class Relearning:
    """What it saves is changed only on the engine's thread."""

    def __init__(self, daemon: Runtime) -> None:
        self.problem: str | None = None
        self._daemon, self._scope = daemon, scope_of(daemon.config)
        self._restored: tuple[set[str], set[str]] | None = None  # the groups and hosts before a catch-up added others
        self._groups: frozenset[str] = frozenset()
        self._defined = daemon.config, definitions(daemon.config)
        self._whole_answers = 0  # live ones in a row; after two, the engine has the hosts that partial ones lacked
        self._learnt = self._defined[1]  # the definition under which each feature was learnt
        self._surveyed = bool(self._learnt)  # whether `_learnt` covers what the engine had before there were queries
        self._incomplete: frozenset[str] = frozenset()
        self._retry_at, self._failures, self._noticed_at = 0.0, 0, math.inf

    def state(self) -> State:
        features = {"learnt": self._learnt, "surveyed": self._surveyed, "incomplete": sorted(self._incomplete)}
        return {"scope": self._scope, "waiting": sorted(self._groups), **features}

    def restore(self, engine: Engine, state: State | None) -> None:
        self._restored = set(engine.groups), set(engine.hosts.slots)
        self._scope, self._learnt, self._surveyed = "", {}, False
        if state:
            self._scope, self._learnt, self._surveyed = state["scope"], state["learnt"], state["surveyed"]
            self._groups, self._incomplete = frozenset(state["waiting"]), frozenset(state["incomplete"])
        self._note_existing(engine, self._daemon.config)

    def notice(self, engine: Engine, chunk: Chunk, config: Config) -> None:
        """Before the engine gets a live chunk, which was read under `config`."""
        self._note_existing(engine, config)
        self._whole_answers = 0 if chunk.partial else self._whole_answers + 1
        if not len(chunk.samples.times) or chunk.partial:
            return
        if (scope := scope_of(config)) != self._scope:
            groups, hosts = self._restored or (engine.groups, engine.hosts.slots)
            places = zip(chunk.samples.hosts, chunk.samples.groups, strict=True)
            if any(host not in hosts and group in groups for host, group in places):
                self._incomplete |= self._definitions(config).keys()
            self._scope, self._groups = scope, self._groups | set(chunk.samples.groups).difference(groups)
        self._restored = None

    def note_history(self, chunk: Chunk, config: Config) -> None:
        """Of a chunk that the engine learns, whole or not."""
        if unread := self._unread(chunk, config):
            self._incomplete = self._incomplete | unread
        if chunk.partial:
            self._warn("its answers were partial")

    def without_redefined(self, samples: Samples, config: Config) -> Samples:
        """Until its history is learnt, a changed query would be judged by the old one's values."""
        if not (config.prometheus.history and (names := self._redefined(self._definitions(config)))):
            return samples
        held = [split_series(name)[0] in names for name in samples.features]
        return replace(samples, values=np.where(held, np.nan, samples.values))

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._daemon.config.interval)
            config = self._daemon.config
            if any(task := await self._daemon.call(partial(self._due, config=config))):
                await self._learn(task, config)

    def _definitions(self, config: Config) -> dict[str, str]:
        if (defined := self._defined)[0] is not config:
            defined = self._defined = config, definitions(config)
        return defined[1]

    def _unread(self, chunk: Chunk, config: Config) -> set[str]:
        if chunk.partial:
            return set(self._definitions(config))
        return with_ratios(chunk.refused, config) if chunk.refused else set()

    def _note_existing(self, engine: Engine, config: Config) -> None:
        if not self._surveyed and (current := self._definitions(config)):
            self._learnt = {name: current[name] for name in _features_of(engine) & current.keys()} | self._learnt
            self._surveyed = True

    def _redefined(self, current: dict[str, str]) -> set[str]:
        return {name for name, definition in current.items() if self._learnt.get(name, definition) != definition}

    def _due(self, engine: Engine, config: Config) -> Task:
        self._note_existing(engine, config)
        settings, current, now = config.prometheus, self._definitions(config), self._daemon.now()
        self._learnt = {name: text if name in current else "" for name, text in self._learnt.items()}
        if not (settings.url and settings.history):
            self._learnt, self._groups, self._incomplete = self._learnt | current, frozenset(), frozenset()
        if not settings.live:  # the agents define these
            self._learnt = self._learnt | {name: current[name] for name in self._redefined(current)}
        # A query that gives nothing is not worth reading the history for.
        present = _features_of(engine) & current.keys()
        new, again = frozenset((present - self._learnt.keys()) | self._redefined(current)), self._incomplete & present
        self._noticed_at = min(self._noticed_at, now) if new else math.inf
        if not settings.live and now - self._noticed_at < settings.match_within:  # agents are upgraded one by one
            new = frozenset()
        if not again:
            self.problem, self._failures = None, 0
        ready = now >= self._retry_at and (self._whole_answers >= 2 or not settings.live)
        return Task(self._groups, new, again - new if ready else frozenset())

    async def _learn(self, task: Task, config: Config) -> None:
        what = [f"the group {name}" for name in sorted(task.groups)] + sorted(task.new | task.again)
        log.info("learning the history of %s%s", ", ".join(what[:3]), f" and {len(what) - 3} more" * (len(what) > 3))
        second, unread, interval = Engine(config), set[str](), config.interval
        start = self._daemon.now() - config.prometheus.history

        def learn(chunk: Chunk, step: float, hosts: set[str]) -> None:
            use_step(second, config, step)
            second.add(only_hosts(chunk.samples, hosts))
            deque(second.advance(chunk.end, alerting=False), maxlen=0)

        # A long reading leaves a gap of its own. After a reload, the next task starts afresh.
        while config is self._daemon.config:
            begin, end = start, self._daemon.now() // interval * interval
            hosts = await self._daemon.call(partial(_hosts_for, task=task))
            try:
                async with aclosing(read_chunks(Source(config), config, begin, end)) as chunks:
                    async for chunk, step in chunks:
                        unread.update(self._unread(chunk, config))
                        if not (task.groups or task.new or task.again - unread):
                            self._postpone()
                            return
                        await asyncio.to_thread(learn, chunk, step, hosts)
                        start = chunk.end
            except UserError as error:
                self._warn(str(error))
                await asyncio.sleep(min(3 * interval, _OUTAGE_PAUSE))
                continue
            if end - begin <= FINE_INTERVALS * interval:
                await self._daemon.call(lambda engine: self._adopt(engine, second, task, unread, config), changes=True)
                return

    def _adopt(self, engine: Engine, second: Engine, task: Task, unread: set[str], config: Config) -> None:
        groups = task.groups & engine.groups.keys() & second.groups.keys()
        features = task.new | (task.again - unread)
        self._learnt = self._learnt | {name: self._definitions(config)[name] for name in task.new}
        engine.adopt(second, groups, features)
        lacking = unread if task.groups else unread & (task.new | task.again)
        self._groups, self._incomplete = self._groups - task.groups, (self._incomplete - features) | lacking
        for name in groups:
            log.info("the group %s has learnt its history", name)
        if features:
            log.info("learnt the history of %s", ", ".join(sorted(features)))
        if lacking & _features_of(engine):
            self._postpone()

    def _postpone(self) -> None:
        """The pauses grow, since each try may read much of the history."""
        self._warn("its answers were partial, or it refused a query")
        self._failures = min(self._failures + 1, 30)
        self._retry_at = self._daemon.now() + min(self._daemon.config.interval * 2**self._failures, _LONGEST_PAUSE)

    def _warn(self, cause: str) -> None:
        problem = f"some history could not be read from Prometheus, and will be read again: {cause}"
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem


def _features_of(engine: Engine) -> set[str]:
    return {split_series(name)[0] for name in engine.series.names}


def _hosts_for(engine: Engine, task: Task) -> set[str]:
    hosts, everyone = engine.hosts, bool(task.new or task.again)
    return {name for name, slot in hosts.slots.items() if everyone or hosts.groups[slot] in task.groups}
