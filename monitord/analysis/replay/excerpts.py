"""Each host's series and their expected band around its alerts, gathered while a replay runs."""

import heapq
import math
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.views import Results
from monitord.features import Feature

_MOST_EXCERPTS = 100
_MARGIN = 60  # intervals shown before an alert, and half as many after it
_MOST_REMEMBERED_VALUES = 5_000_000  # a large fleet gets a shorter margin


class _Values(NamedTuple):
    times: Floats  # [T]
    serials: Ints  # [S], which name the series for good, unlike their ids
    values: Floats  # [T, S]
    band: Floats  # [2, S], low and high


@dataclass
class Excerpt:
    host: int
    start: float
    end: float = math.inf
    severity: tuple[bool, float] = (False, 0.0)  # whether it turned critical, and its peak score
    features: dict[int, Feature] = field(default_factory=dict)  # by the series' serial
    pieces: list[_Values] = field(default_factory=list)

    def series(self, serial: int) -> Floats:
        """[4, T]: times, values, and the band's low and high edges."""
        parts = [
            np.stack(np.broadcast_arrays(piece.times, piece.values[:, index], *piece.band[:, index]))
            for piece in self.pieces
            for index in np.flatnonzero(piece.serials == serial)
        ]
        return np.concatenate([np.empty((4, 0)), *parts], axis=1)

    def extend(self, source: _Values, margin: float) -> None:
        steps = (source.times >= self.start - margin) & (source.times <= self.end + margin / 2)
        if steps.any() and (own := np.isin(source.serials, list(self.features))).any():
            values = source.values[np.ix_(steps, own)]
            self.pieces.append(_Values(source.times[steps], source.serials[own], values, source.band[:, own]))


class Excerpts:
    """Keeps those of the most severe alerts, so that memory does not grow with the span."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._margin = engine, _MARGIN * engine.config.interval
        self._recent: deque[_Values] = deque()
        self._remembered = 0
        self._open: dict[int, list[Excerpt]] = {}
        self._closed: list[Excerpt] = []

    def most_severe(self) -> list[Excerpt]:
        return _most_severe([*self._closed, *(excerpt for excerpts in self._open.values() for excerpt in excerpts)])

    def watch(self, results: Results, hosts: Ints) -> None:
        """`hosts` has the replay's number for each of the results' slots."""
        series, margin = self._engine.series, self._margin
        self._remember(results)
        for column in np.flatnonzero(results.alert.any(axis=0) | np.isin(hosts, list(self._open))).tolist():
            host, ids = int(hosts[column]), series.of(int(results.slots[column]))
            for excerpt in self._follow(results, column, host):
                for serial, series_id in zip(series.serial[ids].tolist(), ids.tolist(), strict=True):
                    if serial not in excerpt.features:
                        excerpt.features[serial] = series.feature(series_id)
                for source in [self._recent[-1]] if excerpt.pieces else self._recent:
                    excerpt.extend(source, margin)
                finished = excerpt.end + margin / 2 <= results.times[-1]
                (self._closed if finished else self._open.setdefault(host, [])).append(excerpt)
        if len(self._closed) > 2 * _MOST_EXCERPTS:
            self._closed = _most_severe(self._closed)

    def _remember(self, results: Results) -> None:
        engine, recent = self._engine, self._recent
        # Other hosts' results may still go back to where the engine has closed.
        needed_from = min(results.times[0], engine.closed_until or -math.inf) - self._margin
        while recent and (recent[0].times[-1] < needed_from or self._remembered > _MOST_REMEMBERED_VALUES):
            self._remembered -= recent.popleft().values.size
        expected, serials = engine.expected(results.series), engine.series.serial[results.series]
        recent.append(
            _Values(results.times.copy(), serials, results.values.copy(), np.stack([expected.low, expected.high]))
        )
        self._remembered += results.values.size

    def _follow(self, results: Results, column: int, host: int) -> list[Excerpt]:
        """The host's unfinished excerpts, with those that its alerts in these results begin."""
        excerpts, alert = self._open.pop(host, []), results.alert[:, column]
        edges = [0, *(np.flatnonzero(np.diff(alert)) + 1).tolist(), len(alert)]
        for first, stop in pairwise(edges):
            running = bool(excerpts) and excerpts[-1].end == math.inf
            if alert[first]:
                if not running:
                    excerpts.append(Excerpt(host, float(results.times[first])))
                critical, peak = excerpts[-1].severity
                peak = float(np.fmax.reduce(results.score[first:stop, column], initial=peak))
                excerpts[-1].severity = (critical or bool(results.critical[first:stop, column].any()), peak)
            elif running:
                excerpts[-1].end = float(results.times[first])
        return excerpts


def _most_severe(excerpts: list[Excerpt]) -> list[Excerpt]:
    return heapq.nlargest(_MOST_EXCERPTS, excerpts, key=lambda excerpt: excerpt.severity)
