"""Reads the fleet out of the engine, on its thread. Work in Python follows what is shown, not the fleet's size."""

import math
import re
from collections import Counter
from contextlib import suppress
from fnmatch import translate

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.group import PeerGroup
from monitord.detect.hosts import Hosts
from monitord.detect.views import Status
from monitord.server.extension import Runtime
from monitord.server.incidents.queries import incident_id, subject_of
from monitord.server.ui.views import Fleet, Group, GroupEvent, Host, NotFoundError
from monitord.units import describe_leading

STATES: dict[int, str] = {
    status: status.name.lower() for status in Status if status not in (Status.UNUSED, Status.SETTLING)
}
_RANKS = {Status.ANOMALOUS: 4, Status.SILENT: 3, Status.NORMAL: 2, Status.LEARNING: 1}
_RANK = np.array([_RANKS.get(status, 0) for status in Status], np.float64)
_STALL_GRACE = 30.0
_EVENT_SAMPLE = 200
_EVENTS_SHOWN = 100


def severity(hosts: Hosts) -> Floats:
    """By slot, higher is worse: critical, anomalous, silent, normal, learning, maintenance, and then by score."""
    score = np.fmin(np.fmax(hosts.score.astype(np.float64), 0), 1e12)
    rank = np.where(hosts.alert, _RANKS[Status.ANOMALOUS] + hosts.critical, _RANK[hosts.status])
    worst_first: Floats = rank + score / (1 + score)
    return worst_first


def worst(slots: Ints, severities: Floats, limit: int, offset: int = 0) -> Ints:
    keys = -severities[slots]
    if 0 < offset + limit < len(slots):
        near = keys <= np.partition(keys, offset + limit - 1)[offset + limit - 1]
        slots, keys = slots[near], keys[near]
    return slots[np.argsort(keys, kind="stable")[offset : offset + limit]]


def members(engine: Engine, group: str) -> Ints:
    if group not in engine.groups:
        raise NotFoundError(f"group {group} is not known")
    return engine.groups[group].members.slots


def select(engine: Engine, group: str | None = None, search: str = "") -> Ints:
    """`search` is part of a host's or its group's name, or a pattern for the host's."""
    slots = np.flatnonzero(engine.hosts.status) if group is None else members(engine, group)
    return slots[_matching(engine, search)[slots]] if search.strip() else slots


def in_state(hosts: Hosts, slots: Ints, state: str | None) -> Ints:
    if state == "critical":
        return slots[hosts.critical[slots]]
    return slots[hosts.status[slots] == Status[state.upper()]] if state else slots


def _matching(engine: Engine, search: str) -> Bools:
    hosts, text = engine.hosts, search.strip().lower()
    found = np.zeros(hosts.size, np.bool_)
    if "*" in text or "?" in text:
        matches = re.compile(translate(text)).match
        found[[slot for slot, name in enumerate(hosts.names) if matches(name)]] = True
        return found
    found[[slot for slot, name in enumerate(hosts.names) if text in name]] = True
    for name, group in engine.groups.items():
        if text in name.lower():
            found[group.members.slots] = True
    with suppress(KeyError, ValueError):  # as pasted from an alert, with a port or a domain
        found[hosts.slots[engine.config.hosts.normalise(text)]] = True
    return found


def host_views(daemon: Runtime, engine: Engine, slots: Ints) -> list[Host]:
    hosts, now = engine.hosts, daemon.now()
    explained = engine.explain(slots[hosts.alert[slots] | (hosts.score[slots] >= 1)], 3)
    views = []
    for slot in slots.tolist():
        name, status, flagged = hosts.names[slot], Status(hosts.status[slot]), bool(hosts.alert[slot])
        since, until = float(hosts.alert_since[slot]), float(hosts.maintenance_until[slot])
        current = status not in (Status.SILENT, Status.MAINTENANCE)
        views.append(
            Host(
                host=name,
                group=hosts.groups[slot],
                state=STATES[status],
                anomalous=flagged,
                critical=bool(hosts.critical[slot]),
                score=float(hosts.score[slot]) if current else math.nan,
                log_p=float(hosts.log_p[slot]) if current else math.nan,
                since=since,
                first_seen=min(float(hosts.first_seen[slot]), now),
                last_heard=min(max(float(hosts.last_heard[slot]), float(hosts.first_seen[slot])), now),
                maintenance_until=until if until > now else math.nan,
                incident=incident_id(name, since) if flagged else None,
                reasons=describe_leading(explained.get(slot, ())) if current or flagged else [],
                labels=dict(daemon.labels(name)),
            )
        )
    return views


def group_event(engine: Engine, group: PeerGroup) -> GroupEvent:
    hosts, slots, since = engine.hosts, group.members.slots, group.incidents.event_since or 0.0
    rows = np.flatnonzero(hosts.alert[slots])
    leading = Counter(reasons[0].feature.title for reasons in group.explain(rows[:_EVENT_SAMPLE], 1) if reasons)
    text = f"{len(rows):,} of {len(slots):,} hosts" + "".join(
        f", mostly {title}" for title, _ in leading.most_common(1)
    )
    identity = incident_id(subject_of(None, group.name), since)
    return GroupEvent(group.name, since, identity, len(rows), int(hosts.critical[slots].sum()), len(slots), text)


def overview(daemon: Runtime, engine: Engine, slots: Ints, limit: int, offset: int, most_groups: int) -> Fleet:
    """Counts, groups and events are those of `slots`."""
    hosts, severities = engine.hosts, severity(engine.hosts)
    numbered = {group.number: group for group in engine.groups.values()}
    numbers, size = hosts.group_number[slots], max(numbered, default=0) + 1
    counts = np.bincount(numbers * len(Status) + hosts.status[slots], minlength=size * len(Status)).reshape(size, -1)
    critical = np.bincount(numbers[hosts.critical[slots]], minlength=size)
    group_severity = np.full(size, -1.0)
    np.maximum.at(group_severity, numbers, severities[slots])
    present = np.flatnonzero(group_severity >= 0)
    ranked = [numbered[number] for number in worst(present, group_severity, len(present)).tolist()]
    return Fleet(
        time=daemon.now(),
        scored_until=engine.closed_until,
        stalled=daemon.now() - (engine.closed_until or math.inf) > 3 * engine.config.interval + _STALL_GRACE,
        interval=float(daemon.config.interval),
        banner=engine.config.operations.banner,
        size=len(slots),
        counts=_counts(counts.sum(axis=0), critical.sum()),
        group_events=[
            group_event(engine, group)
            for group in [group for group in ranked if group.incidents.event_since is not None][:_EVENTS_SHOWN]
        ],
        groups=[_group(hosts, group, counts[group.number], critical[group.number]) for group in ranked[:most_groups]],
        group_count=len(ranked),
        hosts=host_views(daemon, engine, worst(slots, severities, limit, offset)),
    )


def _group(hosts: Hosts, group: PeerGroup, counts: Ints, critical: int) -> Group:
    slots = group.members.slots
    current = (hosts.status[slots] == Status.NORMAL) | (hosts.status[slots] == Status.ANOMALOUS)
    score = float(np.fmax.reduce(hosts.score[slots[current]], initial=np.nan))
    event = group.incidents.event_since is not None
    return Group(group.name, int(counts.sum()), _counts(counts, critical), score, event)


def _counts(by_status: Ints, critical: int) -> dict[str, int]:
    return {"critical": int(critical)} | {name: int(by_status[status]) for status, name in STATES.items()}
