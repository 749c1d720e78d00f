"""The band in which a host's peers have a series just now.

It runs between order statistics, so a sick peer or two do not stretch it. A device's symptom also has the host's other
devices for peers.
"""

from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Ints
from monitord.detect.compiled import Record, compiled, higher, lower, single
from monitord.detect.models.adaptive.levels import SYMPTOM, likeness_unit
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.peers import BY_NAME, FEWEST, MOST, RADIUS
from monitord.detect.state.inbox import LONGEST_SPAN
from monitord.detect.state.series import NAME_BITS
from monitord.detect.state.table import Columns, Rows

BAND: Columns = {
    "high": (np.float32, np.nan),
    "low": (np.float32, np.nan),
    "count": (np.int8, 0),  # of the levels that it rests on
    "together": (np.bool_, False),  # whether a quarter of the peers have changed in the same way
}
# What other hosts read of a series. It is a table of its own, so that all of a peer's lies in a few cache lines.
PUBLISHED: Columns = {
    "level": (np.float32, np.nan),
    "change": (np.float32, 0),  # the evidence against its own past; negative for a fall
}


class Index(NamedTuple):
    """The engine's: a host's series are from starts[slot] up to starts[slot + 1] in the other two."""

    starts: Ints
    keys: Ints  # in ascending order for each host, and equal where series have the same name
    ids: Ints


Three = tuple[float, float, float]  # the highest of some levels, in falling order
_NONE = single(-np.inf), single(-np.inf), single(-np.inf)


@compiled
def publish(series: Record, published: Record) -> None:
    published.level, published.change = series.level, series.own if series.level > series.mean else -series.own


@compiled
def find(table: Rows, published: Rows, hosts: Rows, index: Index, slot: int, cursors: Ints, tuning: Tuning) -> None:
    """Sets the band of each of a host's series. `cursors` [2, `MOST`] is working space."""
    found, first, end, count = hosts[slot].peers, index.starts[slot], index.starts[slot + 1], 0
    for peer in found.slots:
        if peer >= 0 and abs(hosts[peer].sampled_at - hosts[slot].sampled_at) <= LONGEST_SPAN:
            cursors[0, count], cursors[1, count], count = index.starts[peer], index.starts[peer + 1], count + 1
    for place in range(first, end):
        if table[index.ids[place]].active:
            _of_peers(table[index.ids[place]], index.keys[place], published, index, cursors, count, tuning)
    found.alike = found.basis != BY_NAME or _are_alike(table, index.ids[first:end], tuning)
    for place in range(end if found.alike else first, end):
        band = table[index.ids[place]].band
        band.high, band.low, band.together = np.nan, np.nan, False
    _add_siblings(table, index, first, end)


@compiled
def _of_peers(
    series: Record, key: int, published: Rows, index: Index, cursors: Ints, peers: int, tuning: Tuning
) -> None:
    """Moves each peer's cursor on to its series with this `key`."""
    highest, lowest, count, changed = _NONE, _NONE, 0, 0
    # A peer has changed too if it is a good part of the way to where this series is, or to an alert.
    least = min(series.own, tuning.threshold) / 4 if series.own > tuning.share * tuning.threshold else np.inf
    direction = single(1 if series.level > series.mean else -1)
    for peer in range(peers):
        place, end = cursors[0, peer], cursors[1, peer]
        while place < end and index.keys[place] < key:
            place += 1
        if place < end and index.keys[place] == key:
            theirs, place = published[index.ids[place]], place + 1
            if not np.isnan(theirs.level):
                highest, lowest, count = _with(highest, theirs.level), _with(lowest, -theirs.level), count + 1
                changed += direction * theirs.change > least
        cursors[0, peer] = place
    band = series.band
    band.high, band.low, band.count = _trimmed(highest, count), -_trimmed(lowest, count), count
    # It stays part of a shared change while its peers learn that, until it has come to differ from them.
    stays = band.together and series.state != NORMAL and series.unlike < series.own
    band.together = changed >= max(2, count / 4) or stays


@compiled
def _are_alike(table: Rows, ids: Ints, tuning: Tuning) -> bool:
    """Names may mislead: such peers count only while they are like each other in ¾ of the series that vary."""
    compared, varied, loose = False, 0, 0
    for id in ids:
        series, width = table[id], table[id].band.high - table[id].band.low
        if not np.isnan(width):
            least = likeness_unit(series, series.band.low, tuning)
            compared, varied = True, varied + (width > tuning.share * least)
            loose += width > RADIUS * least
    return compared and 4 * loose <= varied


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
                band = table[index.ids[place]].band
                band.count = max(band.count, min(count, MOST))
                band.high = np.fmax(band.high, _trimmed(highest, count))
                band.low = np.fmin(band.low, -_trimmed(lowest, count))
        first = last


@compiled
def _with(highest: Three, level: float) -> Three:
    first, second, third = highest
    return higher(first, level), higher(second, lower(first, level)), higher(third, lower(second, level))


@compiled
def _trimmed(highest: Three, count: int) -> float:
    """The highest but for just under a quarter of the `count` levels."""
    return highest[min((count - 1) // 4, 2)] if count >= FEWEST else np.nan
