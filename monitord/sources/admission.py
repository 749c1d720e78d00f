"""The one step between a source and the engine: what a host is called, where it belongs, and whether there is room.

A host pays for its own series and holds one place in one group, so no host can use up a limit that the fleet shares.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct, structs

from monitord.config.hosts import HostsConfig, Identity, check_group, check_labels
from monitord.config.root import Config
from monitord.samples import Samples
from monitord.sources.refusals import Refusal, quoted

if TYPE_CHECKING:  # `inspect` places hosts too, and should not wait for the engine to load
    from monitord.detect.engine import Engine

Labels = Mapping[str, str]
_RETRY_AFTER = 60


def identify(rules: HostsConfig, name: str, group: str | None = None, labels: Labels | None = None) -> Identity:
    """From what a source says of a host to what the config makes of it. Raises `ValueError` for unusable text."""
    host = rules.normalise(name)
    if group:
        check_group(group)
    check_labels(labels or {})
    return rules.place(host, group, labels)


class Admitted(Struct, frozen=True, gc=False):
    """What one host holds."""

    group: str
    series: frozenset[str]  # may still name some that the engine has dropped
    labels: Labels | None  # its source's own, so that a reload can apply other rules to them


class Census(NamedTuple):
    """What the engine holds after an interval."""

    series: int
    removed: set[str]  # hosts, since the last census
    recounted: dict[str, frozenset[str]]  # the series of the hosts that were refused more


class Admission:
    """Changed only on the event loop. A limit refuses growth alone: what is known always passes."""

    def __init__(self, config: Config) -> None:
        self.hosts: dict[str, Admitted] = {}
        self.targets: dict[str, tuple[str, str]] = {}  # the instance and job of each host that Prometheus scrapes
        self._series = 0
        self._group_sizes: Counter[str] = Counter()
        self._relabelled: set[str] = set()
        self._full: set[str] = set()
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config, self._limits = config, config.server.limits
        self._is_classic = lru_cache(self._limits.groups)(lambda group: config.detection_for(group).model != "adaptive")
        # A classic model is one table for its whole group. For each such group, how many hosts have each series.
        self._holders: defaultdict[str, Counter[str]] = defaultdict(Counter)
        classic = set(filter(self._is_classic, self._group_sizes))
        for host in self.hosts.values():
            if host.group in classic:
                self._holders[host.group].update(host.series)

    def restore(self, engine: "Engine", labels: Mapping[str, Labels]) -> None:
        alike: dict[frozenset[str], frozenset[str]] = {}  # hosts with the same series share one set
        for name, slot in engine.hosts.slots.items():
            series = engine.series.reported(slot)
            self._put(name, Admitted(engine.hosts.groups[slot], alike.setdefault(series, series), labels.get(name)))

    def labels(self, name: str) -> Labels:
        host = self.hosts.get(name)
        return self._config.hosts.place(name, None, host.labels if host else None).labels

    def target(self, name: str) -> Labels:
        """The `instance` and `job` on a host's alerts, which users' silences and routes match."""
        instance, job = self.targets.get(name, ("", ""))
        instance = instance or self._config.hosts.instance.replace("${host}", name)
        return {"instance": instance} | ({"job": job} if job else {})

    def note_targets(self, targets: Mapping[str, tuple[str, str]]) -> None:
        self.targets.update((name, target) for name, target in targets.items() if name in self.hosts)

    def admit(self, wanted: Mapping[str, Admitted]) -> None:
        """Lets all of these hosts hold what they want, or raises `Refusal` and changes nothing."""
        before: dict[str, Admitted | None] = {}
        try:
            for name, host in wanted.items():
                before[name] = self._put(name, host)
                self._check(name, before[name], host)
        except Refusal:
            for name, old in before.items():
                self._put(name, old)
            raise
        self._relabelled.update(name for name, old in before.items() if old and old.labels != wanted[name].labels)

    def admit_table(self, samples: Samples, labels: Mapping[str, Labels]) -> tuple[Samples, str | None]:
        """Host by host. One that is refused keeps what it has; the text then says why something is left out."""
        rows, columns = np.nonzero(~np.isnan(samples.values))
        present = np.zeros((len(samples.hosts), len(samples.features)), np.bool_)
        present[samples.host_index[rows], columns] = True
        groups, problem = list(samples.groups), None
        alike: dict[bytes, frozenset[str]] = {}
        for index in np.flatnonzero(present.any(axis=1)).tolist():
            name, pattern = samples.hosts[index], present[index].tobytes()
            series = alike.get(pattern) or alike.setdefault(pattern, frozenset(compress(samples.features, pattern)))
            old = self.hosts.get(name) or Admitted(groups[index], frozenset(), None)
            host = Admitted(groups[index], joined(old.series, series), labels.get(name, old.labels) or None)
            try:
                if host != old:
                    self.admit({name: host})
            except Refusal as refusal:
                groups[index], present[index] = old.group, [feature in old.series for feature in samples.features]
                problem = problem or f"hosts or series are left out, as for {name}: {refusal}"
        if problem:
            values = np.where(present[samples.host_index], samples.values, np.nan)
            kept = ~np.isnan(values).all(axis=1)
            host_index, times = samples.host_index[kept], samples.times[kept]
            samples = replace(samples, groups=groups, host_index=host_index, times=times, values=values[kept])
        return samples, problem

    def check_series(self, name: str, series: frozenset[str], before: Admitted | None) -> None:
        """Part of `admit`, for a caller that gathers a host's series and should stop as soon as they are too many."""
        if len(series) > max(self._limits.features_per_host, len(before.series) if before else 0):
            raise self._too_many_series(name, f"{quoted(name)} would have {len(series)} series", "features_per_host")

    def take_relabelled(self) -> set[str]:
        hosts, self._relabelled = self._relabelled, set()
        return hosts

    def take_full(self) -> set[str]:
        """The hosts that were refused a series. They may have room again, if the engine has dropped an old one."""
        hosts, self._full = self._full, set()
        return hosts

    def reconcile(self, census: Census) -> None:
        for name in census.removed:
            self._put(name, None)
            self.targets.pop(name, None)
        for name in census.recounted.keys() & self.hosts.keys():
            self._put(name, structs.replace(self.hosts[name], series=census.recounted[name]))
        self._series = census.series

    def _put(self, name: str, host: Admitted | None) -> Admitted | None:
        """Returns what the host held before."""
        if old := self.hosts.get(name):
            self._count(old, -1)
        if host:
            self.hosts[name] = host
            self._count(host, 1)
        else:
            self.hosts.pop(name, None)
        return old

    def _count(self, host: Admitted, change: int) -> None:
        self._series += change * len(host.series)
        _add(self._group_sizes, host.group, change)
        if host.group not in self._group_sizes:
            self._holders.pop(host.group, None)
        elif self._is_classic(host.group):
            for series in host.series:
                _add(self._holders[host.group], series, change)

    def _check(self, name: str, old: Admitted | None, host: Admitted) -> None:
        """`host` is counted already."""
        limits, moved = self._limits, not old or old.group != host.group
        grown = not old or len(host.series) > len(old.series)
        self.check_series(name, host.series, old)
        if not old and len(self.hosts) > limits.hosts:
            raise self._no_room("too_many_hosts", "hosts")
        if moved and self._group_sizes[host.group] == 1 and len(self._group_sizes) > limits.groups:
            raise self._no_room("too_many_groups", "groups")
        if grown and self._series > limits.series:
            if not old:
                raise self._no_room("too_many_hosts", "series")
            raise self._too_many_series(name, "there would be too many series", "series")
        if holders := self._holders.get(host.group):
            alone = {series for series in host.series if holders[series] == 1}
            if alone - old.series if old and not moved else alone:
                self._check_classic(name, host.group, len(holders), len(alone))

    def _check_classic(self, name: str, group: str, distinct: int, alone: int) -> None:
        most = self._limits.features_per_group
        if distinct > most:
            problem = f"the group {quoted(group)} would have {distinct} series"
            raise self._too_many_series(name, problem, "features_per_group")
        if alone > most / 2:
            problem = f"{quoted(name)} alone would take over half of its group's room for series"
            raise self._too_many_series(name, problem, "features_per_group")

    def _too_many_series(self, name: str, problem: str, key: str) -> Refusal:
        if name in self.hosts:
            self._full.add(name)
        return Refusal("too_many_features", f"{problem}; server.limits.{key} is {getattr(self._limits, key)}")

    def _no_room(self, reason: str, key: str) -> Refusal:
        problem = f"there would be too many {key}; server.limits.{key} is {getattr(self._limits, key)}"
        return Refusal(reason, problem, _RETRY_AFTER)


def joined(known: frozenset[str], sent: frozenset[str]) -> frozenset[str]:
    """Their union. Where it can it is one of the two, so that like hosts share one set."""
    return known if sent <= known else sent if known <= sent else known | sent


def _add(counts: Counter[str], key: str, change: int) -> None:
    counts[key] += change
    if not counts[key]:
        del counts[key]
