"""Judges a host that has no past to speak of by what its peers are doing at the same moment.

The band comes from order statistics, so one bad host cannot drag it, and it is trusted only where the group is
like-minded: tight in three quarters of its features.
"""

from typing import NamedTuple

import numpy as np

from monitord.detect.adaptive import tuning
from monitord.detect.adaptive.levels import Levels
from monitord.detect.adaptive.memory import BRIEF, SUSTAINED, Memory
from monitord.detect.adaptive.questions import DENSITY_FLOOR
from monitord.detect.adaptive.scales import Scales, gain_of
from monitord.detect.alerts import CLEAR_LEVEL
from monitord.detect.arrays import Bools, Floats
from monitord.detect.model import Block

_BAND_IN_DEVIATIONS = 2.563  # from a Gaussian's 10th percentile to its 90th
_BRIEF_SHARE = 0.8


class Peers(NamedTuple):
    judged: Bools  # [T, H]
    evidence: Floats  # [T, F, H]
    band: Floats  # [T, 3, F, 1]: the 10th, 50th and 90th percentiles; NaN with too few peers
    precision: Floats  # [T, F, 1], of a Gaussian about the median


def compare(memory: Memory, scales: Scales, block: Block, levels: Levels, ages: Floats) -> Peers | None:
    """`ages` [T, H] are the seconds observed of each host. None if the peers have nothing to say."""
    if memory.size < tuning.FEWEST_PEERS or not (block.seen & ~memory.vouched).any():
        return None
    counts = levels.present.sum(axis=2, keepdims=True)
    trimmed = np.maximum(counts // 10, 1)
    ranks = np.concatenate([trimmed, counts // 2, counts - 1 - trimmed], axis=2).clip(0)
    ordered = np.sort(np.where(levels.present, levels.level, np.inf), axis=2)
    enough = counts >= tuning.FEWEST_PEERS
    low, median, high = np.moveaxis(np.where(enough, np.take_along_axis(ordered, ranks, axis=2), 0), 2, 0)[..., None]

    floors, spread = scales.floors(high, median, 0.0), np.square(high - low)
    loose = (spread > tuning.LIKE_MINDED_FLOORS**2 * floors[1]).sum(axis=1)
    features = enough.sum(axis=1)
    alike = (features > 0) & (loose <= features // 4)
    # A newcomer gets time to boot, unless the whole group is as new.
    grown = ages >= np.minimum(tuning.PEER_AGE, ages.max(axis=1, keepdims=True) / 2)
    judged = block.seen & ~memory.vouched & alike & grown & (ages > 2 * block.seconds)
    if not judged.any():
        return None

    gains = gain_of(floors + tuning.PEERS.spread**2 * spread) * scales.watched[:, None] * enough
    gains *= scales.stated | (spread < median * median)  # a bare feature that is often near 0 has no scale to go by
    gains[1] *= scales.fall.clip(max=1)
    brief, sustained = (
        scales.evidence(tuning.PEERS, (held[:, 0] - high) * gains[0], (held[:, 1] + low) * gains[1])
        for held in (levels.held[:, BRIEF], levels.held[:, SUSTAINED])
    )
    evidence = (_BRIEF_SHARE * brief + sustained) * (levels.present & judged[:, None])

    # A stray also learns what its peers do, so that putting it right raises no alert.
    astray = evidence.sum(axis=1, keepdims=True) >= CLEAR_LEVEL
    theirs = np.where((astray & enough)[:, None], np.stack([high, -low], axis=1), -np.inf)
    np.maximum(memory.peaks, theirs.max(axis=0), out=memory.peaks, where=memory.started)
    precision = gain_of(spread / _BAND_IN_DEVIATIONS**2 + DENSITY_FLOOR**2 * floors[0]) * enough
    return Peers(judged, evidence, np.where(enough[:, None], np.stack([low, median, high], axis=1), np.nan), precision)
