"""Labels by which Alertmanager routes, groups and silences alerts.

An alert with a new label is a new alert, so these are remembered, and change only when people should hear of it.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping

import msgspec
import numpy as np
from msgspec import Struct

from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.detect.views import SharedIncident, Status
from monitord.durations import MINUTE
from monitord.server.incidents.shared import shared_id
from monitord.units import format_time

_FORMING = MINUTE  # growth in this time is part of a shared incident's first notification


class _Outage(Struct):
    """Hosts that were last heard at about the same time."""

    first: float
    last: float


class _Shared(Struct):
    labels: dict[str, str]  # that all its members have had
    sizes: list[int]  # when it was first told, and at each doubling since


class Routing(Struct):
    outages: list[_Outage] = []  # in order of time
    shared: dict[str, _Shared] = {}

    def state(self) -> State:
        state: State = msgspec.to_builtins(self)
        return state

    def outage_names(self, engine: Engine) -> dict[int, str]:
        """By slot, for each silent host: the same text for those that fell silent together."""
        hosts = engine.hosts
        silent = np.flatnonzero(hosts.status == Status.SILENT)
        heard = np.maximum(hosts.last_heard[silent], hosts.first_seen[silent])
        gap = max(engine.config.detection_for("").silent_after / 2, 2 * engine.config.interval)
        names: dict[float, str] = {}
        used: dict[float, _Outage] = {}
        for time in np.unique(heard).tolist():
            place = bisect_right(self.outages, time, key=lambda outage: outage.first)
            if not place or time > self.outages[place - 1].last + gap:
                self.outages.insert(place, _Outage(time, time))
                place += 1
            outage = self.outages[place - 1]
            outage.last = max(outage.last, time)
            names[time], used[outage.first] = format_time(outage.first), outage
        self.outages = list(used.values())
        return {slot: names[time] for slot, time in zip(silent.tolist(), heard.tolist(), strict=True)}

    def follow(self, engine: Engine, labels_of: Callable[[str], Mapping[str, str]], now: float) -> None:
        known, self.shared = self.shared, {}
        for incident in engine.shared:
            names, size = [engine.hosts.names[slot] for slot in incident.slots.tolist()], len(incident.slots)
            one = known.get(shared_id(incident)) or _Shared(dict(labels_of(names[0]) if names else {}), [size])
            for name in names:
                if not one.labels:
                    break
                one.labels = dict(one.labels.items() & labels_of(name).items())
            if now - incident.since < _FORMING + engine.config.interval:
                one.sizes = [size]
            elif size >= 2 * max(one.sizes[-1], 1):
                one.sizes.append(size)
            self.shared[shared_id(incident)] = one

    def labels(self, incident: SharedIncident) -> Iterator[dict[str, str]]:
        """Of its alerts. Alertmanager sends an update only for a new alert, so each doubling adds one."""
        one = self.shared[shared_id(incident)]
        labels = dict(sorted(one.labels.items()))
        yield labels
        yield from (labels | {"grown_to": str(size)} for size in one.sizes[1:])
