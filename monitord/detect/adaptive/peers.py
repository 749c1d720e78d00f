"""Judges a host that has no past to speak of by what its peers are doing at the same moment.

The band comes from order statistics, so one bad host cannot drag it, and it is trusted only where the group is
like-minded: tight in three quarters of its features.
"""

from typing import NamedTuple

import numpy as np

from monitord.detect.adaptive import tuning
from monitord.detect.adaptive.levels import Levels
from monitord.detect.adaptive.memory import BRIEF, LARGEST, SUSTAINED, Memory
from monitord.detect.adaptive.scales import Scales, gain_of
from monitord.detect.alerts import CLEAR_LEVEL
from monitord.detect.arrays import Bools, Floats, over_features, scan
from monitord.detect.model import Block
from monitord.durations import HOUR

_BAND_IN_DEVIATIONS = 2.563  # from a Gaussian's 10th percentile to its 90th


class Band(NamedTuple):
    """Where the group is. All [T, F, 1], unless said otherwise, and 0 for a feature that too few hosts have."""

    known: Bools
    low: Floats  # in a large named group, the 10th percentile
    median: Floats
    high: Floats
    gains: Floats  # [2, T, F, 1], for a rise and a fall
    precision: Floats  # of a Gaussian about the median
    least_age: Floats  # [T, 1], at which a host is judged; infinite where the group is not like-minded


def band_of(memory: Memory, scales: Scales, block: Block, grouped: bool) -> Band | None:
    """None if the peers have nothing to say. Among hosts that were given no group, two of a kind are another role."""
    if memory.size < tuning.FEWEST_PEERS or not (block.seen & ~memory.vouched).any():
        return None
    ordered = np.sort(block.values.astype(np.float32), axis=2)  # NaN comes last
    counts = np.sum(~np.isnan(ordered), axis=2, keepdims=True)
    known = counts >= tuning.FEWEST_PEERS
    trimmed = np.maximum(counts // 10, 1 + (counts >= 8)) if grouped else np.maximum(counts // 100, 1)
    low, median, high = (
        np.where(known, np.take_along_axis(ordered, rank * known, axis=2), 0).clip(-LARGEST, LARGEST)
        for rank in (trimmed, counts // 2, counts - 1 - trimmed)
    )
    floors, spread = scales.floors(high, median, 0.0), np.square(high - low)
    features, loose = known.sum(axis=1), (spread > tuning.LIKE_MINDED_FLOORS**2 * floors[1]).sum(axis=1)
    if not (alike := (features > 0) & (loose <= features // 4)).any():
        return None

    gains = gain_of(floors + tuning.PEERS.spread**2 * spread) * scales.watched[:, None] * known
    gains *= 1 - 2 / np.maximum(counts, 2)  # a few peers make too narrow a band
    gains *= scales.stated | (spread < median * median)  # a bare feature that is often near 0 has no scale to go by
    gains[1] *= np.minimum(scales.fall, 1)
    precision = gain_of(spread / _BAND_IN_DEVIATIONS**2 + tuning.DENSITY_FLOOR**2 * floors[0]) * known
    # A newcomer gets time to boot, unless the whole group is as new.
    least_age = np.minimum(tuning.PEER_AGE, _ages(memory, block).max(axis=1, keepdims=True) / 2)
    return Band(known, low, median, high, gains, precision, np.where(alike, least_age, np.inf))


def newcomers(memory: Memory, block: Block, band: Band) -> Bools:
    """[T, H]: who is judged by the peers. Call it before the block is tracked."""
    ages = _ages(memory, block)
    grown: Bools = (ages >= band.least_age) & (ages >= np.minimum(2.5 * block.seconds, tuning.PEER_AGE))
    return block.seen & ~memory.vouched & grown


def compare(memory: Memory, scales: Scales, levels: Levels, band: Band, judged: Bools) -> Floats:
    """The evidence [T, F, H] that the `judged` hosts are unlike their peers."""
    brief, sustained = (
        scales.evidence(tuning.PEERS, (held[:, 0] - band.high) * band.gains[0], (held[:, 1] + band.low) * band.gains[1])
        for held in (levels.held[:, BRIEF], levels.held[:, SUSTAINED])
    )
    evidence = (brief + sustained) * (levels.present & judged[:, None])
    # A stray also learns what its peers do, so that putting it right raises no alert.
    astray = over_features(evidence) >= CLEAR_LEVEL
    if len(hosts := np.flatnonzero(astray.any(axis=0))):
        learnt = astray[:, None, hosts] & band.known & levels.present[..., hosts]
        theirs = np.where(learnt[:, None], np.stack([band.high, -band.low], axis=1), -np.inf).max(axis=0)
        memory.peaks[..., hosts] = np.maximum(memory.peaks[..., hosts], theirs)
    return evidence


def _ages(memory: Memory, block: Block) -> Floats:
    """[T, H]: the seconds for which each host has been observed."""
    return scan(np.add, block.seconds, np.rint((memory.age + memory.sums[0] * HOUR).max(axis=0)).astype(np.float64))
