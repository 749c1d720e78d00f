"""The listening socket and the routes: rights, errors and TLS are handled here, once for all."""

import asyncio
import contextlib
import html
import logging
import math
import ssl
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, cast

from aiohttp import HttpVersion10, web

from monitord.config.root import Config
from monitord.durations import DAY, MINUTE
from monitord.errors import UserError
from monitord.server.http.access import Authoriser, Grant
from monitord.server.http.deadlines import ClientConnection, Pool
from monitord.server.http.tokens import Right
from monitord.sources.push.decoding import MAX_BODY
from monitord.sources.push.ingest import Ingest
from monitord.sources.refusals import Refusal
from monitord.wire import ACTIVITY_HEADER, SAMPLES_PATH

Answer = Awaitable[web.StreamResponse]
Handler = Callable[[web.Request], Answer]

_MOST_UNFINISHED = 128 * 1024**2  # bytes of bodies still on their way, over all connections
_SMALL_BODY = 64 * 1024  # passes whatever large ones hold, so that they cannot crowd out agents
_SAFE_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_SIGN_IN = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><title>Sign in · monitord</title><h1>Sign in to monitord</h1>
<p>It says: {}.<p><a href="">Sign in</a> with a token as the password, and no user name.
"""
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"

# aiohttp logs a malformed request with its text, which may hold a token. Errors of handlers are logged below.
_protocol_log = logging.getLogger(f"{__name__}.protocol")
_protocol_log.disabled = True
log = logging.getLogger(__name__)


class Route(NamedTuple):
    """The listener checks the right, and refuses other sites' pages. A `UserError` from the handler becomes a 400."""

    method: str  # only GET routes may be followed from another site's link, so they must change nothing
    path: str  # in aiohttp's syntax
    handler: Handler
    right: Right


class Security(NamedTuple):
    authoriser: Authoriser
    tls: ssl.SSLContext | None


