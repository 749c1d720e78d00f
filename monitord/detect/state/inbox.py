"""Samples that wait for their interval to close, and their way into blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints, spans, tick_of
from monitord.detect.compiled import Record, compiled, kernel
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.series import Series
from monitord.detect.state.table import Rows
from monitord.durations import MINUTE
from monitord.features import BOOT_TIME

LONGEST_SPAN = 150.0  # a host that reports less often than the interval still counts for the seconds in between
_AFTER_BOOT, _AFTER_BREAK = 10 * MINUTE, 5 * MINUTE  # for which a host is not judged; a break may have been a boot
_CLOCK_ERROR = 15 * MINUTE
_SHORTEST_BREAK = 45.0
_FLAPPING = 30 * MINUTE  # a host that keeps dropping out is not rebooting, and must not go unjudged for ever


class Arrivals(NamedTuple):
    slots: Ints  # [N]
    times: Floats  # [N]
    features: Sequence[str]
    values: Floats  # [N, F]

    def pick(self, which: Ints | slice) -> "Arrivals":
        return Arrivals(self.slots[which], self.times[which], self.features, self.values[which])


class Due(NamedTuple):
    """Arrivals in order of time, with the interval in which each counts."""

    ticks: Ints
    arrivals: Arrivals

    def between(self, first: float, last: float) -> "Due":
        which = slice(*np.searchsorted(self.ticks, (first, last)))
        return Due(self.ticks[which], self.arrivals.pick(which))


class Inbox:
    def __init__(self, hosts: Hosts, series: Series) -> None:
        self.waiting: list[Arrivals] = []
        self._hosts, self._series = hosts, series

    def drop(self, slots: Ints) -> None:
        kept = (batch.pick(np.flatnonzero(~np.isin(batch.slots, slots))) for batch in self.waiting)
        self.waiting = [batch for batch in kept if len(batch.slots)]

    def take(self, first: int | None, end: int, interval: float, patience: Floats) -> list[Due]:
        """The samples from before tick `end`.

        Those before `first` are late. If a host has no others, its newest counts in `first` all the same, unless it is
        older than the host's `patience`.
        """
        due, batches, self.waiting = [], self.waiting, []
        for batch in batches:
            ticks = tick_of(batch.times, interval)
            if (ticks[1:] < ticks[:-1]).any():
                order = np.argsort(ticks, kind="stable")
                ticks, batch = ticks[order], batch.pick(order)
            ended = int(np.searchsorted(ticks, end))
            if ended < len(ticks):
                self.waiting.append(batch.pick(slice(ended, None)))
            if ended:
                due.append(Due(ticks[:ended], batch.pick(slice(ended))))
        if first is None or first >= end or not any(batch.ticks[0] < first for batch in due):
            return due
        newest = np.full(self._hosts.size, np.iinfo(np.int64).min)
        for ticks, batch in due:
            np.maximum.at(newest, batch.slots, ticks)
        for index, (ticks, batch) in enumerate(due):
            fresh = (
                (ticks == newest[batch.slots]) & (ticks < first) & ((first - ticks) * interval < patience[batch.slots])
            )
            if fresh.any():
                order = np.argsort(ticks := np.where(fresh, first, ticks), kind="stable")
                due[index] = Due(ticks[order], batch.pick(order))
        return due

    def block(self, due: Sequence[Due], interval: float) -> Block:
        """Averages each host's samples within an interval, and moves the hosts' clocks on."""
        series, present = self._series, np.zeros(self._hosts.size, np.bool_)
        for batch in due:
            present[batch.arrivals.slots] = True
        slots = np.flatnonzero(present)
        ticks = np.unique(np.concatenate([batch.ticks[np.diff(batch.ticks, prepend=-1) > 0] for batch in due]))
        starts = np.append(0, np.cumsum(series.starts[slots + 1] - series.starts[slots]))
        ids = (
            series.ids
            if starts[-1] == len(series.ids)
            else series.ids[spans(series.starts[slots], series.starts[slots + 1])]
        )
        values, counts = np.full((len(ticks), len(ids)), np.nan), np.zeros((len(ticks), len(ids)), np.uint16)
        offsets = np.zeros(len(present), np.int64)
        offsets[slots] = starts[:-1] - series.starts[slots]
        for own_ticks, (owners, _, features, own_values) in due:
            keys, columns = series.columns(features)
            steps = np.searchsorted(ticks, own_ticks)
            _average(series.starts, series.keys, offsets, owners, steps, keys, columns, own_values, values, counts)
        seconds, gap = np.zeros((2, len(ticks), len(slots)))
        flags = np.zeros((3, len(ticks), len(slots)), np.bool_)
        block = Block(ticks * float(interval), slots, starts, ids, values, seconds, gap, *flags)
        _clock(self._hosts.rows, series.rows, block, float(interval), series.find(BOOT_TIME))
        return block


@kernel
def _average(
    starts: Ints,
    known: Ints,
    offsets: Ints,
    slots: Ints,
    steps: Ints,
    keys: Ints,
    columns: Ints,
    values: Floats,
    means: Floats,
    counts: Ints,
) -> None:
    for row in range(len(slots)):
        slot, step = slots[row], steps[row]
        place, end = starts[slot], starts[slot + 1]
        for index in range(len(keys)):
            while place < end and known[place] < keys[index]:
                place += 1
            value, column = values[row, columns[index]], place + offsets[slot]
            if place < end and known[place] == keys[index] and not np.isnan(value):
                count = counts[step, column] = min(counts[step, column] + 1, 0xFFFF)
                means[step, column] = (
                    value if count == 1 else means[step, column] + (value - means[step, column]) / count
                )


@kernel
def _clock(hosts: Rows, series: Rows, block: Block, interval: float, boot_name: int) -> None:
    """Fills in the block's times for each host, and notes each series' latest value."""
    for step in range(len(block.times)):
        now = block.times[step]
        for column in range(len(block.slots)):
            host, sampled, boot_time = hosts[block.slots[column]], False, np.nan
            for place in range(block.starts[column], block.starts[column + 1]):
                if not np.isnan(block.values[step, place]):
                    own, sampled = series[block.series[place]], True
                    own.reported_at = host.observed
                    if own.name == boot_name:
                        boot_time = block.values[step, place]
                    if now >= host.sampled_at - LONGEST_SPAN or np.isnan(own.latest):
                        own.latest = block.values[step, place]
            if sampled:
                gap = max(now - host.sampled_at, interval)
                # An old backlog that comes between live samples must not linger in their averages.
                block.gap[step, column], host.taken_at = max(abs(now - host.taken_at), interval), now
                block.seconds[step, column] = gap if gap <= LONGEST_SPAN else interval
                block.in_service[step, column] = now >= host.maintenance_until
                if np.isnan(boot_time):
                    _guess_boot(host, now, gap)
                elif now >= host.sampled_at:
                    block.rebooted[step, column] = _note_boot(host, now, boot_time, interval)
                block.booting[step, column] = host.broke_at <= now < host.booting_until
                host.observed += block.seconds[step, column] * block.in_service[step, column]
                host.last_heard, host.unwatched = max(host.last_heard, now + interval), 0
                host.sampled_at, host.pace = max(host.sampled_at, now), gap


@kernel
def note_scores(hosts: Rows, block: Block, scores: Scores) -> None:
    """Keeps each host's latest. One that is not judged has no score, unless that of an alert that is still open."""
    for step in range(len(block.times)):
        for column in range(len(block.slots)):
            host = hosts[block.slots[column]]
            if block.in_service[step, column]:
                host.last_seen, host.judged = block.times[step], not np.isnan(scores.score[step, column])
                host.scored |= host.judged
                if host.judged or not host.alert:
                    host.log_p, host.log_epsilon = scores.log_p[step, column], scores.log_epsilon[step, column]
                    host.score = scores.score[step, column]


@compiled
def _note_boot(host: Record, now: float, boot_time: float, interval: float) -> bool:
    """A step of its clock moves the boot time too, but not by most of its uptime, nor up to its previous sample."""
    moved = boot_time - host.boot_time > max(_SHORTEST_BREAK, (host.sampled_at - host.boot_time) / 2)
    rebooted = moved and boot_time > host.sampled_at - interval - _CLOCK_ERROR
    host.boot_time = boot_time
    if rebooted:
        host.rebooted_at, host.downtime = now, now - host.sampled_at
        host.broke_at, host.booting_until = now, min(max(boot_time, now - _AFTER_BREAK), now) + _AFTER_BOOT
    return bool(rebooted)


@compiled
def _guess_boot(host: Record, now: float, gap: float) -> None:
    if gap >= max(1.5 * host.pace, host.pace + _SHORTEST_BREAK) and gap < np.inf:
        if now - host.broke_at > _FLAPPING:
            host.booting_until = now + _AFTER_BREAK
        host.broke_at = now
