"""The agent process: samples on a schedule, and answers signals and systemd."""

from __future__ import annotations

import logging
import os
import random
import select
import signal
import time
from collections.abc import Callable

from monitord import systemd
from monitord.agent.activity.watcher import Watcher
from monitord.agent.clock import uptime
from monitord.agent.link import Link
from monitord.agent.outbox import Reading
from monitord.agent.sampler import Sampler, host_name
from monitord.agent.sender import Origin, Sender
from monitord.config.agent import AgentConfig, Endpoint
from monitord.config.root import Config
from monitord.durations import format_duration
from monitord.errors import UserError

log = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 3.0


def next_sample_in(wall_clock: float, interval: float, phase: float) -> float:
    """Seconds until `phase` (0 to 1) of an interval, but at least half an interval, for rates that are not noise.

    >>> next_sample_in(1003.0, 10, 0.3), next_sample_in(1001.0, 10, 0.3), next_sample_in(1005.0, 10, 0.3)
    (10.0, 12.0, 8.0)
    """
    wait = (phase * interval - wall_clock) % interval
    return wait if wait >= interval / 2 else wait + interval


class Agent:
    def __init__(self, load: Callable[[], Config]) -> None:
        self._load = load
        self._id = os.urandom(8).hex()
        self._seq = 0
        # Spreads a fleet over the interval, clear of the edges where a sample could slip into the next one.
        # Posts that arrive together cost the daemon less than a steady trickle, hence the few slots.
        self._phase = random.randint(1, 17) / 20
        self._senders: dict[Endpoint, Sender] = {}
        self._watcher = Watcher()
        self._config: AgentConfig | None = None
        self._interval = self._due = 0.0
        self._status = ""

    def run(self) -> None:
        signals = _catch(signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
        self._configure()
        systemd.ready()
        watchdog_period = systemd.watchdog_period()
        while True:
            wait = max(self._due - uptime(), 0.0)
            if select.select([signals], [], [], min(wait, watchdog_period or wait))[0]:
                if os.read(signals, 1)[0] != signal.SIGHUP:
                    break
                self._reload()
            elif uptime() >= self._due:
                self._sample()
            if not all(sender.is_alive() for sender in self._senders.values()):
                raise RuntimeError("a sender has crashed")  # better restarted than running and mute
            if watchdog_period:
                systemd.watchdog()
        self._stop()

    def _sample(self) -> None:
        self._schedule()
        self._seq += 1
        reading = Reading(self._seq, uptime(), self._sampler.sample())
        self._show_status()
        if reading.features:
            for sender in self._senders.values():
                sender.add(reading)
        self._watcher.note(reading.features)

    def _schedule(self) -> None:
        """The wall clock only picks the moment within an interval, so a step moves one sample by half of one."""
        self._due = uptime() + next_sample_in(time.time(), self._interval, self._phase)

    def _show_status(self) -> None:
        troubles = [f"{s.name}: {s.trouble} ({s.waiting} waiting)" for s in self._senders.values() if s.trouble]
        status = "; ".join(troubles) or "delivering"
        if status != self._status:
            self._status = status
            systemd.status(status)

    def _configure(self) -> None:
        config = self._load()
        agent = config.agent
        urls = {Endpoint.parse(url): url for url in agent.servers}
        links = {endpoint: Link(endpoint, agent) for endpoint in urls}
        # Nothing below can fail, so a refused reload has changed nothing.
        origin = Origin(host_name(agent), self._id, agent, self._watcher)
        self._watcher.configure(agent, config.interval)
        if (agent, config.interval) != (self._config, self._interval):
            self._config, self._interval = agent, config.interval
            self._sampler = Sampler(agent, self._interval)
            self._schedule()
        # When a wrong address is put right, the new server gets what the old one never took.
        removed = [self._senders.pop(endpoint).abandon() for endpoint in self._senders.keys() - urls.keys()]
        for endpoint, link in links.items():
            if endpoint in self._senders:
                self._senders[endpoint].configure(link, origin, self._interval)
                continue
            sender = self._senders[endpoint] = Sender(urls[endpoint], link, origin, self._interval)
            for reading in max(removed, key=len, default=[]):
                sender.add(reading)
            sender.start()
        log.info(
            "reporting as %s every %s to %s", origin.host, format_duration(self._interval), ", ".join(urls.values())
        )

    def _reload(self) -> None:
        systemd.reloading()
        try:
            self._configure()
        except UserError as error:
            log.error("reload refused, so the old settings stay: %s", error)
        systemd.ready()

    def _stop(self) -> None:
        systemd.stopping()
        for sender in self._senders.values():
            sender.stop()
        deadline = uptime() + SHUTDOWN_SECONDS
        for sender in self._senders.values():
            sender.join(max(deadline - uptime(), 0.0))
            if sender.waiting:
                log.warning("%s: stopping with %d samples not delivered", sender.name, sender.waiting)


def _catch(*numbers: signal.Signals) -> int:
    """A descriptor from which each of these signals can be read as one byte."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    return reader
