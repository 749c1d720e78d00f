"""What the passing of time does to a host: it is excused, rests in maintenance, falls silent or is overdue."""

import fnmatch
import glob
import re
from collections.abc import Sequence

import numpy as np

from monitord.detect.arrays import Bools, Ints
from monitord.detect.state.groups import Groups
from monitord.detect.state.hosts import Hosts
from monitord.detect.views import Maintenance, Status
from monitord.durations import HOUR

_SLOWER_BOOT = 1.5


def cover(hosts: Hosts, windows: Sequence[Maintenance], slots: Ints) -> None:
    """Extends the maintenance of those of `slots` that a window covers."""
    for window in windows:
        if glob.has_magic(window.hosts):
            matches = re.compile(fnmatch.translate(window.hosts)).match
            covered = [slot for slot in slots.tolist() if matches(hosts.names[slot])]
        else:
            covered = [hosts.slots[window.hosts]] if window.hosts in hosts.slots else []
        covered = [slot for slot in covered if window.group in (None, hosts.groups[slot])]
        for name in ("maintenance_until", "closing_until") if window.closes else ("maintenance_until",):
            hosts.rows[name][covered] = np.maximum(hosts.rows[name][covered], window.until)


def resume(hosts: Hosts, groups: Groups, now: float, away: float, latest: float) -> None:
    """After `away` seconds in which nobody could be heard. No time in the past may lie beyond `latest`."""
    rows = hosts.rows
    for name in ("first_seen", "last_seen", "last_heard", "alert_since", "sampled_at"):
        rows[name][np.isfinite(rows[name]) & (rows[name] > now)] = latest
    rows["unwatched"] += away
    rows["pace"] = np.inf  # the break in their samples is no sign of a boot
    if len(slots := np.flatnonzero((rows["status"] != Status.UNUSED) & (rows["status"] != Status.SILENT))):
        grace = now + groups.setting("silent_after")[slots]
        longest = np.maximum(grace, now + groups.setting("reboot_grace")[slots])
        rows["excused_until"][slots] = np.clip(rows["excused_until"][slots], grace, longest)


def rest(hosts: Hosts, start: float, end: float) -> None:
    """Time in maintenance does not count towards forgetting."""
    rows = hosts.rows
    rows["unwatched"] += np.maximum(
        np.minimum(rows["maintenance_until"], end) - np.maximum(rows["last_heard"], start), 0
    )


def overdue(hosts: Hosts, groups: Groups, now: float) -> Ints:
    """The hosts that are to be forgotten."""
    return np.flatnonzero(_unheard(hosts, now, _forget_after(hosts, groups) + hosts.rows["unwatched"]))


def next_deadline(hosts: Hosts, groups: Groups, now: float) -> float:
    """The earliest time at which a host might be overdue."""
    limits = _forget_after(hosts, groups)
    deadlines = hosts.last_heard + limits + hosts.rows["unwatched"]
    return float(deadlines.min(where=deadlines > now, initial=now + limits.min(where=limits > 0, initial=np.inf)))


def update_status(hosts: Hosts, groups: Groups, now: float, may_fall_silent: bool = False) -> Ints:
    """Returns the hosts that have just fallen silent."""
    rows, limit = hosts.rows, groups.setting("silent_after")
    was_silent = rows["status"] == Status.SILENT
    stale = ~rows["judged"] | (rows["last_heard"] > rows["last_seen"] + limit)  # or only a backlog arrives
    status = np.where(rows["scored"], np.where(stale, Status.SETTLING, Status.NORMAL), Status.LEARNING)
    status[rows["alert"]] = Status.ANOMALOUS
    unheard = _unheard(hosts, now, limit)
    if may_fall_silent and (unheard & ~was_silent).any():
        unheard &= was_silent | _unheard(hosts, now, _reboot_times(hosts, groups, now))
    status[unheard & (was_silent | may_fall_silent)] = Status.SILENT
    status[rows["maintenance_until"] > now] = Status.MAINTENANCE
    unheard = now - np.maximum(rows["last_heard"], rows["first_seen"]) >= limit
    status[(status == Status.MAINTENANCE) & was_silent & unheard & (rows["closing_until"] <= now)] = Status.SILENT
    status[rows["status"] == Status.UNUSED] = Status.UNUSED
    rows["status"] = status
    return np.flatnonzero((status == Status.SILENT) & ~was_silent)


def _forget_after(hosts: Hosts, groups: Groups) -> np.ndarray:
    limits, ephemeral = groups.setting("forget_host_after"), hosts.rows["ephemeral"]
    if (ephemeral < 0).all():
        return limits
    own = groups.setting("silent_after"), groups.setting("forget_series_after")
    return np.select([ephemeral == 1, ephemeral == 0], own, limits)


def _reboot_times(hosts: Hosts, groups: Groups, now: float) -> np.ndarray:
    """A scraped host cannot say that it reboots. So it may stay away as it did last time, or as others just have."""
    rows, longest = hosts.rows, np.zeros(groups.table.size)
    downtime = rows["downtime"] * (rows["downtime"] <= groups.setting("reboot_grace"))
    recent = now - rows["rebooted_at"] <= HOUR
    np.maximum.at(longest, hosts.group_number[recent], downtime[recent])
    expected = _SLOWER_BOOT * np.maximum(downtime, longest[hosts.group_number])
    return np.asarray(np.minimum(expected, groups.setting("reboot_grace")))


def _unheard(hosts: Hosts, now: float, limit: np.ndarray) -> Bools:
    rows = hosts.rows
    heard, spared = (
        np.maximum(rows["last_heard"], rows["first_seen"]),
        np.maximum(rows["excused_until"], rows["maintenance_until"]),
    )
    unheard: Bools = (now - heard >= limit) & (now >= spared) & (rows["status"] != Status.UNUSED)
    return unheard
