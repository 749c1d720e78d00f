"""What is open in the engine, in the terms in which people are told of it."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.server.incidents.shared import shared_id
from monitord.units import incident_id

_SILENT = "silent "


class Incident(NamedTuple):
    id: str
    kind: Literal["host", "shared", "silent"]
    group: str
    hosts: list[str]
    since: float
    critical: bool = False
    number: int = 0  # the engine's; a shared incident inherits its first member's
    folded: bool = False  # it is part of a shared incident, which is notified in its place


def open_incidents(engine: Engine) -> Iterator[Incident]:
    hosts = engine.hosts
    for one in engine.shared:
        members = [hosts.names[slot] for slot in one.slots.tolist()]
        yield Incident(shared_id(one), "shared", one.group, members, one.since, one.critical, one.number)
    flagged = np.flatnonzero(hosts.alert)
    columns = (hosts.alert_since, hosts.critical, hosts.incident, hosts.folded)
    for slot, since, *flags in zip(flagged.tolist(), *(column[flagged].tolist() for column in columns), strict=True):
        name = hosts.names[slot]
        yield Incident(incident_id(name, since), "host", hosts.groups[slot], [name], since, *flags)
    silent = np.flatnonzero(hosts.status == Status.SILENT)
    heard = np.maximum(hosts.last_heard[silent], hosts.first_seen[silent])
    for slot, since in zip(silent.tolist(), heard.tolist(), strict=True):
        yield Incident(_SILENT + hosts.names[slot], "silent", hosts.groups[slot], [hosts.names[slot]], since)


def fingerprint(engine: Engine) -> bytes:
    """Changes whenever `open_incidents` would, or the end of a silence, and costs far less."""
    hosts = engine.hosts
    columns = (hosts.status, hosts.incident, hosts.critical, hosts.folded)
    return b"".join(column.tobytes() for column in columns)


def ending(engine: Engine, incident: Incident, endings: Mapping[int | str, str]) -> str | None:
    """How an incident that is no longer listed has ended, or None if it has not.

    `endings` holds the outcomes from the engine's events, by a host's name or a shared incident's number.
    """
    if incident.kind != "silent":
        return endings.get(incident.number if incident.kind == "shared" else incident.hosts[0], "closed")
    slot = engine.hosts.slots.get(incident.hosts[0])
    if slot is None:
        return "forgotten"
    if engine.hosts.status[slot] == Status.MAINTENANCE:
        return "maintenance"
    # After a crash, the snapshot may be from before the host fell silent.
    return "heard again" if engine.hosts.last_heard[slot] > incident.since else None
