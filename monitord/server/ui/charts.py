"""The charts of a host's page, and the small drawings of the lists."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitord.detect.arrays import Floats
from monitord.detect.engine import Engine
from monitord.durations import MINUTE
from monitord.features import Feature
from monitord.server.ui.history import FIRST_FEATURE, LOG_P, SCORE, History
from monitord.server.ui.ring import Series
from monitord.server.ui.views import Detail
from monitord.web.figures import Figure, Span, band_figure, dates, line, time_layout

SPARK_SPAN = 45 * MINUTE
SPARK_WIDTH, SPARK_HEIGHT = 140, 36


class Past(NamedTuple):
    """A host's history, copied out of the engine's thread."""

    features: Sequence[Feature]
    samples: Series
    bands: Series
    last_seen: float


class Spark(NamedTuple):
    path: str
    threshold: float  # its height


def past(engine: Engine, history: History, detail: Detail, since: float) -> Past:
    group, slot = detail.host.group, engine.hosts.slots[detail.host.host]
    names = [reading.name for reading in detail.features]
    features = [engine.groups[group].settings.feature(name) for name in names]
    series = history.samples(engine, slot, names, since), history.bands(engine, slot, names)
    return Past(features, *series, float(engine.hosts.last_seen[slot]))


def host_figures(detail: Detail, past: Past, alerts: Sequence[Span], since: float, now: float) -> list[Figure]:
    """The score, log p(x) and each feature. The last point is the latest sample, exactly."""
    host, readings, count = detail.host, detail.features, len(detail.features)
    times, values, peers = past.samples
    band_times, edges, _ = past.bands
    if past.last_seen >= max(since, times[-1] if len(times) else since):
        times = np.append(times, past.last_seen)
        values = np.vstack([values, [host.score, host.log_p, *(reading.value for reading in readings)]])
        peers = np.vstack([peers, [np.nan, np.nan, *(reading.peers for reading in readings)]])
        band_times = np.append(band_times, past.last_seen)
        edges = np.vstack([edges, [reading.low for reading in readings] + [reading.high for reading in readings]])
    band = [np.interp(times, band_times, edge) if len(band_times) else times * np.nan for edge in edges.T]
    x = dates(times)
    figures = [
        _score_figure(x, values[:, SCORE], alerts),
        {"data": [line("log p(x)", x, values[:, LOG_P].tolist())], "layout": time_layout(alerts, hoverformat=".4~r")},
    ]
    for index, feature in enumerate(past.features):
        own, theirs = values[:, FIRST_FEATURE + index], peers[:, FIRST_FEATURE + index]
        others = theirs if detail.similar else ()
        figures.append(band_figure(feature, times, own, band[index], band[count + index], peers=others, alerts=alerts))
    start = min(times[0] if len(times) else since, now - 6 * MINUTE)
    for figure in figures:
        figure["layout"]["xaxis"] |= {
            "range": dates([start, now + (now - start) / 100]),
            "nticks": 6,
            "tickformat": "%H:%M",
        }
        figure["layout"]["margin"] = {"l": 64, "r": 8, "t": 8, "b": 24}
    return figures


def _score_figure(x: Sequence[str], scores: Floats, alerts: Sequence[Span]) -> Figure:
    """Linear up to a few thresholds, so that the threshold can still be seen under a gross fault."""
    highest = float(np.fmax.reduce(scores, initial=1))
    axis: dict[str, Any] = {"range": [0, highest * 1.15]}
    if highest > 10:
        axis = {"type": "log", "dtick": 1, "range": [-1.5, math.log10(highest) + 0.2]}
    layout = time_layout(alerts, hoverformat=".3~r", **axis)
    threshold = {"color": "var(--bad)", "width": 1, "dash": "dash"}
    layout["shapes"].append({"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "line": threshold})
    return {"data": [line("score", x, scores.tolist())], "layout": layout}


def spark(engine: Engine, history: History, name: str, now: float) -> Spark:
    """The recent score as an SVG path."""
    hosts, slot = engine.hosts, engine.hosts.slots[name]
    times, values, _ = history.samples(engine, slot, (), now - SPARK_SPAN)
    times, scores = np.append(times, hosts.last_seen[slot]), np.append(values[:, SCORE], hosts.score[slot])
    heights = np.log1p(np.clip(scores, 0, 1e12))
    top = np.fmax.reduce(heights, initial=math.log1p(1.5))
    xs = SPARK_WIDTH - 2 - (now - times) / SPARK_SPAN * (SPARK_WIDTH - 4)
    ys = SPARK_HEIGHT - 2 - np.append(heights, math.log1p(1)) / top * (SPARK_HEIGHT - 4)
    path, drawing = "", False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=False):
        if known := x >= 0 and math.isfinite(y):
            path += f"L{x:.0f} {y:.1f}" if drawing else f"M{x:.0f} {y:.1f}h0"
        drawing = known
    return Spark(path, round(float(ys[-1]), 1))
