"""The extension that plays a simulated fleet for `monitord demo`."""

import asyncio
import logging
from functools import partial

from monitord.analysis.simulator import Fault, Fleet
from monitord.durations import DAY, HOUR, MINUTE
from monitord.server.extension import Extension, Runtime
from monitord.server.polling.backfill import use_step

log = logging.getLogger(__name__)

_HOSTS = 60
_ROLES = ("web", "db", "cache", "storage")
_FAULTS = (  # the kind, the host, when it starts from now, and how long it lasts
    ("exfiltration", "cache-5", -150 * MINUTE, 25 * MINUTE),
    ("disk_fills", "db-8", -170 * MINUTE, 5 * HOUR),
    ("degraded_array", "storage-4", -50 * MINUTE, DAY),
    ("slow_disk", "db-3", -34 * MINUTE, DAY),
    ("cpu_hog", "web-7", -16 * MINUTE, DAY),
    ("gap", "storage-9", -9 * MINUTE, DAY),
    ("dead_nic", "cache-12", 30, 12 * MINUTE),
    ("one_slow_disk", "storage-6", MINUTE, DAY),
    ("oom_kills", "cache-3", 2 * MINUTE, 15 * MINUTE),
    ("exfiltration", "storage-2", 3 * MINUTE, 20 * MINUTE),
    ("shift", "web", 8 * MINUTE, 15 * MINUTE),
)
# Older history is played in longer steps, so that it is learnt in seconds: how far back, the step, the stretch played
# at once, and whether it raises alerts.
_PAST = (
    (9 * DAY, 15 * MINUTE, DAY, False),
    (6 * HOUR, MINUTE, 15 * MINUTE, False),
    (3 * HOUR, MINUTE, 5 * MINUTE, True),
)


class DemoFleet(Extension):
    name = "demo"

    def __init__(self, daemon: Runtime) -> None:
        super().__init__(daemon)
        now = daemon.now()
        faults = [Fault(kind, [host], now + start, duration) for kind, host, start, duration in _FAULTS]
        self._fleet = partial(Fleet, _HOSTS, roles=_ROLES, system=True, faults=faults)

    async def warm_up(self) -> None:
        log.info("this is a demo on a simulated fleet; learning its past")
        now = self.daemon.now()
        starts = [(now - back) // _PAST[0][1] * _PAST[0][1] for back, *_ in _PAST]
        recent = (now - 5 * MINUTE) // MINUTE * MINUTE
        for start, end, (_, step, stretch, alerting) in zip(starts, [*starts[1:], recent], _PAST, strict=True):
            await self._play(start, end, step, stretch, alerting)
        interval = self.daemon.config.interval
        await self._play(recent, self.daemon.now() // interval * interval, interval, HOUR, alerting=True)
        log.info("ready: open %s/ (more faults unfold over ten minutes; Ctrl-C stops)", self.daemon.external_url)

    async def run(self) -> None:
        interval = self.daemon.config.interval
        fleet = self._fleet(interval)
        while True:
            start = self.daemon.now() // interval * interval
            await self.daemon.submit(fleet.between(start, start + interval))
            await asyncio.sleep(start + interval + 0.01 - self.daemon.now())

    async def _play(self, start: float, end: float, step: float, stretch: float, alerting: bool) -> None:
        await self.daemon.call(partial(use_step, config=self.daemon.config, step=step))
        fleet = self._fleet(step)
        while start < end:
            until = min(start + stretch, end)
            await self.daemon.submit(fleet.between(start, until), live=False)
            await self.daemon.advance(start := until, alerting=alerting)
