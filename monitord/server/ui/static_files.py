"""The files that pages load, all from this daemon."""

import asyncio
import gzip
import hashlib
import re
from functools import cache
from pathlib import Path

from aiohttp import web

from monitord.web import assets

_OWN = Path(__file__).parent / "static"
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _paths() -> dict[str, Path]:
    return {
        path.name: path for path in (*_OWN.iterdir(), assets.STYLESHEET, assets.CHART_SCRIPT, assets.plotly_script())
    }


@cache
def address(name: str) -> str:
    """It changes with the file, so a browser may keep the file for ever."""
    with _paths()[name].open("rb") as file:
        return f"static/{name}?v={hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"


@cache
def map_style_ids() -> list[str]:
    """Plotly adds an inline stylesheet for maps, which the pages' policy blocks, unless an element has its id."""
    return [found.decode() for found in re.findall(rb'ById\("([0-9a-f]{64})"\)', assets.plotly_script().read_bytes())]


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_paths()[name].read_bytes(), 4)


async def serve(request: web.Request) -> web.StreamResponse:
    name = request.match_info["name"]
    if name not in _paths():
        return web.Response(status=404, text="there is no such file\n")
    headers = {
        "Content-Type": f"{_TYPES[_paths()[name].suffix]}; charset=utf-8",
        "Cache-Control": "private, max-age=31536000, immutable",
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
    }
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return web.Response(body=await asyncio.to_thread(_paths()[name].read_bytes), headers=headers)
    return web.Response(body=await asyncio.to_thread(_compressed, name), headers=headers | {"Content-Encoding": "gzip"})
