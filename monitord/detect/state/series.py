"""Every host's series, in one table for the whole fleet, and an index from hosts and names to them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from monitord.detect.arrays import Floats, Ints, State, spans
from monitord.detect.compiled import kernel
from monitord.detect.state.groups import Groups
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.table import Columns, Viewed
from monitord.errors import UserError
from monitord.features import Feature
from monitord.series_names import split_series

# A key is the number of a series' feature and then that of its whole name, so a feature's devices sort together.
NAME_BITS = 21
_COLUMNS: Columns = {
    "slot": (np.int32, -1),
    "name": (np.int32, -1),
    "kind": (np.int32, -1),  # into `kinds`
    "serial": (np.int64, 0),
    "sensitivity": (np.float32, 1),  # multiplies its deviations
    "latest": (np.float64, np.nan),
    "reported_at": (np.float64, 0),  # by its host's count of observed seconds
}


class Series(Viewed):
    """An id is stable while its series lives, and is reused after; `serial` tells the two apart."""

    slot: Ints
    name: Ints
    kind: Ints
    serial: Ints
    sensitivity: Floats
    latest: Floats

    def __init__(self, hosts: Hosts, groups: Groups) -> None:
        super().__init__(_COLUMNS)
        self.names: list[str] = []  # empty for a free number
        self.kinds: list[Feature] = []  # each name, as each group's settings define it
        self.version = 0
        # By slot: a host's series are from starts[slot] up to starts[slot + 1] in `keys` and `ids`, by key.
        self.starts, self.keys, self.ids = np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._hosts, self._groups = hosts, groups
        self._keys: dict[str, int] = {}
        self._kinds: dict[tuple[str, str], int] = {}  # by name, and by the group if it has features of its own
        self._free_names: list[int] = []
        self._issued = 0

    def of(self, slot: int) -> Ints:
        """In order of name."""
        ids = self.of_all(np.array([slot]))
        return ids[np.argsort([self.names[number] for number in self.rows["name"][ids].tolist()])]

    def of_all(self, slots: Ints) -> Ints:
        return self.ids[spans(self.starts[slots], self.starts[slots + 1])]

    def feature(self, id: int) -> Feature:
        return self.kinds[int(self.rows["kind"][id])]

    def reported(self, slot: int) -> frozenset[str]:
        numbers = self.keys[self.starts[slot] : self.starts[slot + 1]] & (1 << NAME_BITS) - 1
        return frozenset(map(self.names.__getitem__, numbers.tolist()))

    def number(self, name: str) -> int:
        return self._key(name) & (1 << NAME_BITS) - 1

    def find(self, name: str) -> int:
        """Its number, or -1 if no host has had it."""
        return self.number(name) if name in self._keys else -1

    def per_series(self, ids: Ints, describe: Callable[[Feature], object]) -> np.ndarray:
        """What `describe` says of each one's feature."""
        kinds, places = np.unique(self.rows["kind"][ids], return_inverse=True)
        return np.array([describe(self.kinds[kind]) for kind in kinds.tolist()])[places]

    def columns(self, names: Sequence[str]) -> tuple[Ints, Ints]:
        """The keys of `names` in ascending order, and the place in `names` of each."""
        keys = np.fromiter(map(self._key, names), np.int64, len(names))
        order = np.argsort(keys)
        return keys[order], order

    def make_room(self) -> None:
        """For hosts that are new."""
        if (more := self._hosts.size + 1 - len(self.starts)) > 0:
            self.starts = np.pad(self.starts, (0, more), mode="edge")

    def add(self, slots: Ints, names: Sequence[str], values: Floats) -> Ints:
        """Makes a series for each value [N, F] that has none yet, unless its feature is off. Returns their ids."""
        keys, order = self.columns(names)
        wanted = _lacking(self.starts, self.keys, slots, keys, order, values)
        if not len(wanted):
            return wanted
        wanted = np.unique(wanted)
        owners, keys = wanted >> 2 * NAME_BITS, wanted & (1 << 2 * NAME_BITS) - 1
        kinds = self._kinds_of(owners, keys & (1 << NAME_BITS) - 1)
        on = np.isin(kinds, [kind for kind in set(kinds.tolist()) if self.kinds[kind].enabled])
        owners, keys, kinds = owners[on], keys[on], kinds[on]
        if not len(keys):
            return keys
        free, size = np.flatnonzero(self.rows["slot"] < 0)[: len(keys)], self.size
        self.grow(size + len(keys) - len(free))
        ids = np.append(free, np.arange(size, self.size))
        self.rows["slot"][ids], self.rows["name"][ids] = owners, keys & (1 << NAME_BITS) - 1
        self.rows["kind"][ids], self.rows["reported_at"][ids] = kinds, self._hosts.rows["observed"][owners]
        self.renew(ids)
        places = _places(self.starts, self.keys, owners, keys)
        self.keys, self.ids = np.insert(self.keys, places, keys), np.insert(self.ids, places, ids)
        self.starts[1:] += np.cumsum(np.bincount(owners, minlength=len(self.starts) - 1))
        return ids

    def renew(self, ids: Ints) -> None:
        """These ids now mean other series."""
        self.rows["serial"][ids] = self._issued + 1 + np.arange(len(ids))
        self._issued, self.version = self._issued + len(ids), self.version + 1

    def remove(self, ids: Ints) -> None:
        if len(ids):
            self.starts[1:] -= np.cumsum(np.bincount(self.rows["slot"][ids], minlength=len(self.starts) - 1))
            self.clear(ids)
            kept = self.rows["slot"][self.ids] >= 0
            self.keys, self.ids, self.version = self.keys[kept], self.ids[kept], self.version + 1

    def redefine(self, ids: Ints | None = None) -> tuple[Ints, Ints]:
        """Applies the settings of their hosts' groups; with no `ids`, new settings to all.

        Returns the series that are now off, and those whose meaning has changed.
        """
        before, old = self.kinds, self.rows["kind"][self.ids if ids is None else ids]
        if ids is None:
            ids, self.kinds, self._kinds = self.ids, [], {}
        new = self.rows["kind"][ids] = self._kinds_of(self.rows["slot"][ids], self.rows["name"][ids])
        pairs, places = np.unique(old.astype(np.int64) << 32 | new, return_inverse=True)
        features = [(before[pair >> 32], self.kinds[pair & 0xFFFFFFFF]) for pair in pairs.tolist()]
        off = np.array([not now.enabled for _, now in features], np.bool_)[places]
        changed = np.array([then.definition != now.definition for then, now in features], np.bool_)[places]
        return ids[off], ids[changed & ~off]

    def drop_unused_names(self) -> None:
        used = np.zeros(len(self.names), np.bool_)
        used[self.keys >> NAME_BITS] = used[self.keys & (1 << NAME_BITS) - 1] = used[self._free_names] = True
        if unused := np.flatnonzero(~used).tolist():
            for number in unused:
                del self._keys[self.names[number]]
                self.names[number] = ""
            self._free_names += unused
            self.redefine()
            self.version += 1

    def state(self) -> State:
        definitions = [feature.definition for feature in self.kinds]
        return {"names": list(self.names), "definitions": definitions, "issued": self._issued, **super().state()}

    def load(self, state: State) -> Ints:
        """Returns the series that the present settings define in another way than they were saved under."""
        self.restore(state)
        self.names, self._issued = list(state["names"]), state["issued"]
        self._free_names = [number for number, name in enumerate(self.names) if not name]
        numbers = {name: number for number, name in enumerate(self.names) if name}
        self._keys = {name: numbers[split_series(name)[0]] << NAME_BITS | number for name, number in numbers.items()}
        live = np.flatnonzero(self.rows["slot"] >= 0)
        slots, names = self.rows["slot"][live].astype(np.int64), self.rows["name"][live]
        keys = np.array([self._keys.get(name, -1) for name in self.names], np.int64)[names]
        order = np.argsort(slots << 2 * NAME_BITS | keys, kind="stable")
        self.keys, self.ids = keys[order], live[order]
        self.starts = np.append(0, np.cumsum(np.bincount(slots, minlength=self._hosts.size)))
        saved = np.array(state["definitions"], object)[self.rows["kind"][live]]
        self.rows["kind"][live] = self._kinds_of(slots, names)
        now = np.array([feature.definition for feature in self.kinds], object)[self.rows["kind"][live]]
        return np.asarray(live[saved != now])

    def _key(self, name: str) -> int:
        if name not in self._keys:
            feature = split_series(name)[0]
            above = None if feature == name else self._key(feature) >> NAME_BITS
            if not self._free_names:
                if len(self.names) >> NAME_BITS:
                    raise UserError(f"there are more than {1 << NAME_BITS:,} different names of series")
                self._free_names.append(len(self.names))
                self.names.append("")
            number = self._free_names.pop()
            self.names[number], self._keys[name] = name, (number if above is None else above) << NAME_BITS | number
        return self._keys[name]

    def _kinds_of(self, slots: Ints, names: Ints) -> Ints:
        groups = self._hosts.group_number[slots].astype(np.int64)
        pairs, places = np.unique(groups << NAME_BITS | names, return_inverse=True)
        return np.fromiter(self._kinds_for(pairs.tolist()), np.int32, len(pairs))[places]

    def _kinds_for(self, pairs: list[int]) -> Iterable[int]:
        for pair in pairs:
            group, name = self._groups.by_number[pair >> NAME_BITS], self.names[pair & (1 << NAME_BITS) - 1]
            key = name, group.name if group.settings.features[-1] else ""
            if key not in self._kinds:
                self._kinds[key] = len(self.kinds)
                self.kinds.append(group.settings.feature(name))
            yield self._kinds[key]


@kernel
def _lacking(starts: Ints, known: Ints, slots: Ints, keys: Ints, columns: Ints, values: Floats) -> Ints:
    """The slot and key, as one number, of each value for which its host has no series."""
    lacking = [np.int64(0) for _ in range(0)]
    for row in range(len(slots)):
        place, end = starts[slots[row]], starts[slots[row] + 1]
        for index in range(len(keys)):
            while place < end and known[place] < keys[index]:
                place += 1
            if (place == end or known[place] != keys[index]) and not np.isnan(values[row, columns[index]]):
                lacking.append(slots[row] << 2 * NAME_BITS | keys[index])
    return np.array(lacking)


def _places(starts: Ints, known: Ints, slots: Ints, keys: Ints) -> Ints:
    """Where in the index each new key belongs."""
    owners = np.unique(slots)
    lengths = starts[owners + 1] - starts[owners]
    theirs = np.repeat(owners, lengths) << 2 * NAME_BITS | known[spans(starts[owners], starts[owners + 1])]
    first = slots << 2 * NAME_BITS
    places: Ints = starts[slots] + np.searchsorted(theirs, first | keys) - np.searchsorted(theirs, first)
    return places
