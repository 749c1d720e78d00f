"""Keeps clients that stall, or that never show a right, from using up the open files."""

import asyncio
import resource
import time
from itertools import chain
from typing import Any, cast

from aiohttp import web

_SPARE_FILES = 64  # for snapshots, the incident database and queries


class Pool:
    """The open connections. Each agent holds one, so the usual soft limit of 1,024 files is raised."""

    def __init__(self) -> None:
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.most = hard - _SPARE_FILES
        self.authorised: set[ClientConnection] = set()
        self.strangers: dict[ClientConnection, None] = {}  # those with no permitted request yet, oldest first

    @property
    def is_crowded(self) -> bool:
        """Whether to close connections after their request, so that there is always room for one more."""
        return len(self.authorised) > self.most * 7 // 8

    def drop_overdue(self) -> None:
        now = time.monotonic()
        for connection in [one for one in chain(self.strangers, self.authorised) if one.deadline <= now]:
            connection.drop()


class ClientConnection(web.RequestHandler):
    """aiohttp's handler of one connection, with a deadline and a place in the pool."""

    def __init__(self, server: web.Server, pool: Pool, request_time: float, **options: Any) -> None:
        super().__init__(server, loop=asyncio.get_running_loop(), **options)
        self._pool, self._request_time = pool, request_time

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        pool, self._abort = self._pool, cast(asyncio.Transport, transport).abort
        self.drop_after(self._request_time)
        pool.strangers[self] = None
        if len(pool.authorised) + len(pool.strangers) > pool.most:
            next(iter(pool.strangers)).drop()

    def connection_lost(self, exc: BaseException | None) -> None:
        self._leave()
        super().connection_lost(exc)

    def note_authorised(self) -> None:
        if self in self._pool.strangers:
            del self._pool.strangers[self]
            self._pool.authorised.add(self)

    def drop_after(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def drop(self) -> None:
        self._leave()
        self._abort()

    def _leave(self) -> None:
        self._pool.strangers.pop(self, None)
        self._pool.authorised.discard(self)
