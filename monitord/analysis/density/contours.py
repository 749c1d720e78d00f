"""The density of two features as a figure, with the boundary at ε."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from monitord.analysis.density.baseline import GroupBaseline, formula, sample
from monitord.analysis.report import rounded
from monitord.detect.arrays import Ints
from monitord.features import Feature
from monitord.sources.files.table import Table
from monitord.units import format_time
from monitord.web.figures import Figure, plain

_MOST_POINTS = 1500  # of each kind
_CONTOURS = (1, 2, 3)  # deviations
_MARKERS: dict[str, dict[str, Any]] = {
    "normal": {"color": "var(--muted)", "size": 4, "opacity": 0.45},
    "flagged": {"color": "var(--bad)", "size": 7},
    "caught": {"color": "var(--good)", "size": 8},
    "false alarm": {"color": "var(--warn)", "size": 8, "symbol": "diamond"},
    "missed": {"color": "var(--bad)", "size": 9, "symbol": "x"},
}


def contours(
    table: Table, group: GroupBaseline, pair: tuple[int, int], limit: float, points: Mapping[str, Ints]
) -> Figure:
    """The density of two features, with the boundary at the squared distance `limit` and rows of each kind."""
    density = group.density
    # Every contour is an ellipse, so the density's own distance along each ray gives it exactly.
    angles = np.linspace(0, 2 * math.pi, 721)
    rays = np.column_stack([np.cos(angles), np.sin(angles)]) * density.deviation(group.floor)[list(pair)]
    centre, probes = density.moments.mean[list(pair)], np.full((len(rays), len(group.features)), np.nan)
    probes[:, pair] = centre + rays
    rays /= np.sqrt(np.maximum(density.fit(probes, group.floor).distance, 1e-12))[:, None]

    def ellipse(name: str, radius: float, **style: Any) -> dict[str, Any]:
        x, y = (centre + radius * rays).T
        return {"name": name, "x": rounded(x), "y": rounded(y), "mode": "lines", "hoverinfo": "name", **style}

    wash = {"fill": "toself", "fillcolor": "var(--band)", "line": {"color": "var(--accent)", "width": 0.5}}
    traces = [ellipse("1, 2 and 3σ", radius, showlegend=radius == 1, **wash) for radius in _CONTOURS]
    for kind, rows in points.items():
        shown = sample(rows, _MOST_POINTS)
        x, y = group.modelled(shown)[:, pair].T
        name = f"{kind} ({len(rows):,})" if len(shown) == len(rows) else f"{kind} ({len(shown):,} of {len(rows):,})"
        text = [_label(table, row) for row in shown.tolist()]
        marks = {"mode": "markers", "marker": _MARKERS[kind], "hoverinfo": "text+x+y"}
        traces.append({"name": name, "x": rounded(x), "y": rounded(y), "text": text, **marks})
    if limit > 0:
        traces.append(ellipse("p(x) = ε", math.sqrt(limit), line={"color": "var(--bad)", "width": 1.5, "dash": "dash"}))
    axes = {key: _axis(group.features[index]) for key, index in zip(("xaxis", "yaxis"), pair, strict=True)}
    return {"data": traces, "layout": {"hovermode": "closest", "legend": {"traceorder": "normal"}, **axes}}


def leading_pair(group: GroupBaseline, rows: Ints) -> tuple[int, int] | None:
    """The two varying features that contribute most in `rows`."""
    weight = np.log1p(np.abs(group.fit(sample(rows, _MOST_POINTS)).parts)).sum(axis=0)
    varying = np.flatnonzero(group.density.deviation(np.zeros_like(group.floor)))
    best = sorted(varying[np.argsort(-weight[varying], kind="stable")[:2]].tolist())
    return (best[0], best[1]) if len(best) == 2 else None


def distance_at(group: GroupBaseline, log_epsilon: float) -> float:
    """The squared distance at which p(x) = ε, for a row that has every feature."""
    return 2 * float(group.density.fit(group.density.moments.mean[None], group.floor).peak[0] - log_epsilon)


def _axis(feature: Feature) -> dict[str, Any]:
    scale = "" if feature.transform == "none" else f", as {formula(feature)}"
    return {"title": {"text": plain(feature.name + scale)}, "zeroline": False}


def _label(table: Table, row: int) -> str:
    host = [table.hosts[table.host_index[row]]] * (len(table.hosts) > 1)
    time = [] if table.times is None else [format_time(table.times[row])]
    file, place = table.origin(row)
    return plain(", ".join([*filter(None, [file]), f"row {place}", *host, *time]))