class Listener:
    def __init__(self, ingest: Ingest, config: Config, security: Security) -> None:
        self._ingest, self._pool = ingest, Pool()
        self._unfinished = 0
        self.configure(config, security)

    def configure(self, config: Config, security: Security) -> None:
        self._config, self._security = config, security
        self._request_time = float(config.server.limits.request_time)
        self._idle_time = max(10 * MINUTE, 3 * config.interval)

    async def start(self, routes: Iterable[Route], probes: dict[str, Callable[[], bool]]) -> int:
        """Returns the port. `probes` are open to all, since load balancers have no token, and say only yes or no."""
        app = web.Application(client_max_size=1024**2)
        app.on_response_prepare.append(_add_safe_headers)
        table: list[tuple[str, str, Handler]] = [("POST", SAMPLES_PATH, self._take_samples)]
        table += [(route.method, route.path, partial(self._guard, route)) for route in routes]
        table += [("GET", path, partial(_probe, check)) for path, check in probes.items()]
        for prefix in dict.fromkeys(("", self._config.server.path_prefix)):
            for method, path, handler in table:
                app.add_routes([web.route(method, prefix + path, partial(self._answer, handler))])
            if prefix:
                app.router.add_get(prefix, partial(_redirect, prefix + "/"))
        self._runner = web.AppRunner(app, shutdown_timeout=1)
        await self._runner.setup()
        server = cast(web.Server, self._runner.server)
        server.request_handler = partial(self._dispatch, server.request_handler)
        port = await self._listen()
        self._sweep()
        return port

    async def stop(self) -> None:
        self._sweeper.cancel()
        self._server.close()
        await self._runner.cleanup()

    def allows(self, request: web.Request, right: Right) -> bool:
        with contextlib.suppress(Refusal):
            self._authorise(request, right)
            return True
        return False

    async def _listen(self) -> int:
        host, port = self._config.server.address
        if tls := self._security.tls:
            tls.sni_callback = self._use_latest_certificate
        try:
            self._server = await asyncio.get_running_loop().create_server(
                self._new_connection,
                host or None,
                port,
                backlog=4096,
                ssl=tls,
                ssl_handshake_timeout=min(self._request_time, 10) if tls else None,
            )
        except OSError as error:
            raise UserError(f"cannot listen on {self._config.server.listen}: {error.strerror}; see --listen") from None
        return int(self._server.sockets[0].getsockname()[1])

    def _sweep(self) -> None:
        """One timer for all deadlines: one for each connection would wake the loop nearly as often as requests do."""
        self._pool.drop_overdue()
        self._sweeper = asyncio.get_running_loop().call_later(self._request_time / 10, self._sweep)

    def _use_latest_certificate(self, client: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        client.context = self._security.tls or client.context

    def _new_connection(self) -> ClientConnection:
        assert self._runner.server
        return ClientConnection(
            self._runner.server,
            self._pool,
            self._request_time,
            access_log=None,
            logger=_protocol_log,
            auto_decompress=False,
            keepalive_timeout=DAY,  # it would not end a client that has stopped reading, as the deadline does
        )

    def _authorise(self, request: web.Request, right: Right) -> Grant:
        version = "1.0" if request.version == HttpVersion10 else "1.1"
        grant = self._security.authoriser.authorise(request.method, version, request.headers, right, time.time())
        connection_of(request).note_authorised()
        return grant

    def _dispatch(self, route: Callable[[Any], Answer], request: Any) -> Answer:
        """Nearly every request is an agent's, and the router and its hooks would add a fifth to the cost of each."""
        if request.raw_path == SAMPLES_PATH and request.method == "POST" and "Expect" not in request.headers:
            return self._answer(self._take_samples, request)
        return route(request)

    async def _answer(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        # Time to work and to be read. A body that stalls is refused sooner, with a reason.
        connection_of(request).drop_after(2 * self._request_time)
        try:
            response = await handler(request)
        except Refusal as refusal:
            response = web.json_response({"error": str(refusal)}, status=refusal.status, headers=refusal.headers)
            if refusal.status == 401 and "text/html" in request.headers.get("Accept", ""):
                response.content_type, response.text = "text/html", _SIGN_IN.format(html.escape(str(refusal)))
        except UserError as error:
            response = web.json_response({"error": str(error)}, status=400)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception:
            log.exception("%s %r failed", request.method, request.path)
            response = web.json_response({"error": "internal error; see the daemon's log"}, status=500)
        if response.status >= 400:  # those to agents pass no hook
            await _add_safe_headers(request, response)
        if self._pool.is_crowded:
            response.force_close()
        if request.content.is_eof():
            await response.prepare(request)
            await response.write_eof()
            connection_of(request).drop_after(self._idle_time)
        return response

    async def _guard(self, route: Route, request: web.Request) -> web.StreamResponse:
        self._authorise(request, route.right)
        return await route.handler(request)

    async def _take_samples(self, request: web.Request) -> web.StreamResponse:
        try:
            security, grant = self._security, self._authorise(request, "write")
            body = await self._read_body(request)
            if self._security is not security:  # a reload may have revoked the token meanwhile
                grant = self._authorise(request, "write")
        except Refusal as refusal:
            self._ingest.count(refusal)
            raise
        asks = self._ingest.accept(body, grant.host, time.time())
        return web.Response(status=204, headers={ACTIVITY_HEADER: "1"} if asks else None)

    async def _read_body(self, request: web.Request) -> bytes | bytearray:
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise Refusal("compressed", "a compressed body is not accepted; send plain JSON")
        if request.content.is_eof() and (request.content_length or math.inf) <= _SMALL_BODY:  # it came with the head
            return request.content.read_nowait()
        body = bytearray()
        try:
            async with asyncio.timeout(self._request_time):
                while max(len(body), request.content_length or 0) <= MAX_BODY:
                    if not (chunk := await request.content.readany()):
                        return body
                    body += chunk
                    self._unfinished += len(chunk)
                    if self._unfinished > _MOST_UNFINISHED and len(body) > _SMALL_BODY:
                        wait = math.ceil(self._request_time)
                        raise Refusal("overload", "too many large requests are on their way", wait)
        except TimeoutError:
            raise Refusal("timeout", f"the body did not arrive within {self._request_time:g}s") from None
        except web.RequestPayloadError:
            raise Refusal("malformed", "the body's chunks are not valid HTTP") from None
        finally:
            self._unfinished -= len(body)
        raise Refusal("too_large", f"a body takes at most {MAX_BODY >> 20} MiB; send fewer samples at a time")


def connection_of(request: web.Request) -> ClientConnection:
    return cast(ClientConnection, request.protocol)


async def stream_metrics(request: web.Request, pieces: list[bytes]) -> web.StreamResponse:
    """Piece by piece, so that readers share one copy and samples get their turn in between."""
    response = web.StreamResponse(headers={"Content-Type": _EXPOSITION})
    response.content_length = sum(map(len, pieces))
    await response.prepare(request)
    batch: list[bytes] = []
    for piece in pieces if request.method != "HEAD" else ():
        batch.append(piece)
        if sum(map(len, batch)) >= 65_536:
            await response.write(b"".join(batch))
            await asyncio.sleep(0)
            batch.clear()
    await response.write_eof(b"".join(batch))
    return response


async def _probe(check: Callable[[], bool], request: web.Request) -> web.Response:
    return web.Response(text="OK\n") if check() else web.Response(text="the interval loop has stalled\n", status=503)


async def _redirect(location: str, request: web.Request) -> web.Response:
    return web.Response(status=302, headers={"Location": f"{location}?{request.rel_url.raw_query_string}".rstrip("?")})


async def _add_safe_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _SAFE_HEADERS.items():
        response.headers.setdefault(name, value)
