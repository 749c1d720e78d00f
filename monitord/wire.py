"""What an agent posts to the daemon. Unknown fields are ignored, so the two may be a release apart."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

SAMPLES_PATH = "/api/v1/samples"
GROUP_HEADER = "X-Monitord-Group"
ACTIVITY_HEADER = "X-Monitord-Send-Activity"  # on an answer, while the daemon looks for the host's suspects
DEFAULT_PORT = 9733
DEFAULT_GROUP = "default"
MAX_MAGNITUDE = 1e30  # no measurement is this large, and sums of its square stay finite
MAX_FEATURE_NAME = 200
RESERVED_NAMES = ("timestamp", "host", "group", "label")  # a table's columns, so no feature may have them, in any case
MAX_PERIODS, MAX_USAGES, MAX_EVENTS, MAX_NAME = 64, 100, 50, 200

# In cores, bytes, bytes per second twice, and the share of time spent waiting.
Resource = Literal["cpu", "memory", "disk_read", "disk_write", "disk_wait"]
EventKind = Literal["started", "restarted", "stopped", "oom_kill", "ended_at_oom_kill"]
Name = Annotated[str, Meta(max_length=MAX_NAME)]
Amount = Annotated[float, Meta(ge=0, le=1e18)]
Age = Annotated[float, Meta(ge=0, le=1e9)]  # seconds before the report was sent


class Usage(Struct, omit_defaults=True, gc=False):
    """Of one resource, by the processes of one name, or by a unit, container or pod."""

    resource: str  # a `Resource`, unless it is a later release's
    values: Annotated[list[Amount], Meta(max_length=MAX_PERIODS)]  # one for each period
    process: Name = ""
    unit: Name = ""
    started: Age | None = None


class UnitEvent(Struct, omit_defaults=True, gc=False):
    kind: str  # likewise an `EventKind`
    age: Age
    process: Name = ""
    unit: Name = ""


class Activity(Struct, gc=False):
    """The history of what has grown on a host."""

    edges: Annotated[list[Age], Meta(max_length=MAX_PERIODS + 1)]  # of consecutive periods, oldest first
    usage: Annotated[list[Usage], Meta(max_length=MAX_USAGES)]
    events: Annotated[list[UnitEvent], Meta(max_length=MAX_EVENTS)] = []

    def __post_init__(self) -> None:
        if len(self.edges) < 2 or self.edges != sorted(set(self.edges), reverse=True):
            raise ValueError("edges must be two or more ages, each less than the one before")
        if any(len(usage.values) != len(self.edges) - 1 for usage in self.usage):
            raise ValueError("each usage needs one value for each period between the edges")


class Sample(Struct, omit_defaults=True, gc=False):
    timestamp: float
    features: dict[str, float]
    seq: int | None = None


class Report(Struct, omit_defaults=True, gc=False):
    """One host's samples. A sample's age is `sent_at - timestamp`, so the host's clock may be wrong."""

    host: str
    sent_at: float
    samples: list[Sample]
    group: str | None = None
    labels: dict[str, str] | None = None
    agent_id: str | None = None  # random at each start; with `seq` it identifies repeats and clones
    stopping: bool = False  # a clean shutdown, after which `reboot_grace` applies
    kernel: Name | None = None  # its release; sent only until a report is taken
    activity: Activity | None = None  # only when asked for
