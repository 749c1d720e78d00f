"""A Prometheus-compatible query API as a source of the daemon's samples: first its history, then each interval."""

import asyncio
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from aiohttp import web
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from monitord import systemd
from monitord.config.root import Config
from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.durations import MINUTE, format_duration
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.server.extension import Extension, Route, Runtime
from monitord.server.polling.backfill import FINE_INTERVALS, read_chunks, use_step
from monitord.server.polling.hosts import PolledHosts
from monitord.server.polling.relearning import Relearning
from monitord.sources.prometheus.source import NODE_EXPORTER, Chunk, Source
from monitord.units import count_of

log = logging.getLogger(__name__)

_LONGEST_WAIT = 2 * MINUTE  # how long agents' samples wait for a first warm start that cannot reach Prometheus
_LONGEST_PAUSE = 30.0
_LONGEST_SKIP = 2 * MINUTE  # a slow answer may skip this much without its being read again
_LIMITS = "server.limits"  # stands for a feature's name in the problem that hosts or series are left out
_HISTORY = "history"  # likewise, in the problem that some of it is still unread


class Poller(Extension):
    """Idle without `prometheus.url`."""

    name = "prometheus"

    def __init__(self, daemon: Runtime) -> None:
        super().__init__(daemon)
        self._source = Source(daemon.config, patient=False) if daemon.config.prometheus.url else None
        self._hosts = PolledHosts(daemon.config)
        self._relearning = Relearning(daemon)
        self._fetched_until: float | None = None
        self._warmed = False
        self._missed: list[list[float]] = []  # stretches that have passed unread
        self._warming = True
        self._progress = 0.0 if self._source and daemon.config.prometheus.history else 1.0
        self._fleet = 0
        self._failure: str | None = None
        self._refused_since: dict[str, float] = {}  # by feature, while live queries are refused
        self._gap_problem: str | None = None
        self._problems: dict[str, str] = {}

    def restore(self, engine: Engine, state: State | None) -> None:
        if not engine.hosts.slots:
            return  # nothing was ever learnt, so all of the history is still ahead
        self._fetched_until, self._warmed = engine.closed_until, True
        self._relearning.restore(engine, state["newcomers"] if state else None)
        if state:
            self._fetched_until, self._warmed, self._missed = state["fetched_until"], state["warmed"], state["missed"]
            self._hosts.restore(state["hosts"], self.daemon.now())
            self._fleet = len(state["hosts"]["heard"])

    def state(self, engine: Engine) -> State:
        if not self._source:
            return {}
        progress = {"fetched_until": self._fetched_until, "warmed": self._warmed, "missed": self._missed}
        return progress | {"hosts": self._hosts.state(), "newcomers": self._relearning.state()}

    def prepare_reload(self, config: Config) -> Callable[[], None]:
        source = Source(config, patient=False) if config.prometheus.url else None

        def swap() -> None:
            previous, self._source, self._refused_since = self._source, source, {}
            if previous:
                previous.client.close()

        return swap

    def routes(self) -> Sequence[Route]:
        async def show(request: web.Request) -> web.Response:
            return web.json_response(self.describe())

        return [Route("GET", "/api/v1/source", show, "read")]

    def describe(self) -> dict[str, Any]:
        fleet = count_of(self._fleet, "host")
        summary = f"reading {fleet}"
        if self._failure:
            summary = self._failure
        elif self._progress < 1:
            summary = f"learning from history: {math.floor(self._progress * 100)}%, {fleet}"
        elif not self.daemon.config.prometheus.live:
            summary = f"warmed up from history; {self._hosts.matches.matched:,} of its hosts have an agent so far"
        return {
            "enabled": self._source is not None,
            "url": self.daemon.config.prometheus.url,
            "up": self._failure is None,
            "progress": self._progress,
            "summary": summary if self._source else "",
            "problems": list(dict.fromkeys(self._all_problems.values())),
            "history_hosts": self._hosts.matches._asdict(),
        }

    def collect(self) -> Iterable[Metric]:
        if not self._source:
            return
        yield GaugeMetricFamily("monitord_source_up", "Whether Prometheus answers in full.", self._failure is None)
        yield GaugeMetricFamily("monitord_warm_start_progress_ratio", "Share of the history learnt.", self._progress)
        problems = self._all_problems
        healthy = GaugeMetricFamily("monitord_source_query_healthy", "0 for a faulty query.", labels=["feature"])
        for name in dict.fromkeys([NODE_EXPORTER, *self.daemon.config.prometheus.queries, *problems]):
            healthy.add_metric([name], name not in problems)
        hosts = GaugeMetricFamily("monitord_warm_start_hosts", "Hosts in the history, by outcome.", labels=["outcome"])
        for outcome, count in self._hosts.matches._asdict().items():
            hosts.add_metric([outcome], count)
        yield from (healthy, hosts)

    @property
    def _all_problems(self) -> dict[str, str]:
        unread = self._relearning.problem or self._gap_problem
        return self._problems | ({_HISTORY: unread} if unread else {})

    def on_interval(self, engine: Engine, now: float) -> None:
        if self._warming:
            self._hosts.hide_past_scores(engine)
        else:
            self._hosts.review(engine, now)

    async def warm_up(self) -> None:
        config, began = self.daemon.config, self.daemon.now()
        settings = config.prometheus
        # Agents fill a gap from their own buffers.
        if self._source and settings.history and (settings.live or not self._warmed):
            start = self._fetched_until = max(began - settings.history, min(self._fetched_until or 0, began))
            log.info("learning the last %s from %s", format_duration(began - start), settings.url)
            if not settings.live:  # so that a host's history goes to the group that its agent names
                await asyncio.sleep(min(1.5 * config.interval, _LONGEST_PAUSE))
            await self._learn_history(start, began)
            self.daemon.hand_over()
            await self.daemon.call(lambda engine: engine.reconfigure(self.daemon.config))
            await self.daemon.call(
                partial(self._hosts.end_history, now=self.daemon.now(), live=settings.live), changes=True
            )
        self._warming, self._warmed, self._progress = False, True, 1.0
        if self._source:
            self._announce()
            await self.daemon.call(lambda engine: self._hosts.review(engine, self.daemon.now()))
            await self.daemon.save()

    async def run(self) -> None:
        try:
            await asyncio.gather(self._poll(), self._fill_gaps(), self._relearning.run())
        finally:
            if self._source:
                self._source.client.close()

    async def _learn_history(self, start: float, began: float) -> None:
        """Intervals wait for it. It tries for ever, unless agents are waiting to be scored."""
        pause, failing_since, told = 1.0, math.inf, 0
        while source := self._source:
            config = self.daemon.config
            end = self.daemon.now() if config.prometheus.live else began
            end, resume = end // config.interval * config.interval, self._fetched_until or start
            try:
                async with aclosing(read_chunks(source, config, resume, end)) as chunks:
                    async for chunk, step in chunks:
                        await self._learn(chunk, step, end)
                        self._progress = min((chunk.end - start) / (end - start), 0.999)
                        self._announce(quietly=told == (told := int(self._progress * 10)))
                        pause, failing_since = 1.0, math.inf
            except UserError as error:
                if source is not self._source:  # a reload has cut the query short
                    continue
                self._fail(str(error))
                failing_since = min(failing_since, self.daemon.now())
                waited_enough = self._warmed or self.daemon.now() - failing_since >= _LONGEST_WAIT
                if waited_enough and await self.daemon.call(self._hosts.has_agents):
                    log.warning("scoring the agents' samples now; the history will be learnt once it can be read")
                    self._missed.append([self._fetched_until or start, end])
                    self._fetched_until = end
                    return
                await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
                continue
            # A long warm start leaves a gap of its own.
            if not config.prometheus.live or end - resume <= FINE_INTERVALS * config.interval:
                return

    async def _learn(self, chunk: Chunk, step: float, end: float) -> None:
        def prepare(engine: Engine) -> float:
            use_step(engine, self.daemon.config, step)
            return max(chunk.end, engine.closed_until or chunk.end)

        until = await self.daemon.call(prepare)
        await self._submit_history(chunk, end)
        self._fetched_until = chunk.end
        await self.daemon.advance(until)

    async def _submit_history(self, chunk: Chunk, end: float) -> None:
        await self.daemon.call(lambda _: self._relearning.note_history(chunk, self.daemon.config))
        self.daemon.hand_over()
        note = partial(self._hosts.note_history, chunk=chunk, until=end, now=self.daemon.now())
        await self._submit(chunk, await self.daemon.call(note), live=False)

    async def _poll(self) -> None:
        """Asks as each of the source's periods starts, which leaves the queries all of it."""
        while True:
            source, config = self._source, self.daemon.config
            if source and config.prometheus.live:
                try:
                    chunk = await asyncio.to_thread(source.latest, self.daemon.now(), config.interval)
                except UserError as error:
                    if source is self._source:  # otherwise a reload has cut the query short
                        self._fail(str(error))
                else:
                    await self._submit_live(chunk, config)
            elif not self._missed:
                self._failure = None
            period = source.period(config.interval) if source and not self._failure else config.interval
            await asyncio.sleep(period - self.daemon.now() % period + 0.01)

    async def _submit_live(self, chunk: Chunk, config: Config) -> None:
        after_outage = self._failure is not None
        if not chunk.partial:
            self._note_missed(chunk, chunk.end - config.interval, after_outage)
        self.daemon.hand_over()
        await self.daemon.call(partial(self._relearning.notice, chunk=chunk, config=config))
        note = partial(self._hosts.note_live, chunk=chunk, now=self.daemon.now(), after_outage=after_outage)
        samples = await self.daemon.call(note)
        # A slow answer counts for the interval in which it arrives, since its own has closed.
        await self._submit(chunk, replace(samples, times=np.full_like(samples.times, self.daemon.now())), live=True)
        if not chunk.partial or self._fetched_until is None:
            self._fetched_until = chunk.end

    def _note_missed(self, chunk: Chunk, until: float, after_outage: bool) -> None:
        """At a whole answer: the time since the last one, and since a query that now works was first refused."""
        starts = [since for name, since in self._refused_since.items() if name not in chunk.refused]
        self._refused_since = {name: self._refused_since.get(name, until) for name in chunk.refused}
        if self._fetched_until is not None and (after_outage or until - self._fetched_until > _LONGEST_SKIP):
            starts.append(self._fetched_until)
        if starts:
            self._missed.append([min(starts), until])

    async def _fill_gaps(self) -> None:
        """What Prometheus collected while it was out of reach is learnt beside the live samples, and never scored."""
        while True:
            config = self.daemon.config
            await asyncio.sleep(config.interval)
            if not (self._source and self._missed) or (self._failure and config.prometheus.live):
                continue
            gap = self._missed[0]
            try:
                start = max(gap[0], self.daemon.now() - config.prometheus.history)
                async with aclosing(read_chunks(Source(config), config, start, gap[1])) as chunks:
                    async for chunk, _ in chunks:
                        if chunk.partial:
                            raise UserError("the answers are partial")
                        await self._submit_history(chunk, gap[1])
                        gap[0] = chunk.end
                        await asyncio.sleep(config.interval)  # the engine takes each chunk before the next is queued
                self._missed.pop(0)
                self._gap_problem = None
                log.info("learnt the %s that had passed unread", format_duration(max(gap[1] - start, 0)))
            except UserError as error:
                self._gap_problem = f"a stretch that passed unread cannot be read yet: {error}"
                log.debug("%s", self._gap_problem)
                self._missed.append(self._missed.pop(0))  # it must not hold up the others
                await asyncio.sleep(_LONGEST_PAUSE)

    async def _submit(self, chunk: Chunk, samples: Samples, live: bool) -> None:
        samples = self._relearning.without_redefined(samples, self.daemon.config)
        refusal = await self.daemon.submit(samples, chunk.labels, live=live)
        self.daemon.note_targets(chunk.targets)
        if not len(samples.times):  # between two scrapes
            refusal = self._problems.get(_LIMITS)
        self._fleet = len(chunk.samples.hosts)
        problems = chunk.left_out | chunk.problems | ({_LIMITS: refusal} if refusal else {})
        for name in problems.keys() - self._problems.keys():
            log.error("%s", problems[name])
        self._problems = problems
        if chunk.partial:
            self._fail(f"{self.daemon.config.prometheus.url} gives partial answers")
        elif self._failure:
            self._failure = None
            log.info("%s answers again", self.daemon.config.prometheus.url)
            self._announce(quietly=True)

    def _fail(self, cause: str) -> None:
        if cause != self._failure:
            self._failure = cause
            log.error("%s; meanwhile none of its hosts falls silent", cause)
            self._announce(quietly=True)

    def _announce(self, quietly: bool = False) -> None:
        summary = self.describe()["summary"]
        systemd.status(summary)
        if not quietly:
            log.info("%s", summary)
