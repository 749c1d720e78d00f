"""/proc/diskstats."""

from monitord.agent.collectors.base import Features, HostCollector, device_series, read
from monitord.agent.collectors.counters import DeviceRates, totals
from monitord.agent.collectors.devices import Selection, physical_disks
from monitord.config.agent import AgentConfig

_SECTOR_BYTES = 512  # in this file, whatever the disk's own


class Disks(HostCollector):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._selection = Selection(physical_disks, config.sys_root, config.disks)
        self._rates = DeviceRates()

    def collect(self, seconds: float | None) -> Features:
        rows = {row[2]: row[3:] for row in map(str.split, read(f"{self._proc}/diskstats").decode().splitlines())}
        rates = self._rates.of({name: _counters(rows[name]) for name in self._selection.among(rows)}, seconds)
        if not rates:
            return {}
        accesses, read_bytes, written_bytes, waited = totals(rates)
        features = {
            "disk_accesses_per_second": accesses,
            "disk_read_bytes_per_second": read_bytes,
            "disk_write_bytes_per_second": written_bytes,
        }
        if accesses:
            features["disk_latency_seconds"] = waited / accesses
        for name, (accesses, _, _, waited) in rates.items():
            # By Little's law. The kernel's own busy time reads near 100% on some idle disks.
            features[device_series("disk_queue_length", name)] = waited
            if accesses:
                features[device_series("disk_latency_seconds", name)] = waited / accesses
        return features


def _counters(fields: list[str]) -> tuple[float, ...]:
    """Kernels and LXCFS differ only in how many fields follow these."""
    reads, _, read_sectors, read_ms, writes, _, written_sectors, write_ms = map(int, fields[:8])
    return reads + writes, read_sectors * _SECTOR_BYTES, written_sectors * _SECTOR_BYTES, (read_ms + write_ms) / 1000
