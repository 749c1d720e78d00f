"""Plotly figures as plain data. A colour may be one of the stylesheet's, written "var(--name)"."""

import html
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from monitord.features import Feature
from monitord.units import display_scale

Figure = dict[str, Any]
Span = tuple[float, float]


def plain(text: str) -> str:
    """Plotly reads tags and `%{templates}` in every label, so users' text must pass through here.

    >>> plain("<b>%{x}")
    '&lt;b&gt;&#37;{x}'
    """
    return html.escape(text, quote=False).replace("%", "&#37;")


def dates(times: Iterable[float]) -> list[str]:
    """For a date axis, in UTC; plotly would shift plain numbers to the browser's zone."""
    return [datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S") for time in times]


def time_layout(alerts: Iterable[Span] = (), **yaxis: Any) -> dict[str, Any]:
    """A chart over time, with the spans of `alerts` shaded."""
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    return {
        "xaxis": {"type": "date", "hoverformat": "%Y-%m-%d %H:%M:%S UTC", "showgrid": False},
        "yaxis": yaxis,
        "hovermode": "x unified",
        "showlegend": False,
        "shapes": [shade | {"x0": x0, "x1": x1, "fillcolor": "var(--bad-wash)"} for x0, x1 in map(dates, alerts)],
    }


def line(name: str, x: Sequence[str], y: Sequence[float], color: str = "accent", **style: Any) -> dict[str, Any]:
    """A value holds until the next, since a slope would show a change before it came. One alone gets a dot."""
    known = [False, *map(math.isfinite, y), False]
    dots = [5 * (known[i + 1] and not known[i] and not known[i + 2]) for i in range(len(y))]
    stroke = {"color": f"var(--{color})", "width": 2, "shape": "hv", **style}
    trace = {"name": name, "x": x, "y": y, "mode": "lines", "line": stroke}
    marker = {"size": dots, "opacity": 1, "line": {"width": 0}}
    return trace | {"mode": "lines+markers", "marker": marker} if any(dots) else trace


def band_figure(
    feature: Feature,
    times: Iterable[float],
    values: Iterable[float],
    low: Iterable[float],
    high: Iterable[float],
    *,
    peers: Iterable[float] = (),
    alerts: Iterable[Span] = (),
) -> Figure:
    """A feature against its expected band and its peers' median, all in the feature's own unit."""
    series = [[float(number) for number in numbers] for numbers in (values, low, high, peers)]
    largest = max((abs(number) for numbers in series for number in numbers if math.isfinite(number)), default=0)
    size, suffix = display_scale(feature.unit, largest)
    own, lows, highs, theirs = ([float(f"{number / size:.7g}") for number in numbers] for numbers in series)
    x = dates(times)
    traces = [
        _band(x, lows, highs),
        line("expected up to", x, highs, "band", width=0),
        line("expected from", x, lows, "band", width=0),
        *([line("peers", x, theirs, "muted", width=1.5, dash="dot")] if theirs else []),
        line(plain(feature.title), x, own),
    ]
    return {"data": traces, "layout": time_layout(alerts, ticksuffix=suffix, hoverformat=".4~r", nticks=5)}


def _band(x: Sequence[str], lows: Sequence[float], highs: Sequence[float]) -> dict[str, Any]:
    """One closed shape for each unbroken stretch, since a fill between two lines would bridge the gaps."""
    stretches: list[list[int]] = [[]]
    for index, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if math.isfinite(low + high):
            stretches[-1].append(index)
        elif stretches[-1]:
            stretches.append([])
    outline: list[tuple[str | None, float | None]] = []
    for stretch in stretches:
        corners = [(x[min(i + after, stretch[-1])], i) for i in stretch for after in (0, 1)]
        outline += [*((at, lows[i]) for at, i in corners), *((at, highs[i]) for at, i in corners[::-1]), (None, None)]
    xs, ys = zip(*outline, strict=True)
    return {"x": xs, "y": ys, "mode": "none", "fill": "toself", "fillcolor": "var(--band)", "hoverinfo": "skip"}
