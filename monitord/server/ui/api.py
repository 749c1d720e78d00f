"""The JSON API."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from monitord.config.maintenance import LONGEST_WINDOW
from monitord.detect.engine import Engine
from monitord.durations import format_duration, parse_duration
from monitord.errors import UserError
from monitord.server.extension import Right, Route, Runtime
from monitord.server.incidents import queries
from monitord.server.incidents.actions import Action, Actions, NotFoundError
from monitord.server.incidents.queries import Incident
from monitord.server.incidents.records import Records
from monitord.server.storage.database import StorageError, Verdict
from monitord.server.ui import fleet, host
from monitord.server.ui.ordering import Sort, in_order
from monitord.server.ui.views import Detail, Fleet
from monitord.sources.maintenance.windows import Target
from monitord.units import GROUP_PREFIX

T = TypeVar("T")
Name = Annotated[str, Meta(min_length=1, max_length=300)]
IncidentId = Annotated[str, Meta(min_length=1, max_length=400)]
Text = Annotated[str, Meta(max_length=1000)]
Limit = Annotated[int, Meta(ge=0, le=10_000)]
Offset = Annotated[int, Meta(ge=0, le=10_000_000)]
Time = Annotated[float, Meta(ge=0, le=1e11)]

_LARGEST_BODY = 16_384
_NAMES_SHOWN = 20


class Form(Struct, forbid_unknown_fields=True):
    """Unknown keys are refused, since a misspelt filter would make an action apply to more hosts."""


class FleetQuery(Form):
    group: Name | None = None
    search: Annotated[str, Meta(max_length=300)] = ""
    state: Literal["critical", "anomalous", "silent", "learning", "maintenance", "settling", "normal"] | None = None
    sort: Sort = "worst"
    limit: Limit = 50
    offset: Offset = 0


class HostQuery(Form):
    name: Name


class IncidentQuery(Form):
    host: Name | None = None
    group: Name | None = None
    open: bool | None = None
    shared: bool | None = None
    members: bool = True
    part_of: IncidentId | None = None
    since: Time | None = None
    until: Time | None = None
    limit: Limit = 50
    offset: Offset = 0


class TargetForm(Form):
    host: Name | None = None
    pattern: Name | None = None
    group: Name | None = None


class AcceptForm(TargetForm):
    incident: IncidentId | None = None


class MaintenanceForm(TargetForm, kw_only=True):
    duration: Name | float
    start: Time = 0
    reason: Text = ""


class RenameForm(Form):
    host: Name
    to: Name


class VerdictForm(Form):
    incident: IncidentId
    verdict: Verdict | None
    note: Text | None = None
    accept: bool = False


class Api:
    def __init__(self, daemon: Runtime, actions: Actions, records: Records) -> None:
        self.daemon, self.actions, self.records = daemon, actions, records

    def routes(self) -> list[Route]:
        reads = {"status": self._status, "host": self._host, "incidents": self._incidents, "maintenance": self._windows}
        writes = {
            "accept": self._accept,
            "forget": self._forget,
            "maintenance": self._maintenance,
            "maintenance/end": self._end_maintenance,
            "rename": self._rename,
            "verdict": self._verdict,
        }
        return [
            *(_route("GET", path, handler, "read") for path, handler in reads.items()),
            *(_route("POST", path, handler, "admin") for path, handler in writes.items()),
        ]

    def host_name(self, name: str) -> str:
        try:
            return self.daemon.config.hosts.normalise(name)
        except ValueError as error:
            raise UserError(str(error)) from None

    def detail(self, engine: Engine, name: str) -> Detail:
        return host.detail(self.daemon, engine, self.host_name(name), self.actions.windows())

    async def incidents(self, query: IncidentQuery, by_end: bool = False) -> list[Incident]:
        filters: dict[str, Any] = msgspec.structs.asdict(query)
        filters |= {
            "host": query.host and self.host_name(query.host),
            "part_of": query.part_of and await self.incident(query.part_of),
        }
        find = partial(queries.find, is_open=filters.pop("open"), by_end=by_end, **filters)
        return await asyncio.to_thread(self.records.read, find)

    async def incident(self, identity: str) -> Incident:
        subject, at = queries.parse_id(identity)
        if not subject.startswith(GROUP_PREFIX):
            subject = self.host_name(subject)
        if incident := await asyncio.to_thread(self.records.read, partial(queries.named, subject=subject, at=at)):
            return incident
        raise NotFoundError(f"there is no incident {identity}")

    async def _status(self, request: web.Request) -> dict[str, Any]:
        query = read_query(request.query, FleetQuery)

        def look(engine: Engine) -> Fleet:
            slots = fleet.in_state(engine, fleet.select(engine, query.group, query.search), query.state)
            view = fleet.overview(self.daemon, engine, slots, most_groups=query.limit)
            shown = in_order(engine, slots, query.sort)[query.offset : query.offset + query.limit]
            view.hosts = fleet.host_views(self.daemon, engine, shown)
            return view

        return msgspec.structs.asdict(await self.daemon.call(look)) | {"problems": self.records.problems()}

    async def _host(self, request: web.Request) -> dict[str, Any]:
        name = read_query(request.query, HostQuery).name
        detail = await self.daemon.call(lambda engine: self.detail(engine, name))
        return {"time": self.daemon.now()} | msgspec.structs.asdict(detail)

    async def _incidents(self, request: web.Request) -> dict[str, Any]:
        query = read_query(request.query, IncidentQuery)
        return {"time": self.daemon.now(), "incidents": await self.incidents(query)}

    async def _windows(self, request: web.Request) -> dict[str, Any]:
        return {"time": self.daemon.now(), "maintenance": self.actions.windows()}

    async def _accept(self, request: web.Request) -> dict[str, Any]:
        form = await _read_body(request, AcceptForm)
        if form.incident and (form.host or form.pattern or form.group):
            raise UserError("name either a shared incident or hosts")
        target = Target(incident=form.incident) if form.incident else self._target(form)
        return _receipt(await self.actions.take("accept", target))

    async def _forget(self, request: web.Request) -> dict[str, Any]:
        return _receipt(await self.actions.take("forget", self._target(await _read_body(request, TargetForm))))

    async def _maintenance(self, request: web.Request) -> dict[str, Any]:
        form = await _read_body(request, MaintenanceForm)
        try:
            seconds = parse_duration(form.duration.strip()) if isinstance(form.duration, str) else form.duration
        except ValueError as error:
            raise UserError(str(error)) from None
        if not 1 <= seconds <= LONGEST_WINDOW:
            raise UserError(f"maintenance lasts from 1s to {format_duration(LONGEST_WINDOW)}")
        action = await self.actions.take(
            "maintenance", self._target(form), float(seconds), form.reason, start=form.start
        )
        return _receipt(action) | {"started": max(action.start, action.time), "until": action.until}

    async def _rename(self, request: web.Request) -> dict[str, Any]:
        form = await _read_body(request, RenameForm)
        if (old := self.host_name(form.host)) == (new := self.host_name(form.to)):
            raise UserError(f"both names mean {old}")
        return _receipt(await self.actions.take("rename", Target(old), to=new)) | {"to": new}

    async def _end_maintenance(self, request: web.Request) -> dict[str, Any]:
        return _receipt(await self.actions.take("end_maintenance", self._target(await _read_body(request, TargetForm))))

    async def _verdict(self, request: web.Request) -> Incident:
        form = await _read_body(request, VerdictForm)
        incident = await self.incident(form.incident)
        if form.accept and form.verdict != "false":
            raise UserError("only a false incident can be taken as normal")
        if form.accept and incident.outcome != "accepted":  # so that the request can be repeated
            if incident.ended is not None:
                raise UserError(f"{incident.id} has ended, so there is nothing to take as normal")
            await self.actions.take("accept", Target(incident.host) if incident.host else Target(incident=incident.id))
        judge = partial(self.records.judge, incident.subject, incident.started, form.verdict, form.note)
        return await asyncio.to_thread(judge) or incident

    def _target(self, form: TargetForm) -> Target:
        if not (form.host or form.pattern or form.group) or (form.host and form.pattern):
            raise UserError("name one host, or a pattern, a group or both")
        return Target(form.host and self.host_name(form.host), form.pattern and form.pattern.lower(), form.group)


def read_query(query: Mapping[str, str], kind: type[T]) -> T:
    try:
        return msgspec.convert({key: value for key, value in query.items() if value}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"bad query: {error}") from None


async def _read_body(request: web.Request, kind: type[T]) -> T:
    if not 0 < (request.content_length or 0) <= _LARGEST_BODY:
        raise UserError(f"send a JSON object of at most {_LARGEST_BODY} bytes, with a Content-Length")
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"bad request: {error}") from None


def status_of(error: Exception) -> int:
    return 404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StorageError) else 400


def _route(method: str, path: str, handler: Callable[[web.Request], Awaitable[object]], right: Right) -> Route:
    async def respond(request: web.Request) -> web.Response:
        try:
            status, body = 200, await handler(request)
        except (UserError, NotFoundError, StorageError) as error:
            status, body = status_of(error), {"error": str(error)}
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        return web.Response(
            status=status, body=msgspec.json.encode(body), content_type="application/json", headers=headers
        )

    return Route(method, f"/api/v1/{path}", respond, right)


def _receipt(action: Action) -> dict[str, Any]:
    return {
        "action": action.kind,
        "time": action.time,
        "target": action.target,
        "count": len(action.hosts),
        "hosts": action.hosts[:_NAMES_SHOWN],
    }
