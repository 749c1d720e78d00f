"""How a feature plugs into the daemon.

The daemon has two threads. The event loop serves HTTP and must never block. The engine's thread alone touches the
`Engine`: every function that is handed one runs there, one at a time, and must copy whatever it returns.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol, TypeVar

from aiohttp import web
from prometheus_client import Metric

from monitord.config.root import Config
from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.detect.views import Event, Results
from monitord.samples import Samples
from monitord.server.http.listener import Route as Route
from monitord.server.http.tokens import Right as Right
from monitord.server.suspects.investigator import Investigator
from monitord.wire import Activity

T = TypeVar("T")


class Runtime(Protocol):
    """What an extension may ask of the daemon. Coroutines are for the event loop; the rest is safe on both threads."""

    config: Config  # replaced by each reload
    state_dir: Path  # exists, and is locked against other daemons
    investigator: Investigator  # for the engine's thread

    @property
    def external_url(self) -> str:
        """With its path prefix, and no trailing slash. Routes answer both with and without the prefix."""

    def now(self) -> float:
        """Unix seconds."""

    def labels(self, host: str) -> Mapping[str, str]:
        """A host's static labels: its source's, overridden by the config's."""

    def target(self, host: str) -> Mapping[str, str]:
        """The `instance` and `job` labels of a host's alerts."""

    def note_targets(self, targets: Mapping[str, tuple[str, str]]) -> None:
        """On the event loop: the instance and job under which Prometheus scrapes these hosts."""

    def alert_text(self, slot: int) -> str:
        """On the engine's thread: the explanation of a flagged host, as its alert would give it now."""

    def allows(self, request: web.Request, right: Right) -> bool:
        """Whether the sender of a request also has this right."""

    async def call(self, function: Callable[[Engine], T], *, changes: bool = False) -> T:
        """Runs `function` on the engine's thread. With `changes`, its events are passed on at once."""

    def hand_over(self) -> None:
        """On the event loop: gives the engine what agents have posted so far, before any later `call`."""

    async def submit(
        self, samples: Samples, labels: Mapping[str, Mapping[str, str]] | None = None, *, live: bool = True
    ) -> str | None:
        """Admits and queues samples, with their source's `labels` by host. Says why, if a limit left some out.

        `live` counts them as a sign of life now.
        An interval closes moments after its end; a sample that comes later is learnt, but not scored.
        """

    async def examine(self, host: str, activity: Activity, now: float) -> None:
        """Looks for suspects in the activity, as of `now`, of a host that `investigator.due` has named."""

    async def advance(self, until: float, *, alerting: bool = False) -> None:
        """Closes the intervals up to `until`. An extension may do so only in `warm_up`, for history."""

    async def save(self) -> bool:
        """Writes a snapshot now, and says whether it is on the disk."""


class Extension:
    """Every method is optional. At start they are called in this order: `restore`, `routes`, `warm_up`, `run`."""

    name: ClassVar[str]  # its key in a snapshot

    def __init__(self, daemon: Runtime) -> None:
        """Raise `UserError` here, or in `restore`, to refuse to start."""
        self.daemon = daemon

    def restore(self, engine: Engine, state: State | None) -> None:
        """Takes what `state` last returned, if anything; `engine.closed_until` is None without a snapshot."""

    def routes(self) -> Sequence[Route]:
        return ()

    async def warm_up(self) -> None:
        """Intervals wait until every extension's has returned. Meanwhile HTTP is served and the watchdog is fed."""

    async def run(self) -> None:
        """A background task, cancelled at shutdown. An exception from it stops the daemon."""

    def on_results(self, engine: Engine, results: Results) -> None:
        """Each block, history included, while `expected` and `explain` speak of the block's end."""

    def on_events(self, engine: Engine, events: Sequence[Event]) -> None:
        """After the results of an advance, and after a `call` that changes something."""

    def on_interval(self, engine: Engine, now: float) -> None:
        """Last in each advance."""

    def state(self, engine: Engine) -> State:
        """For the snapshot: JSON values, numeric arrays and dicts of them. Arrays need not be copies."""
        return {}

    def back_up(self, engine: Engine, folder: Path) -> None:
        """Puts its own files, or links to them, into `folder`, which gets a snapshot of the same moment."""

    def prepare_reload(self, config: Config) -> Callable[[], None] | None:
        """Builds what `config` needs, or raises `UserError`, changing nothing.

        What it returns is called on the event loop once every extension has agreed, and must not fail.
        """
        return None

    def collect(self) -> Iterable[Metric]:
        """Its own metric families. Called on the event loop at each scrape."""
        return ()

    def close(self) -> None:
        """On the engine's thread, after the last snapshot."""


ExtensionFactory = Callable[[Runtime], Extension]
