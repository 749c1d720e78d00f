"""Every host that the engine knows, and its latest verdict."""

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints, State
from monitord.detect.table import Table, per_host
from monitord.detect.views import Status


class Hosts(Table):
    """A host keeps its slot until it is removed, whatever its group. Times are Unix seconds."""

    status: Ints = per_host(np.int8, Status.UNUSED)
    log_p: Floats = per_host(np.float64, np.nan)
    log_epsilon: Floats = per_host(np.float64, np.nan)
    incident: Ints = per_host(np.int64)
    folded: Bools = per_host(np.bool_)
    score: Floats = per_host(np.float32, np.nan)
    alert: Bools = per_host(np.bool_)
    critical: Bools = per_host(np.bool_)
    alert_since: Floats = per_host(np.float64, np.nan)
    first_seen: Floats = per_host(np.float64, np.inf)
    last_seen: Floats = per_host(np.float64, -np.inf)  # the latest interval in which it was scored
    last_heard: Floats = per_host(np.float64, -np.inf)  # the latest sign of life, a backlog included
    excused_until: Floats = per_host(np.float64, -np.inf)  # neither silent nor forgotten before then
    maintenance_until: Floats = per_host(np.float64, -np.inf)
    group_number: Ints = per_host(np.int32, -1)
    row: Ints = per_host(np.int32, -1)  # in its group's arrays

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []  # by slot; empty for a free one
        self.groups: list[str] = []
        self.slots: dict[str, int] = {}
        self.version = 0  # changes whenever `names` or `groups` do
        self._free: list[int] = []
        self.incidents = 0  # the latest number

    def new_incidents(self, count: int) -> Ints:
        self.incidents += count
        return np.arange(self.incidents - count, self.incidents) + 1

    def add(self, names: list[str]) -> None:
        for name in names:
            if not self._free:
                self._free.append(len(self.names))
                self.names.append("")
                self.groups.append("")
            slot = self.slots[name] = self._free.pop()
            self.names[slot] = name
        self.grow(len(self.names))
        self.status[[self.slots[name] for name in names]] = Status.LEARNING
        self.version += 1

    def assign(self, slots: Ints, group: str, number: int) -> None:
        for slot in slots.tolist():
            self.groups[slot] = group
        self.group_number[slots] = number
        self.version += 1

    def release(self, slots: Ints) -> None:
        for slot in slots.tolist():
            del self.slots[self.names[slot]]
            self.names[slot] = self.groups[slot] = ""
            self._free.append(slot)
        self.clear(slots)
        self.version += 1

    def snapshot(self) -> State:
        return {
            "names": list(self.names),
            "groups": list(self.groups),
            "columns": self.state(),
            "incidents": self.incidents,
        }

    def load(self, state: State) -> None:
        self.names, self.groups = list(state["names"]), list(state["groups"])
        self.grow(len(self.names))
        self.restore(self.state() | state["columns"], len(self.names))
        self.incidents = state.get("incidents", 0)
        self.slots = {name: slot for slot, name in enumerate(self.names) if name}
        self._free = [slot for slot, name in enumerate(self.names) if not name]
        self.version += 1
