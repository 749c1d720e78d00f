"""The charts of a host's page, and the small drawings of the lists."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.durations import MINUTE
from monitord.features import Feature
from monitord.server.ui.history import LOG_EPSILON, LOG_P, SCORE, ChartHistory, Points
from monitord.server.ui.views import Detail
from monitord.web.figures import Figure, Span, band_figure, dates, line, time_layout

SPARK_SPAN = 45 * MINUTE
SPARK_WIDTH, SPARK_HEIGHT = 140, 36
_MOST_PEERS = 100


class HostHistory(NamedTuple):
    """Copied out of the engine's thread. The series are those of `features`."""

    features: Sequence[Feature]
    samples: Points
    peers: Floats  # [T, features], the median of the host's present peers
    bands: Points
    last_seen: float


class Spark(NamedTuple):
    path: str
    threshold: float  # its height


def host_history(engine: Engine, history: ChartHistory, detail: Detail, since: float) -> HostHistory:
    series, slot = engine.series, engine.hosts.slots[detail.host.host]
    by_name = {series.names[series.name[own]]: own for own in series.of(slot).tolist()}
    ids = np.array([by_name[reading.name] for reading in detail.features], np.intp)
    samples = history.read_samples(engine, np.array([slot]), ids, since)
    theirs = np.concatenate([ids[:0], *map(series.of, _peer_slots(engine, detail).tolist())])
    values = history.read_samples(engine, ids[:0], theirs, since).series[:, 0]
    peers = np.full((len(samples.times), len(ids)), np.nan)
    for index, name in enumerate(series.name[ids].tolist()):
        same = values[:, series.name[theirs] == name]
        if (known := ~np.isnan(same).all(axis=1)).any():
            peers[known, index] = np.nanmedian(same[known], axis=1)
    features, bands = [series.feature(own) for own in ids.tolist()], history.read_bands(engine, slot, ids)
    return HostHistory(features, samples, peers, bands, float(engine.hosts.last_seen[slot]))


def _peer_slots(engine: Engine, detail: Detail) -> Ints:
    slots: Ints = np.array([engine.hosts.slots[peer.host] for peer in detail.peers.hosts], np.intp)
    if detail.peers.basis == "group":
        slots = engine.groups[detail.host.group].slots
    return slots[:: 1 + len(slots) // _MOST_PEERS]


def host_figures(detail: Detail, past: HostHistory, alerts: Sequence[Span], since: float, now: float) -> list[Figure]:
    """The score, log p(x) against log ε, and each feature. The last point is the latest sample."""
    host, readings = detail.host, detail.features
    times, levels, values, peers = past.samples.times, past.samples.hosts[..., 0], past.samples.series[:, 0], past.peers
    band_times, _, edges = past.bands
    if past.last_seen >= max(since, times[-1] if len(times) else since):
        times, band_times = np.append(times, past.last_seen), np.append(band_times, past.last_seen)
        levels = np.vstack([levels, [host.score, host.log_p, host.log_epsilon]])
        values = np.vstack([values, [reading.value for reading in readings]])
        peers = np.vstack([peers, [reading.peers for reading in readings]])
        edges = np.vstack([edges, [[[one.low for one in readings], [one.high for one in readings]]]])
    x = dates(times)
    figures = [_score_figure(x, levels[:, SCORE], alerts), _log_p_figure(x, levels, alerts)]
    for index, feature in enumerate(past.features):
        low, high = (np.interp(times, band_times, e) if len(e) else times * np.nan for e in edges[..., index].T)
        theirs = () if np.isnan(peers[:, index]).all() else peers[:, index]
        figures.append(band_figure(feature, times, values[:, index], low, high, peers=theirs, alerts=alerts))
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


def _log_p_figure(x: Sequence[str], levels: Floats, alerts: Sequence[Span]) -> Figure:
    threshold = line("log ε", x, levels[:, LOG_EPSILON].tolist(), "bad", width=1, dash="dash")
    data = [threshold, line("log p(x)", x, levels[:, LOG_P].tolist())]
    return {"data": data, "layout": time_layout(alerts, hoverformat=".4~r")}


def spark(engine: Engine, history: ChartHistory, name: str, now: float) -> Spark:
    """The recent score as an SVG path."""
    hosts, slot = engine.hosts, engine.hosts.slots[name]
    times, levels, _ = history.read_samples(engine, np.array([slot]), np.zeros(0, np.intp), now - SPARK_SPAN)
    times, scores = np.append(times, hosts.last_seen[slot]), np.append(levels[:, SCORE, 0], hosts.score[slot])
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
