"""Every host that the engine knows, and its latest verdict. Times are Unix seconds."""

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints, State
from monitord.detect.state.table import Columns, Viewed
from monitord.detect.views import Status

_COLUMNS: Columns = {
    "status": (np.int8, Status.UNUSED),
    "alert": (np.bool_, False),
    "critical": (np.bool_, False),
    "folded": (np.bool_, False),
    "shared": (np.bool_, False),  # whether its model says that its peers have changed in the same way
    "scored": (np.bool_, False),  # ever
    "judged": (np.bool_, False),  # in its latest interval
    "limited": (np.int8, 0),  # its worst finding apart from the score: 1 is a ticket and 2 a page
    "group_number": (np.int32, -1),
    "incident": (np.int64, 0),
    "log_p": (np.float64, np.nan),
    "log_epsilon": (np.float64, np.nan),
    "score": (np.float64, np.nan),
    "alert_since": (np.float64, np.nan),
    "first_seen": (np.float64, np.inf),
    "last_seen": (np.float64, -np.inf),  # the latest interval in which it had a sample on time
    "last_heard": (np.float64, -np.inf),  # the latest sign of life, a backlog included
    "excused_until": (np.float64, -np.inf),  # neither silent nor forgotten before then
    "maintenance_until": (np.float64, -np.inf),
    "closing_until": (np.float64, -np.inf),  # of the maintenance that closes incidents
    "ephemeral": (np.int8, -1),  # -1 leaves it to its group
    "unwatched": (np.float64, 0),  # seconds since `last_heard` in which the daemon was stopped, or it in maintenance
    "observed": (np.float64, 0),  # the seconds that its samples stand for
    "sampled_at": (np.float64, -np.inf),
    "taken_at": (np.float64, -np.inf),  # of the sample that came last, which a backlog makes older than its newest
    "pace": (np.float64, np.inf),  # the seconds between its last two samples
    "broke_at": (np.float64, -np.inf),  # the latest break in its samples
    "booting_until": (np.float64, -np.inf),
    "rebooted_at": (np.float64, -np.inf),
    "downtime": (np.float64, 0),  # the break in its samples at that reboot
    "boot_time": (np.float64, np.nan),  # as it last reported
}


class Hosts(Viewed):
    """A host keeps its slot until it is removed, whatever its group."""

    status: Ints
    alert: Bools
    critical: Bools
    folded: Bools
    limited: Ints
    group_number: Ints
    incident: Ints
    log_p: Floats
    log_epsilon: Floats
    score: Floats
    alert_since: Floats
    first_seen: Floats
    last_seen: Floats
    last_heard: Floats
    excused_until: Floats
    maintenance_until: Floats

    def __init__(self) -> None:
        super().__init__(_COLUMNS)
        self.names: list[str] = []  # by slot; empty for a free one
        self.groups: list[str] = []
        self.slots: dict[str, int] = {}
        self.version = 0  # changes whenever `names` or `groups` do
        self._free: list[int] = []

    def add(self, names: list[str]) -> Ints:
        for name in names:
            if not self._free:
                self._free.append(len(self.names))
                self.names.append("")
                self.groups.append("")
            slot = self.slots[name] = self._free.pop()
            self.names[slot] = name
        self.grow(len(self.names))
        slots = np.array([self.slots[name] for name in names], np.intp)
        self.rows["status"][slots] = Status.LEARNING
        self.version += 1
        return slots

    def assign(self, slots: Ints, group: str, number: int) -> None:
        for slot in slots.tolist():
            self.groups[slot] = group
        self.rows["group_number"][slots] = number
        self.version += 1

    def rename(self, slot: int, name: str) -> None:
        self.slots[name] = self.slots.pop(self.names[slot])
        self.names[slot] = name
        self.version += 1

    def release(self, slots: Ints) -> None:
        for slot in slots.tolist():
            del self.slots[self.names[slot]]
            self.names[slot] = self.groups[slot] = ""
            self._free.append(slot)
        self.clear(slots)
        self.version += 1

    def state(self) -> State:
        return {"names": list(self.names), "groups": list(self.groups), **super().state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.names, self.groups = list(state["names"]), list(state["groups"])
        if not self.size == len(self.names) == len(self.groups):
            raise ValueError("the hosts' names and rows differ in number")
        self.slots = {name: slot for slot, name in enumerate(self.names) if name}
        self._free = [slot for slot, name in enumerate(self.names) if not name]
        self.version += 1
