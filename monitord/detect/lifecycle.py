"""What the passing of time does to a host: it falls silent, is forgotten, or has its change absorbed."""

import numpy as np

from monitord.config.detection import Detection
from monitord.detect.arrays import Bools, Ints
from monitord.detect.group import PeerGroup
from monitord.detect.hosts import Hosts
from monitord.detect.inbox import Averages
from monitord.detect.views import Status

_MISSED_INTERVALS = 3


def silence_limit(settings: Detection) -> float:
    return max(settings.silent_after, _MISSED_INTERVALS * settings.interval)


def _forget_limit(settings: Detection) -> float:
    return silence_limit(settings) if settings.ephemeral else max(settings.forget_after, silence_limit(settings))


def hear(group: PeerGroup, hosts: Hosts, samples: Averages) -> None:
    slots = group.members.slots[samples.rows]
    np.maximum.at(hosts.last_heard, slots, (samples.ticks + 1) * group.settings.interval)


def review(group: PeerGroup, hosts: Hosts, now: float, alerting: bool) -> None:
    """At the end of an advance."""
    if alerting:
        _absorb(group, hosts, now)
        if len(gone := _overdue(group, hosts, now)):
            forget(group, hosts, gone, now)
        if stale := [name for name, time in group.reported_at.items() if now - time > group.settings.forget_after]:
            for name in stale:
                del group.reported_at[name]
            group.configure(group.settings)
    update_status(group, hosts, now, alerting)


def expire_before(group: PeerGroup, hosts: Hosts, now: float, waiting: Averages) -> None:
    """Between the blocks of a long advance, does what `review` would have done by `now`.

    A forgotten host keeps its row, emptied, since `waiting` samples refer to rows.
    """
    _absorb(group, hosts, now)
    gone = _overdue(group, hosts, now)
    if len(gone := gone[np.isfinite(hosts.last_seen[gone])]):
        group.close(gone, "forgotten", now)
        group.model.hosts.clear(hosts.row[gone])
        hosts.last_seen[gone], hosts.first_seen[gone], hosts.score[gone] = -np.inf, np.inf, np.nan
        returning = np.isin(waiting.rows, hosts.row[gone])
        slots = group.members.slots[waiting.rows[returning]]
        np.minimum.at(hosts.first_seen, slots, waiting.ticks[returning] * group.settings.interval)


def next_deadline(group: PeerGroup, hosts: Hosts, now: float) -> float:
    """The earliest time at which a host might be forgotten or absorbed."""
    slots, settings = group.members.slots, group.settings
    deadlines = np.concatenate(
        [hosts.last_heard[slots] + _forget_limit(settings), hosts.alert_since[slots] + settings.absorb_after]
    )
    soonest = now + min(_forget_limit(settings), settings.absorb_after)
    return float(deadlines.min(where=deadlines > now, initial=soonest))


def forget(group: PeerGroup, hosts: Hosts, slots: Ints, now: float) -> None:
    group.close(slots, "forgotten", now)
    group.incidents.announce("removed", now, slots)
    group.leave(slots)
    hosts.release(slots)


def update_status(group: PeerGroup, hosts: Hosts, now: float, may_fall_silent: bool = False) -> None:
    slots = group.members.slots
    was_silent = hosts.status[slots] == Status.SILENT
    unheard = _unheard(hosts, slots, now, silence_limit(group.settings))
    status = np.where(np.isnan(hosts.score[slots]), Status.LEARNING.value, Status.NORMAL.value)
    status[hosts.alert[slots]] = Status.ANOMALOUS
    status[unheard & (was_silent | may_fall_silent)] = Status.SILENT
    status[hosts.maintenance_until[slots] > now] = Status.MAINTENANCE
    hosts.status[slots] = status
    group.incidents.announce("silent", now, slots[(status == Status.SILENT) & ~was_silent])


def _unheard(hosts: Hosts, slots: Ints, now: float, limit: float) -> Bools:
    heard = np.maximum(hosts.last_heard[slots], hosts.first_seen[slots])
    spared = np.maximum(hosts.excused_until[slots], hosts.maintenance_until[slots])
    unheard: Bools = (now - np.where(np.isinf(heard), -np.inf, heard) >= limit) & (now >= spared)
    return unheard


def _overdue(group: PeerGroup, hosts: Hosts, now: float) -> Ints:
    slots = group.members.slots
    return slots[_unheard(hosts, slots, now, _forget_limit(group.settings))]


def _absorb(group: PeerGroup, hosts: Hosts, now: float) -> None:
    """A silent host's alert stays open: nothing shows that its change has lasted."""
    slots = group.members.slots
    lasted = slots[now - hosts.alert_since[slots] >= group.settings.absorb_after]
    if len(lasted) and len(lasted := lasted[~_unheard(hosts, lasted, now, silence_limit(group.settings))]):
        group.accept(lasted, "absorbed", now)
