"""Responses: pages from their templates, and the files that they load, all from this daemon.

Every page is one path segment deep and links relatively, so any prefix works.
"""

import asyncio
import gzip
import hashlib
import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode

from aiohttp import web

from monitord.server.ui.api import Form, read_query
from monitord.units import PEER_BASES, digits_apart, format_score
from monitord.web import assets

if TYPE_CHECKING:
    from jinja2 import Environment

Context = dict[str, Any]
Query = TypeVar("Query", bound=Form)

_STATIC = Path(__file__).parent / "static"
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Plotly adds its rules to an empty <style>, which this hash allows.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_LOCKED = "default-src 'none'; base-uri 'self'; frame-ancestors 'none'; form-action 'self'"
PAGE_POLICY = f"{_LOCKED}; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; connect-src 'self'"
RUNBOOK_POLICY = f"{_LOCKED}; style-src 'unsafe-inline'"  # a fixed text


def page_query(request: web.Request, kind: type[Query]) -> Query:
    """Chat programs and mail filters add parameters of their own to a link."""
    return read_query({key: value for key, value in request.query.items() if key in kind.__struct_fields__}, kind)


def html_response(text: str, status: int = 200, policy: str = PAGE_POLICY) -> web.Response:
    headers = {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    return web.Response(status=status, text=text, content_type="text/html", headers=headers)


async def render(template: str, context: Context, status: int = 200) -> web.Response:
    return html_response(await asyncio.to_thread(lambda: _templates().get_template(template).render(context)), status)


@cache
def _templates() -> "Environment":
    # Imported here so that a daemon whose pages nobody opens does not hold Jinja2.
    from monitord.web.templating import environment

    templates = environment(Path(__file__).parent / "templates")
    helpers = (assets.host_page, assets.group_page, assets.incident_page, digits_apart, format_score, link)
    templates.globals.update({helper.__name__: helper for helper in helpers}, static=_address, PEER_BASES=PEER_BASES)
    templates.tests["known"] = lambda number: number is not None and math.isfinite(number)
    return templates


def link(page: str, **query: object) -> str:
    """
    >>> link("hosts", search="web 1", state=None)
    'hosts?search=web+1'
    """
    return f"{page}?{urlencode({key: value for key, value in query.items() if value})}".rstrip("?")


@cache
def _paths() -> dict[str, Path]:
    return {
        path.name: path for path in (*_STATIC.iterdir(), assets.STYLESHEET, assets.CHART_SCRIPT, assets.plotly_script())
    }


@cache
def _address(name: str) -> str:
    """It changes with the file, so a browser may keep the file for ever."""
    with _paths()[name].open("rb") as file:
        return f"static/{name}?v={hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_paths()[name].read_bytes(), 4)


async def serve_static(request: web.Request) -> web.StreamResponse:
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
