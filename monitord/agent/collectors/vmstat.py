"""/proc/vmstat."""

import mmap

from monitord.agent.collectors.base import Features, HostCollector, numbers, read
from monitord.agent.collectors.counters import EventRate, Rates
from monitord.config.agent import AgentConfig


class Paging(HostCollector):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._rates, self._kills = Rates(), EventRate()

    def collect(self, seconds: float | None) -> Features:
        found = numbers(read(f"{self._proc}/vmstat"), "pswpin", "pswpout", "pgmajfault", "oom_kill")
        counters = {"swap_bytes_per_second": (found["pswpin"] + found["pswpout"]) * mmap.PAGESIZE}
        if "pgmajfault" in found:
            counters["major_faults_per_second"] = found["pgmajfault"]
        features = self._rates.of(counters, seconds)
        if "oom_kill" in found:  # since Linux 4.13
            features["oom_kills_per_second"] = self._kills.of({"": found["oom_kill"]}, seconds)
        return features
