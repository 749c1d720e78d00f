"""One host's activity, from process-exporter's and cAdvisor's series. Nothing is asked about a healthy host."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from monitord.cgroup_names import is_branch, unit_name
from monitord.config.root import Config
from monitord.durations import DAY, HOUR, MINUTE
from monitord.promql import Matchers, narrow, one_of
from monitord.sources.prometheus.answers import Floats, Grid, Labels, Matrix
from monitord.sources.prometheus.client import Client
from monitord.wire import MAX_NAME, Activity, UnitEvent, Usage

Consumer = tuple[str, str]  # a process or a pod's container, and its unit

_TARGETS_KEPT = 5 * MINUTE
_FINE_STEPS, _FINE_BEFORE = 60, 30  # at most; and intervals before the onset
_COARSE = ((3 * HOUR, 10 * MINUTE), (14 * DAY, 8 * HOUR))  # how far back, in what steps
_BY = "by (groupname, id, name, namespace, pod, container)"
_PROCESS = "namedprocess_namegroup_"
_COUNTERS = {  # A byte shows on a volume and again on the disks below it, hence `max`.
    "cpu": ("sum", f"{_PROCESS}cpu_seconds_total", "container_cpu_usage_seconds_total"),
    "disk_read": ("max", f"{_PROCESS}read_bytes_total", "container_fs_reads_bytes_total"),
    "disk_write": ("max", f"{_PROCESS}write_bytes_total", "container_fs_writes_bytes_total"),
}
_MEMORY = f'max {_BY} ({_PROCESS}memory_bytes{{memtype="resident"}} or container_memory_rss)'
_STARTS = f"max {_BY} ({_PROCESS}oldest_start_time_seconds or container_start_time_seconds)"
_OOM_KILLS = f"max {_BY} (container_oom_events_total)"


class Upgrade(NamedTuple):
    time: float
    old: str
    new: str


class ActivityReader:
    """For one thread. Raises what `Client.query` does."""

    def __init__(self, config: Config) -> None:
        self.client = Client(config.prometheus, patient=False)
        self._config = config
        # These exporters are jobs of their own.
        self._matchers = [matcher for matcher in config.prometheus.matchers if matcher[0] != "job"]
        self._nodes: dict[str, Labels] = {}
        self._exporters: dict[str, list[Labels]] = {}
        self._listed_at = -math.inf

    def activity(self, host: str, onset: float, now: float) -> Activity | None:
        """None if neither exporter runs on the host."""
        self._list_targets(now)
        if host not in self._exporters:
            return None
        matchers, interval = self._selecting(self._exporters[host]), self._config.interval
        start = onset - _FINE_BEFORE * interval
        step = interval * math.ceil((now - start) / _FINE_STEPS / interval)
        grids = [Grid.between(start, now, step)]
        for span, step in _COARSE:
            grids.insert(0, Grid.between(onset - span, min(grid.start for grid in grids), step))
        rows: defaultdict[tuple[str, Consumer], dict[float, float]] = defaultdict(lambda: defaultdict(float))
        for grid in filter(lambda grid: grid.steps, grids):
            answer = self._ask(_usage_query(None if grid is grids[-1] else grid.step), matchers, grid)
            for labels, consumer, values in _consumers(answer):
                for time, value in zip(grid.times.tolist(), values.tolist(), strict=True):
                    if value >= 0:
                        rows[labels["resource"], consumer][time] += value
        # A time at which nothing has a rate is a gap in the scrapes, not idleness.
        times = sorted({time for (resource, _), row in rows.items() if resource == "cpu" for time in row})
        if len(times := times or sorted({time for row in rows.values() for time in row})) < 2:
            return None
        starts = {
            consumer: max(now - float(values[0]), 0)
            for _, consumer, values in _consumers(self._ask(_STARTS, matchers, Grid(int(now), 1, 1)))
            if values[0] > 0
        }
        usage = [
            Usage(resource, [row.get(time, 0) for time in times], *consumer, starts.get(consumer))
            for (resource, consumer), row in rows.items()
        ]
        events = list(self._oom_kills(matchers, grids[-1], now))
        for consumer, age in starts.items():
            if consumer[1]:
                ran_before = min(rows.get(("memory", consumer), ()), default=now) < now - age
                events.append(UnitEvent("restarted" if ran_before else "started", age, *consumer))
        return Activity([now - time for time in (2 * times[0] - times[1], *times)], usage, events)

    def upgrade(self, host: str, now: float) -> Upgrade | None:
        """The kernel's latest change within a day."""
        self._list_targets(now)
        if host not in self._nodes:
            return None
        grid = Grid.between(now - DAY, now, MINUTE)
        answer = self._ask("group by (release) (node_uname_info)", self._selecting([self._nodes[host]]), grid)
        seen = [grid.times[~np.isnan(values)] for values in answer.values]
        releases = [labels.get("release", "")[:MAX_NAME] for labels in answer.labels]
        spans = sorted((times[-1], times[0], name) for times, name in zip(seen, releases, strict=True) if len(times))
        return Upgrade(float(spans[-1][1]), spans[-2][2], spans[-1][2]) if len(spans) > 1 else None

    def _oom_kills(self, matchers: Matchers, grid: Grid, now: float) -> Iterator[UnitEvent]:
        for _, consumer, counts in _consumers(self._ask(_OOM_KILLS, matchers, grid)):
            for time in grid.times[1:][np.diff(counts) > 0].tolist():
                yield UnitEvent("oom_kill", now - time, *consumer)

    def _list_targets(self, now: float) -> None:
        """An exporter is a host's if its labels name the host, or if it shares an address with its node_exporter."""
        if abs(now - self._listed_at) < _TARGETS_KEPT:
            return
        by = f"by ({', '.join(dict.fromkeys(('instance', 'node', *self._config.prometheus.host_labels)))})"
        moment = Grid(int(now), 1, 1)
        nodes = self._ask(f"group {by} (node_uname_info)", self._config.prometheus.matchers, moment).labels
        self._nodes = {self._host(labels): labels for labels in nodes}
        by_address = {self._name(labels.get("instance", "")): host for host, labels in self._nodes.items()}
        exporters = f"group {by} ({_PROCESS}cpu_seconds_total) or group {by} (container_cpu_usage_seconds_total)"
        self._exporters = {}
        for labels in self._ask(exporters, self._matchers, moment).labels:
            addresses = [self._name(labels.get(label, "")) for label in ("instance", "node")]
            hosts = [self._host(labels)]
            if len(self._config.prometheus.host_labels) == 1:  # with several, an address alone names no one machine
                hosts += [by_address.get(address, address) for address in addresses if address]
            for host in set(filter(None, hosts)):
                self._exporters.setdefault(host, []).append(labels)
        self._listed_at = now

    def _host(self, labels: Labels) -> str:
        return self._name("@".join(labels.get(label, "") for label in self._config.prometheus.host_labels))

    def _name(self, text: str) -> str:
        with suppress(ValueError):
            return self._config.hosts.normalise(text)
        return ""

    def _selecting(self, targets: list[Labels]) -> Matchers:
        names = {name for labels in targets for name in labels}
        return [*self._matchers, *(one_of(name, {one.get(name, "") for one in targets}) for name in sorted(names))]

    def _ask(self, query: str, matchers: Matchers, grid: Grid) -> Matrix:
        return self.client.query(narrow(query, matchers), grid, live=True)


