"""Wires the operator's side into the daemon."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from monitord.config.root import Config
from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.detect.views import Event, Results
from monitord.server.extension import Extension, Route, Runtime
from monitord.server.incidents.actions import Actions
from monitord.server.incidents.planner import Planner
from monitord.server.incidents.records import Records
from monitord.server.storage.database import StorageError
from monitord.server.ui.api import Api
from monitord.server.ui.history_file import HistoryFiles
from monitord.server.ui.incident_charts import IncidentCharts
from monitord.server.ui.pages import Pages

_CHORES_EVERY = 2.0


class Operations(Extension):
    name = "operations"

    def __init__(self, daemon: Runtime) -> None:
        super().__init__(daemon)
        self._records = Records(daemon)
        self._records.database.refuse_newer()
        self._actions = Actions(daemon, self._records.database)
        self._history_files = HistoryFiles(daemon.state_dir)
        self._incident_charts = IncidentCharts(self._records.tracker)
        self._planner = Planner(daemon, self._actions)
        self._api = Api(daemon, self._actions, self._records)
        self._pages = Pages(self._api)
        self._chores: asyncio.Task[None] | None = None

    def restore(self, engine: Engine, state: State | None) -> None:
        self._pages.history = self._history_files.load(engine)
        self._actions.restore(engine, state)
        with suppress(StorageError):
            self._records.tracker.flush()
        with suppress(StorageError):
            self._actions.redo(engine, self._actions.missed())
        self._records.tracker.review(engine, self.daemon.now())

    def routes(self) -> Sequence[Route]:
        return [*self._api.routes(), *self._pages.routes()]

    async def warm_up(self) -> None:
        self._chores = asyncio.create_task(self._tend())  # another extension's warm-up may fill the recorder
        await self._planner.warm_up()

    async def run(self) -> None:
        self._pages.warming_up = False
        await asyncio.gather(self._planner.run(), self._chores or self._tend())

    def on_results(self, engine: Engine, results: Results) -> None:
        self._pages.history.add(engine, results, self.daemon.now())
        if engine.config.operations.record_samples:
            self._records.recorder.add(engine, results)

    def on_events(self, engine: Engine, events: Sequence[Event]) -> None:
        self._records.tracker.note(self._actions.repeat_accepts(engine, events))
        self._incident_charts.note(events)
        self._pages.history.remove([event.slot for event in events if event.kind == "removed" and event.slot >= 0])

    def on_interval(self, engine: Engine, now: float) -> None:
        self._pages.history.compact(engine, now)
        self._records.tracker.review(engine, now)
        self._incident_charts.review(engine, self._pages.history, now)

    def state(self, engine: Engine) -> State:
        self._history_files.save(self._pages.history, engine)  # so that a crash loses no more chart than learning
        return self._actions.state()

    def back_up(self, engine: Engine, folder: Path) -> None:
        self._records.back_up(folder)
        self._history_files.copy(self._pages.history, engine, folder)

    def prepare_reload(self, config: Config) -> Callable[[], None]:
        return self._planner.prepare_reload(config)

    def collect(self) -> Iterable[Metric]:
        healthy = GaugeMetricFamily("monitord_storage_healthy", "Whether a store can be written.", labels=["store"])
        healthy.add_metric(["incidents"], self._records.database.healthy)
        if not self.daemon.config.operations.record_samples:
            return [healthy, *self._planner.collect()]
        recorder = self._records.recorder
        healthy.add_metric(["recordings"], recorder.problem is None)
        dropped = "monitord_unrecorded_samples", "Samples that were scored but could not be recorded."
        return [healthy, *self._planner.collect(), CounterMetricFamily(*dropped, value=recorder.dropped)]

    def close(self) -> None:
        self._planner.close()
        self._records.tend()

    async def _tend(self) -> None:
        while True:
            await asyncio.to_thread(self._records.tend)
            with suppress(StorageError):
                await self._actions.catch_up()
            await asyncio.sleep(_CHORES_EVERY)
