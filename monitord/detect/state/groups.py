"""The configured groups that have hosts. A group is a row of settings, so it has no fixed cost."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitord.config.detection import Detection
from monitord.config.root import Config
from monitord.detect.arrays import Bools, Ints, State, split_by
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.table import Columns, Table
from monitord.durations import DAY, MINUTE

_HALF_LIFE = 14 * DAY  # of the adaptive model, unless the config gives one
_MISSED_INTERVALS = 3
_BURST = 80.0  # seconds; healthy servers spike for about a minute
_COLUMNS: Columns = {
    "size": (np.int64, 0),
    "adaptive": (np.bool_, True),
    "false_alarm_budget": (np.float64, 1),
    "half_life": (np.float64, 0),
    "fire_after": (np.float64, 0),
    "clear_after": (np.float64, 0),
    "absorb_after": (np.float64, 0),
    "silent_after": (np.float64, 0),
    "reboot_grace": (np.float64, 0),
    "forget_host_after": (np.float64, 0),
    "forget_series_after": (np.float64, 0),
    # The adaptive model's budget.
    "debt": ((np.float64, (2,)), 0),
    "allowance": (np.float64, 0),  # the debt from which its threshold rises
    "strictness": ((np.float64, (2,)), 1),
}


class Group:
    def __init__(self, name: str, number: int, settings: Detection, groups: "Groups") -> None:
        self.name, self.number, self.settings, self._groups = name, number, settings, groups

    @property
    def slots(self) -> Ints:
        return self._groups.members(self.number)


class Groups(Mapping[str, Group]):
    def __init__(self, config: Config, hosts: Hosts) -> None:
        self.table = Table(_COLUMNS)
        self.by_number: dict[int, Group] = {}
        self._config, self._hosts = config, hosts
        self._by_name: dict[str, Group] = {}
        self._free: list[int] = []
        self._members: tuple[int, dict[int, Ints]] = (-1, {})  # as of a version of the hosts

    def __getitem__(self, name: str) -> Group:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def members(self, number: int) -> Ints:
        if self._members[0] != self._hosts.version:
            self._members = self._hosts.version, dict(split_by(self._hosts.group_number))
        return self._members[1].get(number, np.empty(0, np.intp))

    def setting(self, name: str) -> np.ndarray:
        """By slot, one column of each host's group. It means nothing for a free slot."""
        return self.table.rows[name][self._hosts.group_number]

    def move(self, slots: Ints, name: str) -> None:
        self.leave(slots)
        if name not in self._by_name:
            number = self._free.pop() if self._free else self.table.size
            self.table.grow(number + 1)
            self._enter(name, number)
        self.table.rows["size"][self[name].number] += len(slots)
        self._hosts.assign(slots, name, self[name].number)

    def leave(self, slots: Ints) -> None:
        numbers = self._hosts.group_number[slots]
        np.subtract.at(self.table.rows["size"], numbers[numbers >= 0], 1)
        for number in set(numbers.tolist()) - {-1}:
            if not self.table.rows["size"][number]:
                del self._by_name[self.by_number.pop(number).name]
                self.table.clear(np.array([number]))
                self._free.append(number)

    def configure(self, config: Config) -> None:
        self._config = config
        for group in list(self.values()):
            self._enter(group.name, group.number)

    def state(self) -> State:
        return {"numbers": [[name, group.number] for name, group in self.items()], **self.table.state()}

    def restore(self, state: State) -> Bools:
        """Returns, by number, which groups were saved under the adaptive model."""
        self.table.restore(state)
        saved: Bools = self.table.rows["adaptive"].copy()
        for name, number in state["numbers"]:
            self._enter(name, number)
        self._free = [number for number in range(self.table.size) if number not in self.by_number]
        return saved

    def _enter(self, name: str, number: int) -> None:
        settings, row = self._config.detection_for(name), self.table.rows[number]
        self._by_name[name] = self.by_number[number] = Group(name, number, settings, self)
        adaptive, interval = settings.model == "adaptive", settings.interval
        # The adaptive model's score builds up over time, where a classic one's is that of a single sample.
        fire_after = 0 if adaptive else min(max(_BURST, 3 * interval), 8 * interval)
        clear_after = 2 * MINUTE if adaptive else 3 * interval
        row["adaptive"], row["half_life"] = adaptive, settings.half_life or _HALF_LIFE
        row["fire_after"] = fire_after if settings.fire_after is None else settings.fire_after
        row["clear_after"] = clear_after if settings.clear_after is None else settings.clear_after
        row["silent_after"] = silence = max(settings.silent_after, _MISSED_INTERVALS * interval)
        row["forget_host_after"] = silence if settings.ephemeral else max(settings.forget_after, silence)
        row["forget_series_after"] = max(settings.forget_after, silence)
        for key in ("false_alarm_budget", "absorb_after", "reboot_grace"):
            row[key] = getattr(settings, key)
