"""`monitord server --local`: the agent's collectors, inside the daemon."""

import asyncio
import logging
import math
from collections.abc import Callable
from platform import release

import numpy as np

from monitord.agent.activity.watcher import Watcher
from monitord.agent.sampler import Sampler, host_name
from monitord.agent.service import next_sample_in
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.durations import MINUTE
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.server.extension import Extension, Runtime
from monitord.sources.admission import identify

log = logging.getLogger(__name__)


class LocalHost(Extension):
    name = "local"

    def __init__(self, daemon: Runtime) -> None:
        super().__init__(daemon)
        self._logged = (Status.UNUSED, 0.0)
        self._watcher = Watcher()
        self.prepare_reload(daemon.config)()

    def prepare_reload(self, config: Config) -> Callable[[], None]:
        try:
            identity = identify(config.hosts, host_name(config.agent), config.agent.group, config.agent.labels)
        except ValueError as error:
            raise UserError(f"{error}; set agent.host") from None
        sampler = Sampler(config.agent, config.interval)

        def commit() -> None:
            self._identity, self._sampler = identity, sampler
            self._watcher.configure(config.agent, config.interval)

        return commit

    async def run(self) -> None:
        daemon, logged = self.daemon, None
        await daemon.call(lambda _: daemon.investigator.note_kernels({self._identity.host: release()}, daemon.now()))
        while True:
            await asyncio.sleep(next_sample_in(daemon.now(), daemon.config.interval, 0.75))
            features = await asyncio.to_thread(self._sampler.sample)
            host, group, labels = self._identity
            times, values = np.array([daemon.now()]), np.array([list(features.values())])
            if features:
                samples = Samples([host], [group], list(features), np.zeros(1, np.intp), times, values)
                if (problem := await daemon.submit(samples, {host: labels})) and problem != logged:
                    log.error("%s", logged := problem)
            await asyncio.to_thread(self._watcher.note, features)
            if host in daemon.investigator.due and (activity := await asyncio.to_thread(self._watcher.activity)):
                await daemon.examine(host, activity, daemon.now())

    def on_interval(self, engine: Engine, now: float) -> None:
        """Logs log p(x) when the state changes, and once a minute."""
        hosts, slot = engine.hosts, engine.hosts.slots.get(self._identity.host)
        if slot is None or math.isnan(hosts.log_p[slot]):
            return
        if (entry := (Status(hosts.status[slot]), now // MINUTE)) != self._logged:
            self._logged = entry
            log.info("%s: log p(x) = %.2f, %s", self._identity.host, hosts.log_p[slot], entry[0].name.lower())
