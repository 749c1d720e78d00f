"""Warms up the groups that a changed selector or shard brings to a daemon that has state.

An engine cannot go back in time for some of its groups alone. So their history is learnt in a second engine while the
first goes on scoring, and what that has learnt then replaces the little that the first knows of them.
"""

import asyncio
import logging
from collections import deque
from contextlib import aclosing
from functools import partial

from monitord.config.root import Config
from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.errors import UserError
from monitord.server.extension import Runtime
from monitord.server.polling.backfill import read_chunks, use_step
from monitord.server.polling.hosts import only_hosts, scope_of
from monitord.sources.prometheus.source import Chunk, Source

log = logging.getLogger(__name__)

_PAUSE = 30.0


class NewGroups:
    def __init__(self, daemon: Runtime) -> None:
        self._daemon, self._scope = daemon, scope_of(daemon.config)
        self._restored: set[str] | None = None  # the groups at the start, before a catch-up added others
        self._waiting: frozenset[str] = frozenset()

    def state(self) -> State:
        return {"scope": self._scope, "waiting": sorted(self._waiting)}

    def restore(self, engine: Engine, state: State | None) -> None:
        self._restored = set(engine.groups)
        self._scope, self._waiting = (state["scope"], frozenset(state["waiting"])) if state else ("", frozenset())

    def notice(self, engine: Engine, chunk: Chunk, config: Config) -> None:
        """Before the engine gets a live chunk, which was read under `config`."""
        if not len(chunk.samples.times) or chunk.partial:
            return
        if (scope := scope_of(config)) != self._scope:
            known = engine.groups.keys() if self._restored is None else self._restored
            self._scope, self._waiting = scope, self._waiting | (set(chunk.samples.groups) - known)
        self._restored = None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._daemon.config.interval)
            if groups := self._waiting:
                try:
                    await self._warm_up(groups, self._daemon.config)
                except UserError as error:
                    log.warning("cannot read the history of the new groups yet: %s", error)
                    await asyncio.sleep(_PAUSE)

    async def _warm_up(self, groups: frozenset[str], config: Config) -> None:
        apart, end = Engine(config), self._daemon.now() // config.interval * config.interval
        if config.prometheus.url and config.prometheus.history:
            log.info("learning the history of the groups that are new here, such as %s", min(groups))
            hosts = await self._daemon.call(partial(_members, groups=groups))

            def learn(chunk: Chunk, step: float) -> None:
                use_step(apart, config, step)
                apart.add(only_hosts(chunk.samples, hosts))
                deque(apart.advance(chunk.end, alerting=False), maxlen=0)

            async with aclosing(read_chunks(Source(config), config, end - config.prometheus.history, end)) as chunks:
                async for chunk, step in chunks:
                    await asyncio.to_thread(learn, chunk, step)
        await self._daemon.call(partial(self._adopt, apart=apart, groups=groups))

    def _adopt(self, engine: Engine, apart: Engine, groups: frozenset[str]) -> None:
        self._waiting -= groups
        warmed = groups & engine.groups.keys() & apart.groups.keys()
        engine.adopt(apart, warmed)
        for name in warmed:
            log.info("the group %s has learnt its history", name)


def _members(engine: Engine, groups: frozenset[str]) -> set[str]:
    return {name for name, slot in engine.hosts.slots.items() if engine.hosts.groups[slot] in groups}
