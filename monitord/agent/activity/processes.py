"""/proc/PID. Of a process's own text only its short name is read: `cmdline` and `environ` hold secrets."""

import mmap
import os
from contextlib import suppress
from typing import NamedTuple

from monitord.agent.collectors.base import numbers, read

_TICKS = os.sysconf("SC_CLK_TCK")
_KERNEL_THREAD = 0x200000
_SMALL = 8 * 1024**2 // mmap.PAGESIZE  # pages; most of so few are libraries, which all share


class Process(NamedTuple):
    name: str
    parent: int
    started: float  # uptime
    cpu: float  # seconds
    private: int  # bytes that the kernel cannot drop, swapped ones included
    shared: int
    disk: tuple[int, int] | None  # bytes read and written, with its ended children's; hidden if it is another user's
    digest: int  # of its `stat`, which stays the same while it is idle


def read_processes(proc_root: str, before: dict[int, Process]) -> dict[int, Process]:
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir(proc_root))):
        try:
            stat, old = read(f"{proc_root}/{pid}/stat"), before.get(pid)
            if not old or old.digest != hash(stat):
                found[pid] = _parse(f"{proc_root}/{pid}", stat)
            elif old.disk and any(old.disk):  # much I/O takes less than a tick of CPU
                found[pid] = old._replace(disk=_disk(f"{proc_root}/{pid}"))
            else:
                found[pid] = old
        except (OSError, ValueError, IndexError):
            continue  # it has just ended
    return found


def _parse(folder: str, stat: bytes) -> Process:
    head, _, tail = stat.rpartition(b")")  # a name may hold any byte
    name, fields = head.partition(b"(")[2].decode(errors="replace"), tail.split(None, 22)
    if int(fields[6]) & _KERNEL_THREAD:
        name = name.partition("/")[0]  # one for each CPU, and workers are renamed for each job
    kib = {}
    if int(fields[21]) > _SMALL:
        kib = numbers(read(f"{folder}/status").replace(b"\t", b" "), "RssAnon:", "VmSwap:", "RssShmem:")
    shared = kib.pop("RssShmem:", 0)
    started, cpu = int(fields[19]) / _TICKS, (int(fields[11]) + int(fields[12])) / _TICKS
    return Process(
        name or "?", int(fields[1]), started, cpu, sum(kib.values()) * 1024, shared * 1024, _disk(folder), hash(stat)
    )


def _disk(folder: str) -> tuple[int, int] | None:
    with suppress(OSError):
        found = numbers(read(f"{folder}/io"), "read_bytes:", "write_bytes:")
        return found["read_bytes:"], found["write_bytes:"]
    return None
