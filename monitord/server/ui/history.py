"""Recent history for the charts: a list of steps of time, each with a number for every series of the fleet.

A step keeps, for each host, the one sample with the highest score. A mean would hide the spike that the operator came
to see, and this way the numbers of a point belong together and to one time. Steps are joined as they age, and a fleet
with too many series for `MOST_BYTES` gets longer ones.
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
from monitord.durations import DAY, HOUR, MINUTE, WEEK

SPAN = WEEK
MOST_BYTES = 512 * 1024**2
TIME, SCORE, LOG_P, LOG_EPSILON = range(4)  # the rows of a step's `hosts`; a band has only the first
SAMPLE_ROWS, BAND_ROWS = (4, 1), (1, 2)  # of `hosts` and `series`
_STEPS = {30 * MINUTE: MINUTE, 6 * HOUR: 5 * MINUTE, DAY: HOUR, SPAN: 6 * HOUR}  # by the age up to which they serve
_BAND_SPAN, _BAND_STEP = 6 * HOUR, 30 * MINUTE
_SAMPLES = sum((age - before) / _STEPS[age] + 1 for before, age in zip([0, *_STEPS], _STEPS, strict=False))
_BANDS = _BAND_SPAN / _BAND_STEP + 1


@dataclass(slots=True)
class Step:
    """NaN is unknown, and so is what lies beyond an array's end.

    A sample has the score, log p(x) and log ε of each host, and the value of each series.
    A band has the low and high edge of each series. Both have each host's own time, in seconds from `start`.
    """

    start: float
    end: float
    hosts: Floats = field(repr=False)  # [rows, slots]
    series: Floats = field(repr=False)  # [rows, ids]
    saved_in: int | None = None  # the number of the file that holds it as it is now


class Points(NamedTuple):
    """Of one host, oldest first."""

    times: Floats  # [T]
    hosts: Floats  # [T, rows]
    series: Floats  # [T, rows, m]


class ChartHistory:
    def __init__(self) -> None:
        self.samples: list[Step] = []
        self.bands: list[Step] = []
        self.serials: Ints = np.zeros(0, np.int64)  # by id: the series whose numbers the steps hold
        self._latest = Step(0, math.inf, np.empty((SAMPLE_ROWS[0], 0)), np.empty((1, 0), np.float32))

    def add(self, engine: Engine, results: Results, now: float) -> None:
        """Also takes the samples that were not judged, such as those of a host in maintenance."""
        if not len(recent := np.flatnonzero(results.times >= now - SPAN)):
            return
        slots, ids, latest = results.slots, results.series, _widened(self._latest, engine)
        self._claim(engine, ids)
        columns = np.zeros(engine.hosts.size, np.intp)
        columns[slots] = np.arange(len(slots))
        owners = columns[engine.series.slot[ids]]
        for index, time in zip(recent.tolist(), results.times[recent].tolist(), strict=True):
            values, sampled = results.values[index], results.seen[index].copy()
            if not sampled.all():
                sampled[owners[~np.isnan(values)]] = True
            step = _step_at(self.samples, time, _length(engine, _step_for(now - time)), engine, SAMPLE_ROWS)
            levels = np.stack([results.score[index], results.log_p[index], results.log_epsilon[index]])
            worse = sampled & _is_worse(levels[0], step.hosts[SCORE, slots])
            later = sampled & ~(latest.hosts[TIME, slots] > time)
            for target, taken in ((step, worse), (latest, later)):
                which, theirs = (slice(None),) * 2 if taken.all() else map(np.flatnonzero, (taken, taken[owners]))
                target.hosts[TIME, slots[which]] = time - target.start
                target.hosts[SCORE:, slots[which]] = levels[:, which].clip(-1e38, 1e38)
                target.series[0][ids[theirs]] = values[theirs]
        if time < now - _BAND_SPAN:
            return
        band = _step_at(self.bands, time, _length(engine, _BAND_STEP), engine, BAND_ROWS)
        if (due := ~np.isnan(results.score[-1]) & np.isnan(band.hosts[TIME, slots])).any():
            expected = engine.expected(ids[due[owners]])
            band.hosts[TIME, slots[due]] = time - band.start
            band.series[:, ids[due[owners]]] = expected.low, expected.high

    def compact(self, engine: Engine, now: float) -> None:
        """Drops the steps that are too old, or ahead after a step of the clock, and joins those that have aged."""
        self._latest.hosts[:, self._latest.hosts[TIME] > now] = np.nan
        self.bands = [band for band in self.bands if band.end > now - _BAND_SPAN and band.start <= now]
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
        for step in (*self.samples, *self.bands, self._latest) if slots else ():
            step.hosts[:, [slot for slot in slots if slot < step.hosts.shape[1]]] = np.nan

    def read_samples(self, engine: Engine, slot: int, ids: Ints, since: float) -> Points:
        """Ends with the host's latest sample. A gap has a NaN point. Other hosts' series are of the same steps."""
        steps: list[Step] = []
        for step in (step for step in self.samples if step.end > since):
            if steps and step.start > steps[-1].end + 1e-3:
                steps.append(Step(steps[-1].end, step.start, step.hosts[:, :0], step.series[:, :0]))
            steps.append(step)
        times, hosts, series = self._read(engine, [*steps, self._latest], slot, ids, SAMPLE_ROWS)
        moved_on = np.abs(take(self._latest.hosts, engine.series.slot[ids])[TIME] - times[-1]) > _length(engine, MINUTE)
        series[-1, :, moved_on] = np.nan
        kept = times >= since
        if np.isnan(hosts[-1, TIME]):  # none since the start
            kept[-1] = False
        else:
            kept[:-1] &= times[:-1] < times[-1] - 0.01
        return Points(times[kept], hosts[kept], series[kept])

    def read_bands(self, engine: Engine, slot: int, ids: Ints) -> Points:
        times, hosts, edges = self._read(engine, self.bands, slot, ids, BAND_ROWS)
        taken = ~np.isnan(hosts[:, TIME])
        return Points(times[taken], hosts[taken], edges[taken])

    def holds(self, engine: Engine, ids: Ints) -> Bools:
        """Whether the steps' numbers under these ids are those of the engine's present series."""
        held = ids < len(self.serials)
        held[held] = self.serials[ids[held]] == engine.series.serial[ids[held]]
        return held

    def _read(self, engine: Engine, steps: Sequence[Step], slot: int, ids: Ints, rows: tuple[int, int]) -> Points:
        ids = np.where(self.holds(engine, ids), ids, -1)
        hosts, series = np.full((len(steps), rows[0]), np.nan), np.empty((len(steps), rows[1], len(ids)))
        for index, step in enumerate(steps):
            series[index] = take(step.series, ids)
            if slot < step.hosts.shape[1]:
                hosts[index] = step.hosts[:, slot]
        return Points(np.array([step.start for step in steps]) + np.nan_to_num(hosts[:, TIME]), hosts, series)

    def _claim(self, engine: Engine, ids: Ints) -> None:
        """Clears what earlier series left under these ids."""
        if len(self.serials) < engine.series.size:
            self.serials = np.pad(self.serials, (0, engine.series.size - len(self.serials)), constant_values=-1)
        if len(new := ids[self.serials[ids] != engine.series.serial[ids]]):
            self.serials[new] = engine.series.serial[new]
            for step in (*self.samples, *self.bands, self._latest):
                step.series[:, new[new < step.series.shape[1]]] = np.nan


def take(table: NDArray[Any], columns: Ints) -> Floats:
    """Those `columns`, with NaN for one that is negative or beyond the end."""
    taken = np.full((len(table), len(columns)), np.nan, table.dtype)
    within = (columns >= 0) & (columns < table.shape[1])
    taken[:, within] = table[:, columns[within]]
    return taken


def _step_for(age: float) -> float:
    return next((step for oldest, step in _STEPS.items() if age < oldest), _STEPS[SPAN])


def _length(engine: Engine, step: float) -> float:
    """`step`, stretched to keep within `MOST_BYTES` and to hold whole intervals."""
    hosts, series, interval = engine.hosts.size, engine.series.size, engine.config.interval
    needed = 4 * (_SAMPLES * (SAMPLE_ROWS[0] * hosts + series) + _BANDS * (hosts + 2 * series))
    return math.ceil(step * max(math.ceil(needed / MOST_BYTES), 1) / interval - 1e-9) * interval


def _step_at(steps: list[Step], time: float, length: float, engine: Engine, rows: tuple[int, int]) -> Step:
    """The step that covers `time`, made if need be, with room for the whole fleet. It is about to change."""
    time += 1e-5
    place = bisect_right(steps, time, key=lambda step: step.start)
    if not place or steps[place - 1].end <= time:
        start = time // length * length
        earliest = steps[place - 1].end if place else -math.inf
        latest = steps[place].start if place < len(steps) else math.inf
        hosts, series = (np.empty((count, 0), np.float32) for count in rows)
        steps.insert(place, Step(max(start, earliest), min(start + length, latest), hosts, series))
        place += 1
    steps[place - 1].saved_in = None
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
    worse = worse & ~np.isnan(second.hosts[TIME, : engine.hosts.size])
    slots, owners = np.flatnonzero(worse), engine.series.slot
    ids = np.flatnonzero(worse[owners] & (owners >= 0))
    first.hosts[:, slots], first.series[:, ids] = second.hosts[:, slots], second.series[:, ids]
    first.hosts[TIME, slots] += second.start - first.start
    first.end, first.saved_in = second.end, None
