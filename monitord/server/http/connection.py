"""Every connection, with its deadlines, and a short cut for the one request that agents send all day.

aiohttp costs several times what a sample does. So a plain, permitted POST of samples is answered here. At the first
request of any other kind the connection passes to aiohttp for good, which serves the same route and all refusals.
"""

import asyncio
import math
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import cast

import httptools
import msgspec

from monitord.config.root import Config
from monitord.durations import MINUTE
from monitord.server.http.access import Authoriser, Grant
from monitord.server.http.pacing import Pacer
from monitord.sources.push.decoding import MAX_BODY
from monitord.sources.push.ingest import Ingest
from monitord.sources.refusals import Refusal
from monitord.wire import SAMPLES_PATH

MAX_HEAD = 16 * 1024
MAX_UNFINISHED = 128 * 1024**2  # bytes of bodies still on their way, over all connections

_UNHURRIED = 0.5  # seconds between a connection's requests, from which its client is not waiting for answers
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,9})(?=\r\n|\Z)", re.IGNORECASE)
_NOT_PLAIN = frozenset({"transfer-encoding", "content-encoding", "expect", "upgrade"})
_ACCEPTED = b"HTTP/1.1 204 No Content\r\n\r\n"
_ACCEPTED_AND_CLOSING = b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"


class Connections:
    """What connections share."""

    def __init__(self, ingest: Ingest, fallback: Callable[[], asyncio.Protocol], most: int) -> None:
        self.ingest, self.fallback = ingest, fallback
        self.open: set[Connection] = set()
        self.unproven: dict[Connection, None] = {}  # those with no request admitted yet, oldest first
        self.most, self.most_kept = most, most * 7 // 8  # past that, each request closes its connection
        self.unfinished = 0
        self.pacer = Pacer()

    def configure(self, config: Config, authoriser: Authoriser) -> None:
        self.authoriser = authoriser
        self.paths = {SAMPLES_PATH.encode(), (config.server.path_prefix + SAMPLES_PATH).encode()}
        self.request_time = float(config.server.limits.request_time)
        self.idle_time = max(10 * MINUTE, 3 * config.interval)

    def sweep(self) -> None:
        now = time.monotonic()
        for connection in [connection for connection in self.open if connection.deadline < now]:
            connection.expire()

    def reserve(self, size: int) -> None:
        if size > 0 and self.unfinished + size > MAX_UNFINISHED:
            raise Refusal("overload", "too many large requests are on their way", math.ceil(self.request_time))
        self.unfinished += size


