"""Recent history for the charts, in a fixed number of bytes a host.

Each step of time keeps, for each host, the one sample with the highest score. A mean would hide the spike that the
operator came to see, and this way the score, log p(x) and the features of a point belong together. There is a fine
series, a coarse one, and one of expected bands. A group with many features gets fewer, longer steps.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints, State
from monitord.detect.engine import Engine
from monitord.detect.group import PeerGroup
from monitord.detect.verdicts import Verdicts
from monitord.durations import HOUR, MINUTE
from monitord.server.ui.ring import Ring, Series, encode

SPAN = 6 * HOUR
HOST_BYTES = 8192
SCORE, LOG_P, FIRST_FEATURE = 0, 1, 2  # the rows of a sample
_SPARE_BYTES = 2280  # for the times and the objects, which a host alone in its group has to pay for
_SPARE_COLUMNS = 1 / 16
_FINE_SPAN = 30 * MINUTE
_FINE, _COARSE, _BANDS = range(3)
_POINTS = (30, 72, 12)  # at most, in each of those rings
_SLOT, _COLUMN, _SINCE = range(3)  # the rows of `members`


class _GroupHistory:
    """`members` and `worst` are in the order of the group's rows; the rings have a few columns to spare."""

    __slots__ = ("features", "hosts_version", "members", "rings", "starts", "worst")

    def __init__(self, features: Sequence[str], members: Ints) -> None:
        self.features, self.members, self.hosts_version = features, members, -1
        self.starts = [-math.inf, -math.inf]  # of the fine and the coarse step under way
        self.worst = np.full(
            (2, FIRST_FEATURE + len(features), members.shape[1]), np.nan, np.float32
        )  # so far in those
        self.rings = _rings(len(features), members.shape[1])

    def follow(self, slots: Ints, features: Sequence[str], time: float) -> None:
        """Takes on a new list of members or of features. A newcomer gets the column of a host that has left."""
        if features == self.features and np.array_equal(slots, self.members[_SLOT]):
            return
        _, old, new = np.intersect1d(self.members[_SLOT], slots, assume_unique=True, return_indices=True)
        members = np.stack([slots, np.full_like(slots, -1), np.full_like(slots, time)])
        members[:, new] = self.members[:, old]
        sample_rows, band_rows = _sample_rows(features, self.features), _band_rows(features, self.features)
        worst = np.full((2, len(sample_rows), len(slots)), np.nan, np.float32)
        worst[..., new] = np.where(sample_rows[:, None] < 0, np.nan, self.worst[..., old][:, sample_rows])
        columns = self.rings[_FINE].codes.shape[2]
        if features == self.features and len(slots) <= columns <= len(slots) * (1 + 2 * _SPARE_COLUMNS):
            newcomers = np.flatnonzero(members[_COLUMN] < 0)
            members[_COLUMN, newcomers] = np.setdiff1d(np.arange(columns), members[_COLUMN])[: len(newcomers)]
        else:
            rings = _rings(len(features), len(slots))
            for ring, before, rows in zip(rings, self.rings, (sample_rows, sample_rows, band_rows), strict=True):
                ring.fill_from(before, rows, members[_COLUMN, new], new)
            self.rings, members[_COLUMN] = rings, np.arange(len(slots))
        self.features, self.members, self.worst = features, members, worst

    def steps(self, interval: float) -> tuple[float, float]:
        fine = _multiple(_FINE_SPAN / len(self.rings[_FINE].times), interval)
        return fine, _multiple(SPAN / len(self.rings[_COARSE].times), fine)

    def add(self, verdicts: Verdicts, group: PeerGroup, since: float) -> None:
        steps = self.steps(group.settings.interval)
        for index, time in enumerate(verdicts.times.tolist()):
            if time >= since:
                if not self.starts[_FINE] <= time < self.starts[_FINE] + steps[_FINE]:
                    self._begin_step(time, steps)
                sample = verdicts.score[index], verdicts.log_p[index], verdicts.values[index], verdicts.seen[index]
                _keep_worse(self.worst[_FINE], *sample)
        bands = self.rings[_BANDS]
        last = (bands.count - 1) % len(bands.times)
        # An unlearnt band is replaced as soon as there is one to show.
        if bands.count and self.starts[_FINE] > bands.times[last] and bands.latest_is_blank():
            bands.count -= 1
        elif bands.count and 0 <= time - int(bands.times[last]) < SPAN / len(bands.times):
            return
        band = group.band(np.arange(len(verdicts.slots)))
        bands.append(time, encode(np.concatenate([band.low, band.high])), self.members[_COLUMN])

    def _begin_step(self, time: float, steps: Sequence[float]) -> None:
        fine, coarse = self.worst
        _keep_worse(coarse, fine[SCORE], fine[LOG_P], fine[FIRST_FEATURE:], np.asarray(~np.isnan(fine).all(axis=0)))
        for tier, step in enumerate(steps):
            if (start := (time + 1e-6) // step * step) != self.starts[tier]:
                if self.starts[tier] > -math.inf:
                    self.rings[tier].append(self.starts[tier], encode(self.worst[tier]), self.members[_COLUMN])
                self.starts[tier] = start
                self.worst[tier].fill(np.nan)


class History:
    def __init__(self) -> None:
        self._groups: dict[str, _GroupHistory] = {}
        self._freed_at: dict[int, float] = {}  # by slot: what is older belongs to another host

    def add(self, engine: Engine, verdicts: Verdicts, now: float) -> None:
        if verdicts.times[-1] < now - SPAN:
            return
        features, slots = [feature.name for feature in verdicts.features], verdicts.slots
        if (history := self._groups.get(verdicts.group)) is None:
            members = np.stack([slots, np.arange(len(slots)), np.zeros_like(slots)])
            history = self._groups[verdicts.group] = _GroupHistory(features, members)
        if history.hosts_version != engine.hosts.version or history.features != features:
            history.follow(slots, features, verdicts.times[0])
            history.hosts_version = engine.hosts.version
        history.add(verdicts, engine.groups[verdicts.group], now - SPAN)

    def remove(self, slot: int, time: float) -> None:
        self._freed_at[slot] = time

    def keep_groups(self, names: Iterable[str]) -> None:
        for name in self._groups.keys() - names:
            del self._groups[name]

    def samples(self, engine: Engine, slot: int, features: Sequence[str], since: float) -> Series:
        """Rows: the score, log p(x), then `features`. A step in which the whole group was silent has a NaN point."""
        history, column, since = self._locate(engine, slot, since)
        rows = _sample_rows(features, history.features)
        fine, coarse = (ring.read(column, rows, since, bool(features)) for ring in history.rings[:_BANDS])
        older = coarse.times < fine.times.min(initial=math.inf)
        times, *rest = (np.concatenate([early[older], late]) for early, late in zip(coarse, fine, strict=True))
        gaps = np.flatnonzero(np.diff(times) > history.steps(engine.config.interval)[_COARSE] + 1) + 1
        values, peers = (np.insert(points, gaps, np.nan, axis=0) for points in rest)
        return Series(np.insert(times, gaps, times[gaps - 1] + 1), values, peers)

    def bands(self, engine: Engine, slot: int, features: Sequence[str]) -> Series:
        """Rows: the low edge of each of `features`, then the high edge of each."""
        history, column, since = self._locate(engine, slot, 0)
        return history.rings[_BANDS].read(column, _band_rows(features, history.features), since, with_peers=False)

    def state(self, engine: Engine) -> State:
        """Hosts go by name, so that it suits any snapshot. The steps under way are left out."""
        groups = {}
        for name, history in self._groups.items():
            slots = history.members[_SLOT].tolist()
            groups[name] = {
                "features": history.features,
                "hosts": [engine.hosts.names[slot] for slot in slots],
                "columns": history.members[_COLUMN],
                "since": np.maximum(history.members[_SINCE], [self._freed_at.get(slot, 0) for slot in slots]),
                "rings": [ring.state() for ring in history.rings],
            }
        return groups

    def restore(self, engine: Engine, state: State) -> None:
        for name, saved in state.items():
            slots = [engine.hosts.slots.get(host, -1) for host in saved["hosts"]]
            members = np.array([slots, saved["columns"], saved["since"]], np.intp)
            history = _GroupHistory(saved["features"], members[:, members[_SLOT] >= 0])
            for ring, points in zip(history.rings, saved["rings"], strict=True):
                ring.restore(*points)
            self._groups[name] = history

    def _locate(self, engine: Engine, slot: int, since: float) -> tuple[_GroupHistory, int, float]:
        """Its group's history, its column, and the time from which that column is its own."""
        history = self._groups.get(engine.hosts.groups[slot])
        if history is None or not len(found := np.flatnonzero(history.members[_SLOT] == slot)):
            return _GroupHistory((), np.zeros((3, 1), np.intp)), 0, since
        _, column, joined = history.members[:, found[0]].tolist()
        return history, column, max(since, joined, self._freed_at.get(slot, since))


def _rings(features: int, hosts: int) -> tuple[Ring, ...]:
    rows = (FIRST_FEATURE + features, FIRST_FEATURE + features, 2 * features)
    room = HOST_BYTES - _SPARE_BYTES - 2 * 4 * rows[_FINE]
    share = min(1, room / (2 * np.dot(_POINTS, rows)))
    columns = int(hosts * (1 + _SPARE_COLUMNS))
    return tuple(Ring(max(int(most * share), 1), size, columns) for most, size in zip(_POINTS, rows, strict=True))


def _keep_worse(worst: Floats, score: Floats, log_p: Floats, values: Floats, seen: Bools) -> None:
    worse = np.flatnonzero(seen & ~(score < worst[SCORE]) & (np.isnan(worst[SCORE]) | ~np.isnan(score)))
    worst[SCORE, worse], worst[LOG_P, worse] = score[worse], np.maximum(log_p[worse], -1e38)
    worst[FIRST_FEATURE:, worse] = values[:, worse]


def _positions(wanted: Sequence[str], stored: Sequence[str], offset: int) -> list[int]:
    places = {name: index for index, name in enumerate(stored, offset)}
    return [places.get(name, -1) for name in wanted]


def _sample_rows(wanted: Sequence[str], stored: Sequence[str]) -> Ints:
    """Where a point of the `stored` features has each row of `wanted`, or -1."""
    return np.array([SCORE, LOG_P, *_positions(wanted, stored, FIRST_FEATURE)], np.intp)


def _band_rows(wanted: Sequence[str], stored: Sequence[str]) -> Ints:
    return np.array(_positions(wanted, stored, 0) + _positions(wanted, stored, len(stored)), np.intp)


def _multiple(least: float, unit: float) -> float:
    return math.ceil(least / unit - 1e-9) * unit
