"""Every host's series, by id."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from monitord.detect.arrays import Floats, Ints, State
from monitord.detect.group import PeerGroup
from monitord.detect.hosts import Hosts
from monitord.detect.table import Table, per_host
from monitord.features import Feature


class Series(Table):
    slot: Ints = per_host(np.int32, -1)
    name: Ints = per_host(np.int32, -1)
    latest: Floats = per_host(np.float32, np.nan)
    serial: Ints = per_host(np.int64)

    def __init__(self, hosts: Hosts, groups: Mapping[str, PeerGroup]) -> None:
        super().__init__()
        self.names: list[str] = []
        self.version = 0
        self._hosts, self._groups = hosts, groups
        self._numbers: dict[str, int] = {}
        self._ids = np.zeros((0, 0), np.int32)  # by slot and name
        self._sent = np.zeros((0, 0), np.bool_)
        self._issued = 0

    def of(self, slot: int) -> Ints:
        ids = [id for id in self._ids[slot].tolist() if id >= 0]
        return np.array(sorted(ids, key=lambda id: self.names[self.name[id]]), np.intp)

    def feature(self, id: int) -> Feature:
        return self._groups[self._hosts.groups[self.slot[id]]].settings.feature(self.names[self.name[id]])

    def reported(self, slot: int) -> frozenset[str]:
        sent = (self.names[number] for number in np.flatnonzero(self._sent[slot]).tolist())
        return self._groups[self._hosts.groups[slot]].schema.reported.intersection(sent)

    def numbers(self, names: Iterable[str]) -> Ints:
        numbers = np.array([self._numbers.setdefault(name, len(self._numbers)) for name in names], np.intp)
        if self._hosts.size > len(self._ids) or len(self._numbers) > self._ids.shape[1]:
            self.names[:] = self._numbers
            more = (0, max(int(self._hosts.size * 1.1) - len(self._ids), 0)), (0, len(self.names) - self._ids.shape[1])
            self._ids, self._sent = np.pad(self._ids, more, constant_values=-1), np.pad(self._sent, more)
        return numbers

    def hear(self, slots: Ints, names: Sequence[str], values: Floats) -> None:
        for number, column in zip(self.numbers(names), values.T, strict=True):
            self._sent[slots[~np.isnan(column)], number] = True

    def take(self, group: PeerGroup, values: Floats) -> tuple[Ints, Floats]:
        """From the group's [T, F, H] to ids and [T, S]."""
        slots, numbers = group.members.slots, self.numbers(feature.name for feature in group.schema.features)
        ids = self._ids[np.ix_(slots, numbers)].T
        if (ids < 0).any() and (new := (ids < 0) & ~np.isnan(values).all(axis=0)).any():
            features, rows = np.nonzero(new)
            free, size = np.flatnonzero(self.slot < 0)[: len(rows)], self.size
            self.grow(size + len(rows) - len(free))
            fresh = ids[new] = self._ids[slots[rows], numbers[features]] = np.append(free, np.arange(size, self.size))
            self.slot[fresh], self.name[fresh] = slots[rows], numbers[features]
            self.serial[fresh] = self._issued + 1 + np.arange(len(fresh))
            self._issued, self.version = self._issued + len(fresh), self.version + 1
        known = ids >= 0
        self.latest[ids[known]] = group.members.latest[known]
        return ids[known], values[:, known]

    def tidy(self) -> None:
        """Frees the series of hosts and features that are gone."""
        numbers = {name: self.numbers(group.schema.definitions) for name, group in self._groups.items()}
        wanted = np.zeros_like(self._sent)
        for name, group in self._groups.items():
            wanted[np.ix_(group.members.slots, numbers[name])] = True
        self._sent[np.flatnonzero(self._hosts.status == 0)] = False
        if (gone := (self._ids >= 0) & ~wanted).any():
            self.clear(self._ids[gone])
            self._ids[gone] = -1
            self.version += 1

    def snapshot(self) -> State:
        return {"names": list(self.names), "issued": self._issued, "columns": self.state()}

    def load(self, state: State | None) -> None:
        self.numbers(state["names"] if state else ())
        if state:
            self.restore(state["columns"], len(state["columns"]["slot"]))
            self._issued, live = state["issued"], np.flatnonzero(self.slot >= 0)
            self._ids[self.slot[live], self.name[live]] = live
        else:
            for group in self._groups.values():
                self.take(group, group.members.latest[None])
        self._sent = self._ids >= 0
