"""What was used, and what happened, between two scans of the processes and cgroups. No I/O and no clock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from monitord.agent.activity.cgroups import Cgroup
from monitord.agent.activity.processes import Process
from monitord.durations import MINUTE
from monitord.wire import EventKind, Resource

_LONG_RUN = 10 * MINUTE  # a unit that ends sooner is a job, whose end is no news
_OOM_SIZE = 32e6  # bytes; many smaller processes end between any two scans
_GENERATIONS = 8  # that may end together
_DISK: tuple[Resource, Resource] = ("disk_read", "disk_write")


class Consumer(NamedTuple):
    """The processes of one name in one unit. With no name, what the unit used beyond its known processes."""

    unit: str
    process: str


class Event(NamedTuple):
    kind: EventKind
    consumer: Consumer
    time: float


Used = defaultdict[Resource, defaultdict[Consumer, float]]


class Scan:
    def __init__(self, time: float, processes: dict[int, Process], cgroups: dict[str, Cgroup]) -> None:
        self.time, self.processes, self.cgroups = time, processes, cgroups
        self._units = {pid: cgroup.name for cgroup in cgroups.values() for pid in cgroup.pids}

    def consumer(self, pid: int) -> Consumer:
        return Consumer(self._units.get(pid, ""), self.processes[pid].name)

    def has(self, pid: int, process: Process) -> bool:
        """A pid may have passed to another process."""
        return pid in self.processes and self.processes[pid].started == process.started

    def members(self, cgroup: Cgroup) -> list[Process]:
        return [self.processes[pid] for pid in cgroup.pids if pid in self.processes]

    def started(self, cgroup: Cgroup) -> float | None:
        return min((process.started for process in self.members(cgroup)), default=None)


def usage(before: Scan, after: Scan) -> Used:
    """Memory in bytes at the later scan; the rest per second."""
    used: Used = defaultdict(lambda: defaultdict(float))
    seconds, inherited = after.time - before.time, _inherited(before, after)
    shared: dict[Consumer, int] = {}
    for pid, process in after.processes.items():
        old = before.processes[pid] if before.has(pid, process) else None
        if process is old and not (process.private or process.shared):
            continue
        consumer = after.consumer(pid)
        used["memory"][consumer] += process.private
        shared[consumer] = max(shared.get(consumer, 0), process.shared)  # workers all map the same
        if not old and process.started < before.time - 1:
            continue  # the earlier scan missed it, so its counters go back further
        used["cpu"][consumer] += (process.cpu - (old.cpu if old else 0)) / seconds
        # systemd inherits the I/O of every service that ends.
        if process.disk and consumer.unit != "init.scope" and (then := old.disk if old else (0, 0)):
            for index, resource in enumerate(_DISK):
                used[resource][consumer] += max(process.disk[index] - then[index] - inherited[pid, index], 0) / seconds
    for consumer, size in shared.items():
        used["memory"][consumer] += size
    _add_remainders(used, before, after)
    return used


def _inherited(before: Scan, after: Scan) -> defaultdict[tuple[int, int], int]:
    """The kernel adds an ended process's I/O to its parent's. What was already counted must not count again."""
    counted: defaultdict[tuple[int, int], int] = defaultdict(int)
    ended = {pid: process for pid, process in before.processes.items() if not after.has(pid, process)}
    for process in ended.values():
        ancestor = process.parent
        for _ in range(_GENERATIONS):
            ancestor = ended[ancestor].parent if ancestor in ended else ancestor
        for index, count in enumerate(process.disk or ()):
            counted[ancestor, index] += count
    return counted


def _add_remainders(used: Used, before: Scan, after: Scan) -> None:
    totals: defaultdict[tuple[Resource, str], float] = defaultdict(float)
    for path, cgroup in after.cgroups.items():
        old = before.cgroups.get(path)
        totals["memory", cgroup.name] += cgroup.memory
        for resource, count in cgroup.counters.items():
            # A controller that has just been switched on has no earlier count.
            then = old.counters.get(resource, count) if old and old.inode == cgroup.inode else 0
            totals[resource, cgroup.name] += (count - then) / (after.time - before.time)
    io_units = {cgroup.name: cgroup.io_unit for cgroup in after.cgroups.values()}
    for resource, consumers in used.items():
        for (unit, _), value in consumers.items():
            totals[resource, io_units.get(unit, unit) if resource in _DISK else unit] -= value
    for (resource, unit), remainder in totals.items():
        if unit and remainder > 0:
            used[resource][Consumer(unit, "")] = remainder


def unit_changes(before: Scan, after: Scan) -> Iterator[Event]:
    """A unit's start is that of its oldest process. Scopes are left out: there is one for each login."""
    for path in after.cgroups.keys() | before.cgroups.keys():
        old, new = before.cgroups.get(path), after.cgroups.get(path)
        unit = Consumer((new or before.cgroups[path]).name, "")
        if unit.unit.endswith((".scope", ".mount", ".socket")):
            continue
        was, now = before.started(old) if old else None, after.started(new) if new else None
        if now is not None and now > before.time:
            yield Event("started" if was is None else "restarted", unit, now)
        elif now is None and was is not None and before.time - was > _LONG_RUN:
            yield Event("stopped", unit, after.time)


def oom_victims(before: Scan, after: Scan, ended_units: Iterable[str]) -> Iterator[Event]:
    """Of the host's kills between the scans. A unit's count goes with its cgroup, so systemd names those that ended."""
    ended = [pid for pid, process in before.processes.items() if not after.has(pid, process)]
    largest_first = sorted(ended, key=lambda pid: -before.processes[pid].private)
    large = [before.consumer(pid) for pid in largest_first if before.processes[pid].private >= _OOM_SIZE]
    units = set(ended_units)
    for path, cgroup in after.cgroups.items():
        old = before.cgroups.get(path)
        if cgroup.oom_kills > (old.oom_kills if old and old.inode == cgroup.inode else 0):
            units.add(cgroup.name)
    for unit in sorted(units):
        yield Event("oom_kill", next((one for one in large if one.unit == unit), Consumer(unit, "")), after.time)
    if large and not units:
        yield Event("ended_at_oom_kill", large[0], after.time)
