"""/proc/stat and /proc/loadavg."""

from collections.abc import Sequence

from monitord.agent.collectors.base import Features, HostCollector, numbers, read
from monitord.agent.collectors.counters import Rates
from monitord.config.agent import AgentConfig

Times = Sequence[int]  # busy, iowait, steal, idle


class Cpu(HostCollector):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._times: dict[bytes, Times] = {}
        self._online = 0
        self._rates = Rates()

    def collect(self, seconds: float | None) -> Features:
        table = read(f"{self._proc}/stat")
        found = numbers(table, "btime", "ctxt")
        features = self._rates.of({"context_switches_per_second": found["ctxt"]}, seconds)
        features["boot_time_seconds"] = found["btime"]
        rows = [line.split() for line in table.splitlines() if line.startswith(b"cpu")]
        before, self._times = self._times, {row[0]: _times(row) for row in rows}
        online, self._online = self._online, _online_cpus(self._sys)
        if not seconds or online != self._online:  # idle time jumps when a CPU goes offline or comes back
            return features
        shares = {name: _shares(before.get(name, times), times) for name, times in self._times.items()}
        features |= zip(("cpu_busy_ratio", "cpu_iowait_ratio", "cpu_steal_ratio"), shares.pop(b"cpu"), strict=False)
        if cores := [core[0] for core in shares.values() if core]:
            features["cpu_busiest_core_ratio"] = max(cores)
        return features


class Load(HostCollector):
    def collect(self, seconds: float | None) -> Features:
        cores = _online_cpus(self._sys)
        return {"load_per_core": float(read(f"{self._proc}/loadavg").split()[0]) / cores, "cpu_cores": cores}


def _times(row: Sequence[bytes]) -> Times:
    user, nice, system, idle, iowait, irq, softirq, steal = map(int, row[1:9])  # guest time is inside user and nice
    return user + nice + system + irq + softirq, iowait, steal, idle


def _shares(before: Times, after: Times) -> list[float]:
    """Empty if no time has passed. Time that runs backwards counts as none."""
    steps = [max(now - then, 0) for now, then in zip(after, before, strict=True)]
    total = sum(steps)
    return [step / total for step in steps] if total else []


def _online_cpus(sys_root: str) -> int:
    """The file holds ranges, such as `0-3,6`."""
    ranges = [part.split(b"-") for part in read(f"{sys_root}/devices/system/cpu/online").split(b",")]
    return sum(int(ends[-1]) - int(ends[0]) + 1 for ends in ranges)
