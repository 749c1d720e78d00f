"""The interval loop: closes each interval just after its end, and feeds systemd's watchdog while it does."""

import asyncio
import logging
import math
import time

from monitord import systemd
from monitord.detect.arrays import tick_of
from monitord.durations import MINUTE, format_duration
from monitord.server.daemon import Daemon

log = logging.getLogger(__name__)

_LONGEST_NAP = 1.0  # so that a step of the clock or a new interval is noticed
_GRACE_SHARE, _LONGEST_GRACE = 0.05, 0.25  # for samples that are on their way when the interval ends


class IntervalLoop:
    def __init__(self, daemon: Daemon) -> None:
        self.scored = asyncio.Event()  # set after each interval
        self._daemon = daemon
        self._period = systemd.watchdog_period()
        self._alive_at, self._fed_at = time.monotonic(), -math.inf
        self._last_interval = daemon.config.interval

    def is_healthy(self) -> bool:
        return time.monotonic() - self._alive_at < MINUTE

    async def run(self) -> None:
        while True:
            await self._turn()

    async def warm_up(self) -> None:
        daemon = self._daemon
        warming = asyncio.gather(*(extension.warm_up() for extension in daemon.scorer.extensions))
        try:
            while not (await asyncio.wait([warming], timeout=self._longest_nap))[0]:
                daemon.hand_over()
                await daemon.call(lambda _: None)  # alive only if the engine's thread is
                daemon.health.interval_at = daemon.now()
                self._show_life()
            warming.result()
        finally:
            warming.cancel()
            await asyncio.gather(warming, return_exceptions=True)
        await self._resume(daemon.now())

    async def _resume(self, now: float) -> None:
        self._daemon.ingest.open_since = self._boundary(now)
        self._daemon.hand_over()
        await self._daemon.call(lambda engine: engine.resume(now), changes=True)

    async def _turn(self) -> None:
        daemon, interval = self._daemon, self._daemon.config.interval
        closed, grace = daemon.ingest.open_since, min(_GRACE_SHARE * interval, _LONGEST_GRACE)
        offset = daemon.now() - time.monotonic()
        self._show_life()
        await asyncio.sleep(min(self._boundary(closed) + interval + grace - daemon.now(), self._longest_nap))
        now = daemon.now()
        if now < closed:
            log.warning("the clock stepped back by at least %s", format_duration(closed - now))
            await self._resume(now)
        elif (until := self._boundary(now - grace + 0.002)) > closed:  # the loop's timers count whole milliseconds
            if interval == self._last_interval == daemon.config.interval:
                step = now - time.monotonic() - offset
                daemon.health.missed_intervals += max(round((until - closed - step) / interval) - 1, 0)
            self._last_interval = interval
            await self._close(until, now, interrupted=until - closed > 2.5 * interval)

    async def _close(self, until: float, now: float, interrupted: bool) -> None:
        daemon, started = self._daemon, time.monotonic()

        daemon.ingest.open_since = until
        if interrupted:  # by a pause or a step of the clock: hosts could not be heard, but what waits is scored
            daemon.hand_over()
            await daemon.call(lambda engine: engine.resume(now, score_waiting=True))
        await daemon.advance(until, alerting=True)
        daemon.ingest.renew_allowances()
        daemon.health.interval_at, daemon.health.interval_seconds = daemon.now(), time.monotonic() - started
        self.scored.set()

    def _boundary(self, time: float) -> float:
        interval = self._daemon.config.interval
        return int(tick_of(time, interval)) * interval

    @property
    def _longest_nap(self) -> float:
        return min(_LONGEST_NAP, (self._period or math.inf) / 2)

    def _show_life(self) -> None:
        self._alive_at = time.monotonic()
        if self._period and self._alive_at - self._fed_at >= self._period / 2:
            self._fed_at = self._alive_at
            systemd.watchdog()
