"""Reads the fleet out of the engine, on its thread. Python loops cover only the hosts that are shown."""

import math
import re
from contextlib import suppress
from fnmatch import translate

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.views import CLEAR_LEVEL, NOT_JUDGED, SharedIncident, Status
from monitord.server.extension import Runtime
from monitord.server.incidents.actions import NotFoundError
from monitord.server.incidents.shared import describe_shared, first_members, shared_id, worst_first
from monitord.server.ui.views import Fleet, GroupSummary, Host, SharedSummary, Silence
from monitord.units import describe_leading, incident_id

STATES: dict[int, str] = {status: status.name.lower() for status in Status if status != Status.UNUSED}
_RANKS = {Status.ANOMALOUS: 5, Status.SILENT: 4, Status.NORMAL: 3, Status.SETTLING: 2, Status.LEARNING: 1}
_RANK = np.array([_RANKS.get(status, 0) for status in Status], np.float64)
_STALL_GRACE = 30.0
_SHARED_SHOWN = 100
_MEMBERS_NAMED = 20
_SILENT_TOGETHER = 6


def severity(engine: Engine) -> Floats:
    """By slot, higher is worse: critical, anomalous, silent, normal, settling, learning, maintenance; then by score."""
    hosts = engine.hosts
    score = np.fmin(np.fmax(hosts.score.astype(np.float64), 0), 1e12)
    rank = np.where(hosts.alert, _RANKS[Status.ANOMALOUS] + hosts.critical, _RANK[hosts.status])
    worst_first: Floats = rank + score / (1 + score)
    return worst_first


def worst(slots: Ints, severities: Floats, limit: int) -> Ints:
    keys = -severities[slots]
    if 0 < limit < len(slots):
        near = keys <= np.partition(keys, limit - 1)[limit - 1]
        slots, keys = slots[near], keys[near]
    return slots[np.argsort(keys, kind="stable")[:limit]]


def members(engine: Engine, group: str) -> Ints:
    if group not in engine.groups:
        raise NotFoundError(f"group {group} is not known")
    return engine.groups[group].slots


def select(engine: Engine, group: str | None = None, search: str = "") -> Ints:
    """`search` is part of a host's or its group's name, or a pattern for either."""
    slots = np.flatnonzero(engine.hosts.status) if group is None else members(engine, group)
    return slots[_matching(engine, search)[slots]] if search.strip() else slots


def in_state(engine: Engine, slots: Ints, state: str | None) -> Ints:
    hosts = engine.hosts
    if state == "critical":
        return slots[hosts.critical[slots]]
    return slots[hosts.status[slots] == Status[state.upper()]] if state else slots


def _matching(engine: Engine, search: str) -> Bools:
    hosts, text = engine.hosts, search.strip().lower()
    found = np.zeros(hosts.size, np.bool_)
    pattern = re.compile(translate(text)) if set(text) & set("*?[") else None

    def matches(name: str) -> bool:
        return text in name or bool(pattern and pattern.match(name))

    found[[slot for slot, name in enumerate(hosts.names) if matches(name)]] = True
    for name, group in engine.groups.items():
        if matches(name.lower()):
            found[group.slots] = True
    with suppress(KeyError, ValueError):  # as pasted from an alert, with a port or a domain
        found[hosts.slots[engine.config.hosts.normalise(text)]] = True
    return found


def host_views(daemon: Runtime, engine: Engine, slots: Ints) -> list[Host]:
    hosts, now = engine.hosts, daemon.now()
    explained = engine.explain(slots[hosts.alert[slots] | (hosts.score[slots] >= 1)], 3)
    shared = {one.number: one for one in engine.shared} if hosts.folded[slots].any() else {}
    views = []
    for slot in slots.tolist():
        name, status, flagged = hosts.names[slot], Status(hosts.status[slot]), bool(hosts.alert[slot])
        since, until = float(hosts.alert_since[slot]), float(hosts.maintenance_until[slot])
        current = status not in NOT_JUDGED
        views.append(
            Host(
                host=name,
                group=hosts.groups[slot],
                state=STATES[status],
                anomalous=flagged,
                critical=bool(hosts.critical[slot]),
                limited=flagged and bool(hosts.limited[slot]),
                recovering=flagged and current and not hosts.limited[slot] and bool(hosts.score[slot] < CLEAR_LEVEL),
                score=float(hosts.score[slot]) if current else math.nan,
                log_p=float(hosts.log_p[slot]) if current else math.nan,
                log_epsilon=float(hosts.log_epsilon[slot]) if current else math.nan,
                since=since,
                first_seen=min(float(hosts.first_seen[slot]), now),
                last_heard=min(max(float(hosts.last_heard[slot]), float(hosts.first_seen[slot])), now),
                maintenance_until=until if until > now else math.nan,
                incident=incident_id(name, since) if flagged else None,
                shared_incident=shared_id(shared[hosts.incident[slot]]) if hosts.folded[slot] else None,
                reasons=describe_leading(explained.get(slot, ())) if current or flagged else [],
                labels=dict(daemon.labels(name)),
            )
        )
    return views


