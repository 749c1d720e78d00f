"""The peers now: how far a series lies outside the band of its peers' series of the same name.

The band runs between order statistics, so a sick peer or two do not stretch it. A device's symptom also has the
host's other devices for peers.
"""

import math
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Ints
from monitord.detect.compiled import Record, compiled, single
from monitord.detect.models.adaptive import own_past
from monitord.detect.models.adaptive.extremes import SUSTAINED, index
from monitord.detect.models.adaptive.levels import SMALLEST, SYMPTOM, floor, is_bare, sign, widening
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.peers import BY_NAME, FEWEST, MOST
from monitord.detect.state.inbox import LONGEST_SPAN
from monitord.detect.state.series import NAME_BITS
from monitord.detect.state.table import Columns, Rows
from monitord.durations import DAY, HOUR

# For each side. Distances are in scales.
STRAY: Columns = {
    "distance": (np.float32, 0),
    "held": (np.float32, 0),
    "peak": (np.float32, 0),
    "pending": (np.float32, 0),
    "usual": (np.float32, 0),  # the mean square of the periods' peaks
    "owed": (np.float32, 0),  # what an episode will add to that once it is over
}
COMPARISON: Columns = {
    "high": (np.float32, np.nan),  # the peers' band
    "low": (np.float32, np.nan),
    "count": (np.int8, 0),  # of the levels that it rests on
    "together": (np.bool_, False),  # whether a quarter of the peers have changed in the same way
    "seconds": (np.float32, 0),  # for which it has been compared, up to the half-life
    "drift": (np.float32, 0),  # a duration's average excess over its peers
    "accepted_drift": (np.float32, 0),
}


class Index(NamedTuple):
    """The engine's: a host's series are from starts[slot] up to starts[slot + 1] in the other two."""

    starts: Ints
    keys: Ints  # in ascending order for each host, and equal where series have the same name
    ids: Ints


_SYMPTOM_WIDTHS = 4
Three = tuple[float, float, float]  # the highest of some levels, in falling order
_NONE = single(-np.inf), single(-np.inf), single(-np.inf)


@compiled
def score(
    table: Rows, hosts: Rows, index: Index, slot: int, seconds: float, pull: float, cursors: Ints, tuning: Tuning
) -> None:
    """`cursors` [2, `MOST`] is working space."""
    found, first, end, count = hosts[slot].peers, index.starts[slot], index.starts[slot + 1], 0
    for peer in found.slots:
        if peer >= 0 and abs(hosts[peer].sampled_at - hosts[slot].sampled_at) <= LONGEST_SPAN:
            cursors[0, count], cursors[1, count], count = index.starts[peer], index.starts[peer + 1], count + 1
    compared, varied, loose = False, 0, 0
    for place in range(first, end):
        series = table[index.ids[place]]
        if series.active:
            _find_band(series, index.keys[place], table, index, cursors, count, tuning)
        width = series.comparison.high - series.comparison.low
        if found.basis == BY_NAME and not np.isnan(width):
            least = tuning.bare_floor * abs(series.comparison.low) if is_bare(series) else floor(series, 1, 0.0, tuning)
            compared, varied, loose = (
                True,
                varied + (width > tuning.share * least),
                loose + (width > tuning.peer_radius * least),
            )
    # Names may mislead: such peers count only while they are like each other in three quarters of the series that vary.
    found.alike = found.basis != BY_NAME or (compared and 4 * loose <= varied)
    for place in range(end if found.alike else first, end):
        comparison = table[index.ids[place]].comparison
        comparison.high, comparison.low, comparison.together = np.nan, np.nan, False
    _add_siblings(table, index, first, end)
    for place in range(first, end):
        _compare(table[index.ids[place]], seconds, pull, found.basis == BY_NAME, tuning)


@compiled
def _find_band(series: Record, key: int, table: Rows, index: Index, cursors: Ints, peers: int, tuning: Tuning) -> None:
    """Moves each peer's cursor on to its series with this `key`."""
    highest, lowest, count, changed = _NONE, _NONE, 0, 0
    # A peer has changed too if it is a good part of the way to where this series is, or to an alert.
    least = min(series.own, tuning.threshold) / 4 if series.own > tuning.share * tuning.threshold else np.inf
    for peer in range(peers):
        place, end = cursors[0, peer], cursors[1, peer]
        while place < end and index.keys[place] < key:
            place += 1
        cursors[0, peer] = place
        if place < end and index.keys[place] == key and table[index.ids[place]].age > 0:
            theirs = table[index.ids[place]]
            highest, lowest, count = _with(highest, theirs.level), _with(lowest, -theirs.level), count + 1
            changed += theirs.own > least and (series.level > series.mean) == (theirs.level > theirs.mean)
    comparison = series.comparison
    comparison.high, comparison.low = _trimmed(highest, count), -_trimmed(lowest, count)
    comparison.count = count
    # It stays part of a shared change while its peers learn that, until it has come to differ from them.
    stays = comparison.together and series.state != NORMAL and series.unlike < series.own
    comparison.together = changed >= max(2, count / 4) or stays


@compiled
def _add_siblings(table: Rows, index: Index, first: int, end: int) -> None:
    """Devices of one feature lie side by side. A level is normal if either its siblings or its peers have it."""
    while first < end:
        last = first + 1
        while last < end and index.keys[last] >> NAME_BITS == index.keys[first] >> NAME_BITS:
            last += 1
        if last - first > FEWEST and table[index.ids[first]].harm == SYMPTOM:
            highest, lowest, count = _NONE, _NONE, 0
            for place in range(first, last):
                series = table[index.ids[place]]
                if series.age > 0:
                    highest, lowest, count = _with(highest, series.level), _with(lowest, -series.level), count + 1
            count += count > FEWEST  # each one's own level is among them, so leave one out sooner
            for place in range(first, last):
                comparison = table[index.ids[place]].comparison
                comparison.count = max(comparison.count, min(count, MOST))
                comparison.high = np.fmax(comparison.high, _trimmed(highest, count))
                comparison.low = np.fmin(comparison.low, -_trimmed(lowest, count))
        first = last


