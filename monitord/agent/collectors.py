"""The built-in features, a collector for each source. Absent hardware gives no features; a failed read raises.

Three things are read without psutil: TCP counters, which it lacks; the load and the online CPUs, which it takes from
outside the given roots; and swap traffic, which it reports as 0 when it cannot read it.
"""

from __future__ import annotations

import mmap
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence

import psutil

from monitord.agent.counters import Counters, growth
from monitord.agent.devices import Selection, physical_disks, physical_interfaces
from monitord.config.agent import AgentConfig

Features = dict[str, float]


class Collector(ABC):
    @abstractmethod
    def collect(self, seconds: float | None) -> Features:
        """`seconds` have passed since the last call; None means that this call is only a baseline for rates."""


class ProcCollector(Collector):
    def __init__(self, config: AgentConfig) -> None:
        self._proc, self._sys = config.proc_root, config.sys_root

    def _read(self, name: str) -> bytes:
        return _read(f"{self._proc}/{name}")

    def _online_cpus(self) -> bytes:
        """Such as `0-3,6`."""
        return _read(f"{self._sys}/devices/system/cpu/online")


class RateCollector(ProcCollector):
    _before: Counters | None = None

    @abstractmethod
    def counters(self) -> Counters: ...

    @abstractmethod
    def features(self, rates: Sequence[float]) -> Features:
        """From each counter's growth per second."""

    def collect(self, seconds: float | None) -> Features:
        before, self._before = self._before, self.counters()
        if not (seconds and before and (grown := growth(before, self._before))):
            return {}
        return self.features([amount / seconds for amount in grown])


class Cpu(ProcCollector):
    _before: Sequence[float] = ()
    _online = b""

    def collect(self, seconds: float | None) -> Features:
        times = psutil.cpu_times()
        # Guest time is already inside user and nice.
        busy = times.user + times.nice + times.system + times.irq + times.softirq
        before, self._before = self._before, (busy, times.iowait, times.steal, times.idle)
        online, self._online = self._online, self._online_cpus()
        if not seconds or online != self._online:  # idle time jumps when a CPU goes offline or comes back
            return {}
        busy, iowait, steal, idle = (max(now - then, 0.0) for now, then in zip(self._before, before, strict=True))
        total = busy + iowait + steal + idle
        if not total:
            return {}
        return {"cpu_busy_ratio": busy / total, "cpu_iowait_ratio": iowait / total, "cpu_steal_ratio": steal / total}


class Load(ProcCollector):
    def collect(self, seconds: float | None) -> Features:
        ranges = [part.split(b"-") for part in self._online_cpus().split(b",")]
        cores = sum(int(ends[-1]) - int(ends[0]) + 1 for ends in ranges)
        return {"load_per_core": float(self._read("loadavg").split()[0]) / cores}


class ContextSwitches(RateCollector):
    def counters(self) -> Counters:
        return {"": (psutil.cpu_stats().ctx_switches,)}

    def features(self, rates: Sequence[float]) -> Features:
        return {"context_switches_per_second": rates[0]}


class Memory(ProcCollector):
    def collect(self, seconds: float | None) -> Features:
        memory = psutil.virtual_memory()
        available = memory.available + self._shrinkable_zfs_cache()
        if available > memory.total:  # a container sees its own memory but the whole machine's cache
            available = memory.available
        if not 0 < available <= memory.total:
            raise ValueError(f"{available} of {memory.total} bytes are said to be available")
        return {"memory_used_ratio": 1 - available / memory.total}

    def _shrinkable_zfs_cache(self) -> int:
        try:
            table = self._read("spl/kstat/zfs/arcstats")
        except FileNotFoundError:
            return 0
        return max(_number(table, b"size") - _number(table, b"c_min"), 0)


class Swap(RateCollector):
    def counters(self) -> Counters:
        table = self._read("vmstat")
        return {"": (_number(table, b"pswpin"), _number(table, b"pswpout"))}

    def features(self, rates: Sequence[float]) -> Features:
        return {"swap_bytes_per_second": sum(rates) * mmap.PAGESIZE}


class Disks(RateCollector):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._selection = Selection(physical_disks, config.sys_root, config.disks)

    def counters(self) -> Counters:
        disks = psutil.disk_io_counters(perdisk=True, nowrap=False)
        return {name: disks[name][:6] for name in self._selection.among(disks)}

    def features(self, rates: Sequence[float]) -> Features:
        reads, writes, read_bytes, write_bytes, read_milliseconds, write_milliseconds = rates
        features = {
            "disk_accesses_per_second": reads + writes,
            "disk_read_bytes_per_second": read_bytes,
            "disk_write_bytes_per_second": write_bytes,
        }
        if reads + writes:
            features["disk_latency_seconds"] = (read_milliseconds + write_milliseconds) / 1000 / (reads + writes)
        return features


class Network(RateCollector):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._selection = Selection(physical_interfaces, config.sys_root, config.network_interfaces)

    def counters(self) -> Counters:
        interfaces = psutil.net_io_counters(pernic=True, nowrap=False)
        chosen = {name: interfaces[name] for name in self._selection.among(interfaces)}
        return {name: (io.bytes_recv, io.bytes_sent, io.errin, io.errout) for name, io in chosen.items()}

    def features(self, rates: Sequence[float]) -> Features:
        received, sent, errors_in, errors_out = rates
        return {
            "network_receive_bytes_per_second": received,
            "network_transmit_bytes_per_second": sent,
            "network_errors_per_second": errors_in + errors_out,
        }


class Tcp(RateCollector):
    def counters(self) -> Counters:
        names, values = self._read("net/snmp").split(b"\nTcp:")[1:]
        return {"": (int(values.split()[names.split().index(b"RetransSegs")]),)}

    def features(self, rates: Sequence[float]) -> Features:
        return {"tcp_retransmits_per_second": rates[0]}


BUILT_IN = (Cpu, Load, ContextSwitches, Memory, Swap, Disks, Network, Tcp)


def _read(path: str) -> bytes:
    """Several times cheaper than `open`, which counts when it is most of what a process does."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        content = b""
        while chunk := os.read(descriptor, 65_536):
            content += chunk
        return content
    finally:
        os.close(descriptor)


def _number(table: bytes, name: bytes) -> int:
    """The last column of the row called `name`."""
    start = table.index(b"\n" + name + b" ") + 1
    return int(table[start : table.index(b"\n", start)].split()[-1])