def shared_summary(daemon: Runtime, engine: Engine, shared: SharedIncident) -> SharedSummary:
    return SharedSummary(
        group=shared.group,
        since=float(shared.since),
        incident=shared_id(shared),
        flagged=len(shared.slots),
        critical=int(engine.hosts.critical[shared.slots].sum()),
        pages=bool(shared.critical),
        size=len(engine.groups[shared.group].slots),
        explanation=describe_shared(engine, shared, daemon.investigator),
        hosts=first_members(engine, shared, _MEMBERS_NAMED),
    )


def overview(daemon: Runtime, engine: Engine, slots: Ints, most_groups: int) -> Fleet:
    """Counts, groups and shared incidents are those of `slots`. It lists no hosts."""
    hosts, severities = engine.hosts, severity(engine)
    numbered = {group.number: group.name for group in engine.groups.values()}
    numbers, size = hosts.group_number[slots].astype(np.intp), max(numbered, default=0) + 1
    counts = np.bincount(numbers * len(Status) + hosts.status[slots], minlength=size * len(Status)).reshape(size, -1)
    critical = np.bincount(numbers[hosts.critical[slots]], minlength=size)
    group_severity = np.full(size, -1.0)
    np.maximum.at(group_severity, numbers, severities[slots])
    present = np.flatnonzero(group_severity >= 0)
    shared = [one for one in worst_first(engine) if group_severity[engine.groups[one.group].number] >= 0]
    troubled = {one.group for one in shared}
    groups = [
        GroupSummary(
            group=(name := numbered[number]),
            size=int(counts[number].sum()),
            counts=_counts(counts[number], critical[number]),
            worst_score=_worst_score(engine, engine.groups[name].slots),
            event=name in troubled,
        )
        for number in worst(present, group_severity, most_groups).tolist()
    ]
    return Fleet(
        time=daemon.now(),
        scored_until=engine.closed_until,
        stalled=is_stalled(engine, daemon.now()),
        interval=float(daemon.config.interval),
        banner=engine.config.operations.banner,
        size=len(slots),
        counts=_counts(counts.sum(axis=0), critical.sum()),
        group_events=[shared_summary(daemon, engine, one) for one in shared[:_SHARED_SHOWN]],
        groups=groups,
        group_count=len(present),
        hosts=[],
    )


def is_stalled(engine: Engine, now: float) -> bool:
    return now - (engine.closed_until or math.inf) > 3 * engine.config.interval + _STALL_GRACE


def silences(engine: Engine) -> tuple[list[Silence], Ints]:
    """The groups of which several hosts, or all, are silent, largest first; and the silent hosts of the others."""
    hosts = engine.hosts
    silent = np.flatnonzero(hosts.status == Status.SILENT)
    found, alone = [], [silent[:0]]
    for name in {hosts.groups[slot] for slot in silent.tolist()}:
        members = engine.groups[name].slots
        slots = members[hosts.status[members] == Status.SILENT]
        if len(slots) > 1 and len(slots) >= min(len(members), _SILENT_TOGETHER):
            heard = hosts.last_heard[slots]
            found.append(Silence(name, len(slots), len(members), float(heard.min()), float(heard.max())))
        else:
            alone.append(slots[~hosts.alert[slots]])  # a flagged one has its incident's card
    return sorted(found, key=lambda one: (-one.count, one.group)), np.concatenate(alone)


def _worst_score(engine: Engine, slots: Ints) -> float:
    judged = slots[~np.isin(engine.hosts.status[slots], NOT_JUDGED)]
    return float(np.fmax.reduce(engine.hosts.score[judged], initial=np.nan))


def _counts(by_status: Ints, critical: int) -> dict[str, int]:
    return {"critical": int(critical)} | {name: int(by_status[status]) for status, name in STATES.items()}
