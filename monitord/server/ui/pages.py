"""The status pages: each gathers what it shows in one visit to the engine's thread."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import numpy as np
from aiohttp import web
from msgspec import Meta

from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.durations import HOUR
from monitord.errors import UserError
from monitord.server.extension import Route
from monitord.server.incidents.actions import NotFoundError, members_of
from monitord.server.incidents.queries import Incident, parse_id
from monitord.server.incidents.shared import shared_id
from monitord.server.storage.database import StorageError
from monitord.server.ui import charts, fleet
from monitord.server.ui.api import Api, FleetQuery, HostQuery, IncidentId, IncidentQuery, read_query, status_of
from monitord.server.ui.history import SPAN, ChartHistory
from monitord.server.ui.rendering import RUNBOOK_POLICY, html_response, link, render, serve_static
from monitord.server.ui.views import Fleet
from monitord.units import GROUP_PREFIX
from monitord.web import assets

Context = dict[str, Any]

_SHOWN = 20
_GROUPS_SHOWN = 24
_CELLS = 90
_WORST_OF_GROUP = 3
_NEAR_THRESHOLD = 0.7


class HostPageQuery(HostQuery):
    hours: Annotated[float, Meta(ge=0.1, le=SPAN / HOUR)] = SPAN / HOUR


class GroupPageQuery(FleetQuery, kw_only=True):
    name: Annotated[str, Meta(min_length=1, max_length=300)]


class SharedPageQuery(FleetQuery, kw_only=True):
    id: IncidentId


class Pages:
    def __init__(self, api: Api) -> None:
        self.warming_up = True
        self.history = ChartHistory()
        self._api, self._daemon = api, api.daemon

    def routes(self) -> list[Route]:
        pages = {
            "/": ("fleet.html", self._fleet),
            "/hosts": ("hosts.html", self._hosts),
            "/group": ("hosts.html", self._group),
            "/incident": ("hosts.html", self._shared),
            "/host": ("host.html", self._host),
            "/incidents": ("incidents.html", self._incidents),
        }
        return [
            *(self._route(path, *page) for path, page in pages.items()),
            Route("GET", "/runbook", _runbook, "read"),
            Route("GET", "/static/{name}", serve_static, "read"),
        ]

    def _route(self, path: str, template: str, gather: Callable[[web.Request], Awaitable[Context]]) -> Route:
        async def respond(request: web.Request) -> web.Response:
            config = self._daemon.config
            common = {
                "now": self._daemon.now(),
                "admin": self._daemon.allows(request, "admin"),
                "banner": config.operations.banner,
                "runbook": config.server.runbook_url or "runbook",
                "refresh": min(max(config.interval, 2), 10),
                "problems": self._api.records.problems(),
                "warming_up": self.warming_up,
                "search": request.query.get("search", ""),
            }
            try:
                return await render(template, common | await gather(request))
            except (UserError, NotFoundError) as error:
                return await render("error.html", common | {"error": str(error)}, status_of(error))

        return Route("GET", path, respond, "read")

    async def _fleet(self, request: web.Request) -> Context:
        def look(engine: Engine) -> Context:
            hosts, severities = engine.hosts, fleet.severity(engine)
            view = fleet.overview(self._daemon, engine, fleet.select(engine), 0, 0, _GROUPS_SHOWN)
            apart = hosts.alert & ~hosts.folded  # a shared incident's card stands for its members
            silent = np.flatnonzero((hosts.status == Status.SILENT) & ~hosts.alert)
            flagged = fleet.host_views(self._daemon, engine, fleet.worst(np.flatnonzero(apart), severities, _SHOWN))
            return {
                "fleet": view,
                "flagged": flagged,
                "flagged_count": int(hosts.alert.sum()),
                "more_flagged": int(apart.sum()) - len(flagged),
                "silent": fleet.host_views(self._daemon, engine, fleet.worst(silent, hosts.last_heard, _SHOWN)),
                "silent_count": len(silent),
                "sparks": {host.host: charts.spark(engine, self.history, host.host, view.time) for host in flagged},
                "maps": {
                    group.group: self._map(engine, fleet.members(engine, group.group), severities)
                    for group in view.groups
                },
            }

        context = await self._daemon.call(look)
        ended = await self._past_incidents(IncidentQuery(open=False, limit=5))
        return context | {"windows": self._api.actions.windows(), "incidents": ended}

    def _map(self, engine: Engine, slots: Ints, severities: Floats) -> Context:
        """A cell for each of a group's worst hosts, and the very worst in full."""
        hosts, slots = engine.hosts, fleet.worst(slots, severities, _CELLS)
        cells = []
        for slot, status, score in zip(
            *(a.tolist() for a in (slots, hosts.status[slots], hosts.score[slots])), strict=True
        ):
            state = fleet.STATES[status]
            if status == Status.ANOMALOUS and hosts.critical[slot]:
                state = "critical"
            cells.append((hosts.names[slot], state, status == Status.NORMAL and score >= _NEAR_THRESHOLD))
        return {"cells": cells, "worst": fleet.host_views(self._daemon, engine, slots[:_WORST_OF_GROUP])}

    async def _hosts(self, request: web.Request) -> Context:
        return await self._list(read_query(request, FleetQuery)) | {"page": "hosts", "name": None}

    async def _group(self, request: web.Request) -> Context:
        query = read_query(request, GroupPageQuery)
        query.group = query.name
        context = await self._list(query)
        windows = [window for window in self._api.actions.windows() if window.target.group == query.name]
        incidents = await self._past_incidents(IncidentQuery(group=query.name, limit=10))
        return context | {"page": "group", "name": query.name, "windows": windows, "incidents": incidents}

    async def _shared(self, request: web.Request) -> Context:
        """An old notification's link leads to its group's incidents."""
        query = read_query(request, SharedPageQuery)
        subject, _ = parse_id(query.id)
        try:
            return await self._list(query, query.id) | {"page": "incident", "name": None}
        except NotFoundError:
            raise web.HTTPFound(link("incidents", group=subject.removeprefix(GROUP_PREFIX))) from None

    async def _list(self, query: FleetQuery, incident: str | None = None) -> Context:
        query.limit = min(query.limit, 200)

        def look(engine: Engine) -> Context:
            slots = members_of(engine, incident) if incident else fleet.select(engine, query.group, query.search)
            view: Fleet = fleet.overview(self._daemon, engine, slots, 0, 0, 0)
            if incident:
                view.group_events = [fleet.shared_summary(engine, s) for s in engine.shared if shared_id(s) == incident]
            chosen = fleet.in_state(engine, slots, query.state)
            shown = fleet.worst(chosen, fleet.severity(engine), query.limit, query.offset)
            view.hosts = fleet.host_views(self._daemon, engine, shown)
            sparks = {host.host: charts.spark(engine, self.history, host.host, view.time) for host in view.hosts}
            return {"fleet": view, "sparks": sparks, "query": query, "matched": len(chosen), "incident": incident}

        return await self._daemon.call(look)

    async def _host(self, request: web.Request) -> Context:
        query, now = read_query(request, HostPageQuery), self._daemon.now()
        since = now - query.hours * HOUR
        detail, past = await self._daemon.call(
            lambda engine: (
                detail := self._api.detail(engine, query.name),
                charts.host_history(engine, self.history, detail, since),
            )
        )
        incidents = await self._past_incidents(IncidentQuery(host=query.name, limit=_SHOWN))
        alerts = [(past.started, past.ended) for past in incidents or () if past.ended and past.ended > since]
        alerts += [(detail.host.since, now)] if detail.host.anomalous else []
        figures = await asyncio.to_thread(charts.host_figures, detail, past, alerts, since, now)
        return {"detail": detail, "figures": figures, "incidents": incidents, "hours": query.hours}

    async def _incidents(self, request: web.Request) -> Context:
        query = read_query(request, IncidentQuery)
        query.limit = min(query.limit, 200)
        return {"query": query, "incidents": await self._past_incidents(query)}

    async def _past_incidents(self, query: IncidentQuery) -> list[Incident] | None:
        """None while the database cannot be read: the rest of a page does not need it."""
        try:
            return await self._api.incidents(query)
        except StorageError:
            return None


async def _runbook(request: web.Request) -> web.Response:
    return html_response(
        await asyncio.to_thread((assets.FOLDER / "runbook.html").read_text, "utf-8"), 200, RUNBOOK_POLICY
    )
