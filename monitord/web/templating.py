"""The Jinja2 environment of every page and report."""

from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from monitord import __version__
from monitord.durations import format_duration
from monitord.units import count_of, format_time, format_value
from monitord.web.assets import CHART_SCRIPT, STYLESHEET, plotly_script
from monitord.web.figures import Figure

_ENCODER = msgspec.json.Encoder(enc_hook=lambda array: array.tolist())


def environment(*folders: Path) -> Environment:
    """Loads templates from `folders`, and escapes every value."""
    pages = Environment(
        loader=FileSystemLoader(folders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters: dict[str, Any] = {"value": format_value, "time": format_time, "duration": format_duration}
    pages.filters.update(filters, count_of=count_of)
    pages.globals.update(chart=chart, inline_assets=inline_assets, version=__version__)
    return pages


def chart(figure: Figure, label: str = "", size: str = "") -> Markup:
    """A box that charts.js draws `figure` in. Arrays may be numpy's, and NaN is a gap. `size`: "small" or "tall"."""
    # JSON has "<" only inside strings, so this escape changes no value and no text can end the element.
    data = Markup(_ENCODER.encode(figure).decode().replace("<", "\\u003c"))
    box = '<div class="chart {}" role="img" aria-label="{}"><script type="application/json">{}</script></div>'
    return Markup(box).format(size, label, data)


def inline_assets() -> Markup:
    """For the head of a file that must work offline."""
    style, plotly, charts = (path.read_text("utf-8") for path in (STYLESHEET, plotly_script(), CHART_SCRIPT))
    return Markup(f"<style>{style}</style>\n<script>{plotly}</script>\n<script>{charts}</script>")
