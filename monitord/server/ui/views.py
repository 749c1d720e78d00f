"""What the API answers and the pages show. Times are Unix seconds; NaN, which JSON spells null, is unknown."""

from msgspec import Struct

from monitord.config.operations import Link
from monitord.detect.views import Basis
from monitord.features import Unit
from monitord.server.suspects.findings import Suspect
from monitord.sources.maintenance.windows import Window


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
    modelled: bool  # if not, it has no band and no share
    finding: dict[str, object] | None  # the fields of a `Finding`


class Host(Struct):
    host: str
    group: str
    state: str
    anomalous: bool  # stays true when a sick host falls silent
    critical: bool
    limited: bool  # a limit, a forecast, a vanished device or its reboots flag it, whatever its score
    recovering: bool  # its score is low enough to clear the alert, but has not been so for long enough
    score: float
    log_p: float
    log_epsilon: float
    since: float  # the start of the alert
    first_seen: float
    last_heard: float
    maintenance_until: float
    incident: str | None
    shared_incident: str | None  # the one that it is part of
    reasons: list[str]
    labels: dict[str, str]

    @property
    def shown_state(self) -> str:
        return "critical" if self.critical and self.state == "anomalous" else self.state


class SharedSummary(Struct):
    """An open shared incident."""

    group: str
    since: float
    incident: str
    flagged: int
    critical: int
    pages: bool
    size: int  # of the group
    explanation: str
    hosts: list[str]  # the first members by name


class Silence(Struct):
    """The silent hosts of one group."""

    group: str
    count: int
    size: int
    first_heard: float  # the earliest and the latest of the times when they were last heard
    last_heard: float


class GroupSummary(Struct):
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
    group_events: list[SharedSummary]
    groups: list[GroupSummary]
    group_count: int
    hosts: list[Host]


class PeerLikeness(Struct):
    host: str
    likeness: float


class Neighbour(Struct):
    host: Host
    distance: float


class PeerList(Struct):
    basis: Basis
    hosts: list[PeerLikeness]


class Detail(Struct):
    host: Host
    model: str
    suspects: list[Suspect]  # likeliest first
    notes: list[str]  # other events around the onset, or that no suspect was found
    features: list[Reading]
    lacking: list[str]  # the basic features that its peers send and it does not
    peers: PeerList
    similar: list[Neighbour]
    group_event: SharedSummary | None
    maintenance: list[Window]
    links: list[Link]
