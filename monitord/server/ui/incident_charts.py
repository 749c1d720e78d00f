"""Copies each incident's leading series from the history to the database: at its start, now and then, and at its end.

All on the engine's thread. In a storm the copies are spread over the next intervals; the history holds a week.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from monitord.detect.engine import Engine
from monitord.detect.views import Ending, Event
from monitord.durations import HOUR, MINUTE
from monitord.server.incidents import curves
from monitord.server.incidents.tracker import Tracker
from monitord.server.ui.charts import read_curves
from monitord.server.ui.history import SPAN, ChartHistory
from monitord.units import describe_leading

_COPIES_AT_ONCE, _NAMED_AT_ONCE = 20, 500
_MOST_ENDED = 100_000  # that wait for their last copy
_MOST_UNWRITTEN = 2000  # changes; beyond that the database is out of use, and charts must not fill the memory
_SHORTEST_WAIT, _LONGEST_WAIT = 5 * MINUTE, 2 * HOUR


@dataclass(slots=True)
class _Alert:
    host: str
    since: float
    names: list[str] = field(default_factory=list)  # of the series that have led
    due: float = 0  # 0 until its first copy
    ended: float | None = None


class IncidentCharts:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._open: dict[str, _Alert] = {}
        self._ended: list[_Alert] = []

    def note(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.kind in get_args(Ending) and (alert := self._open.pop(event.host or "", None)):
                alert.ended = event.time
                if len(self._ended) < _MOST_ENDED:
                    self._ended.append(alert)

    def review(self, engine: Engine, history: ChartHistory, now: float) -> None:
        hosts = engine.hosts
        flagged = {hosts.names[slot]: slot for slot in np.flatnonzero(hosts.alert).tolist()}
        self._open = {
            host: self._open.get(host) or _Alert(host, float(hosts.alert_since[slot])) for host, slot in flagged.items()
        }
        self._name_series(engine, [alert for alert in self._open.values() if not alert.names][:_NAMED_AT_ONCE])
        if len(self._tracker.waiting) > _MOST_UNWRITTEN:
            return
        # First copies come before later ones, and among those a lone host's before a shared incident's members'.
        waiting = (alert for alert in self._open.values() if alert.due <= now)
        due = heapq.nsmallest(
            _COPIES_AT_ONCE, waiting, lambda alert: (alert.due, bool(hosts.folded[flagged[alert.host]]))
        )
        self._name_series(engine, due)
        ended, self._ended = self._ended[-_COPIES_AT_ONCE:], self._ended[:-_COPIES_AT_ONCE]
        for alert in (*due, *ended):
            alert.due = now + min(max(now - alert.since, _SHORTEST_WAIT), _LONGEST_WAIT)
            if alert.host in hosts.slots:
                relearnt = [] if alert.ended is None else [alert.ended]
                found = read_curves(engine, history, hosts.slots[alert.host], alert.names, now - SPAN, relearnt)
                self._tracker.queue(curves.keep, alert.host, alert.since, found)

    def _name_series(self, engine: Engine, alerts: Sequence[_Alert]) -> None:
        """An alert starts with the series of its text, and gains any that leads later while the host is sick."""
        slots = np.array([engine.hosts.slots[alert.host] for alert in alerts], np.intp)
        for slot, reasons in engine.explain(slots, 3).items() if alerts else ():
            alert = self._open[engine.hosts.names[slot]]
            count = (
                int(engine.hosts.score[slot] >= 1 or engine.hosts.limited[slot] > 0)
                if alert.names
                else len(describe_leading(reasons))
            )
            alert.names += [one.feature.name for one in reasons[:count] if one.feature.name not in alert.names]
