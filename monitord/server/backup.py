"""Sends a copy of the state folder, as of one moment, as a tar file."""

import asyncio
import logging
import shutil
import tarfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import IO, cast

from aiohttp import web

from monitord.durations import MINUTE
from monitord.server.http.listener import connection_of
from monitord.server.storage.database import StorageError

log = logging.getLogger(__name__)

_PATIENCE = 10 * MINUTE  # for the copy to be made, and then for the client to take each piece
_PIECE = 256 * 1024


class Backup:
    def __init__(self, state_dir: Path, copy_state: Callable[[Path], Awaitable[None]]) -> None:
        # Beside the state, since a temporary folder elsewhere may be held in memory.
        self._copy, self._copy_state = state_dir / "backup.tmp", copy_state
        self._turn = asyncio.Lock()

    async def send(self, request: web.Request) -> web.StreamResponse:
        connection_of(request).drop_after(_PATIENCE)
        response = web.StreamResponse(headers={"Content-Type": "application/x-tar"})
        async with self._turn:
            try:
                await self._clear()  # what a crash has left
                await asyncio.to_thread(self._copy.mkdir, 0o700)
                await self._copy_state(self._copy)
                await response.prepare(request)
                await asyncio.to_thread(self._pack, _Download(request, response))
            except (OSError, StorageError) as error:
                log.error("a backup failed: %s", error)
                if not response.prepared:
                    return web.json_response({"error": f"cannot make a backup: {error}"}, status=503)
                connection_of(request).force_close()  # so that the client sees it cut short
                raise ConnectionError from None
            finally:
                await self._clear()
        return response

    def _pack(self, download: "_Download") -> None:
        file = cast(IO[bytes], download)
        with tarfile.open(fileobj=file, mode="w|", bufsize=_PIECE, dereference=True) as archive:
            for path in sorted(self._copy.iterdir()):
                archive.add(path, path.name)

    async def _clear(self) -> None:
        await asyncio.to_thread(shutil.rmtree, self._copy, ignore_errors=True)


class _Download:
    """A response as a file that another thread writes."""

    def __init__(self, request: web.Request, response: web.StreamResponse) -> None:
        self._request, self._response, self._loop = request, response, asyncio.get_running_loop()

    def write(self, piece: bytes) -> None:
        asyncio.run_coroutine_threadsafe(self._send(piece), self._loop).result()

    async def _send(self, piece: bytes) -> None:
        connection_of(self._request).drop_after(_PATIENCE)
        await self._response.write(piece)
