"""From a template to a response. Every page is one path segment deep and links relatively, so any prefix works."""

import asyncio
import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from aiohttp import web

from monitord.server.ui import static_files
from monitord.units import digits_apart, format_score
from monitord.web import assets

if TYPE_CHECKING:
    from jinja2 import Environment

# Plotly adds its rules to an empty <style>, which this hash allows.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_LOCKED = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
PAGE_POLICY = f"{_LOCKED}; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; connect-src 'self'"
RUNBOOK_POLICY = f"{_LOCKED}; style-src 'unsafe-inline'"  # a fixed text


def html_response(text: str, status: int = 200, policy: str = PAGE_POLICY) -> web.Response:
    headers = {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    return web.Response(status=status, text=text, content_type="text/html", headers=headers)


async def render(template: str, context: dict[str, Any], status: int = 200) -> web.Response:
    return html_response(await asyncio.to_thread(lambda: _templates().get_template(template).render(context)), status)


@cache
def _templates() -> "Environment":
    # Imported here so that a daemon whose pages nobody opens does not hold Jinja2.
    from monitord.web.templating import environment

    templates = environment(Path(__file__).parent / "templates")
    helpers = (assets.host_page, assets.group_page, digits_apart, format_score, link, static_files.map_style_ids)
    templates.globals.update({helper.__name__: helper for helper in helpers}, static=static_files.address)
    templates.tests["known"] = lambda number: number is not None and math.isfinite(number)
    return templates


def link(page: str, **query: object) -> str:
    """
    >>> link("hosts", search="web 1", state=None)
    'hosts?search=web+1'
    """
    return f"{page}?{urlencode({key: value for key, value in query.items() if value})}".rstrip("?")
