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


def read_cgroups(sys_root: str, filesystem_root: str) -> dict[str, Cgroup]:
    """By path. None lies within another."""
    root = f"{sys_root}/fs/cgroup"
    if not os.path.exists(f"{root}/cgroup.controllers"):
        root += "/unified"  # beside version 1
    found, pods = {}, _pod_names(filesystem_root)
    for path in _units(root, _DEEPEST):
        with suppress(OSError):  # it has just been removed
            name = unit_name(path)
            if pod := POD.search(path):
                name = pods.get(pod[1].replace("_", "-"), name)
            found[path] = _read(path, name)
    return found


def _units(path: str, depth: int) -> Iterator[str]:
    for child in _children(path):
        if depth and is_branch(os.path.basename(child)):
            yield from _units(child, depth - 1)
        else:
            yield child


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
        # A byte shows on a volume and again on the disks below it, so the busiest device stands for all.
        devices = _BYTES.findall(read(f"{path}/io.stat"))
        counters["disk_read"] = max((int(device[0]) for device in devices), default=0)
        counters["disk_write"] = max((int(device[1]) for device in devices), default=0)
    except FileNotFoundError:
        if waited := re.search(rb"total=(\d+)", _optional(f"{path}/io.pressure")):
            counters["disk_wait"] = int(waited[1]) / 1e6
    memory = sum(numbers(_optional(f"{path}/memory.stat"), "anon", "shmem", "slab_unreclaimable").values())
    kills = numbers(_optional(f"{path}/memory.events"), "oom_kill").get("oom_kill", 0)
    return Cgroup(name, os.stat(path).st_ino, _pids(path, _DEEPEST), counters, memory, kills)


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
