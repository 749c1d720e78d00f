"""The replay's report: a timeline of the fleet, and each alert's features against their expected band."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitord.analysis.replay.excerpts import Excerpt, Excerpts
from monitord.analysis.replay.run import Replay, Rows
from monitord.analysis.replay.summary import Alert, Summary
from monitord.analysis.report import render_report
from monitord.detect.arrays import Floats
from monitord.web.figures import Figure, band_figure, dates, plain, time_layout

_COLUMNS = 240
_TIMELINE_HOSTS = 40
_NAME_LENGTH = 32
_LISTED_ALERTS = 2000
_CHART_POINTS = 240
_CHARTS_PER_ALERT = 3
# A host's cell holds 0 for no score, 1 for normal, 2 for an alert and 3 for a critical one.
_NORMAL, _ALERT, _CRITICAL = "var(--band)", "#f2a93b", "var(--bad)"  # the pages' warning tone is too near red as a fill
_SHADES = [(0, _NORMAL), (0.5, _NORMAL), (0.5, _ALERT), (0.84, _ALERT), (0.84, _CRITICAL), (1, _CRITICAL)]


class Entry(NamedTuple):
    alert: Alert
    host: str
    feature: str
    charts: list[tuple[str, Figure]]


class Report:
    def __init__(self, replay: Replay, start: float, end: float) -> None:
        self._replay, self._excerpts = replay, Excerpts(replay.engine)
        replay.watch = self._excerpts.watch
        interval = replay.interval
        self._start = start // interval * interval
        self._width = math.ceil((end + interval - self._start) / _COLUMNS / interval) * interval
        self._cells = np.zeros((0, int((end - self._start) // self._width) + 1), np.int8)

    def add(self, rows: Rows) -> None:
        self._cells = np.pad(self._cells, ((0, len(self._replay.hosts) - len(self._cells)), (0, 0)))
        column = ((rows.times - self._start) // self._width).astype(np.intp).clip(0, self._cells.shape[1] - 1)
        state = (~np.isnan(rows.score) | rows.alert).astype(np.int8) + rows.alert + rows.critical
        np.maximum.at(self._cells, (rows.host, column), state)

    def render(self, title: str, summary: Summary, alerts: Sequence[Alert], hosts: Sequence[str]) -> str:
        features = list(self._replay.features)
        excerpts = {(excerpt.host, excerpt.start): excerpt for excerpt in self._excerpts.most_severe()}
        entries = [
            Entry(alert, hosts[alert.host], features[alert.feature], [])
            for alert in sorted(alerts, key=lambda alert: (alert.critical, alert.peak), reverse=True)[:_LISTED_ALERTS]
        ]
        for entry in entries:
            if excerpt := excerpts.get((entry.alert.host, entry.alert.start)):
                entry.charts.extend(_charts(excerpt, entry))
        return render_report(
            "replay",
            title,
            summary=summary,
            alerts=len(alerts),
            entries=entries,
            hosts=len(hosts),
            shown_hosts=min(len(hosts), _TIMELINE_HOSTS),
            column_width=self._width,
            counts=self._counts(hosts),
            timeline=self._timeline(hosts),
        )

    def _dates(self) -> list[str]:
        return dates(self._start + (np.arange(self._cells.shape[1]) + 0.5) * self._width)

    def _counts(self, hosts: Sequence[str]) -> Figure:
        bars = [
            {"type": "bar", "name": name, "x": self._dates(), "y": (self._cells == state).sum(axis=0)}
            | {"marker": {"color": color}}
            for name, state, color in (("critical", 3, _CRITICAL), ("alert", 2, _ALERT))
        ]
        highest = int((self._cells > 1).sum(axis=0).max())
        layout = time_layout(range=[0, max(highest, 1) * 1.05], dtick=max(1, highest // 4))
        return {
            "data": bars,
            "layout": self._aligned(layout, hosts) | {"barmode": "stack", "bargap": 0, "showlegend": True},
        }

    def _timeline(self, hosts: Sequence[str]) -> Figure:
        trouble = np.maximum(self._cells - 1, 0).sum(axis=1)
        shown = np.argsort(-trouble, kind="stable")[:_TIMELINE_HOSTS]
        cells, names = self._cells[shown], [plain(hosts[host]) for host in shown]
        heatmap = {
            "type": "heatmap",
            "x": self._dates(),
            "z": np.where(cells > 0, cells, np.nan),
            "zmin": 0,
            "zmax": 3,
            "ygap": 2,
            "colorscale": [list(shade) for shade in _SHADES],
            "showscale": False,
            "hoverongaps": False,
            "hovertemplate": "%{x}<extra></extra>",
        }
        short = [
            name if len(hosts[host]) <= _NAME_LENGTH else plain(hosts[host][: _NAME_LENGTH - 1]) + "…"
            for name, host in zip(names, shown, strict=True)
        ]
        layout = time_layout(
            tickvals=list(range(len(shown))), ticktext=short, autorange="reversed", showgrid=False, zeroline=False
        )
        return {"data": [heatmap], "layout": self._aligned(layout, hosts) | {"hovermode": "closest"}}

    def _aligned(self, layout: dict[str, Any], hosts: Sequence[str]) -> dict[str, Any]:
        """Both timelines get the same span and the same margins, so that a moment is at the same place in each."""
        layout["xaxis"] |= {"range": dates([self._start, self._start + self._cells.shape[1] * self._width])}
        layout["yaxis"] |= {"automargin": False}
        longest = min(max(map(len, hosts), default=0), _NAME_LENGTH)
        return layout | {"margin": {"l": 40 + 7 * longest, "r": 32}}


def _charts(excerpt: Excerpt, entry: Entry) -> list[tuple[str, Figure]]:
    """The leading feature, and the others that were outside their band for much of the alert."""
    alert = entry.alert
    features = {feature.name: feature for feature in excerpt.features.values()}
    series = {feature.name: excerpt.series(serial) for serial, feature in excerpt.features.items()}
    series = {name: points for name, points in series.items() if points.size}
    outside = {}
    for name, (times, values, low, high) in series.items():
        during = (times >= alert.start) & (times < alert.end)
        outside[name] = (
            2 if name == entry.feature else (during & ((values < low) | (values > high))).sum() / max(during.sum(), 1)
        )
    chosen = sorted((name for name in outside if outside[name] > 0.3), key=lambda name: -outside[name])
    return [
        (features[name].title, band_figure(features[name], *_thinned(series[name]), alerts=[(alert.start, alert.end)]))
        for name in chosen[:_CHARTS_PER_ALERT]
    ]


def _thinned(series: Floats) -> Floats:
    """Of each run of points, the one furthest from the middle of the band, so that spikes survive."""
    _, values, low, high = series
    distance = np.nan_to_num(np.abs(values - (low + high) / 2), nan=-1)
    runs = np.array_split(np.arange(len(values)), min(len(values), _CHART_POINTS))
    return series[:, [run[distance[run].argmax()] for run in runs]]
