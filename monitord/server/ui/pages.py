"""The status pages: each gathers what it shows in one visit to the engine's thread."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated

import numpy as np
from aiohttp import web
from msgspec import Meta

from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.durations import HOUR
from monitord.errors import UserError
from monitord.features import BASIC_FEATURES
from monitord.server.extension import Route
from monitord.server.incidents.actions import NotFoundError
from monitord.server.incidents.curves import Curve
from monitord.server.incidents.queries import Incident
from monitord.server.storage.database import StorageError
from monitord.server.ui import charts, fleet
from monitord.server.ui.api import Api, FleetQuery, HostQuery, IncidentQuery, Name, status_of
from monitord.server.ui.history import SPAN, ChartHistory, Points
from monitord.server.ui.incident_pages import IncidentPages, relearnt_at
from monitord.server.ui.ordering import Orders
from monitord.server.ui.rendering import RUNBOOK_POLICY, Context, html_response, link, page_query, render, serve_static
from monitord.server.ui.views import Detail
from monitord.web import assets

_SHOWN = 20
_GROUPS_SHOWN = 24
_CELLS = 90
_WORST_OF_GROUP = 3
_NEAR_THRESHOLD = 0.7
_CHARTED = 18  # series on a host's page; a table has them all


class HostPageQuery(HostQuery):
    hours: Annotated[float, Meta(ge=0.1, le=SPAN / HOUR)] = 6
    series: Annotated[str, Meta(max_length=2000)] = ""  # one to chart first


class ListQuery(FleetQuery):
    order: Annotated[str, Meta(max_length=20)] = ""


class GroupPageQuery(ListQuery, kw_only=True):
    name: Name


class Pages:
    def __init__(self, api: Api) -> None:
        self.warming_up = True
        self.history = ChartHistory()
        self._api, self._daemon, self._orders = api, api.daemon, Orders()
        self._incidents = IncidentPages(api, lambda: self.history)

    def routes(self) -> list[Route]:
        pages = {
            "/": ("fleet.html", self._fleet),
            "/hosts": ("hosts.html", self._hosts),
            "/group": ("hosts.html", self._group),
            "/host": ("host.html", self._host),
            "/incident": ("incident.html", self._incidents.one),
            "/incidents": ("incidents.html", self._incidents.all),
        }
        return [
            *(self._route(path, *page) for path, page in pages.items()),
            Route("GET", "/runbook", _runbook, "read"),
            Route("GET", "/static/{name}", serve_static, "read"),
        ]

    def _route(self, path: str, template: str, gather: Callable[[web.Request], Awaitable[Context]]) -> Route:
        async def respond(request: web.Request) -> web.Response:
            config, now = self._daemon.config, self._daemon.now()
            scored_until, stalled = await self._daemon.call(
                lambda engine: (engine.closed_until, fleet.is_stalled(engine, now))
            )
            common = {
                "now": now,
                "scored_until": scored_until,
                "stalled": stalled and not self.warming_up,
                # A proxy may serve the first page without the prefix's last slash, which would misdirect its links.
                "base": config.server.path_prefix if path == "/" else "",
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
            except (UserError, NotFoundError, StorageError) as error:
                return await render("error.html", common | {"error": str(error)}, status_of(error))

        return Route("GET", path, respond, "read")

    async def _fleet(self, request: web.Request) -> Context:
        def look(engine: Engine) -> Context:
            hosts, severities = engine.hosts, fleet.severity(engine)
            view = fleet.overview(self._daemon, engine, fleet.select(engine), _GROUPS_SHOWN)
            apart = hosts.alert & ~hosts.folded  # a shared incident's card stands for its members
            silences, silent = fleet.silences(engine)
            flagged = fleet.host_views(self._daemon, engine, fleet.worst(np.flatnonzero(apart), severities, _SHOWN))
            return {
                "fleet": view,
                "flagged": flagged,
                "troubled": int((hosts.alert | (hosts.status == Status.SILENT)).sum()),
                "more_flagged": int(apart.sum()) - len(flagged),
                "silent": fleet.host_views(self._daemon, engine, fleet.worst(silent, hosts.last_heard, _SHOWN)),
                "silences": silences[:_SHOWN],
                "more_silent": max(len(silent) - _SHOWN, 0) + sum(one.count for one in silences[_SHOWN:]),
                "sparks": {host.host: charts.spark(engine, self.history, host.host, view.time) for host in flagged},
                "maps": {
                    group.group: self._map(engine, fleet.members(engine, group.group), severities)
                    for group in view.groups
                },
            }

        context = await self._daemon.call(look)
        ended = await self._incidents.rows(IncidentQuery(open=False, members=False, limit=5), by_end=True)
        return context | ended | {"windows": self._api.actions.windows(), "address": self._daemon.external_url}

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
        return await self._list(page_query(request, ListQuery)) | {"page": "hosts", "name": None}

    async def _group(self, request: web.Request) -> Context:
        query, now = page_query(request, GroupPageQuery), self._daemon.now()
        query.group = query.name
        context = await self._list(query) | {"page": "group", "name": query.name}
        windows = [window for window in self._api.actions.windows() if window.target.group == query.name]
        links = self._daemon.config.operations.links_for(None, query.name, {}, now, now)
        incidents = await self._incidents.rows(IncidentQuery(group=query.name, members=False, limit=10))
        return context | incidents | {"windows": windows, "links": links}

    async def _list(self, query: ListQuery) -> Context:
        query.limit = min(max(query.limit, 1), 200)

        def look(engine: Engine) -> Context:
            slots = fleet.select(engine, query.group, query.search)
            view, chosen = fleet.overview(self._daemon, engine, slots, 0), fleet.in_state(engine, slots, query.state)
            order = query.order if query.offset else ""
            shown = self._orders.page(engine, chosen, query.sort, order, query.offset, query.limit)
            view.hosts = fleet.host_views(self._daemon, engine, shown.slots)
            sparks = {host.host: charts.spark(engine, self.history, host.host, view.time) for host in view.hosts}
            return {"fleet": view, "sparks": sparks, "query": query, "matched": len(chosen), "shown": shown}

        return await self._daemon.call(look)

    async def _host(self, request: web.Request) -> Context:
        query, now = page_query(request, HostPageQuery), self._daemon.now()
        name, since = self._api.host_name(query.name), now - query.hours * HOUR
        context = await self._incidents.rows(IncidentQuery(host=name, limit=_SHOWN))
        incidents: list[Incident] = context["incidents"] or []

        def look(engine: Engine) -> tuple[Detail, Points, list[Curve]]:
            detail, slot = self._api.detail(engine, name), engine.hosts.slots[name]
            names = _charted(detail, query.series)
            curves = charts.read_curves(engine, self.history, slot, names, since, relearnt_at(incidents))
            return detail, charts.read_levels(engine, self.history, slot, since), curves

        try:
            detail, levels, curves = await self._daemon.call(look)
        except NotFoundError:
            if incidents:  # it has been forgotten
                raise web.HTTPFound(link("incidents", host=name)) from None
            raise
        alerts = [(past.started, past.ended) for past in incidents if past.ended and past.ended > since]
        alerts += [(detail.host.since, now)] if detail.host.anomalous else []

        def draw() -> Context:
            figures = {curve.name: charts.curve_figure(curve, alerts, since, now) for curve in curves}
            return {"levels": charts.level_figures(levels, alerts, since, now), "figures": figures}

        return context | await asyncio.to_thread(draw) | {"detail": detail, "query": query}


def _charted(detail: Detail, chosen: str) -> list[str]:
    """After the chosen and the leading ones the order is fixed, so that charts stay in place at a refresh."""
    names = [one.name for one in detail.features]
    ranked = dict.fromkeys([chosen, *names[: len(detail.host.reasons)], *BASIC_FEATURES, *sorted(names)])
    return [name for name in ranked if name in names][:_CHARTED]


async def _runbook(request: web.Request) -> web.Response:
    return html_response(
        await asyncio.to_thread((assets.FOLDER / "runbook.html").read_text, "utf-8"), 200, RUNBOOK_POLICY
    )
