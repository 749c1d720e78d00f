"""From series and their labels to hosts: who they are, and which of their points are new.

Prometheus answers for any time with a series' latest value of the five minutes before. So that such repeats are never
learnt and a dead exporter never looks alive, a host has a sample only at a step where its clock, the time of its last
scrape, has moved.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from monitord.config.hosts import Identity
from monitord.config.root import Config
from monitord.promql import quote
from monitord.sources.admission import identify
from monitord.sources.prometheus.answers import Labels

Ints = NDArray[np.intp]


def shard_of(group: str, count: int) -> int:
    """Rendezvous hashing: an added shard takes its share of the groups, and no other group moves."""
    return max(range(count), key=lambda index: blake2b(f"{index} {group}".encode()).digest())


class Naming:
    """Applies the config's labels, host rules and shard."""

    def __init__(self, config: Config) -> None:
        self._hosts, self._settings = config.hosts, config.prometheus
        self._identify = lru_cache(maxsize=200_000)(self._identify_anew)
        shard = config.prometheus.shard
        self.owns = cache(lambda group: shard is None or shard.index == shard_of(group, shard.count))

    def identify(self, labels: Labels) -> Identity:
        """Raises ValueError, in words for the user, if the series names no usable host."""
        settings = self._settings
        if None in (names := tuple(map(labels.get, settings.host_labels))):
            raise ValueError(
                f"the series {describe(labels)} has no label {settings.host_labels[names.index(None)]}; "
                f"keep it, as in sum by ({', '.join(settings.host_labels)}) (...), or set prometheus.host_label"
            )
        group = "/".join(filter(None, map(labels.get, settings.group_labels)))
        return self._identify("@".join(filter(None, names)), group or None, *map(labels.get, settings.labels))

    def _identify_anew(self, name: str, group: str | None, *values: str | None) -> Identity:
        labels = {label: value for label, value in zip(self._settings.labels, values, strict=True) if value}
        return identify(self._hosts, name, group, labels)


class HostRows:
    """The hosts of one chunk that belong to this shard, each with a row. A host keeps its first group."""

    def __init__(self, naming: Naming) -> None:
        self.members: list[Identity] = []
        self.foreign: set[str] = set()  # other shards' hosts
        self.targets: dict[str, tuple[str, str]] = {}  # each member's instance and job
        self._naming = naming
        self._rows: dict[str, int] = {}

    def place(self, series: Iterable[Labels]) -> tuple[Ints, str | None]:
        """Each series' row, or -1 if it has none; and what is wrong, if some name no host."""
        rows, problem = [], None
        for labels in series:
            try:
                rows.append(self._row(identity := self._naming.identify(labels)))
                self.targets.setdefault(identity.host, (labels.get("instance", ""), labels.get("job", "")))
            except ValueError as error:
                rows.append(-1)
                problem = str(error)
        return np.array(rows, np.intp), problem

    def find(self, series: Iterable[Labels]) -> Ints:
        """Like `place`, but adds no host."""
        return np.array([self._rows.get(self._name(labels), -1) for labels in series], np.intp)

    def duplicates(self, series: Iterable[Labels]) -> dict[str, Ints]:
        """Each host that several series name, with those series. It adds no host."""
        found = defaultdict(list)
        for index, labels in enumerate(series):
            found[self._name(labels)].append(index)
        return {host: np.array(some, np.intp) for host, some in found.items() if host and len(some) > 1}

    def _name(self, labels: Labels) -> str:
        try:
            return self._naming.identify(labels).host
        except ValueError:
            return ""

    def _row(self, identity: Identity) -> int:
        if identity.host not in self._rows:
            if self._naming.owns(identity.group):
                self._rows[identity.host] = len(self.members)
                self.members.append(identity)
            else:
                self._rows[identity.host] = -1
                self.foreign.add(identity.host)
        return self._rows[identity.host]


def shared_rows(rows: Ints) -> list[tuple[int, Ints]]:
    """Each row that several series have, with those series."""
    order = np.argsort(rows, kind="stable")
    distinct, starts, counts = np.unique(rows[order], return_index=True, return_counts=True)
    shared = np.flatnonzero((counts > 1) & (distinct >= 0))
    return [(int(distinct[index]), order[starts[index] : starts[index] + counts[index]]) for index in shared]


def describe(labels: Labels) -> str:
    return "{" + ", ".join(f"{name}={quote(value[:80])}" for name, value in labels.items()) + "}"
