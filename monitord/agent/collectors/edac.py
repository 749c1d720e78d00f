"""The memory controllers' counts of ECC errors, in sysfs."""

from pathlib import Path

from monitord.agent.collectors.base import Features, HostCollector, read
from monitord.agent.collectors.counters import EventRate
from monitord.config.agent import AgentConfig

_FILES = {"memory_corrected_errors_per_second": "ce_count", "memory_uncorrected_errors_per_second": "ue_count"}


class MemoryErrors(HostCollector):
    optional = True

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._rates = {feature: EventRate() for feature in _FILES}

    def collect(self, seconds: float | None) -> Features:
        folder = f"{self._sys}/devices/system/edac/mc"
        controllers = [entry.name for entry in Path(folder).iterdir() if entry.name.startswith("mc")]
        return {
            feature: self._rates[feature].of({mc: int(read(f"{folder}/{mc}/{file}")) for mc in controllers}, seconds)
            for feature, file in _FILES.items()
            if controllers
        }
