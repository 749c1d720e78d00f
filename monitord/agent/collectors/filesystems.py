"""Each local file system's space, inodes and read-only state."""

import os
import re
import threading
from contextlib import suppress
from functools import partial

from monitord.agent.collectors.background import attempt
from monitord.agent.collectors.base import Features, HostCollector, device_series, read
from monitord.config.agent import AgentConfig
from monitord.devices import FILESYSTEM_TYPES, PASSING_MOUNTS, distinct_mounts
from monitord.wire import MAX_FEATURE_NAME

_READ_ONLY = {"ro", "emergency_ro"}  # the second is ext4's, after an error


class Filesystems(HostCollector):
    optional = True

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._root = config.filesystem_root.rstrip("/")
        self._table = b""
        self._read_only: dict[str, bool] = {}  # by mount point
        self._sizes: dict[str, os.statvfs_result] = {}
        self._asking: dict[str, threading.Thread] = {}  # the mounts that have yet to answer

    def collect(self, seconds: float | None) -> Features:
        if (table := read(f"{self._proc}/self/mountinfo")) != self._table:
            self._read_only, self._table = _watched_mounts(table, self._root), table
        waiting = [point for point in self._read_only if point not in self._asking]
        if waiting:
            attempt(partial(self._ask, waiting))
        sizes, self._sizes = self._sizes, {}  # an answer that comes too late goes into the next sample
        features = Features()
        for point, read_only in self._read_only.items():
            values = {"filesystem_read_only": float(read_only)} | (_used(sizes[point]) if point in sizes else {})
            features |= {device_series(name, point, "mountpoint"): value for name, value in values.items()}
        return features

    def _ask(self, waiting: list[str]) -> None:
        """A mount that hangs keeps this thread, and is left alone until it answers."""
        for point in waiting:
            if self._asking.setdefault(point, threading.current_thread()) is threading.current_thread():
                with suppress(OSError):  # unmounted meanwhile, or in a folder that the agent may not enter
                    self._sizes[point] = os.statvfs(self._root + point)
                del self._asking[point]


def _used(size: os.statvfs_result) -> Features:
    """Space as `df` has it: what is kept for root is neither used nor available."""
    used, features = size.f_blocks - size.f_bfree, Features()
    if used + size.f_bavail:
        features["filesystem_used_ratio"] = used / (used + size.f_bavail)
    if size.f_files:  # btrfs and FAT have no fixed number
        features["filesystem_inodes_used_ratio"] = 1 - size.f_ffree / size.f_files
    return features


def _watched_mounts(mountinfo: bytes, root: str) -> dict[str, bool]:
    """Whether each is read-only, by the file system's own options: a sandbox makes every mount of it read-only."""
    visible = {}
    for line in mountinfo.decode(errors="replace").splitlines():
        mount, _, filesystem = line.partition(" - ")
        _, _, device, _, escaped, *_ = mount.split(" ")
        kind, *_, options = filesystem.split(" ")
        point = re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), escaped)
        if f"{point}/".startswith(f"{root}/"):
            visible[point.removeprefix(root) or "/"] = device, kind, options  # a later mount covers an earlier one
    watched = [
        (device, point)
        for point, (device, kind, _) in visible.items()
        if re.fullmatch(FILESYSTEM_TYPES, kind) and not re.fullmatch(PASSING_MOUNTS, point) and _can_be_named(point)
    ]
    return {point: not _READ_ONLY.isdisjoint(visible[point][2].split(",")) for point in distinct_mounts(watched)}


def _can_be_named(point: str) -> bool:
    name = device_series("filesystem_inodes_used_ratio", point, "mountpoint")
    return name.isprintable() and len(name) <= MAX_FEATURE_NAME
