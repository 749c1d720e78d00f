"""A seeded fleet of made-up servers, for the demo, the tests and the benchmarks.

Every value is a function of the seed, the host and the time, so any stretch can be asked for, in any order.
A host's demand is its role's daily and weekly cycle times a slow random swing. CPU, traffic and disk follow
demand, which correlates them. Short heavy-tailed bursts and a nightly backup come on top.

>>> fleet = Fleet(hosts=6, interval=60, faults=[Fault("cpu_hog", ["web-1"], MONDAY + 600, duration=300)])
>>> samples = fleet.between(MONDAY, MONDAY + 3600)
>>> samples.values.shape, int(samples.labels.sum())
((360, 16), 5)
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitord.analysis.simulator import faults as f
from monitord.analysis.simulator.faults import KINDS, Fault, Moment
from monitord.analysis.simulator.noise import Floats, Noise, overlap
from monitord.analysis.simulator.system import SYSTEM_KINDS, system_features
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from monitord.features import BASIC_FEATURES, BOOT_TIME, CPU_NETWORK_RATIO
from monitord.samples import DEFAULT_GROUP
from monitord.sources.labelled import LabelledSamples

__all__ = ["FEATURES", "KINDS", "MONDAY", "ROLES", "Fault", "Fleet"]

MONDAY = 1_704_067_200.0  # 2024-01-01 00:00 UTC
FEATURES = tuple(BASIC_FEATURES)
BACKUP_DURATION = 40 * MINUTE
_CHUNK_ROWS = 50_000


class Role(NamedTuple):
    """Levels are those of a weekday's peak."""

    cpu: float
    memory: float
    received: float
    sent: float
    writes: float
    reads: float  # 0: only in bursts and backups
    latency: float
    switches: float
    trough: float  # demand at night, as a share of the peak
    weekend: float  # the height of a weekend's peak over the trough, as a share of a weekday's
    peak_hour: float  # UTC
    backup_hour: float  # UTC; negative for no backup


ROLES = {
    "web": Role(0.42, 0.45, 2e6, 8e6, 2e5, 0, 0.001, 12_000, 0.2, 0.5, 14, -1),
    "db": Role(0.32, 0.62, 1.5e6, 4e6, 6e6, 3e6, 0.002, 20_000, 0.35, 0.6, 14, 2),
    "cache": Role(0.15, 0.58, 5e6, 9e6, 3e4, 0, 0.0006, 30_000, 0.3, 0.6, 15, -1),
    "batch": Role(0.5, 0.35, 3e6, 4e5, 1e7, 1.5e7, 0.005, 4_000, 0.25, 1.0, 3, -1),
    "storage": Role(0.08, 0.25, 4e6, 3e6, 5e6, 2e6, 0.007, 3_000, 0.7, 0.8, 11, 4),
}


