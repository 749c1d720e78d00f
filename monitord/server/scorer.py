"""All that happens on the engine's thread: scoring, the extensions' hooks, rendering and saving."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

import numpy as np

from monitord.config.root import Config
from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.detect.views import Ending
from monitord.server.extension import Extension
from monitord.server.metrics.alert_series import AlertSeries, Links
from monitord.server.metrics.host_series import HostSeries
from monitord.server.storage.folder import ALERTS, CURRENT, PREVIOUS, StateFolder
from monitord.sources.capacity import Size
from monitord.sources.delivery import Delivery
from monitord.sources.inventory import Inventory, Record

log = logging.getLogger(__name__)


class Census(NamedTuple):
    sizes: dict[str, Size]
    removed: list[str]  # hosts, since the last census


class Scorer:
    def __init__(self, config: Config, folder: StateFolder, inventory: Inventory) -> None:
        self.engine = Engine(config)
        self.extensions: Sequence[Extension] = ()
        self.scored_hosts = 0  # in the last interval
        self.ended = dict.fromkeys(get_args(Ending), 0)
        self.body: list[bytes] = []  # of /metrics, as last rendered
        self.body_is_stale = True
        self._folder, self._inventory = folder, inventory
        self._hosts = HostSeries(inventory.labels)
        self._alerts = AlertSeries(self._hosts.labels)
        self._extension_states: State = {}
        self._removed: list[str] = []
        self._serial = 0  # counts what is saved, to tell the later of two files whatever the clock did

    def load(self) -> None:
        if self._folder.load(self._restore, CURRENT, PREVIOUS):
            log.info("restored %d hosts from %s", len(self.engine.hosts.slots), self._folder.path)
        self._folder.load(self._restore_alerts, ALERTS)

    def attach(self, extensions: Sequence[Extension]) -> None:
        self.extensions = extensions
        for extension in extensions:
            extension.restore(self.engine, self._extension_states.pop(extension.name, None))
        self.publish()

    def receive(self, delivery: Delivery, now: float) -> None:
        if delivery:
            delivery.hand_to(self.engine, now)
            self.relabel(delivery.relabelled)

    def relabel(self, hosts: Sequence[str]) -> None:
        slots = self.engine.hosts.slots
        self._hosts.relabel([slots[host] for host in hosts if host in slots])
        self.body_is_stale = True

    def advance(self, now: float, alerting: bool) -> None:
        engine, scored = self.engine, 0
        for results in engine.advance(now, alerting):
            if now - results.times[-1] < 1.5 * engine.config.interval:
                reporting = engine.series.slot[results.series[~np.isnan(results.values[-1])]]
                scored += int(np.count_nonzero(np.bincount(reporting - results.slots.min())))
            for extension in self.extensions:
                _safely(extension.on_results, engine, results)
        self.scored_hosts = scored
        self.publish()
        for extension in self.extensions:
            _safely(extension.on_interval, engine, now)

    def publish(self) -> None:
        """Passes on what the engine has to tell."""
        self.body_is_stale = True
        if not (events := self.engine.take_events()):
            return
        self._removed += [event.host for event in events if event.kind == "removed" and event.host]
        for event in events:
            if event.host and event.kind in self.ended:
                self.ended[event.kind] += 1
        if any(event.kind not in ("silent", "removed") for event in events):
            self._save_alerts()
        for extension in self.extensions:
            _safely(extension.on_events, self.engine, events)

    def census(self) -> Census:
        removed, self._removed = [host for host in self._removed if host not in self.engine.hosts.slots], []
        sizes = {name: Size(group.members.size, group.schema.reported) for name, group in self.engine.groups.items()}
        return Census(sizes, removed)

    def reconfigure(self, config: Config) -> None:
        if config.hosts != self.engine.config.hosts:
            self._hosts.relabel()
        self.engine.reconfigure(config)
        self.publish()

    def render(self, links: Links, now: float) -> None:
        if self.body_is_stale:
            self.body = [*self._hosts.render(self.engine.hosts), *self._alerts.render(self.engine, links, now)]
            self.body_is_stale = False

    def draft_snapshot(self, inventory: Inventory) -> int:
        """`inventory` is a copy made along with the last delivery, so that it tells of just the samples saved here."""
        self._serial += 1
        state = {
            "serial": self._serial,
            "engine": self.engine.state(),
            "roster": inventory.state(),
            "wordings": self._alerts.state(),
            "parts": {extension.name: extension.state(self.engine) for extension in self.extensions},
        }
        return self._folder.draft(CURRENT, state)

    def close(self) -> None:
        for extension in self.extensions:
            _safely(extension.close)

    def _restore(self, state: State) -> bool:
        engine, inventory = Engine.restore(self.engine.config, state["engine"]), Inventory(self._inventory.rules)
        inventory.restore(state["roster"])
        self._alerts.restore(state["wordings"])
        self.engine, self._serial, self._extension_states = engine, state["serial"], state["parts"]
        hosts = engine.hosts
        self._inventory.records = {
            name: inventory.records.get(name) or Record(hosts.groups[slot], ()) for name, slot in hosts.slots.items()
        }
        self._inventory.source_labels = {
            name: labels for name, labels in inventory.source_labels.items() if name in hosts.slots
        }
        return True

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


def _safely(hook: Callable[..., None], *arguments: object) -> None:
    """A fault in a page's history or a recorder must not stop the alerts."""
    try:
        hook(*arguments)
    except Exception:
        log.exception("%s failed", hook.__qualname__)
