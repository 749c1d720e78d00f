"""Recent history for the charts: a list of steps of time, each with a number for every series of the fleet.

A step keeps, for each host, the one sample with the highest score. A mean would hide the spike that the operator came
to see, and this way the numbers of a point belong together. Steps are joined as they age, and a fleet with too many
series for `MOST_BYTES` gets longer ones.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.detect.arrays import Bools, Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.views import Results
from monitord.durations import HOUR, MINUTE

SPAN = 6 * HOUR
MOST_BYTES = 512 * 1024**2
SCORE, LOG_P, LOG_EPSILON = range(3)  # the rows of a sample's `hosts`
_RECENT, _RECENT_STEP, _OLD_STEP, _BAND_STEP = 30 * MINUTE, MINUTE, 5 * MINUTE, 30 * MINUTE
_SAMPLES = _RECENT / _RECENT_STEP + (SPAN - _RECENT) / _OLD_STEP + 2
_BANDS = SPAN / _BAND_STEP + 1


@dataclass(slots=True)
class Step:
    """NaN is unknown, and so is what lies beyond an array's end.

    A sample has the score, log p(x) and log ε of each host, and the value of each series.
    A band has the time at which it was taken for each host, and the low and high edge of each series.
    """

    start: float
    end: float
    hosts: Floats = field(repr=False)  # [rows, slots]
    series: Floats = field(repr=False)  # [rows, ids]


class Points(NamedTuple):
    """Oldest first."""

    times: Floats  # [T]
    hosts: Floats  # [T, rows, n]
    series: Floats  # [T, rows, m]


class ChartHistory:
    def __init__(self) -> None:
        self.samples: list[Step] = []
        self.bands: list[Step] = []
        self.serials: Ints = np.zeros(0, np.int64)  # by id: the series whose numbers the steps hold

    def add(self, engine: Engine, results: Results, now: float) -> None:
        if not len(recent := np.flatnonzero(results.times >= now - SPAN)):
            return
        slots, ids = results.slots, results.series
        self._claim(engine, ids)
        columns = np.zeros(engine.hosts.size, np.intp)
        columns[slots] = np.arange(len(slots))
        owners = columns[engine.series.slot[ids]]
        for index, time in zip(recent.tolist(), results.times[recent].tolist(), strict=True):
            step = _step_at(self.samples, time, _length(engine, _step_for(now - time)), engine, rows=(3, 1))
            levels = np.stack([results.score[index], results.log_p[index], results.log_epsilon[index]])
            worse = results.seen[index] & _is_worse(levels[SCORE], step.hosts[SCORE, slots])
            step.hosts[:, slots[worse]] = levels[:, worse].clip(-1e38, 1e38)
            theirs = np.flatnonzero(worse[owners])
            step.series[0, ids[theirs]] = results.values[index, theirs]
        band = _step_at(self.bands, time, _length(engine, _BAND_STEP), engine, rows=(1, 2))
        if (due := ~np.isnan(results.score[-1]) & np.isnan(band.hosts[0, slots])).any():
            expected = engine.expected(ids[due[owners]])
            band.hosts[0, slots[due]] = time - band.start
            band.series[:, ids[due[owners]]] = expected.low, expected.high

    def compact(self, engine: Engine, now: float) -> None:
        """Drops the steps that are too old, or ahead after a step of the clock, and joins those that have aged."""
        self.bands = [band for band in self.bands if band.end > now - SPAN and band.start <= now]
        self.bands = list({band.start // _length(engine, _BAND_STEP): band for band in self.bands}.values())
        kept: list[Step] = []
        for step in (step for step in self.samples if step.end > now - SPAN and step.start <= now):
            length = _length(engine, _step_for(now - step.end))
            if kept and kept[-1].start // length == (step.end - 1e-3) // length:
                _join(kept[-1], step, engine)
            else:
                kept.append(step)
        self.samples = kept

    def remove(self, slots: Sequence[int]) -> None:
        """Other hosts may get these slots."""
        for step in (*self.samples, *self.bands) if slots else ():
            step.hosts[:, [slot for slot in slots if slot < step.hosts.shape[1]]] = np.nan

    def read_samples(self, engine: Engine, slots: Ints, ids: Ints, since: float) -> Points:
        """A time in which nothing at all was scored has a NaN point."""
        steps: list[Step] = []
        for step in (step for step in self.samples if step.start >= since):
            if steps and step.start > steps[-1].end + 1e-3:
                steps.append(Step(steps[-1].end, step.start, np.empty((3, 0)), np.empty((1, 0))))
            steps.append(step)
        return self._read(engine, steps, slots, ids, rows=(3, 1))

    def read_bands(self, engine: Engine, slot: int, ids: Ints) -> Points:
        starts, offsets, edges = self._read(engine, self.bands, np.array([slot]), ids, rows=(1, 2))
        taken = ~np.isnan(offsets[:, 0, 0])
        return Points((starts + offsets[:, 0, 0])[taken], offsets[taken], edges[taken])

    def holds(self, engine: Engine, ids: Ints) -> Bools:
        """Whether the steps' numbers under these ids are those of the engine's present series."""
        held = ids < len(self.serials)
        held[held] = self.serials[ids[held]] == engine.series.serial[ids[held]]
        return held

    def _read(self, engine: Engine, steps: Sequence[Step], slots: Ints, ids: Ints, rows: tuple[int, int]) -> Points:
        ids = np.where(self.holds(engine, ids), ids, -1)
        hosts, series = np.empty((len(steps), rows[0], len(slots))), np.empty((len(steps), rows[1], len(ids)))
        for index, step in enumerate(steps):
            hosts[index], series[index] = take(step.hosts, slots), take(step.series, ids)
        return Points(np.array([step.start for step in steps], np.float64), hosts, series)

    def _claim(self, engine: Engine, ids: Ints) -> None:
        """Clears what earlier series left under these ids."""
        if len(self.serials) < engine.series.size:
            self.serials = np.pad(self.serials, (0, engine.series.size - len(self.serials)), constant_values=-1)
        if len(new := ids[self.serials[ids] != engine.series.serial[ids]]):
            self.serials[new] = engine.series.serial[new]
            for step in (*self.samples, *self.bands):
                step.series[:, new[new < step.series.shape[1]]] = np.nan


def take(table: NDArray[Any], columns: Ints) -> Floats:
    """Those `columns`, with NaN for one that is negative or beyond the end."""
    taken = np.full((len(table), len(columns)), np.nan, np.float32)
    within = (columns >= 0) & (columns < table.shape[1])
    taken[:, within] = table[:, columns[within]]
    return taken


def _step_for(age: float) -> float:
    return _RECENT_STEP if age < _RECENT else _OLD_STEP


def _length(engine: Engine, step: float) -> float:
    """`step`, stretched to keep within `MOST_BYTES` and to hold whole intervals."""
    hosts, series, interval = engine.hosts.size, engine.series.size, engine.config.interval
    needed = 4 * (_SAMPLES * (3 * hosts + series) + _BANDS * (hosts + 2 * series))
    return math.ceil(step * max(math.ceil(needed / MOST_BYTES), 1) / interval - 1e-9) * interval


def _step_at(steps: list[Step], time: float, length: float, engine: Engine, rows: tuple[int, int]) -> Step:
    """The step that covers `time`, made if need be, with room for the whole fleet."""
    time += 1e-5
    place = bisect_right(steps, time, key=lambda step: step.start)
    if not place or steps[place - 1].end <= time:
        start = time // length * length
        earliest = steps[place - 1].end if place else -math.inf
        latest = steps[place].start if place < len(steps) else math.inf
        hosts, series = (np.empty((count, 0), np.float32) for count in rows)
        steps.insert(place, Step(max(start, earliest), min(start + length, latest), hosts, series))
        place += 1
    return _widened(steps[place - 1], engine)


def _widened(step: Step, engine: Engine) -> Step:
    step.hosts, step.series = (
        np.pad(table, ((0, 0), (0, size - table.shape[1])), constant_values=np.nan) if size > table.shape[1] else table
        for table, size in ((step.hosts, engine.hosts.size), (step.series, engine.series.size))
    )
    return step


def _is_worse(score: Floats, than: Floats) -> Bools:
    """Of two samples without a score, the later one is kept."""
    return np.asarray(np.isnan(than) | (score >= than))


def _join(first: Step, second: Step, engine: Engine) -> None:
    first, second = _widened(first, engine), _widened(second, engine)
    worse = _is_worse(second.hosts[SCORE, : engine.hosts.size], first.hosts[SCORE, : engine.hosts.size])
    slots, owners = np.flatnonzero(worse), engine.series.slot
    ids = np.flatnonzero(worse[owners] & (owners >= 0))
    # A host without a score may simply be absent from the second step, which must not blank the first.
    for kept, later, columns in ((first.hosts, second.hosts, slots), (first.series, second.series, ids)):
        kept[:, columns] = np.where(np.isnan(later[:, columns]), kept[:, columns], later[:, columns])
    first.end = second.end
