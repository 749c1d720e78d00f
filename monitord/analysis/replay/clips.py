"""Each host's features and their expected band around its alerts, gathered while a replay runs."""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.verdicts import Verdicts
from monitord.features import Feature

MOST_CLIPS = 100
_MARGIN = 60  # intervals shown before an alert, and half as many after it
_MOST_REMEMBERED_VALUES = 5_000_000  # a large group gets a shorter margin


class Stretch(NamedTuple):
    """One block, for one host; or, with a last axis of hosts, for a group."""

    features: Sequence[Feature]
    times: Floats  # [T]
    values: Floats  # [T, F]
    band: Floats  # [2, F], low and high


@dataclass
class Clip:
    host: int
    start: float
    end: float = math.inf
    severity: tuple[bool, float] = (False, 0.0)  # whether it turned critical, and its peak score
    stretches: list[Stretch] = field(default_factory=list)

    def series(self, name: str) -> Floats:
        """[4, T]: times, values, and the band's low and high edges."""
        parts = [
            np.stack(np.broadcast_arrays(stretch.times, stretch.values[:, index], *stretch.band[:, index]))
            for stretch in self.stretches
            for index, feature in enumerate(stretch.features)
            if feature.name == name
        ]
        return np.concatenate(parts, axis=1)


class Clips:
    """Keeps the most severe alerts' clips, so that memory does not grow with the span."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._interval = engine, engine.config.interval
        self._recent: dict[str, deque[tuple[Ints, Stretch]]] = defaultdict(deque)
        self._open: dict[int, list[Clip]] = {}
        self._closed: list[Clip] = []

    def most_severe(self) -> list[Clip]:
        clips = [*self._closed, *(clip for clips in self._open.values() for clip in clips)]
        return heapq.nlargest(MOST_CLIPS, clips, key=lambda clip: clip.severity)

    def watch(self, block: Verdicts, hosts: Ints) -> None:
        band = self._engine.groups[block.group].band(np.arange(len(hosts)))
        recent = self._recent[block.group]
        recent.append((hosts, Stretch(block.features, block.times, block.values, np.stack([band.low, band.high]))))
        margin = min(_MARGIN, max(4, _MOST_REMEMBERED_VALUES // block.values[0].size)) * self._interval
        while recent[0][1].times[-1] < block.times[0] - margin:
            recent.popleft()
        for column in np.flatnonzero(block.alert.any(axis=0) | np.isin(hosts, list(self._open))).tolist():
            host = int(hosts[column])
            clips = self._follow(block, column, host)
            for clip in clips:
                for members, stretch in [recent[-1]] if clip.stretches else recent:
                    _extend(clip, members, stretch, clip.start - margin, clip.end + margin / 2)
            self._closed += [clip for clip in clips if clip.end + margin / 2 <= block.times[-1]]
            if still_open := [clip for clip in clips if clip.end + margin / 2 > block.times[-1]]:
                self._open[host] = still_open
        if len(self._closed) > 2 * MOST_CLIPS:
            self._closed = heapq.nlargest(MOST_CLIPS, self._closed, key=lambda clip: clip.severity)

    def _follow(self, block: Verdicts, column: int, host: int) -> list[Clip]:
        """The host's unfinished clips, with those that its alerts in this block begin."""
        clips, alert = self._open.pop(host, []), block.alert[:, column]
        edges = [0, *(np.flatnonzero(np.diff(alert)) + 1).tolist(), len(alert)]
        for first, stop in pairwise(edges):
            running = bool(clips) and clips[-1].end == math.inf
            if alert[first]:
                if not running:
                    clips.append(Clip(host, float(block.times[first])))
                critical, peak = clips[-1].severity
                peak = float(np.fmax.reduce(block.score[first:stop, column], initial=peak))
                clips[-1].severity = (critical or bool(block.critical[first:stop, column].any()), peak)
            elif running:
                clips[-1].end = float(block.times[first])
        return clips


def _extend(clip: Clip, hosts: Ints, stretch: Stretch, start: float, end: float) -> None:
    wanted = (stretch.times >= start) & (stretch.times <= end)
    for column in np.flatnonzero(hosts == clip.host) if wanted.any() else ():
        values, band = stretch.values[wanted, :, column], stretch.band[..., column].copy()
        clip.stretches.append(Stretch(stretch.features, stretch.times[wanted], values, band))
