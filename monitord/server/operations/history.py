"""Recent history for the charts, in a fixed number of bytes a host.

Each step of time keeps, for each host, the one sample with the highest score. A mean would hide the spike that the
operator came to see, and this way the score, log p(x) and the features of a point belong together. There is a fine
series, a coarse one, and one of expected bands. Numbers take 16 bits on a logarithmic scale, good to 0.13%.
A group with many features gets fewer, longer steps.
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.group import PeerGroup
from monitord.detect.verdicts import Verdicts
from monitord.durations import HOUR, MINUTE
from monitord.features import Feature

SPAN = 6 * HOUR
HOST_BYTES = 8192
SCORE, LOG_P, FIRST_FEATURE = 0, 1, 2  # the rows of a sample
_SPARE_BYTES = 400  # for the objects around the arrays
_FINE_SPAN = 45 * MINUTE
_POINTS = (45, 72, 30)  # at most: fine, coarse, bands
_SLOT_BYTES = 4  # a frame needs its own list of hosts when they come and go
_PEERS_SAMPLED = 500
_LINEAR_BELOW, _CODES_PER_NAT, _MISSING = 1e-6, 390, -32768


def encode(values: Floats) -> NDArray[np.int16]:
    with np.errstate(over="ignore"):
        codes = np.arcsinh(values.astype(np.float32) * np.float32(1 / _LINEAR_BELOW)) * np.float32(_CODES_PER_NAT)
    codes = np.clip(np.rint(codes, out=codes), _MISSING + 1, -_MISSING - 1, out=codes)
    return np.asarray(np.fmax(codes, _MISSING, out=codes), np.int16)


def decode(codes: NDArray[np.int16]) -> Floats:
    return np.where(codes == _MISSING, np.nan, np.sinh(codes / _CODES_PER_NAT) * _LINEAR_BELOW)


class Series(NamedTuple):
    """One host's points, oldest first."""

    times: Floats  # [T]
    values: Floats  # [T, rows]
    peers: Floats  # [T, rows]


class _Frame(NamedTuple):
    time: float
    slots: NDArray[np.int32]  # [H]; frames share one array until the group's members change
    features: Sequence[Feature]
    codes: NDArray[np.int16]  # [rows, H + 1]; the last column is the group's median


class _Tier:
    """Finished steps, and the worst sample so far of the step that is under way."""

    def __init__(self, step: float, points: int, frames: Iterable[_Frame], like: "_GroupHistory") -> None:
        self.step, self.start = step, -math.inf
        self.frames = deque(frames, points)
        self.worst = np.full((FIRST_FEATURE + len(like.features), len(like.slots)), np.nan, np.float32)

    def take(self, score: Floats, log_p: Floats, values: Floats, seen: NDArray[np.bool_]) -> None:
        worse = np.flatnonzero(seen & ~(score < self.worst[SCORE]) & (np.isnan(self.worst[SCORE]) | ~np.isnan(score)))
        self.worst[SCORE, worse], self.worst[LOG_P, worse] = score[worse], np.maximum(log_p[worse], -1e38)
        self.worst[FIRST_FEATURE:, worse] = values[:, worse]


