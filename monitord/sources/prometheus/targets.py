"""Which of node_exporter's targets is used for a host, when several have its name.

Targets that follow each other, as after relabelling, are one host: the last scraped is used. Of those that run side by
side, the first by its labels is used for as long as it is there, so that two machines' values never alternate.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitord.sources.prometheus.answers import Floats, Labels, Matrix
from monitord.sources.prometheus.built_in import LOOKBACK
from monitord.sources.prometheus.hosts import HostRows, Ints, describe
from monitord.sources.prometheus.queries import NODENAME
from monitord.units import count_of

Target = tuple[tuple[str, str], ...]  # its labels, sorted


class NameClash(NamedTuple):
    """Two targets that run side by side under one host's name."""

    host: str
    used: Labels
    unused: Labels

    @property
    def labels(self) -> list[str]:
        """Those in which they differ."""
        return sorted({label for label, _ in self.used.items() ^ self.unused.items()})

    @property
    def is_one_machine(self) -> bool:
        return all(label == "job" or "replica" in label for label in self.labels)

    def __str__(self) -> str:
        used, unused = ({label: one.get(label, "") for label in self.labels} for one in (self.used, self.unused))
        return f"{describe(used)} is used for {self.host}, and {describe(unused)} is not"


def describe_lost(lost: Sequence[NameClash], host_labels: Sequence[str]) -> str:
    more = [label for label in lost[0].labels if label not in host_labels]
    remedy = f"prometheus.host_label: [{', '.join([*host_labels, more[0]])}]" if more else "hosts.keep_port: true"
    return (
        f"{count_of(len(lost), 'target')} left out for having another's host name: {lost[0]}; "
        f"set {remedy} to watch both, or narrow prometheus.selector"
    )


class Targets:
    """Those of one chunk."""

    def __init__(
        self, clock: Matrix, names: Matrix, host_rows: HostRows, began: Mapping[Target, float], step: float
    ) -> None:
        """`names` is node_uname_info, if it was asked for. `began` is the previous chunk's."""
        keys = [tuple(sorted(labels.items())) for labels in clock.labels]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        keys, times = [keys[index] for index in order], clock.values[order]
        # A series belongs to the target whose labels it has, whatever others it has too.
        self._by_names: defaultdict[tuple[str, ...], dict[tuple[str | None, ...], int]] = defaultdict(dict)
        for index, key in sorted(enumerate(keys), key=lambda entry: -len(entry[1])):
            self._by_names[tuple(name for name, _ in key)][tuple(value for _, value in key)] = index
        self.labels = self._with_nodenames(keys, names)

        first = np.fmin(np.fmin.reduce(times, axis=1, initial=np.inf), [began.get(key, np.inf) for key in keys])
        self.began = dict(zip(keys, first.tolist(), strict=True))  # each one's first scrape that was seen
        self.has_newcomer = bool((times[:, -1] == first).any())  # one that has been seen scraped only once
        self.clashes: list[NameClash] = []
        self._chosen, self._clashing = np.ones(times.shape, np.bool_), np.zeros(len(keys), np.bool_)
        for host, same_host in host_rows.duplicates(self.labels).items():
            self._choose(host, same_host, times[same_host], first[same_host], step)

        # The target that is used last gives the host its group.
        last_chosen = np.where(self._chosen & ~np.isnan(times), np.arange(times.shape[1]), -1).max(axis=1)
        by_recency = np.argsort(-last_chosen, kind="stable")
        self.rows = np.empty(len(keys), np.intp)
        self.rows[by_recency], self.problem = host_rows.place(self.labels[index] for index in by_recency)
        self.clock: Floats = np.full((len(host_rows.members), times.shape[1]), np.nan)
        np.fmax.at(self.clock, self.rows[self.rows >= 0], np.where(self._chosen, times, np.nan)[self.rows >= 0])

    def assign(self, answer: Matrix) -> tuple[Matrix, Ints]:
        """The answer without the points of targets that were not then used for their host, and each series' row."""
        targets = self._targets_of(answer)
        return self._where_chosen(answer, targets, targets >= 0), np.append(self.rows, -1)[targets]

    def without_duplicates(self, answer: Matrix) -> Matrix:
        """For a user's query, to which a host that is scraped twice would otherwise give two series."""
        if not self.clashes:
            return answer
        targets = self._targets_of(answer)
        return self._where_chosen(answer, targets, np.append(self._clashing, False)[targets])

    def _where_chosen(self, answer: Matrix, targets: Ints, which: np.ndarray) -> Matrix:
        values = answer.values.copy()
        values[which] = np.where(self._chosen[targets[which]], values[which], np.nan)
        return answer._replace(values=values)

    def _choose(self, host: str, same_host: Ints, times: Floats, first: Floats, step: float) -> None:
        present, last = ~np.isnan(times), np.fmax.reduce(times, axis=1)
        chosen = np.nan_to_num(times, nan=-np.inf).argmax(axis=0)
        # A replaced target is never scraped after its successor has begun, and only lingers for the lookback.
        by_start = np.argsort(first, kind="stable")
        overlap = (first[by_start][1:] < np.fmax.accumulate(last[by_start])[:-1]).any()
        together = np.flatnonzero(present.sum(axis=0) > 1)
        if overlap and (len(together) == times.shape[1] or len(together) * step > 2 * LOOKBACK):
            chosen = present.argmax(axis=0)
            used, *others = same_host[present[:, together[-1]]]
            self.clashes += [NameClash(host, self.labels[used], self.labels[other]) for other in others]
            self._clashing[same_host] = True
        self._chosen[same_host] = np.arange(len(same_host))[:, None] == chosen

    def _with_nodenames(self, keys: Sequence[Target], names: Matrix) -> list[Labels]:
        """A renamed machine has its latest name. A target's own label of that name stands."""
        labels = [dict(key) for key in keys]
        last_seen = np.where(np.isnan(names.values), -1, np.arange(names.values.shape[1])).max(axis=1, initial=-1)
        targets = self._targets_of(names)
        for index in np.argsort(-last_seen, kind="stable").tolist():
            if targets[index] >= 0 and NODENAME in names.labels[index]:
                labels[targets[index]].setdefault(NODENAME, names.labels[index][NODENAME])
        return labels

    def _targets_of(self, answer: Matrix) -> Ints:
        return np.array([self._target_of(labels) for labels in answer.labels], np.intp)

    def _target_of(self, labels: Labels) -> int:
        for names, targets in self._by_names.items():
            if (index := targets.get(tuple(map(labels.get, names)))) is not None:
                return index
        return -1
