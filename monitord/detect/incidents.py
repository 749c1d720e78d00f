"""Opens and closes one group's alerts, and says so in events."""

import numpy as np

from monitord.detect import alerts
from monitord.detect.arrays import Bools, Floats, Ints
from monitord.detect.hosts import Hosts
from monitord.detect.views import Ending, Event, EventKind


class Incidents:
    def __init__(self, group: str, hosts: Hosts, events: list[Event]) -> None:
        self._group, self._hosts, self._events = group, hosts, events
        self.event_since: float | None = None  # of the group event, if there is one
        self.number, self.critical = 0, False
        self._event_ending: Ending = "recovered"  # unless members left it in another way

    def announce(self, kind: EventKind, time: float, slots: Ints) -> None:
        hosts = self._hosts
        self._events.extend(
            Event(kind, time, self._group, hosts.names[slot], slot, int(hosts.incident[slot]))
            for slot in slots.tolist()
        )

    def record(self, slots: Ints, times: Floats, alert: Bools, critical: Bools, score: Floats) -> tuple[Bools, Ints]:
        """Takes a block's flags [T, H] and returns the group event's [T], and the incidents' numbers [T, H]."""
        hosts = self._hosts
        was_alert, was_critical = hosts.alert[slots], hosts.critical[slots]
        event = alerts.group_event(alert, score, self.event_since is not None)
        if not (alert.any() or was_alert.any() or self.event_since is not None):
            return event, np.zeros(alert.shape, np.int64)
        numbers = np.tile(hosts.incident[slots], (len(times), 1))
        flipped = np.diff(alert, axis=0, prepend=was_alert[None])
        escalated = np.diff(critical, axis=0, prepend=was_critical[None]) & critical
        event_flipped = np.diff(event, prepend=self.event_since is not None)
        for step in np.flatnonzero((flipped | escalated).any(axis=1) | event_flipped):
            time = float(times[step])
            opened, closed = slots[flipped[step] & alert[step]], slots[flipped[step] & ~alert[step]]
            hosts.alert_since[opened], hosts.alert_since[closed] = time, np.nan
            hosts.incident[opened] = hosts.new_incidents(len(opened))
            hosts.alert[slots], hosts.critical[slots] = alert[step], critical[step]
            self.announce("alert", time, opened)
            self.announce("critical", time, slots[escalated[step]])
            self.announce("recovered", time, closed)
            if event_flipped[step]:
                self._set_event("alert" if event[step] else self._event_ending, time)
            self.fold(slots, time)
            numbers[step:] = hosts.incident[slots]
        hosts.alert[slots], hosts.critical[slots] = alert[-1], critical[-1]
        return event, numbers

    def fold(self, slots: Ints, time: float | None) -> None:
        """Numbers the members' incidents. One older than the group's event by over a minute stays its own."""
        hosts = self._hosts
        if self.event_since is not None and not self.number:
            self.number = int(hosts.new_incidents(1)[0])
        folded = hosts.alert_since[slots] >= (np.nan if self.event_since is None else self.event_since - 60)
        joined = slots[folded & ~hosts.folded[slots]]
        own = slots[hosts.alert[slots] & ~folded & (hosts.folded[slots] | (hosts.incident[slots] == 0))]
        hosts.incident[own], hosts.incident[slots[folded]] = hosts.new_incidents(len(own)), self.number
        hosts.incident[slots[~hosts.alert[slots]]], hosts.folded[slots] = 0, folded
        if time is not None:
            self.announce("folded", time, joined)
            if not self.critical and hosts.critical[slots[folded]].any():
                self._events.append(Event("critical", time, self._group, incident=self.number))
        self.critical = bool(hosts.critical[slots[folded]].any())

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
        self.fold(members, time)

    def _set_event(self, kind: EventKind, time: float) -> None:
        self.event_since, self._event_ending = time if kind == "alert" else None, "recovered"
        if kind == "alert":
            self.number = int(self._hosts.new_incidents(1)[0])
        self._events.append(Event(kind, time, self._group, incident=self.number))
