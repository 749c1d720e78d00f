"""Reads one host out of the engine, on its thread."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from monitord.detect.engine import Engine
from monitord.detect.group import PeerGroup
from monitord.server.extension import Runtime
from monitord.server.ui.fleet import group_event, host_views
from monitord.server.ui.views import Detail, Neighbour, NotFoundError, Reading, Window

_NEIGHBOURS = 5
_SUGGESTED_FROM = 2000


def slot_of(engine: Engine, name: str) -> int:
    slots = engine.hosts.slots
    if name in slots:
        return slots[name]
    alike = [other for other in slots if other.startswith(name[:2])][:_SUGGESTED_FROM]
    hint = "".join(f"; did you mean {match}?" for match in get_close_matches(name, alike, 1, 0.7))
    raise NotFoundError(f"host {name} is not known{hint}")


def detail(daemon: Runtime, engine: Engine, name: str, windows: Sequence[Window]) -> Detail:
    slot = slot_of(engine, name)
    group, slots = engine.groups[engine.hosts.groups[slot]], np.array([slot])
    readings = [
        Reading(reason.feature.name, reason.feature.title, reason.feature.unit, *reason[1:])
        for reason in engine.explain(slots)[slot]
        if not (np.isnan(reason.value) and np.isnan(reason.usual))
    ]
    nearest = _nearest(group, int(engine.hosts.row[slot]))
    views = host_views(daemon, engine, np.array([slot, *nearest]))
    return Detail(
        host=views[0],
        model=group.settings.model,
        features=readings,
        similar=[Neighbour(*pair) for pair in zip(views[1:], nearest.values(), strict=True)],
        group_event=None if group.incidents.event_since is None else group_event(engine, group),
        maintenance=[window for window in windows if window.target.covers(engine, name)],
    )


def _nearest(group: PeerGroup, row: int) -> dict[int, float]:
    """By slot, the members whose latest values are closest: the RMS difference, in widths of this host's band.

    The values are the latest and not the usual ones, so a sick host's nearest are those that are sick in the same way.
    """
    latest = group.schema.modelled(group.members.latest)
    band = group.band(np.array([row]))
    widths = (group.schema.modelled(band.high) - group.schema.modelled(band.low))[:, 0]
    total, shared = np.zeros(latest.shape[1]), np.zeros(latest.shape[1])
    for values, width in zip(latest, widths, strict=True):
        if not np.isnan(values[row]):
            difference = (values - values[row]).astype(np.float64)
            known = ~np.isnan(difference)
            scale = width if width > 0 else difference[known].std() or 1
            total += np.where(known, difference / scale, 0) ** 2
            shared += known
    distance = np.sqrt(total / np.maximum(shared, 1))
    comparable = shared > shared[row] / 2
    comparable[row] = False
    rows = np.flatnonzero(comparable)
    if len(rows) > _NEIGHBOURS:
        rows = rows[np.argpartition(distance[rows], _NEIGHBOURS)[:_NEIGHBOURS]]
    rows = rows[np.argsort(distance[rows], kind="stable")]
    return dict(zip(group.members.slots[rows].tolist(), distance[rows].tolist(), strict=True))
