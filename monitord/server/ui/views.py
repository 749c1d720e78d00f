"""What the API answers and the pages show. Times are Unix seconds; NaN, which JSON spells null, is unknown."""

from fnmatch import fnmatchcase

from msgspec import Struct

from monitord.detect.engine import Engine
from monitord.features import Unit


class NotFoundError(Exception):
    """No such host, group, incident or window here; another shard may have it."""


class Target(Struct, frozen=True, omit_defaults=True):
    """One host, or the hosts of a group, of a pattern or of both."""

    host: str | None = None
    pattern: str | None = None
    group: str | None = None

    def __str__(self) -> str:
        return " in ".join(f"{kind} {name}" for kind in self.__struct_fields__ if (name := getattr(self, kind)))

    def covers(self, engine: Engine, host: str) -> bool:
        slot = engine.hosts.slots.get(host)
        in_group = self.group is None or (slot is not None and engine.hosts.groups[slot] == self.group)
        return in_group and self.host in (None, host) and fnmatchcase(host, self.pattern or "*")


class Window(Struct, frozen=True):
    target: Target
    started: float
    until: float
    reason: str


class Reading(Struct):
    """One feature of one host, in its own unit."""

    name: str
    title: str
    unit: Unit
    share: float
    value: float
    usual: float
    low: float
    high: float
    peers: float


class Host(Struct):
    host: str
    group: str
    state: str
    anomalous: bool  # stays true when a sick host falls silent
    critical: bool
    score: float
    log_p: float
    since: float  # the start of the alert
    first_seen: float
    last_heard: float
    maintenance_until: float
    incident: str | None
    reasons: list[str]
    labels: dict[str, str]

    @property
    def mood(self) -> str:
        return "critical" if self.critical and self.state == "anomalous" else self.state


class GroupEvent(Struct):
    group: str
    since: float
    incident: str
    flagged: int
    critical: int
    size: int
    explanation: str


class Group(Struct):
    group: str
    size: int
    counts: dict[str, int]
    worst_score: float
    event: bool


class Fleet(Struct):
    time: float
    scored_until: float | None
    stalled: bool  # or still learning from history
    interval: float
    banner: str
    size: int
    counts: dict[str, int]  # hosts by state; `critical` counts some of the anomalous and silent ones again
    group_events: list[GroupEvent]
    groups: list[Group]
    group_count: int
    hosts: list[Host]


class Neighbour(Struct):
    host: Host
    distance: float


class Detail(Struct):
    host: Host
    model: str
    features: list[Reading]
    similar: list[Neighbour]
    group_event: GroupEvent | None
    maintenance: list[Window]
