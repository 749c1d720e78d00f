"""All that happens on the engine's thread: scoring, the extensions' hooks, rendering and saving."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import get_args

import msgspec
import numpy as np

from monitord.config.root import Config
from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.detect.views import Ending, Results
from monitord.samples import Samples
from monitord.server.extension import Extension
from monitord.server.metrics.alert_series import LEADING, AlertSeries, Links
from monitord.server.metrics.host_series import HostSeries
from monitord.server.metrics.routing import Routing
from monitord.server.storage.folder import ALERTS, CURRENT, PREVIOUS, StateFolder, refusing_unusable
from monitord.server.storage.snapshot import paged, unpaged
from monitord.server.suspects.investigator import Investigator
from monitord.sources.admission import Admission, Admitted, Census
from monitord.sources.push.delivery import Delivery
from monitord.sources.push.repeats import Streams

log = logging.getLogger(__name__)


class Scorer:
    def __init__(self, config: Config, folder: StateFolder, admission: Admission) -> None:
        self.engine = Engine(config)
        self.extensions: Sequence[Extension] = ()
        self.scored_hosts = 0  # in the last interval
        self.ended = dict.fromkeys(get_args(Ending), 0)
        self.body: list[bytes] = []  # of /metrics, as last rendered
        self.body_is_stale = True
        self.investigator = Investigator(admission.labels)
        self._folder, self._admission = folder, admission
        self._hosts = HostSeries(admission.labels)
        self._alerts = AlertSeries(self._hosts.labels, admission.labels, admission.target, self.investigator)
        self._extension_states: State = {}
        self._removed: set[str] = set()
        self._serial = 0  # counts what is saved, to tell the later of two files whatever the clock did

    def close_intervals(self, until: float, alerting: bool, recount: Iterable[str] = ()) -> Census:
        """The stages of an interval, in order, once `receive` and `add` have given the engine its samples."""
        engine, scored = self.engine, 0
        # The engine scores and learns; the extensions chart and record each block of results.
        for results in engine.advance(until, alerting):
            scored += self._hosts_in_last_interval(results, until)
            for extension in self.extensions:
                safely(extension.on_results, engine, results)
        self.scored_hosts = scored
        # Hosts over their threshold are to be asked what has grown on them.
        if alerting:
            safely(self.investigator.review, engine, until)
        # Alerts that opened or closed are saved and passed on, and the next scrape renders anew.
        self.publish()
        for extension in self.extensions:
            safely(extension.on_interval, engine, until)
        # Admission learns what room has come free.
        return self._census(recount)

    def receive(self, delivery: Delivery, now: float) -> None:
        for samples in delivery.tables(now):
            self.add(samples, min(delivery.heard_at, now))
        by_time = defaultdict(list)
        for host, until in delivery.excuses.items():
            by_time[until].append(host)
        for until, hosts in by_time.items():
            self.engine.excuse(hosts, until)
        self.investigator.note_kernels(delivery.kernels, now)
        for host, (activity, came_at) in delivery.activities.items():
            self.investigator.examine(self.engine, host, activity, came_at)
            self.body_is_stale = True

    def add(self, samples: Samples, heard_at: float | None) -> None:
        """Takes what has been admitted."""
        slots = self.engine.hosts.slots
        new = {host for host in samples.hosts if host not in slots}
        self.engine.add(samples, heard_at)
        self.relabel(new)

    def relabel(self, hosts: Iterable[str]) -> None:
        slots = self.engine.hosts.slots
        known = [host for host in hosts if host in slots]
        for host in known:
            self.engine.describe(host, self._admission.labels(host))
        self._hosts.relabel([slots[host] for host in known])
        self.body_is_stale = True

    def publish(self) -> None:
        """Passes on what the engine has to tell."""
        self.body_is_stale = True
        if not (events := self.engine.take_events()):
            return
        self._removed |= {event.host for event in events if event.kind == "removed" and event.host}
        for event in events:
            if event.host and event.kind in self.ended:
                self.ended[event.kind] += 1
        if any(event.kind not in ("silent", "removed") for event in events):
            self._save_alerts()
        for extension in self.extensions:
            safely(extension.on_events, self.engine, events)

    def reconfigure(self, config: Config) -> None:
        rules = self.engine.config.hosts
        self.engine.reconfigure(config)
        if config.hosts != rules:
            self.relabel(self.engine.hosts.slots)
        self.publish()

    def render(self, links: Links, now: float) -> None:
        if self.body_is_stale:
            self.body = [*self._hosts.render(self.engine), *self._alerts.render(self.engine, links, now)]
            self.body_is_stale = False

    def alert_text(self, slot: int) -> str:
        return self._alerts.host_text(self.engine, slot, self.engine.explain(np.array([slot]), LEADING)[slot])

    def load(self) -> dict[str, Streams]:
        """Returns what each host's agents had delivered."""
        streams = self._folder.load(self._restore, CURRENT, PREVIOUS)
        if streams is not None:
            log.info("restored %d hosts from %s", len(self.engine.hosts.slots), self._folder.path)
        self._folder.load(self._restore_alerts, ALERTS)
        return streams or {}

    def attach(self, extensions: Sequence[Extension]) -> None:
        self.extensions = extensions
        for extension in extensions:
            state = self._extension_states.pop(extension.name, None)
            with refusing_unusable(self._folder.path / CURRENT) if state else nullcontext():
                extension.restore(self.engine, state)
        self.publish()

    def state(self, hosts: Mapping[str, Admitted], streams: Mapping[str, Streams]) -> State:
        """The arguments are copies made with the last delivery, so that they tell of just the samples saved here."""
        self._serial += 1
        return {
            "serial": self._serial,
            "engine": self.engine.state(),
            "streams": paged(streams),
            "labels": paged({name: host.labels for name, host in hosts.items() if host.labels}),
            "targets": paged(self._admission.targets.copy()),
            "routing": self._alerts.routing.state(),
            "suspects": self.investigator.state(),
            "wordings": self._alerts.state(),
            "extensions": {extension.name: extension.state(self.engine) for extension in self.extensions},
        }

    def close(self) -> None:
        for extension in self.extensions:
            safely(extension.close)

    def _hosts_in_last_interval(self, results: Results, until: float) -> int:
        if until - results.times[-1] >= 1.5 * self.engine.config.interval:
            return 0
        reporting = self.engine.series.slot[results.series[~np.isnan(results.values[-1])]]
        return int(np.count_nonzero(np.bincount(reporting - results.slots.min())))

    def _census(self, recount: Iterable[str]) -> Census:
        slots, series = self.engine.hosts.slots, self.engine.series
        removed, self._removed = {host for host in self._removed if host not in slots}, set()
        self.investigator.drop(removed)
        recounted = {host: series.reported(slots[host]) for host in recount if host in slots}
        return Census(int(np.count_nonzero(series.slot >= 0)), removed, recounted)

    def _restore(self, state: State) -> dict[str, Streams]:
        self.engine = Engine.restore(self.engine.config, state["engine"])
        self._serial, self._extension_states = state["serial"], state["extensions"]
        self._alerts.restore(state["wordings"])
        self._alerts.routing = msgspec.convert(state["routing"], Routing)
        self._admission.targets = unpaged(state["targets"], tuple[str, str])
        self.investigator.restore(state["suspects"])
        self._admission.restore(self.engine, unpaged(state["labels"], dict[str, str]))
        self.relabel(slots := self.engine.hosts.slots)
        return {host: streams for host, streams in unpaged(state["streams"], Streams).items() if host in slots}

    def _restore_alerts(self, state: State) -> None:
        if state["serial"] > self._serial:
            self.engine.restore_alerts(state)
            self._serial = state["serial"]

    def _save_alerts(self) -> None:
        self._serial += 1
        try:
            self._folder.save_alerts({"serial": self._serial, **self.engine.open_alerts()})
        except OSError as error:  # the next snapshot reports the trouble
            log.debug("cannot save the open alerts: %s", error)


def safely(hook: Callable[..., None], *arguments: object) -> None:
    """A fault in a page's history, a recorder or one delivery must not stop the alerts."""
    try:
        hook(*arguments)
    except Exception:
        log.exception("%s failed", hook.__qualname__)