class _GroupHistory:
    def __init__(self, verdicts: Verdicts, interval: float, earlier: "_GroupHistory | None") -> None:
        self.features, self.interval = verdicts.features, interval
        self.slots = verdicts.slots.astype(np.int32)
        self.hosts_version = -1
        rows = FIRST_FEATURE + len(self.features)
        sample, band = 2 * rows + _SLOT_BYTES, 4 * len(self.features) + _SLOT_BYTES
        wanted = (_POINTS[0] + _POINTS[1]) * sample + _POINTS[2] * band
        share = min(1, (HOST_BYTES - _SPARE_BYTES - 2 * 4 * rows) / wanted)
        fine, coarse, bands = (max(0, int(points * share)) for points in _POINTS)
        fine_step = _multiple(_FINE_SPAN / max(fine, 1), interval)
        # A narrower group's frames would outnumber the new limit, and a wider one's outweigh it, for one span at most.
        self.fine: _Tier = _Tier(fine_step, fine, earlier.fine.frames if earlier else (), self)
        coarse_step = _multiple(SPAN / max(coarse, 1), fine_step)
        self.coarse: _Tier = _Tier(coarse_step, coarse, earlier.coarse.frames if earlier else (), self)
        self.bands: deque[_Frame] = deque(earlier.bands if earlier else (), bands)
        self._band_step = SPAN / max(bands, 1)

    def follow(self, slots: Ints) -> None:
        """Carries the unfinished steps over to a new list of members."""
        if np.array_equal(slots, self.slots):
            return
        _, old, new = np.intersect1d(self.slots, slots, assume_unique=True, return_indices=True)
        for tier in (self.fine, self.coarse):
            before, tier.worst = tier.worst, np.full((len(tier.worst), len(slots)), np.nan, np.float32)
            tier.worst[:, new] = before[:, old]
        self.slots = slots.astype(np.int32)

    def add(self, verdicts: Verdicts, group: PeerGroup, since: float) -> None:
        for index, time in enumerate(verdicts.times.tolist()):
            if time >= since:
                if not self.fine.start <= time < self.fine.start + self.fine.step:
                    self._begin_step(time)
                sample = verdicts.score[index], verdicts.log_p[index], verdicts.values[index], verdicts.seen[index]
                self.fine.take(*sample)
        last = self.bands[-1] if self.bands else None
        # An unlearnt band is replaced as soon as there is one to show.
        if last and self.fine.start > last.time and last.codes.size and last.codes[:, -1].max() == _MISSING:
            self.bands.pop()
            last = None
        if last is None or not 0 <= time - last.time < self._band_step:
            band = group.band(np.arange(len(self.slots)))
            self.bands.append(self._frame(time, np.concatenate([band.low, band.high])))

    def _begin_step(self, time: float) -> None:
        fine, coarse = self.fine, self.coarse
        seen = np.asarray(~np.isnan(fine.worst).all(axis=0))
        coarse.take(fine.worst[SCORE], fine.worst[LOG_P], fine.worst[FIRST_FEATURE:], seen)
        for tier in (fine, coarse):
            if (start := (time + 1e-6) // tier.step * tier.step) != tier.start:
                if tier.start > -math.inf:
                    tier.frames.append(self._frame(tier.start, tier.worst))
                tier.start = start
                tier.worst.fill(np.nan)

    def _frame(self, time: float, values: Floats) -> _Frame:
        some = np.sort(values[:, :: 1 + values.shape[1] // _PEERS_SAMPLED], axis=1)
        known, rows = (~np.isnan(some)).sum(axis=1), np.arange(len(some))
        median = some[rows, (known - 1) // 2] / 2 + some[rows, known // 2] / 2
        return _Frame(time, self.slots, self.features, encode(np.column_stack([values, median])))


class History:
    def __init__(self) -> None:
        self._groups: dict[str, _GroupHistory] = {}
        self._freed_at: dict[int, float] = {}  # by slot: what is older belongs to another host

    def add(self, engine: Engine, verdicts: Verdicts, now: float) -> None:
        if verdicts.times[-1] < now - SPAN:
            return
        history, interval = self._groups.get(verdicts.group), engine.config.interval
        if history is None or history.interval != interval or history.features != verdicts.features:
            history = self._groups[verdicts.group] = _GroupHistory(verdicts, interval, history)
        if history.hosts_version != engine.hosts.version:
            history.follow(verdicts.slots)
            history.hosts_version = engine.hosts.version
        history.features = verdicts.features
        history.add(verdicts, engine.groups[verdicts.group], now - SPAN)

    def remove(self, slot: int, time: float) -> None:
        self._freed_at[slot] = time

    def keep_groups(self, names: Iterable[str]) -> None:
        for name in self._groups.keys() - names:
            del self._groups[name]

    def samples(self, group: str, slot: int, features: Sequence[Feature], since: float) -> Series:
        """Rows: the score, log p(x), then `features`. A step in which the whole group was silent has a NaN point."""
        history = self._groups.get(group)
        frames: list[_Frame] = []
        if history:
            fine = history.fine.frames
            seam = fine[0].time if fine else math.inf
            frames = [*(frame for frame in history.coarse.frames if frame.time < seam), *fine]
        series = self._read(frames, slot, features, since, FIRST_FEATURE, 1)
        gaps = np.flatnonzero(np.diff(series.times) > (history.coarse.step if history else math.inf)) + 1
        values, peers = (np.insert(rows, gaps, np.nan, axis=0) for rows in (series.values, series.peers))
        return Series(np.insert(series.times, gaps, series.times[gaps - 1] + 1), values, peers)

    def bands(self, group: str, slot: int, features: Sequence[Feature], since: float) -> Series:
        """Rows: the low edge of each of `features`, then the high edge of each."""
        history = self._groups.get(group)
        return self._read(history.bands if history else (), slot, features, since, 0, 2)

    def _read(
        self, frames: Iterable[_Frame], slot: int, features: Sequence[Feature], since: float, lead: int, parts: int
    ) -> Series:
        since = max(since, self._freed_at.get(slot, since))
        columns: dict[int, Any] = {}
        rows: dict[int, Ints] = {}
        times: list[float] = []
        points = []
        for frame in frames:
            if frame.time < since or (times and frame.time <= times[-1]):
                continue
            if id(frame.slots) not in columns:
                columns[id(frame.slots)] = [*np.flatnonzero(frame.slots == slot), -1]
            if id(frame.features) not in rows:
                rows[id(frame.features)] = _rows_of(features, frame.features, lead, parts)
            if len(wanted := columns[id(frame.slots)]) == 2:
                which = rows[id(frame.features)]
                times.append(frame.time)
                points.append(np.where(which[:, None] < 0, _MISSING, frame.codes[:, wanted][which]))
        values = decode(np.array(points, np.int16).reshape(len(times), lead + parts * len(features), 2))
        return Series(np.array(times, np.float64), values[..., 0], values[..., 1])


def _rows_of(wanted: Sequence[Feature], stored: Sequence[Feature], lead: int, parts: int) -> Ints:
    """Where a frame has the rows of `wanted`, or -1."""
    places = {feature.name: index for index, feature in enumerate(stored)}
    found = np.array([places.get(feature.name, -1) for feature in wanted], np.intp)
    blocks = (np.where(found < 0, -1, lead + part * len(stored) + found) for part in range(parts))
    return np.concatenate([np.arange(lead), *blocks])


def _multiple(least: float, unit: float) -> float:
    return math.ceil(least / unit - 1e-9) * unit