class Connection(asyncio.Protocol):
    def __init__(self, pool: Connections) -> None:
        self._pool, self._heard_at = pool, time.monotonic()
        self.deadline = self._heard_at + pool.request_time
        self._inner: asyncio.Protocol | None = None
        self._buffer = bytearray()
        self._reserved = 0
        self._idle = False
        # An agent's requests differ only in their length, so the verdict on the rest of the head is kept.
        self._known: tuple[bytes, bytes, Authoriser] | None = None
        self._grant, self._keep_alive = Grant(), True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        pool, self._transport = self._pool, cast(asyncio.Transport, transport)
        pool.open.add(self)
        pool.unproven[self] = None
        if len(pool.open) > pool.most:
            next(iter(pool.unproven)).end(Refusal("overload", "too many connections are open", 10))

    def data_received(self, data: bytes) -> None:
        pool, now = self._pool, time.monotonic()
        if self._inner or now - self._heard_at < _UNHURRIED:
            pool.pacer.hurry(now)
        else:
            pool.pacer.relax(len(pool.open))
        self._heard_at = now
        if self._idle:
            self._idle, self.deadline = False, now + pool.request_time
        if self._inner:
            self._inner.data_received(data)
            return
        if self._buffer:
            self._buffer += data
        pending, start = self._buffer or data, 0
        while start < len(pending) and (end := self._serve(pending, start)) > start:
            start = end
        if start == len(pending) and not self._buffer:
            return
        if self._inner or self._transport.is_closing():
            self._hold(b"")
        else:
            self._hold(bytearray(pending[start:]) if start or not self._buffer else self._buffer)

    def admitted(self) -> None:
        self._pool.unproven.pop(self, None)

    def rest(self) -> None:
        """Between requests."""
        self._idle, self.deadline = True, time.monotonic() + self._pool.idle_time

    def expire(self) -> None:
        refusal = Refusal("timeout", f"the request did not arrive within {self._pool.request_time:g}s")
        if self._buffer.startswith(b"POST "):
            self._pool.ingest.count(refusal)
        self.end(refusal if self._buffer else None)

    def end(self, refusal: Refusal | None = None) -> None:
        if refusal and not self._inner and not self._transport.is_closing():
            self._transport.write(_answer(refusal, keep_alive=False))
        self._transport.abort()
        self._forget()

    def connection_lost(self, error: Exception | None) -> None:
        self._forget()
        if self._inner:
            self._inner.connection_lost(error)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received() if self._inner else None

    def pause_writing(self) -> None:
        if self._inner:
            self._inner.pause_writing()
        else:
            self._transport.abort()  # it has left thousands of answers unread

    def resume_writing(self) -> None:
        if self._inner:
            self._inner.resume_writing()

    def _serve(self, data: bytes | bytearray, start: int) -> int:
        """Answers the request at `start` if it is whole and plain, and returns where the next one starts."""
        pool, now = self._pool, time.time()
        split = data.find(b"\r\n\r\n", start, start + MAX_HEAD)
        if split < 0:
            if len(data) - start >= MAX_HEAD or not b"POST ".startswith(data[start : start + 5]):
                self._hand_over(data[start:])
            return start
        length = _LENGTH.search(data, start, split)
        if not length or (size := int(length[1])) > MAX_BODY:
            self._hand_over(data[start:])
            return start
        head = (data[start : length.start(1)], data[length.end() : split], pool.authoriser)
        if head != self._known or now >= self._grant.expires:
            if not self._admit(bytes(data[start : split + 4]), now):
                self._hand_over(data[start:])
                return start
            self._known = bytes(head[0]), bytes(head[1]), pool.authoriser
        if (end := split + 4 + size) > len(data):
            return start
        keep_alive = self._keep_alive and len(pool.open) - len(pool.unproven) <= pool.most_kept
        try:
            pool.ingest.accept(data[split + 4 : end], self._grant.host, now)
            self._transport.write(_ACCEPTED if keep_alive else _ACCEPTED_AND_CLOSING)
        except Refusal as refusal:
            self._transport.write(_answer(refusal, keep_alive))
        if not keep_alive or self._transport.is_closing():
            self._transport.close()
            return len(data)
        self._idle = end == len(data)
        self.deadline = self._heard_at + (pool.idle_time if self._idle else pool.request_time)
        return end

    def _admit(self, text: bytes, now: float) -> bool:
        head = _Head()
        try:
            head.parse(text)
            if not head.plain or head.url not in self._pool.paths:
                return False
            self._grant = self._pool.authoriser.authorise("POST", head.version, head.headers, "write", now)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, Refusal):
            return False
        self._keep_alive = head.keep_alive
        self.admitted()
        return True

    def _hand_over(self, data: bytes | bytearray) -> None:
        self._inner = self._pool.fallback()
        self._inner.connection_made(self._transport)
        self._inner.data_received(bytes(data))

    def _hold(self, data: bytes | bytearray) -> None:
        """Keeps an unfinished request. Its first part is free, so that large ones cannot crowd out agents."""
        size = max(len(data) - MAX_HEAD, 0)
        try:
            self._pool.reserve(size - self._reserved)
        except Refusal as refusal:
            self._pool.ingest.count(refusal)
            self.end(refusal)
        else:
            self._buffer, self._reserved = data if isinstance(data, bytearray) else bytearray(data), size

    def _forget(self) -> None:
        self._hold(b"")
        self._pool.open.discard(self)
        self._pool.unproven.pop(self, None)


class _Head:
    def __init__(self) -> None:
        self.url, self.version = b"", ""
        self.headers: dict[str, str] = {}
        self.plain = self.keep_alive = False

    def parse(self, text: bytes) -> None:
        self._parser = httptools.HttpRequestParser(self)
        try:
            self._parser.feed_data(text)
        finally:
            del self._parser  # they refer to each other

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.setdefault(name.decode("latin-1").lower(), value.decode("latin-1").strip())

    def on_headers_complete(self) -> None:
        self.version = self._parser.get_http_version()
        self.keep_alive = self.version == "1.1" and self._parser.should_keep_alive()
        self.plain = self._parser.get_method() == b"POST" and _NOT_PLAIN.isdisjoint(self.headers)


def _answer(refusal: Refusal, keep_alive: bool) -> bytes:
    body = msgspec.json.encode({"error": str(refusal)})
    headers = {"Content-Type": "application/json", "Content-Length": len(body), **refusal.headers}
    lines = [f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()] + ([] if keep_alive else ["Connection: close"])
    return "\r\n".join([*lines, "", ""]).encode() + body