class Fleet:
    """Hosts are dealt to `roles` in turn and named `web-1`, `db-1`, ... `web-2`; each role is a group.

    A `mixed` fleet has no groups, and each host its own size, hours and habits. With `system`, hosts have more than the
    basic features, `batch` ones have GPUs, and faults may be of `SYSTEM_KINDS`.
    """

    def __init__(
        self,
        hosts: int = 50,
        interval: float = 10.0,
        *,
        seed: int = 0,
        roles: Sequence[str] = ("web", "db", "batch"),
        mixed: bool = False,
        system: bool = False,
        faults: Sequence[Fault] = (),
    ) -> None:
        self.interval = float(interval)
        self.hosts = [f"{roles[i % len(roles)]}-{i // len(roles) + 1}" for i in range(hosts)]
        self.groups = [DEFAULT_GROUP if mixed else roles[i % len(roles)] for i in range(hosts)]
        self._noise = Noise(seed, hosts)
        self._traits = self._draw_traits(np.array([ROLES[role] for role in roles]), mixed)
        self._kinds = KINDS | (SYSTEM_KINDS if system else {})
        self._gpus = np.char.startswith(self.hosts, "batch") if system else None
        self._faults = [(fault, self._members(fault)) for fault in faults]

    def chunks(self, start: float, end: float, rows: int = _CHUNK_ROWS) -> Iterator[LabelledSamples]:
        """The same as `between`, in pieces of whole intervals and about `rows` samples."""
        first, last = math.ceil(start / self.interval), math.ceil(end / self.interval)
        step = max(1, rows // len(self.hosts))
        for tick in range(first, last, step):
            yield self._simulate(np.arange(tick, min(tick + step, last), dtype=np.float64))

    def between(self, start: float, end: float) -> LabelledSamples:
        """A sample per host at the start of each interval that begins in [start, end), by time and then by host."""
        return self._simulate(np.arange(math.ceil(start / self.interval), math.ceil(end / self.interval), 1.0))

    def _members(self, fault: Fault) -> list[int]:
        named = set(fault.hosts)
        if unknown := (named - {*self.hosts, *self.groups}) | ({fault.kind} - self._kinds.keys()):
            raise ValueError(f"no such host, group or kind of fault: {sorted(unknown)}")
        return [i for i, names in enumerate(zip(self.hosts, self.groups, strict=True)) if not named.isdisjoint(names)]

    def _draw_traits(self, roles: Floats, mixed: bool) -> dict[str, Floats]:
        traits = dict(zip(Role._fields, roles[np.arange(len(self.hosts)) % len(roles)].T.copy(), strict=True))
        draws = {name: self._noise.uniform(name, np.zeros(1))[0] * 2 - 1 for name in traits}
        for name in ("received", "sent", "writes", "reads", "latency", "switches"):
            traits[name] *= (6 if mixed else 1.12) ** draws[name]
        for name in ("cpu", "memory"):
            traits[name] *= 0.7 + 0.55 * draws[name] if mixed else 1 + 0.06 * draws[name]
        if mixed:
            traits["peak_hour"] += 8 * draws["peak_hour"]
            traits["backup_hour"] *= 3 + 2.5 * draws["backup_hour"]
        return traits

    def _simulate(self, ticks: Floats) -> LabelledSamples:
        times, count = ticks * self.interval, len(self.hosts)
        labels, present = np.zeros((len(times), count)), np.ones((len(times), count), dtype=bool)
        features, values = FEATURES, np.empty((len(FEATURES), len(times), count))
        if len(times):
            cycle, swing = self._cycle(times), np.exp(0.15 * self._noise.wander("demand", times, 20 * MINUTE))
            columns = self._healthy(ticks, cycle * swing)
            if self._gpus is not None:
                columns |= (more := system_features(columns, self._noise, ticks, times, self._gpus))
                features += tuple(more)
            for fault, members in self._faults:
                if fault.kind == "reboot" and BOOT_TIME in columns:
                    booted = (times > fault.start)[:, None] * (fault.start + f.REBOOT_DOWNTIME / 2)
                    columns[BOOT_TIME][:, members] = np.maximum(columns[BOOT_TIME][:, members], booted)
                share = overlap(times, self.interval, fault.start, fault.duration)
                if not share.any():
                    continue
                block = np.ix_(np.flatnonzero(share), np.array(members, dtype=np.intp))
                elapsed = np.clip(times[block[0]] + self.interval / 2 - fault.start, 0, fault.duration)
                normal = {name: column[block] for name, column in columns.items()}
                trough, jitter = self._traits["trough"][members], self._noise.white("fault", ticks)[block]
                moment = Moment(normal, elapsed, fault.duration, cycle[block], swing[block], trough, jitter)
                for name, sick in self._kinds[fault.kind].effect(moment).items():
                    columns[name][block] += (sick - normal[name]) * share[block[0]] * fault.strength
                labels[block] = np.maximum(labels[block], bool(self._kinds[fault.kind].leading))
                present[block] &= elapsed >= {"gap": math.inf, "reboot": f.REBOOT_DOWNTIME}.get(fault.kind, 0)
            for name in (f.CPU, f.IOWAIT, f.MEMORY):
                np.minimum(columns[name], 1, out=columns[name])
            columns[f.CPU_PER_TRAFFIC] = CPU_NETWORK_RATIO.of(columns)
            values = np.stack([columns[name] for name in features])
        row, host = np.nonzero(present)
        table = values.reshape(len(features), -1).T[present.ravel()]
        return LabelledSamples(self.hosts, self.groups, features, host, times[row], table, labels[present])

    def _cycle(self, times: Floats) -> Floats:
        traits, middle = self._traits, times[:, None] + self.interval / 2 - MONDAY
        since_trough = middle - (traits["peak_hour"] - 12) * HOUR
        daylight = np.sin(np.pi / DAY * since_trough) ** 2
        height = np.where(since_trough % WEEK >= 5 * DAY, traits["weekend"], 1)
        return np.asarray(traits["trough"] + (1 - traits["trough"]) * height * daylight)

    def _healthy(self, ticks: Floats, demand: Floats) -> dict[str, Floats]:
        noise, traits, interval, times = self._noise, self._traits, self.interval, ticks * self.interval
        roughness = (MINUTE / interval) ** 0.15  # longer intervals average some of the noise away

        def rough(stream: str, spread: float) -> Floats:
            return np.asarray(np.exp(spread * roughness * noise.white(stream, ticks)))

        busy = noise.bursts("cpu", times, interval, per_day=8)
        flush = noise.bursts("disk", times, interval, per_day=12)
        download = noise.bursts("network", times, interval, per_day=6)
        backup = overlap(times[:, None] % DAY, interval, traits["backup_hour"] * HOUR, BACKUP_DURATION)
        backup *= rough("backup", 0.1)
        cpu = traits["cpu"] * demand * rough("work", 0.04) + 0.005 + 0.08 * busy + 0.12 * backup
        traffic = demand * rough("traffic", 0.04)
        reads = traits["reads"] * demand * rough("reads", 0.25) + 1e6 * flush + 6e7 * backup
        writes = traits["writes"] * demand * rough("writes", 0.12) * (1 + flush)
        accesses = (reads / 64e3 + writes / 16e3) * rough("accesses", 0.05)
        latency = traits["latency"] * rough("latency", 0.12) * (1 + 0.3 * flush + backup)
        iowait = np.minimum(accesses * latency / 200, 0.5)
        drift = noise.wander("memory", times, 6 * HOUR)
        return {
            f.CPU: cpu,
            f.IOWAIT: iowait,
            f.STEAL: np.zeros_like(cpu),
            f.LOAD: (1.1 * cpu + iowait) * rough("load", 0.08),
            f.MEMORY: traits["memory"] * (0.96 + 0.04 * demand + 0.01 * drift),
            f.SWAP: np.zeros_like(cpu),
            f.ACCESSES: accesses,
            f.READS: reads,
            f.WRITES: writes,
            f.LATENCY: latency,
            f.RECEIVED: traits["received"] * (traffic * rough("received", 0.03) + 0.5 * download),
            f.SENT: traits["sent"] * traffic + 2e7 * backup,
            f.ERRORS: 0.1 * noise.bursts("errors", times, interval, per_day=0.5),
            f.RETRANSMITS: np.maximum(traffic * rough("retransmits", 0.5) - 0.6, 0) + download,
            f.SWITCHES: traits["switches"] * (demand * rough("switches", 0.05) + 0.05 + 0.1 * busy),
        }
