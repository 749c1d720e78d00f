"""Keeps the engine's maintenance in step with the clock, the config's schedules and queries, and the silences."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from monitord.config.root import Config
from monitord.durations import MINUTE
from monitord.errors import UserError
from monitord.server.extension import Runtime
from monitord.server.incidents.actions import Actions
from monitord.sources.maintenance.queries import Query, load_queries
from monitord.sources.maintenance.schedules import Schedule, load_schedules
from monitord.sources.maintenance.silences import Alertmanager, Silence, silenced
from monitord.sources.maintenance.windows import Window

log = logging.getLogger(__name__)

T = TypeVar("T")
_SILENCES = "maintenance.alertmanager"
_LONGEST_POLL, _FIRST_POLL = 15.0, 5.0
_LEASE = 5 * MINUTE  # while a query fails, its last answer holds for one to two times this long


class Sources(NamedTuple):
    schedules: list[Schedule]
    queries: list[Query]
    alertmanager: Alertmanager | None

    @classmethod
    def load(cls, config: Config) -> "Sources":
        """Raises `UserError`."""
        silences = config.maintenance.alertmanager
        return cls(load_schedules(config), load_queries(config), Alertmanager(silences) if silences.url else None)


class Planner:
    def __init__(self, daemon: Runtime, actions: Actions) -> None:
        self._daemon, self._actions = daemon, actions
        self._sources = Sources.load(daemon.config)
        self._scheduled: list[Window] = []
        self._scheduled_for = math.inf, math.inf  # the span in which `_scheduled` is current
        self._polled: dict[str, list[Window]] = {}  # by source
        self._healthy: dict[str, bool] = {}
        self._matched: tuple[object, ...] = ()
        self._warned: set[str] = set()  # the queries that were reported for naming no known host

    def prepare_reload(self, config: Config) -> Callable[[], None]:
        return partial(self._use, Sources.load(config))

    async def warm_up(self) -> None:
        """So that a silenced host raises nothing just after a restart."""
        await asyncio.wait([asyncio.gather(self._read_queries(), self._read_silences())], timeout=_FIRST_POLL)

    async def run(self) -> None:
        """Not before the warm start is over, since a host in maintenance would learn nothing from its history."""
        # Polled apart, so that a hung Prometheus does not delay silences.
        await asyncio.gather(self._follow_clock(), self._poll(self._read_queries), self._poll(self._read_silences))

    def collect(self) -> Iterable[Metric]:
        name, summary = "monitord_maintenance_source_up", "0 while a source of maintenance windows cannot be read."
        family = GaugeMetricFamily(name, summary, labels=["source"])
        for source, healthy in self._healthy.items():
            family.add_metric([source], healthy)
        return [family] if self._healthy else []

    def close(self) -> None:
        for query in self._sources.queries:
            query.client.close()

    def _use(self, sources: Sources) -> None:
        self.close()
        names = {query.name for query in sources.queries} | ({_SILENCES} if sources.alertmanager else set())
        self._sources, self._scheduled_for, self._matched, self._healthy = sources, (math.inf, math.inf), (), {}
        self._polled = {name: windows for name, windows in self._polled.items() if name in names}

    async def _follow_clock(self) -> None:
        while True:
            now, (since, until) = self._daemon.now(), self._scheduled_for
            if not since <= now < until:
                self._scheduled = [one for schedule in self._sources.schedules for one in schedule.windows(now, now)]
                ahead = (window.started for window in self._scheduled if window.started > now)
                self._scheduled_for = now, min(ahead, default=math.inf)
            await self._actions.declare([*self._scheduled, *(one for own in self._polled.values() for one in own)])
            await asyncio.sleep(min(self._daemon.config.interval / 2, 1))

    async def _poll(self, read: Callable[[], Awaitable[None]]) -> None:
        while True:
            await read()
            await asyncio.sleep(min(max(self._daemon.config.interval, 1), _LONGEST_POLL))

    async def _read_queries(self) -> None:
        for query in self._sources.queries:
            now = self._daemon.now()
            if (hosts := await self._read(query.name, partial(query.hosts, now))) is None:
                continue
            since = {window.target.host: window.started for window in self._polled.get(query.name, ())}
            until = (now // _LEASE + 2) * _LEASE
            self._polled[query.name] = [query.window(host, since.get(host, now), until) for host in sorted(hosts)]
            if hosts and query.name not in self._warned and await self._none_known(hosts):
                self._warned.add(query.name)
                log.warning("%s gives no known host, but names such as %s; see its host_label", query.name, min(hosts))

    async def _none_known(self, hosts: set[str]) -> bool:
        return await self._daemon.call(lambda engine: bool(slots := engine.hosts.slots) and not hosts & slots.keys())

    async def _read_silences(self) -> None:
        alertmanager = self._sources.alertmanager
        if not alertmanager or (silences := await self._read(_SILENCES, alertmanager.silences)) is None:
            return
        # `hosts.version` does not cover labels, so the silences are matched again every few minutes.
        matched = silences, await self._daemon.call(lambda engine: engine.hosts.version), self._daemon.now() // _LEASE
        if matched != self._matched:
            groups = await self._daemon.call(
                lambda engine: dict(zip(engine.hosts.names, engine.hosts.groups, strict=True))
            )
            windows = await asyncio.to_thread(self._match, silences, groups) if silences else []
            if alertmanager is self._sources.alertmanager:
                self._matched, self._polled[_SILENCES] = matched, windows

    def _match(self, silences: list[Silence], groups: dict[str, str]) -> list[Window]:
        daemon, external = self._daemon, self._daemon.config.maintenance.alertmanager.labels
        hosts = {
            host: {**external, "host": host, "group": group, **daemon.labels(host), **daemon.target(host)}
            for host, group in groups.items()
            if host
        }
        return silenced(silences, hosts)

    async def _read(self, source: str, read: Callable[[], T]) -> T | None:
        """None if it fails, or if a reload has come in between. The windows that are known then stay."""
        sources, answer, problem = self._sources, None, None
        try:
            answer = await asyncio.to_thread(read)
        except UserError as error:
            problem = error
        if sources is not self._sources:
            return None
        if problem and self._healthy.get(source, True):
            log.error("maintenance windows are not being updated: %s", problem)
        elif not problem and not self._healthy.get(source, True):
            log.info("%s can be read again", source)
        self._healthy[source] = not problem
        return answer
