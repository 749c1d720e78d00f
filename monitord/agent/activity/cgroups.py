"""The cgroups (version 2) of units, containers and pods. They also count processes that are hidden or have ended."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from monitord.agent.collectors.base import numbers, read
from monitord.cgroup_names import POD, is_branch, unit_name
from monitord.wire import Resource

_DEEPEST = 8
_BYTES = re.compile(rb"rbytes=(\d+) wbytes=(\d+)")


class Cgroup(NamedTuple):
    name: str
    inode: int  # new when it is made anew, and its counters with it
    pids: list[int]
    counters: dict[Resource, float]  # as far as its controllers are on; seconds or bytes
    memory: int  # bytes that the kernel cannot drop
    oom_kills: int
    io_unit: str  # its own name, or that of the slice that alone counts its bytes


def read_cgroups(sys_root: str, filesystem_root: str) -> dict[str, Cgroup]:
    """By path. None lies within another, but for slices that count I/O for those within, as `user.slice` does."""
    root = f"{sys_root}/fs/cgroup"
    if not os.path.exists(f"{root}/cgroup.controllers"):
        root += "/unified"  # beside version 1
    found, pods = {}, _pod_names(filesystem_root)
    for path, counting in _units(root, _DEEPEST, ""):
        with suppress(OSError):  # it has just been removed
            name = unit_name(path)
            if pod := POD.search(path):
                name = pods.get(pod[1].replace("_", "-"), name)
            found[path] = cgroup = _read(path, name)
            if counting and "disk_write" not in cgroup.counters:
                whole = unit_name(counting)
                found[path] = cgroup._replace(io_unit=whole)
                if counting not in found:
                    found[counting] = Cgroup(whole, os.stat(counting).st_ino, [], _disk_bytes(counting), 0, 0, whole)
    return found


def _units(path: str, depth: int, counting: str) -> Iterator[tuple[str, str]]:
    """Each with the nearest branch above it that counts I/O, if there is one."""
    for child in _children(path):
        if depth and is_branch(os.path.basename(child)):
            yield from _units(child, depth - 1, child if os.path.exists(f"{child}/io.stat") else counting)
        else:
            yield child, counting


def _children(path: str) -> list[str]:
    with suppress(OSError):
        if os.stat(path).st_nlink != 2:  # which means no folders, and saves listing some fifty files
            return [entry.path for entry in os.scandir(path) if entry.is_dir()]
    return []


def _pids(path: str, depth: int) -> list[int]:
    pids = list(map(int, _optional(f"{path}/cgroup.procs").split()))
    return pids + [pid for child in (_children(path) if depth else ()) for pid in _pids(child, depth - 1)]


def _read(path: str, name: str) -> Cgroup:
    counters: dict[Resource, float] = {"cpu": numbers(read(f"{path}/cpu.stat"), "usage_usec")["usage_usec"] / 1e6}
    try:
        counters |= _disk_bytes(path)
    except FileNotFoundError:
        if waited := re.search(rb"total=(\d+)", _optional(f"{path}/io.pressure")):
            counters["disk_wait"] = int(waited[1]) / 1e6
    memory = sum(numbers(_optional(f"{path}/memory.stat"), "anon", "shmem", "slab_unreclaimable").values())
    kills = numbers(_optional(f"{path}/memory.events"), "oom_kill").get("oom_kill", 0)
    return Cgroup(name, os.stat(path).st_ino, _pids(path, _DEEPEST), counters, memory, kills, name)


def _disk_bytes(path: str) -> dict[Resource, float]:
    """A byte shows on a volume and again on the disks below it, so the busiest device stands for all."""
    devices = _BYTES.findall(read(f"{path}/io.stat")) or [(0, 0)]
    return {"disk_read": max(int(one[0]) for one in devices), "disk_write": max(int(one[1]) for one in devices)}


def _optional(path: str) -> bytes:
    try:
        return read(path)
    except OSError:
        return b""


def _pod_names(filesystem_root: str) -> dict[str, str]:
    """By uid. The kubelet names each pod's log folder NAMESPACE_NAME_UID."""
    with suppress(OSError):
        folders = (name.split("_") for name in os.listdir(os.path.join(filesystem_root, "var/log/pods")))
        return {parts[2]: f"pod {parts[0]}/{parts[1]}" for parts in folders if len(parts) == 3}
    return {}
