"""The charts of a host's page, and the small drawings of the lists."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.durations import DAY, MINUTE
from monitord.server.incidents.curves import Curve
from monitord.server.ui.history import LOG_EPSILON, LOG_P, SCORE, ChartHistory, Points
from monitord.web.figures import Figure, Span, band_figure, dates, line, time_layout

SPARK_SPAN = 45 * MINUTE
SPARK_WIDTH, SPARK_HEIGHT = 140, 36
_MOST_PEERS = 100
_NO_SERIES: Ints = np.zeros(0, np.intp)


class Spark(NamedTuple):
    path: str
    threshold: float  # its height


def read_levels(engine: Engine, history: ChartHistory, slot: int, since: float) -> Points:
    return history.read_samples(engine, slot, _NO_SERIES, since)


def read_curves(
    engine: Engine, history: ChartHistory, slot: int, names: Sequence[str], since: float, relearnt: Sequence[float] = ()
) -> list[Curve]:
    """Those of `names` that the host has. `relearnt` are the times at which it took on a new normal."""
    series = engine.series
    by_name = {series.names[series.name[own]]: own for own in series.of(slot).tolist()}
    ids = np.array([by_name[name] for name in names if name in by_name], np.intp)
    theirs = np.concatenate([_NO_SERIES, *map(series.of, _peer_slots(engine, slot).tolist())])
    theirs = theirs[np.isin(series.name[theirs], series.name[ids])]
    times, _, values = history.read_samples(engine, slot, np.concatenate([ids, theirs]), since)
    edges = _bands_at(times, history.read_bands(engine, slot, ids), engine, ids, relearnt)
    curves = []
    for index, own in enumerate(ids.tolist()):
        same = values[:, 0, len(ids) :][:, series.name[theirs] == series.name[own]]
        peers, known = np.full(len(times), np.nan), ~np.isnan(same).all(axis=1)
        if known.any():
            peers[known] = np.nanmedian(same[known], axis=1)
        feature, points = series.feature(own), np.stack([times, values[:, 0, index], *edges[..., index].T, peers])
        curves.append(Curve(feature.name, feature.title, feature.unit, points))
    return curves


def _peer_slots(engine: Engine, slot: int) -> Ints:
    peers = engine.peers(slot)
    slots: Ints = np.array([engine.hosts.slots[peer.host] for peer in peers.hosts], np.intp)
    if peers.basis == "group":
        slots = engine.groups[engine.hosts.groups[slot]].slots
    return np.setdiff1d(slots[:: 1 + len(slots) // _MOST_PEERS], [slot])


def _bands_at(times: Floats, bands: Points, engine: Engine, ids: Ints, relearnt: Sequence[float]) -> Floats:
    """[T, 2, ids]. A band holds until the next was taken, or until a new normal came. The last is the present one."""
    expected = engine.expected(ids)
    now = np.stack([expected.low, expected.high])[None]
    edges: Floats = np.concatenate([now * np.nan, bands.series, now])
    starts = np.append(bands.times, times[-1:])
    for time in relearnt:
        if (after := np.searchsorted(starts, time)) and after < len(starts):
            starts[after] = time
    places = np.searchsorted(starts, times + 0.01, "right")
    places[-1:] = len(edges) - 1
    return edges[places]


def curve_figure(curve: Curve, alerts: Sequence[Span], since: float, until: float) -> Figure:
    times, values, low, high, peers = curve.points[:, (curve.points[0] >= since) & (curve.points[0] <= until)]
    theirs = () if np.isnan(peers).all() else peers
    figure = band_figure(curve.feature, times, values, low, high, peers=theirs, alerts=alerts)
    return _spanning(figure, times, since, until)


def level_figures(levels: Points, alerts: Sequence[Span], since: float, until: float) -> list[Figure]:
    """The score, and log p(x) against log ε."""
    x = dates(levels.times)
    figures = _score_figure(x, levels.hosts[:, SCORE], alerts), _log_p_figure(x, levels.hosts, alerts)
    return [_spanning(figure, levels.times, since, until) for figure in figures]


def _spanning(figure: Figure, times: Floats, since: float, until: float) -> Figure:
    start = min(times[0] if len(times) else since, until - 6 * MINUTE)
    axis = {"range": dates([start, until + (until - start) / 100]), "nticks": 6}
    figure["layout"]["xaxis"] |= axis | {"tickformat": "%H:%M" if until - start < 3 * DAY else "%b %-d"}
    if DAY < until - start < 3 * DAY:
        figure["layout"]["xaxis"] |= {"tickformat": "%a %H:%M", "nticks": 4}
    figure["layout"]["margin"] = {"l": 64, "r": 8, "t": 8, "b": 24}
    return figure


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
    times, levels, _ = read_levels(engine, history, engine.hosts.slots[name], now - SPARK_SPAN)
    scores = levels[:, SCORE]
    heights = np.log1p(np.clip(scores, 0, 1e12))
    top = np.fmax.reduce(heights, initial=math.log1p(1.5))
    xs = SPARK_WIDTH - 2 - (now - times) / SPARK_SPAN * (SPARK_WIDTH - 4)
    ys = SPARK_HEIGHT - 2 - np.append(heights, math.log1p(1)) / top * (SPARK_HEIGHT - 4)
    path, drawing = "", False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=False):
        if known := x >= 0 and math.isfinite(y):
            path += f"H{x:.0f}V{y:.1f}" if drawing else f"M{x:.0f} {y:.1f}h0"
        drawing = known
    return Spark(path, round(float(ys[-1]), 1))
