"""What an agent posts to the daemon. Unknown fields are ignored, so the two may be a release apart."""

from msgspec import Struct

SAMPLES_PATH = "/api/v1/samples"
GROUP_HEADER = "X-Monitord-Group"
DEFAULT_PORT = 9733
DEFAULT_GROUP = "default"
MAX_MAGNITUDE = 1e30  # no measurement is this large, and sums of its square stay finite
MAX_FEATURE_NAME = 200
RESERVED_NAMES = ("timestamp", "host", "group", "label")  # no feature's, in any case: samples must still make a table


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
    stopping: bool = False  # a clean shutdown, which earns a reboot's grace