def _usage_query(window: float | None) -> str:
    """Every resource at once. With no `window`, rates are between the last two scrapes."""
    rate = f"rate({{}}[{window:.0f}s])" if window else "irate({}[5m])"
    parts = {"memory": _MEMORY}
    for resource, (join, *metrics) in _COUNTERS.items():
        parts[resource] = f"{join} {_BY} ({' or '.join(map(rate.format, metrics))})"
    return " or ".join(f'label_replace({query}, "resource", "{name}", "", "")' for name, query in parts.items())


def _consumers(answer: Matrix) -> Iterator[tuple[Labels, Consumer, Floats]]:
    for labels, values in zip(answer.labels, answer.values, strict=True):
        if consumer := _consumer(labels):
            yield labels, (consumer[0][:MAX_NAME], consumer[1][:MAX_NAME]), values


def _consumer(labels: Labels) -> Consumer | None:
    """None for a cgroup that holds other consumers, or lies within one: cAdvisor reports every level."""
    if "groupname" in labels:
        return labels["groupname"], ""
    if "id" not in labels and "name" not in labels and "container" not in labels:
        return None
    path = labels.get("id", "")
    # Outside the kubelet, `pod` and `container` may be the exporter's own.
    if "pod" in labels and (not path or "kubepods" in path):
        container = labels.get("container", "POD")
        return None if container == "POD" else (container, f"pod {labels.get('namespace', '')}/{labels['pod']}")
    if "name" in labels:
        return "", f"container {labels['name']}"
    *above, folder = path.removeprefix("/").split("/")
    is_unit = folder and all(map(is_branch, above)) and not is_branch(folder) and "kubepods" not in path
    return ("", unit_name(path)) if is_unit else None
