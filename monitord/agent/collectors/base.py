"""What the collectors share."""

import os
from abc import ABC, abstractmethod
from functools import lru_cache

from monitord.config.agent import AgentConfig
from monitord.series_names import series_name

Features = dict[str, float]


class Collector(ABC):
    optional = False  # many hosts lack its files, or hide them, which is then no failure

    @abstractmethod
    def collect(self, seconds: float | None) -> Features:
        """`seconds` have passed since the last call; None means that this call is only a baseline for rates."""


class HostCollector(Collector):
    def __init__(self, config: AgentConfig) -> None:
        self._config, self._proc, self._sys = config, config.proc_root, config.sys_root


@lru_cache(maxsize=2048)  # the buffered samples share these strings
def device_series(feature: str, device: str, label: str = "device") -> str:
    return series_name(feature, {label: device})


def read(path: str) -> bytes:
    """Several times cheaper than `open`, which counts when it is most of what a process does."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        content = b""
        while chunk := os.read(descriptor, 65_536):
            content += chunk
        return content
    finally:
        os.close(descriptor)


def numbers(table: bytes, *names: str, column: int = 0) -> dict[str, int]:
    r"""From the rows with these names, as far as the table has them.

    >>> numbers(b"Total: 8 kB\nFree: 2 kB\n", "Total:", "Other:")
    {'Total:': 8}
    """
    table, found = b"\n" + table, {}
    for name in names:
        if (start := table.find(f"\n{name} ".encode())) >= 0:
            found[name] = int(table[start : table.index(b"\n", start + 1)].split()[1 + column])
    return found
