"""When to scan. A scan costs as much as several samples, so it is rare unless usage changes or a daemon asks."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from monitord.agent.activity.cgroups import read_cgroups
from monitord.agent.activity.history import History
from monitord.agent.activity.processes import read_processes
from monitord.agent.activity.scans import Consumer, Event, Scan, oom_victims, unit_changes, usage
from monitord.agent.clock import uptime
from monitord.agent.collectors.background import attempt
from monitord.agent.collectors.base import Features, numbers, read
from monitord.agent.collectors.systemd import oom_killed_services
from monitord.config.agent import AgentConfig
from monitord.features import CATALOGUE
from monitord.wire import MAX_EVENTS, MAX_NAME, Activity, Resource, UnitEvent, Usage

log = logging.getLogger(__name__)

_SAMPLES_PER_SCAN = 30
_EXTRA_SCANS, _SAMPLES_PER_EXTRA_SCAN = 6, 60  # a token bucket, for scans when a watched feature changes
_WATCHED = ("cpu_busy_ratio", "memory_used_ratio", "disk_read_bytes_per_second", "disk_write_bytes_per_second")
_LEAST_DISK_CHANGE = 1e6
_SHORTEST_PERIOD = 2.0  # seconds, or an interval if that is less
_LONG_PERIOD = 5  # intervals


class Watcher:
    """`note` is for the sampling thread, and `activity` for any other."""

    def __init__(self, clock: Callable[[], float] = uptime) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._scanned: threading.Event | None = None
        self._latest: Scan | None = None
        self._history = History(0)
        self._events: deque[Event] = deque(maxlen=MAX_EVENTS)
        self._samples: list[Features] = []  # since the last scan that `note` began
        self._levels: Features = {}  # their means before it
        self._pause, self._extra = 1, float(_EXTRA_SCANS)
        self._kills, self._kill_rate = 0, 0.0
        self._failing = False

    def configure(self, config: AgentConfig, interval: float) -> None:
        self._config, self._interval = config, interval

    def note(self, features: Features) -> None:
        if not self._config.suspects or (self._scanned and not self._scanned.is_set()):
            return
        self._samples.append(features)
        self._extra = min(self._extra + 1 / _SAMPLES_PER_EXTRA_SCAN, _EXTRA_SCANS)
        kill_rate, self._kill_rate = self._kill_rate, features.get("oom_kills_per_second", 0)
        if len(self._samples) >= self._pause:
            self._pause = min(4 * self._pause, _SAMPLES_PER_SCAN)  # short at first, so that there soon is a past
        elif self._extra >= 1 and self._has_changed(features):
            self._extra -= 1
        elif self._kill_rate <= kill_rate:
            return
        samples, self._samples = self._samples, []
        self._levels = {name: sum(sample.get(name, 0) for sample in samples) / len(samples) for name in _WATCHED}
        with suppress(RuntimeError):  # a host that is out of process ids has no thread to give
            self._scanned = attempt(self.scan)

    def scan(self) -> None:
        with self._lock:
            try:
                self._scan()
                self._failing = False
            except Exception as error:  # a file that is not as expected raises all kinds
                if not self._failing:
                    log.warning("cannot read the processes, so alerts will name no suspects: %s", error)
                self._failing = True

    def activity(self) -> Activity | None:
        """Up to date, which may take two seconds."""
        if not (self._config.suspects and self._latest):
            return None
        shortest, since = min(_SHORTEST_PERIOD, self._interval), self._clock() - self._latest.time
        if since > shortest:
            self.scan()
        if since > _LONG_PERIOD * self._interval or len(self._history.edges) < 2:  # too long to show the present
            time.sleep(shortest)
            self.scan()
        with self._lock:
            return None if self._failing or len(self._history.edges) < 2 else self._activity(self._latest)

    def _has_changed(self, features: Features) -> bool:
        for name, level in self._levels.items():
            feature, value = CATALOGUE[name], features.get(name, level)
            least = feature.min_deviation if feature.unit == "ratio" else max(_LEAST_DISK_CHANGE, min(value, level) / 2)
            if abs(value - level) > least:
                return True
        return False

    def _scan(self) -> None:
        config, before, now = self._config, self._latest, self._clock()
        if before and now - before.time < min(_SHORTEST_PERIOD, self._interval) / 4:
            return  # CPU time comes in ticks, so rates over a moment are noise
        kills = numbers(read(f"{config.proc_root}/vmstat"), "oom_kill").get("oom_kill", 0)
        processes = read_processes(config.proc_root, before.processes if before else {})
        after = Scan(now, processes, read_cgroups(config.sys_root, config.filesystem_root))
        if before:
            self._history.add(now, usage(before, after))
            self._events += unit_changes(before, after)
            if kills > self._kills:
                self._events += oom_victims(before, after, oom_killed_services(time.time() - (now - before.time)))
        else:
            self._history = History(now)
        self._latest, self._kills = after, kills

    def _activity(self, scan: Scan) -> Activity:
        now = self._clock()

        def age(time: float) -> float:
            return round(max(now - time, 0), 3)

        starts: dict[Consumer, float] = {}
        for pid in sorted(scan.processes, key=lambda pid: scan.processes[pid].cpu):  # of several, the busiest counts
            starts[scan.consumer(pid)] = scan.processes[pid].started
        used = []
        for resource, consumer, values in self._history.grown():
            named = _with_process(resource, consumer, list(starts))
            started = age(starts[named]) if named in starts else None
            used.append(Usage(resource, values, named.process[:MAX_NAME], _text(named.unit), started))
        events = [UnitEvent(kind, age(at), who.process[:MAX_NAME], _text(who.unit)) for kind, who, at in self._events]
        return Activity(list(map(age, self._history.edges)), used, events)


def _with_process(resource: Resource, consumer: Consumer, running: list[Consumer]) -> Consumer:
    """Only a cgroup shows the I/O of other users' processes. If all of them have one name, it is theirs."""
    if consumer.process or resource in ("cpu", "memory"):
        return consumer
    members = [one for one in running if one.unit == consumer.unit]
    return members[0] if len(members) == 1 else consumer


def _text(folder: str) -> str:
    """A folder's name may be any bytes, which JSON cannot hold."""
    return folder.encode(errors="replace").decode()[:MAX_NAME]
