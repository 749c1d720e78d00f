"""From series and their labels to hosts: who they are, and which of their points are news.

Prometheus answers for any time with a series' latest value of the five minutes before. So that such repeats are never
learnt and a dead exporter never looks alive, a host has a sample only at a step where its clock, the time of its last
scrape, has moved.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from monitord.config.hosts import Identity
from monitord.config.root import Config
from monitord.promql import quote
from monitord.sources.admission import identify
from monitord.sources.prometheus.answers import Floats, Labels, Matrix
from monitord.sources.prometheus.queries import NODENAME

Ints = NDArray[np.intp]
Target = frozenset[tuple[str, str]]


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
        if settings.host_label not in labels:
            label = settings.host_label
            raise ValueError(
                f"the series {describe(labels)} has no label {label}; "
                f"keep it, as in sum by ({label}) (...), or set prometheus.host_label"
            )
        return self._identify(*map(labels.get, (settings.host_label, settings.group_label, *settings.labels)))

    def _identify_anew(self, name: str, group: str | None, *values: str | None) -> Identity:
        labels = {label: value for label, value in zip(self._settings.labels, values, strict=True) if value}
        return identify(self._hosts, name, group, labels)


class Roster:
    """The hosts of one chunk that belong to this shard, each with a row. A host's first placing stands."""

    def __init__(self, naming: Naming) -> None:
        self.members: list[Identity] = []
        self.foreign: set[str] = set()  # other shards' hosts
        self._naming = naming
        self._rows: dict[str, int] = {}

    def place(self, series: Iterable[Labels]) -> tuple[Ints, str | None]:
        """Each series' row, or -1 if it has none; and what is wrong, if some name no host."""
        rows, problem = [], None
        for labels in series:
            try:
                rows.append(self._row(self._naming.identify(labels)))
            except ValueError as error:
                rows.append(-1)
                problem = str(error)
        return np.array(rows, np.intp), problem

    def find(self, series: Iterable[Labels]) -> Ints:
        """Like `place`, but adds no host."""
        return np.array([self._find(labels) for labels in series], np.intp)

    def _find(self, labels: Labels) -> int:
        try:
            return self._rows.get(self._naming.identify(labels).host, -1)
        except ValueError:
            return -1

    def _row(self, identity: Identity) -> int:
        if identity.host not in self._rows:
            if self._naming.owns(identity.group):
                self._rows[identity.host] = len(self.members)
                self.members.append(identity)
            else:
                self._rows[identity.host] = -1
                self.foreign.add(identity.host)
        return self._rows[identity.host]


class Targets:
    """node_exporter's targets in one chunk. A relabelled host has two for a while: the last scraped speaks for it."""

    def __init__(self, clock: Matrix, roster: Roster, before: dict[Target, float]) -> None:
        """`before` is the previous chunk's `latest`."""
        newest_first = np.argsort(-np.fmax.reduce(clock.values, axis=1, initial=-np.inf), kind="stable")
        self.labels = [clock.labels[index] for index in newest_first]
        self.rows, self.problem = roster.place(self.labels)
        self._keys = [_target(labels) for labels in self.labels]
        times = clock.values[newest_first]
        self.latest = dict(zip(self._keys, times[:, -1].tolist(), strict=True))

        self._speaker = np.empty((len(roster.members), times.shape[1]), np.intp)  # [H, steps], a target's index
        ours = np.flatnonzero(self.rows >= 0)
        self._speaker[self.rows[ours]] = ours[:, None]
        for row, rivals in shared_rows(self.rows):
            earlier = [before.get(self._keys[index], np.nan) for index in rivals]
            history = np.column_stack([earlier, times[rivals]])
            leader = np.nan_to_num(history, nan=-np.inf).argmax(axis=0)
            self._speaker[row] = rivals[leader[1:]]
            # A replaced target is never scraped again. One that is, and again, is a second machine or a second job.
            revived = (np.arange(len(rivals))[:, None] != leader[:-1]) & (history[:, 1:] > history[:, :-1])
            if revived.sum() >= min(3, times.shape[1]):
                times[rivals] = np.nan
                self.problem = several_series(roster.members[row].host, *(self.labels[index] for index in rivals[:2]))
                self.problem += "; narrow prometheus.selector, or tell them apart by host_label or hosts.keep_port"
        self.clock: Floats = np.take_along_axis(times, self._speaker, axis=0)

        # A series belongs to the target whose labels it has, whatever others it has too.
        self._by_names: dict[tuple[str, ...], dict[tuple[str | None, ...], int]] = {}
        for index, key in sorted(enumerate(self._keys), key=lambda entry: -len(entry[1])):
            pairs = dict(sorted(key))
            self._by_names.setdefault(tuple(pairs), {})[tuple(pairs.values())] = index

    def assign(self, answer: Matrix) -> tuple[Matrix, Ints]:
        """The answer without the points of targets that did not then speak for their host, and each series' row."""
        targets = np.array([self._target_of(labels) for labels in answer.labels], np.intp)
        rows = np.append(self.rows, -1)[targets]
        speaks = self._speaker[rows] == targets[:, None] if len(self._speaker) else False
        return answer._replace(values=np.where(speaks, answer.values, np.nan)), rows

    def _target_of(self, labels: Labels) -> int:
        for names, targets in self._by_names.items():
            if (index := targets.get(tuple(map(labels.get, names)))) is not None:
                return index
        return -1


def shared_rows(rows: Ints) -> list[tuple[int, Ints]]:
    """Each row that several series have, with those series."""
    order = np.argsort(rows, kind="stable")
    distinct, starts, counts = np.unique(rows[order], return_index=True, return_counts=True)
    shared = np.flatnonzero((counts > 1) & (distinct >= 0))
    return [(int(distinct[index]), order[starts[index] : starts[index] + counts[index]]) for index in shared]


def several_series(host: str, first: Labels, second: Labels) -> str:
    apart = [dict(sorted(one.items() - other.items())) for one, other in ((first, second), (second, first))]
    return f"the host {host} has several series, such as {describe(apart[0])} and {describe(apart[1])}"


def describe(labels: Labels) -> str:
    return "{" + ", ".join(f"{name}={quote(value[:80])}" for name, value in labels.items()) + "}"


def _target(labels: Labels) -> Target:
    if NODENAME in labels:
        return frozenset(pair for pair in labels.items() if pair[0] != NODENAME)
    return frozenset(labels.items())