@compiled
def _with(highest: Three, level: float) -> Three:
    first, second, third = highest
    return max(first, level), max(second, min(first, level)), max(third, min(second, level))


@compiled
def _trimmed(highest: Three, count: int) -> float:
    """The highest but for just under a quarter of the `count` levels."""
    return highest[min((count - 1) // 4, 2)] if count >= FEWEST else np.nan


@compiled
def _compare(series: Record, seconds: float, pull: float, by_name: bool, tuning: Tuning) -> None:
    comparison = series.comparison
    high, low, series.unlike = comparison.high, comparison.low, 0
    if np.isnan(high) or not series.active or series.age == 0:
        series.strays[0].held = series.strays[1].held = 0
        return
    # Lookalikes may differ in ways that only a day together shows.
    widened = widening(comparison.seconds, tuning)
    widened *= 1 + FEWEST / comparison.count  # a few peers make too narrow a band
    # A symptom's distance from its peers is never learnt, so it is evidence only where they are close to each other.
    width = (high - low) * (_SYMPTOM_WIDTHS if series.harm == SYMPTOM else 1)
    for side in range(2):
        stray, excess = series.strays[side], low - series.level if side else series.level - high
        excess, stray.distance = min(excess, sign(side) * series.level - series.bounds[side].job), 0
        if excess > 0 and side != series.ignored_side:
            least = floor(series, 0, high, tuning)
            if is_bare(series):  # its peers may all be near 0, so its own swings and their size set the scale
                least = max(own_past.floor(series, 0, tuning), abs(high), abs(low)) * (series.weight > 0)
            if least > SMALLEST:
                stray.distance = excess / math.sqrt(least**2 + (width**2 + series.variance) / 4)
        # A newcomer may have been a stray for ever, so it need not rise to its distance first.
        rise = 1.0 if series.age <= seconds else pull
        stray.held = min(stray.distance, stray.held + rise * (stray.distance - stray.held))
        stray.peak = max(stray.peak, stray.held)
        series.unlike += (tuning.peer_weight * stray.held / widened) ** 2 / (1 + tuning.usual_distance**2 * stray.usual)
    if not (by_name or series.harm == SYMPTOM or comparison.seconds >= DAY):
        series.unlike = 0  # its usual distance from these lookalikes is still being learnt
    if series.duration:
        series.unlike += _drift(series, width, seconds, tuning) ** 2
    comparison.seconds = min(comparison.seconds + seconds, tuning.half_life / 2)


@compiled
def _drift(series: Record, width: float, seconds: float, tuning: Tuning) -> float:
    """Twice its peers' latency for an hour is a fault, however short both are and however long it has been so.

    What lies past the series' own edge is left to the other baselines, which let go of it as soon as it is over.
    """
    comparison = series.comparison
    centre, edge = (comparison.high + comparison.low) / 2, series.extremes[SUSTAINED].edge
    excess = min(series.level, max(edge, centre)) - centre
    comparison.drift += min(seconds / HOUR, 1) * (excess - comparison.drift)
    least = tuning.log_floor * (1 - series.offset * math.exp(-centre))  # that share of the duration itself
    scale = math.hypot(least, width / 2) * (1 + FEWEST / comparison.count)
    return tuning.peer_weight * max(comparison.drift - comparison.accepted_drift, 0) / scale if least > 0 else 0.0


@compiled
def learn(series: Record, trusted: bool) -> None:
    """One period adds no more than three deviations would, and an episode no more than its worst period."""
    comparison = series.comparison
    for side in range(2):
        stray = series.strays[side]
        if not np.isnan(comparison.high) and comparison.seconds > 0:
            peak = min(stray.pending if trusted else max(stray.pending, stray.peak), 1 + 3 * math.sqrt(stray.usual))
            step = min(series.seconds / comparison.seconds, 1) * (peak**2 - stray.usual)
            if trusted:
                stray.usual += step
            elif series.harm != SYMPTOM:
                stray.owed = max(stray.owed, step)
        stray.pending, stray.peak = stray.peak, 0
        # A host that was a stray from the start also learns what its peers do, so that putting it right is no news.
        if series.state != NORMAL and series.unlike > series.own and not np.isnan(comparison.high):
            theirs = sign(side) * (comparison.low if side else comparison.high)
            for duration in range(2):
                extreme = series.extremes[index(side, duration)]
                extreme.edge = max(extreme.edge, theirs)


@compiled
def end_episode(stray: Record) -> None:
    stray.usual, stray.owed = stray.usual + stray.owed, 0


@compiled
def accept(series: Record, shift: float, tuning: Tuning) -> None:
    comparison = series.comparison
    comparison.together = False
    if np.isnan(comparison.high):
        return
    comparison.accepted_drift = max(comparison.drift, series.value - (comparison.high + comparison.low) / 2, 0)
    for side in range(2):
        stray = series.strays[side]
        unseen = sign(side) * shift / max(floor(series, 0, comparison.high, tuning), SMALLEST)  # in maintenance
        distance = max(stray.distance, stray.peak, unseen if stray.peak == 0 and series.state == NORMAL else 0)
        stray.usual = max(stray.usual, (2 * distance / tuning.usual_distance) ** 2)
