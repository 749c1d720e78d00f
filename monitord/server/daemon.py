"""The daemon as its extensions see it: the way to the engine's thread, snapshots, scrapes and reloads."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from aiohttp import web

from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.durations import format_duration
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.server import health, preflight
from monitord.server.backup import Backup
from monitord.server.extension import ExtensionFactory, Right, Route
from monitord.server.http.listener import Listener, stream_metrics
from monitord.server.metrics.alert_series import Links
from monitord.server.scorer import Scorer, safely
from monitord.server.storage.folder import CURRENT, DRAFT, PATIENCE, StateFolder, state_folder
from monitord.sources.admission import Admission
from monitord.sources.push.ingest import Ingest
from monitord.wire import Activity

log = logging.getLogger(__name__)

T = TypeVar("T")
_LONGEST_SCRAPE_WAIT = 2.0  # for a busy engine; after that a scrape gets the hosts as they were last rendered
_MOST_SERIES_COPIED = 1_000_000  # about 1 GiB


class Daemon:
    """Implements `extension.Runtime`."""

    def __init__(self, config: Config) -> None:
        security = preflight.check(config)
        self.config, self.state_dir = config, state_folder(config.server)
        self._folder = StateFolder(self.state_dir)
        self.admission = Admission(config)
        self._port = config.server.address.port
        self._thread = ThreadPoolExecutor(1, "engine")
        self._saving, self._writing = asyncio.Lock(), asyncio.Lock()
        self._rendering: asyncio.Future[None] | None = None
        self.ingest = Ingest(config, self.admission)
        self.scorer = Scorer(config, self._folder, self.admission)
        self.investigator = self.scorer.investigator
        self.listener = Listener(self.ingest, config, security)
        self.health = health.Health(self.now())

    async def start(self, factories: Sequence[ExtensionFactory], is_healthy: Callable[[], bool]) -> None:
        self.ingest.streams = await self.call(lambda _: self.scorer.load())
        self.health.corrupt_files, self.health.saved_bytes = self._folder.corrupt, self._folder.snapshot_size()
        extensions = [factory(self) for factory in factories]
        await self.call(lambda _: self.scorer.attach(extensions))
        await self._render()
        routes = [Route("GET", "/metrics", self._metrics, "read")]
        routes += [Route("POST", "/api/v1/backup", Backup(self.state_dir, self._copy_state).send, "admin")]
        routes += [route for extension in extensions for route in extension.routes()]
        routes = [route._replace(handler=partial(self._after_hand_over, route)) for route in routes]
        self._port = await self.listener.start(routes, {"/-/healthy": is_healthy, "/-/ready": is_healthy})

    async def stop(self) -> bool:
        """Says whether the last snapshot was saved."""
        await self.listener.stop()
        saved = await self.save()
        await self.call(lambda _: self.scorer.close())
        return saved

    async def reload(self, config: Config) -> None:
        """Raises `UserError` before anything has changed."""
        for key, value_of in _NEEDS_RESTART.items():
            if value_of(config) != value_of(self.config):
                raise UserError(f"changing {key} needs a restart")
        security = preflight.check(config)
        commits = [extension.prepare_reload(config) for extension in self.scorer.extensions]
        self.config = config
        self.admission.configure(config)
        self.ingest.configure(config)
        self.listener.configure(config, security)
        for commit in filter(None, commits):
            commit()
        await self.call(lambda _: self.scorer.reconfigure(config))

    @property
    def local_url(self) -> str:
        host = self.config.server.address.host
        host = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        scheme = "https" if self.config.server.tls.cert_file else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{self._port}"

    @property
    def external_url(self) -> str:
        return (self.config.server.external_url or self.local_url).rstrip("/")

    def now(self) -> float:
        return time.time()

    def labels(self, host: str) -> Mapping[str, str]:
        return self.admission.labels(host)

    def target(self, host: str) -> Mapping[str, str]:
        return self.admission.target(host)

    def note_targets(self, targets: Mapping[str, tuple[str, str]]) -> None:
        self.admission.note_targets(targets)

    def alert_text(self, slot: int) -> str:
        return self.scorer.alert_text(slot)

    def allows(self, request: web.Request, right: Right) -> bool:
        return self.listener.allows(request, right)

    async def call(self, function: Callable[[Engine], T], *, changes: bool = False) -> T:
        def job() -> T:
            try:
                return function(self.scorer.engine)
            finally:
                if changes:
                    self.scorer.publish()

        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(job)))

    def hand_over(self) -> None:
        if delivery := self.ingest.take():
            self._thread.submit(safely, self.scorer.receive, delivery, self.now())
        if relabelled := self.admission.take_relabelled():
            self._thread.submit(safely, self.scorer.relabel, relabelled)

    async def submit(
        self, samples: Samples, labels: Mapping[str, Mapping[str, str]] | None = None, *, live: bool = True
    ) -> str | None:
        samples, problem = self.admission.admit_table(samples, labels or {})
        self.hand_over()  # first, so that the engine takes samples in the order in which they were admitted
        await self.call(lambda _: self.scorer.add(samples, self.now() if live else None))
        if live:
            self.ingest.accepted += len(samples.times)
        return problem

    async def examine(self, host: str, activity: Activity, now: float) -> None:
        await self.call(lambda engine: safely(self.investigator.examine, engine, host, activity, now), changes=True)

    async def advance(self, until: float, *, alerting: bool = False) -> None:
        await self._wait_for_large_snapshot()
        self.hand_over()
        full = self.admission.take_full()
        census = await self.call(lambda _: self.scorer.close_intervals(until, alerting, full))
        census.removed.difference_update(self.ingest.delivery.groups)  # these are back already
        self.admission.reconcile(census)
        self.ingest.drop(census.removed)
        self.ingest.to_ask.update(filter(self.ingest.streams.__contains__, self.investigator.due))

    async def save(self) -> bool:
        return await asyncio.shield(self._save())

    async def _save(self) -> bool:
        async with self._saving:
            started = time.monotonic()
            try:
                size = await self._write_snapshot(self.state_dir / DRAFT)
                await self._publish()
            except Exception as error:  # whatever it is, alerts matter more
                if self.health.saved:
                    message = "cannot save a snapshot in %s: %s; the last one stays"
                    log.error(message, self.state_dir, error, exc_info=not isinstance(error, OSError))
                self.health.saved = False
                return False
            if not self.health.saved:
                log.info("snapshots are being saved again")
            self.health.saved, self.health.saved_at, self.health.saved_bytes = True, self.now(), size
            self.health.save_seconds = time.monotonic() - started
            return True

    async def _copy_state(self, folder: Path) -> None:
        def back_up(engine: Engine) -> None:
            for extension in self.scorer.extensions:
                extension.back_up(engine, folder)

        await asyncio.shield(self._write_snapshot(folder / CURRENT, back_up))

    async def _write_snapshot(self, path: Path, first: Callable[[Engine], None] | None = None) -> int:
        """Returns its size. `first` runs in the same turn of the engine's thread, so that what it saves agrees."""

        def start(engine: Engine) -> Callable[[], int]:
            started = time.monotonic()
            if first:
                first(engine)
            finish = self._folder.start_writing(path, self.scorer.state(hosts, streams))
            self.health.save_pause_seconds = time.monotonic() - started
            return finish

        async with self._writing:
            self.hand_over()
            hosts, streams = self.admission.hosts.copy(), self.ingest.streams.copy()
            return await asyncio.to_thread(await self.call(start))

    async def _wait_for_large_snapshot(self) -> None:
        """Scoring changes every series, so the writing process would be left with a whole copy of them."""
        if self._writing.locked() and self.scorer.engine.series.size > _MOST_SERIES_COPIED:
            started = time.monotonic()
            async with self._writing:
                self.health.save_pause_seconds += time.monotonic() - started

    async def _publish(self) -> None:
        """A sync cannot be given up, but one that hangs must show."""
        publishing = asyncio.ensure_future(asyncio.to_thread(self._folder.publish_snapshot))
        patience = max(self.config.server.snapshot_interval, PATIENCE)
        if not (await asyncio.wait([publishing], timeout=patience))[0]:
            log.error("the disk of %s has not synced a snapshot for %s", self.state_dir, format_duration(patience))
            self.health.saved = False
        await publishing

    @property
    def _links(self) -> Links:
        return Links(self.external_url, self.config.server.runbook_url or f"{self.external_url}/runbook")

    async def _render(self) -> None:
        await self.call(lambda _: self.scorer.render(self._links, self.now()))

    async def _after_hand_over(self, route: Route, request: web.Request) -> web.StreamResponse:
        """Whoever has posted a host can see it, and act on it, at once."""
        self.hand_over()
        return await route.handler(request)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        # Read first, so that whoever sees an interval as finished also sees its verdicts.
        metrics = self.health.metrics(self.scorer, self.ingest, self._links, self.now())
        own = health.render(chain(metrics, *(extension.collect() for extension in self.scorer.extensions)))
        if not self._rendering or self._rendering.done():
            self._rendering = asyncio.ensure_future(self._render())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self._rendering), _LONGEST_SCRAPE_WAIT)
        return await stream_metrics(request, [*self.scorer.body, own])


_NEEDS_RESTART: dict[str, Callable[[Config], object]] = {
    "server.listen": lambda config: config.server.address,
    "server.state_dir": lambda config: config.server.state_dir,
    "the path in server.external_url": lambda config: config.server.path_prefix,
    "whether server.tls is used": lambda config: bool(config.server.tls.cert_file),
}
