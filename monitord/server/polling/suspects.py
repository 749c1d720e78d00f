"""Asks Prometheus for the activity of hosts that are over their threshold and have no agent to ask."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.errors import UserError
from monitord.server.extension import Extension, Runtime
from monitord.sources.prometheus.activity import ActivityReader, Upgrade
from monitord.sources.prometheus.answers import TooMuch

log = logging.getLogger(__name__)

_MOST_WAITING = 100  # hosts; the rest are due again later


class PolledSuspects(Extension):
    name = "polled_suspects"

    def __init__(self, daemon: Runtime) -> None:
        super().__init__(daemon)
        self._reader: ActivityReader | None = None
        self._waiting: dict[str, float] = {}  # each host's onset
        self._failing = False
        self.prepare_reload(daemon.config)()

    def prepare_reload(self, config: Config) -> Callable[[], None]:
        polled = config.prometheus.url and config.prometheus.live
        return partial(setattr, self, "_reader", ActivityReader(config) if polled else None)

    def on_interval(self, engine: Engine, now: float) -> None:
        investigator = self.daemon.investigator
        for host in investigator.due if self._reader else ():
            if len(self._waiting) < _MOST_WAITING and host not in investigator.kernels:
                self._waiting[host] = investigator.onset(host) or now

    async def run(self) -> None:
        """One host at a time, so that a storm of alerts is none of queries."""
        while True:
            await asyncio.sleep(min(self.daemon.config.interval, 1))
            for host in list(self._waiting):
                onset = self._waiting.pop(host)
                if reader := self._reader:
                    await self._examine(reader, host, onset)

    async def _examine(self, reader: ActivityReader, host: str, onset: float) -> None:
        now = self.daemon.now()
        try:
            if activity := await asyncio.to_thread(reader.activity, host, onset, now):
                await self.daemon.examine(host, activity, now)
            if upgrade := await asyncio.to_thread(reader.upgrade, host, now):
                await self.daemon.call(partial(self._note, host, upgrade))
            self._failing = False
        except Exception as error:  # alerts matter more
            if not self._failing:
                expected = isinstance(error, UserError | TooMuch)
                log.warning("cannot look for the suspects of %s: %s", host, error, exc_info=not expected)
            self._failing = True
        except asyncio.CancelledError:
            reader.client.close()  # or the exit would wait for its answer
            raise

    def _note(self, host: str, upgrade: Upgrade, engine: Engine) -> None:
        self.daemon.investigator.note_upgrade(host, *upgrade)
