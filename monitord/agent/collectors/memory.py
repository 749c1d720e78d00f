"""/proc/meminfo."""

from monitord.agent.collectors.base import Features, HostCollector, numbers, read

_ROWS = ("MemTotal:", "MemAvailable:", "MemFree:", "Buffers:", "Cached:")
_HUGEPAGE_ROWS = ("Hugetlb:", "HugePages_Total:", "Hugepagesize:")


class Memory(HostCollector):
    def collect(self, seconds: float | None) -> Features:
        kib = numbers(read(f"{self._proc}/meminfo"), *_ROWS, *_HUGEPAGE_ROWS)
        # Hugetlb has the pages of every size, but only since Linux 4.16.
        usable = kib["MemTotal:"] - kib.get("Hugetlb:", kib.get("HugePages_Total:", 0) * kib.get("Hugepagesize:", 0))
        estimates: list[float] = [sum(kib[row] for row in _ROWS[2:])] if kib.keys() >= set(_ROWS[2:]) else []
        if (available := kib.get("MemAvailable:")) is not None:
            estimates = [available + self._shrinkable_zfs_cache() / 1024, available, *estimates]
        # A container may see its own memory beside the whole machine's cache: the first that is possible counts.
        for estimate in estimates:
            if estimate <= usable:
                return {"memory_used_ratio": 1 - estimate / usable, "memory_total_bytes": kib["MemTotal:"] * 1024}
        raise ValueError("meminfo does not say how much memory is available, or says more than there is")

    def _shrinkable_zfs_cache(self) -> int:
        try:
            cache = numbers(read(f"{self._proc}/spl/kstat/zfs/arcstats"), "size", "c_min", column=1)
        except FileNotFoundError:
            return 0
        return max(cache["size"] - cache["c_min"], 0)
