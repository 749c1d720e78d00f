"""How often the cores and packages were slowed for heat, in sysfs."""

from pathlib import Path

from monitord.agent.collectors.base import Features, HostCollector, read
from monitord.agent.collectors.counters import EventRate
from monitord.config.agent import AgentConfig


class Throttling(HostCollector):
    optional = True

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._online = b""
        self._files: list[str] = []
        self._rate = EventRate()

    def collect(self, seconds: float | None) -> Features:
        cpus = f"{self._sys}/devices/system/cpu"
        if (online := read(f"{cpus}/online")) != self._online:
            self._files, self._online = _counter_files(Path(cpus)), online
        if not self._files:
            return {}
        return {"cpu_throttles_per_second": self._rate.of({file: int(read(file)) for file in self._files}, seconds)}


def _counter_files(cpus: Path) -> list[str]:
    """One for each core and each package: all their CPUs show the same count."""
    files = {}
    for folder in sorted(cpus.glob("cpu[0-9]*/thermal_throttle")):
        package, core = (read(f"{folder.parent}/topology/{name}") for name in ("physical_package_id", "core_id"))
        files[package, core] = folder / "core_throttle_count"
        files[package, b""] = folder / "package_throttle_count"
    return [str(file) for file in files.values() if file.exists()]
