"""Reads one host out of the engine, on its thread."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from monitord.config.operations import Link
from monitord.detect.engine import Engine
from monitord.detect.views import Reason
from monitord.features import BASIC_FEATURES
from monitord.server.extension import Runtime
from monitord.server.incidents.actions import NotFoundError
from monitord.server.ui.fleet import host_views, shared_summary
from monitord.server.ui.views import Detail, Host, Neighbour, PeerLikeness, PeerList, Reading
from monitord.sources.maintenance.windows import Window

_NEIGHBOURS = 5
_SUGGESTED_FROM = 2000
_ABSENT_WHEN_IDLE = {"cpu_network_ratio", "disk_latency_seconds"}


def slot_of(engine: Engine, name: str) -> int:
    slots = engine.hosts.slots
    if name in slots:
        return slots[name]
    alike = [other for other in slots if other.startswith(name[:2])][:_SUGGESTED_FROM]
    hint = "".join(f"; did you mean {match}?" for match in get_close_matches(name, alike, 1, 0.7))
    raise NotFoundError(f"host {name} is not known{hint}")


def detail(daemon: Runtime, engine: Engine, name: str, windows: Sequence[Window]) -> Detail:
    slot = slot_of(engine, name)
    hosts, peers = engine.hosts, engine.peers(slot)
    nearest = {hosts.slots[peer.host]: 1 - float(peer.likeness) for peer in peers.hosts}
    if peers.basis == "group":
        nearest = _nearest(engine, slot)
    shared = (shared_summary(daemon, engine, one) for one in engine.shared if one.number == hosts.incident[slot])
    views = host_views(daemon, engine, np.array([slot, *nearest]))
    findings = daemon.investigator.findings(name)
    return Detail(
        host=views[0],
        model=engine.groups[hosts.groups[slot]].settings.model,
        suspects=findings.suspects,
        notes=findings.notes,
        features=_readings(engine, slot),
        lacking=_lacking(engine, slot, nearest),
        peers=PeerList(peers.basis, [PeerLikeness(peer.host, float(peer.likeness)) for peer in peers.hosts]),
        similar=[Neighbour(*pair) for pair in zip(views[1:], nearest.values(), strict=True)],
        group_event=next(shared, None),
        maintenance=[window for window in windows if window.target.covers(engine, name)],
        links=_links(daemon, views[0]),
    )


def _lacking(engine: Engine, slot: int, peers: Iterable[int]) -> list[str]:
    theirs = frozenset[str]().union(*map(engine.series.reported, peers))
    return sorted(theirs.intersection(BASIC_FEATURES) - engine.series.reported(slot) - _ABSENT_WHEN_IDLE)


def _links(daemon: Runtime, host: Host) -> list[Link]:
    now = daemon.now()
    start = host.since if host.anomalous else host.last_heard
    return daemon.config.operations.links_for(host.host, host.group, host.labels, start, now)


def _readings(engine: Engine, slot: int) -> list[Reading]:
    """The leading one first, and last those that are no part of the score."""
    series, ids = engine.series, engine.series.of(slot)
    numbers = zip(map(series.feature, ids.tolist()), series.latest[ids].tolist(), strict=True)
    own = {one.name: Reason(one, 0, value, math.nan, math.nan, math.nan, math.nan) for one, value in numbers}
    explained = {one.feature.name: one for one in engine.explain(np.array([slot]))[slot] if one.feature.name in own}
    return [
        Reading(
            one.feature.name,
            one.feature.title,
            one.feature.unit,
            *one[1:-1],
            one.feature.modelled,
            one.finding and one.finding._asdict(),
        )
        for one in (*explained.values(), *(own[name] for name in own if name not in explained))
        if one.feature.enabled and not (math.isnan(one.value) and math.isnan(one.usual))
    ]


def _nearest(engine: Engine, slot: int) -> dict[int, float]:
    """By slot, the group's members whose latest values are closest: the RMS difference, in widths of this host's band.

    The values are the latest and not the usual ones, so a sick host's nearest are those that are sick in the same way.
    """
    series, own = engine.series, engine.series.of(slot)
    own = own[~np.isnan(series.latest[own])]
    expected, places = engine.expected(own), np.full(len(series.names), -1)
    places[series.name[own]] = np.arange(len(own))
    widths = np.where(expected.high > expected.low, expected.high - expected.low, np.abs(series.latest[own]) + 1e-9)
    others = np.flatnonzero(
        np.isin(series.slot, engine.groups[engine.hosts.groups[slot]].slots) & (series.slot != slot)
    )
    others = others[(places[series.name[others]] >= 0) & ~np.isnan(series.latest[others])]
    place, owners = places[series.name[others]], series.slot[others]
    differences = (series.latest[others].astype(np.float64) - series.latest[own][place]) / widths[place]
    in_common = np.bincount(owners)
    slots = np.flatnonzero(in_common > len(own) / 2)
    distances = np.sqrt(np.bincount(owners, differences**2)[slots] / in_common[slots])
    closest = np.argsort(distances, kind="stable")[:_NEIGHBOURS]
    return dict(zip(slots[closest].tolist(), distances[closest].tolist(), strict=True))
