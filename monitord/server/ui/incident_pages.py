"""The list of incidents, and the page of one."""

import asyncio
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time
from functools import partial
from itertools import islice
from sqlite3 import Connection
from typing import Literal

from aiohttp import web
from msgspec import structs

from monitord.detect.engine import Engine
from monitord.durations import DAY, HOUR
from monitord.server.extension import Runtime
from monitord.server.incidents import curves, queries
from monitord.server.incidents.actions import NotFoundError
from monitord.server.incidents.curves import Curve
from monitord.server.incidents.queries import Incident
from monitord.server.incidents.shared import shared_id
from monitord.server.storage.database import StorageError
from monitord.server.ui import charts, fleet
from monitord.server.ui.api import Api, Form, IncidentId, IncidentQuery, Offset
from monitord.server.ui.history import ChartHistory
from monitord.server.ui.rendering import Context, link, page_query
from monitord.server.ui.views import SharedSummary
from monitord.units import GROUP_PREFIX

_MEMBERS_NAMED, _MEMBERS_LISTED, _MEMBERS_CHARTED = 5, 100, 3
_AROUND = 2 * HOUR


class ListQuery(IncidentQuery):
    show: Literal["all", "open", "shared"] = "all"
    first_day: date | None = None
    last_day: date | None = None


class OneQuery(Form):
    id: IncidentId
    offset: Offset = 0


def relearnt_at(incidents: Iterable[Incident]) -> list[float]:
    return [one.ended for one in incidents if one.ended and one.outcome in ("accepted", "absorbed")]


class IncidentPages:
    def __init__(self, api: Api, history: Callable[[], ChartHistory]) -> None:
        self._api, self._daemon, self._history = api, api.daemon, history

    async def rows(self, query: IncidentQuery, by_end: bool = False) -> Context:
        """For a table. `incidents` is None while the database cannot be read: the rest of a page does not need it."""

        def first_members(database: Connection) -> dict[str, list[Incident]]:
            shared = (one for one in incidents if one.members)
            return {one.id: queries.find(database, part_of=one, limit=_MEMBERS_NAMED) for one in shared}

        try:
            incidents = await self._api.incidents(query, by_end)
            return {"incidents": incidents, "members": await asyncio.to_thread(self._api.records.read, first_members)}
        except StorageError:
            return {"incidents": None, "members": {}}

    async def all(self, request: web.Request) -> Context:
        query = page_query(request, ListQuery)
        query.limit = min(query.limit, 200)
        asked = IncidentQuery(**{key: getattr(query, key) for key in IncidentQuery.__struct_fields__})
        asked = structs.replace(
            asked,
            open=query.show == "open" or query.open,
            shared=query.show == "shared" or query.shared,
            members=bool(query.host or query.part_of),
            since=_midnight(query.first_day) if query.first_day else query.since,
            until=_midnight(query.last_day) + DAY if query.last_day else query.until,
        )
        host = query.host and self._api.host_name(query.host)
        gone = await self._daemon.call(lambda engine: bool(host) and host not in engine.hosts.slots)
        filters = {key: value for key, value in request.query.items() if key in query.__struct_fields__}
        return await self.rows(asked) | {"query": query, "gone": gone, "filters": filters | {"offset": None}}

    async def one(self, request: web.Request) -> Context:
        query, now = page_query(request, OneQuery), self._daemon.now()
        try:
            incident = await self._api.incident(query.id)
        except (NotFoundError, StorageError):
            subject, _ = queries.parse_id(query.id)
            if subject.startswith(GROUP_PREFIX):  # the link of a notification; its group's page still helps
                raise web.HTTPFound(link("group", name=subject.removeprefix(GROUP_PREFIX))) from None
            raise
        members, kept = await asyncio.to_thread(self._api.records.read, partial(_read, incident, query.offset))
        shared, drawn = await self._daemon.call(
            lambda engine: (_summary(self._daemon, engine, incident), self._fresh(engine, kept))
        )
        labels = self._daemon.labels(incident.host) if incident.host else {}
        end = min((incident.ended or now) + HOUR, now)
        return {
            "incident": incident,
            "offset": query.offset,
            "limit": _MEMBERS_LISTED,
            "shared": shared,
            "incidents": members,
            "members": {},
            "charts": await asyncio.to_thread(lambda: [_figures(one, curve, now) for one, curve in drawn]),
            "links": self._daemon.config.operations.links_for(
                incident.host, incident.group, labels, incident.started, end
            ),
        }

    def _fresh(self, engine: Engine, kept: list[tuple[Incident, Curve]]) -> list[tuple[Incident, Curve]]:
        """Extends an open incident's charts to the latest sample."""
        drawn = []
        for incident, curve in kept:
            slot = engine.hosts.slots.get(incident.host or "")
            later = []
            if incident.ended is None and slot is not None:
                later = charts.read_curves(engine, self._history(), slot, [curve.name], incident.started)
            drawn.append((incident, curve.continued(later[0]) if later else curve))
        return drawn


def _read(incident: Incident, offset: int, database: Connection) -> tuple[list[Incident], list[tuple[Incident, Curve]]]:
    """Its members and its curves. A shared incident has the leading curve of the worst members listed."""
    if incident.host:
        return [], [(incident, curve) for curve in curves.find(database, incident.host, incident.started)]
    members = queries.find(database, part_of=incident, limit=_MEMBERS_LISTED, offset=offset)
    worst = sorted(members, key=lambda one: -(one.peak_score or 0))
    leading = ((one, curve) for one in worst for curve in curves.find(database, one.subject, one.started)[:1])
    return members, list(islice(leading, _MEMBERS_CHARTED))


def _summary(daemon: Runtime, engine: Engine, incident: Incident) -> SharedSummary | None:
    return next(
        (fleet.shared_summary(daemon, engine, one) for one in engine.shared if shared_id(one) == incident.id), None
    )


def _figures(incident: Incident, curve: Curve, now: float) -> Context:
    """The hours around the incident and, where there is more, all that led up to it."""
    times, end = curve.points[0], incident.ended or now
    alerts, until = [(incident.started, end)], min(times.max(initial=end), end + _AROUND)
    near = charts.curve_figure(curve, alerts, incident.started - _AROUND, until)
    reaches_back = times.min(initial=now) < incident.started - 2 * _AROUND
    far = charts.curve_figure(curve, alerts, 0, until) if reaches_back else None
    return {"incident": incident, "curve": curve, "near": near, "far": far}


def _midnight(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
