"""Opens and closes one group's alerts, and says so in events."""

import numpy as np

from monitord.detect import alerts
from monitord.detect.arrays import Bools, Floats, Ints
from monitord.detect.hosts import Hosts
from monitord.detect.verdicts import Ending, Event, EventKind


class Incidents:
    def __init__(self, group: str, hosts: Hosts, events: list[Event]) -> None:
        self._group, self._hosts, self._events = group, hosts, events
        self.event_since: float | None = None  # of the group event, if there is one
        self._event_ending: Ending = "recovered"  # unless members left it in another way

    def announce(self, kind: EventKind, time: float, slots: Ints) -> None:
        self._events.extend(Event(kind, time, self._group, self._hosts.names[slot], slot) for slot in slots.tolist())

    def record(self, slots: Ints, times: Floats, alert: Bools, critical: Bools, score: Floats) -> Bools:
        """Takes a block's flags [T, H] and returns the group event's [T]."""
        hosts = self._hosts
        was_alert, was_critical = hosts.alert[slots], hosts.critical[slots]
        event = alerts.group_event(alert, score, self.event_since is not None)
        if not (alert.any() or was_alert.any() or self.event_since is not None):
            return event
        flipped = np.diff(alert, axis=0, prepend=was_alert[None])
        escalated = np.diff(critical, axis=0, prepend=was_critical[None]) & critical
        event_flipped = np.diff(event, prepend=self.event_since is not None)
        for step in np.flatnonzero((flipped | escalated).any(axis=1) | event_flipped):
            time = float(times[step])
            opened, closed = slots[flipped[step] & alert[step]], slots[flipped[step] & ~alert[step]]
            hosts.alert_since[opened], hosts.alert_since[closed] = time, np.nan
            self.announce("alert", time, opened)
            self.announce("critical", time, slots[escalated[step]])
            self.announce("recovered", time, closed)
            if event_flipped[step]:
                self._set_event("alert" if event[step] else self._event_ending, time)
        hosts.alert[slots], hosts.critical[slots] = alert[-1], critical[-1]
        return event

    def close(self, slots: Ints, members: Ints, ending: Ending, time: float) -> None:
        """Ends the alerts of `slots`, and the group event with them if too few `members` are left in it."""
        hosts = self._hosts
        self.announce(ending, time, slots[hosts.alert[slots]])
        if ending in ("absorbed", "accepted") and hosts.alert[slots].any():
            self._event_ending = ending
        hosts.alert[slots] = hosts.critical[slots] = False
        hosts.alert_since[slots] = np.nan
        if self.event_since is not None:
            calm = np.zeros((1, len(members)))
            if not alerts.group_event(hosts.alert[members][None], calm, was_on=True)[0]:
                self._set_event(ending, time)

    def _set_event(self, kind: EventKind, time: float) -> None:
        self.event_since, self._event_ending = time if kind == "alert" else None, "recovered"
        self._events.append(Event(kind, time, self._group))
