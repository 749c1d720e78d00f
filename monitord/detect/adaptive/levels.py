"""Follows each feature's level through a block, and gathers what the open period will teach."""

from typing import NamedTuple

import numpy as np

from monitord.detect.adaptive import tuning
from monitord.detect.adaptive.memory import BRIEF, Memory
from monitord.detect.arrays import Bools, Floats, follow
from monitord.detect.model import Block
from monitord.durations import HOUR


class Levels(NamedTuple):
    """Signed levels have the direction, as in `Memory`, before the features."""

    present: Bools  # [T, F, H]
    level: Floats  # [T, F, H], the value averaged over some 20 seconds
    offset: Floats  # [T, F, H], the level less the host's mean; 0 where missing
    recent: Floats  # [T, F, H], the average of the last hour or two, before this sample
    held: Floats  # [T, 2, 2, F, H], BRIEF and SUSTAINED: signed levels that rise slowly and fall at once


def pull(seconds: Floats, time_constant: float) -> Floats:
    """How far an exponential average moves towards a sample that stands for `seconds`."""
    share: Floats = -np.expm1(seconds.astype(np.float32) / -time_constant)
    return share


def track(memory: Memory, block: Block, gap: Floats) -> Levels:
    """`gap` [T, H] is the time since a sample of the host was last tracked, a late one included."""
    values = block.values.astype(np.float32)
    np.maximum(np.minimum(values, memory.bounds[0], out=values), -memory.bounds[1], out=values)
    present = ~np.isnan(values)
    mask: Floats = np.ones((1, 1, 1), np.float32)
    if not present.all():
        np.copyto(values, 0, where=~present)
        mask = present.astype(np.float32)
    if not memory.started.all():
        _start(memory, values, present)

    level = follow(values, mask * pull(block.gap, tuning.SMOOTHING)[:, None], memory.level)
    recents = follow(level, mask * pull(gap, tuning.RECENT)[:, None], memory.recent)
    recent = np.concatenate([memory.recent[None], recents[:-1]])
    pulls = np.stack([pull(block.seconds, time) for time in (tuning.BRIEF, tuning.SUSTAINED)], axis=1)
    held = follow(np.stack([level, -level], axis=1)[:, None], pulls[:, :, None, None], memory.held, drops=True)
    memory.level[...], memory.recent[...], memory.held[...] = level[-1], recents[-1], held[-1]

    np.maximum(memory.peaks, held[0] if len(held) == 1 else held.max(axis=0), out=memory.peaks)
    offset = (level - memory.moments[1]) * mask
    jump = np.maximum(held[:, BRIEF, 0] - recent, held[:, BRIEF, 1] + recent).clip(0, np.inf)
    hours = (block.seconds / HOUR).astype(np.float32)[:, None] * mask
    weighted = offset * hours
    for total, terms in zip(memory.sums, (hours, weighted, weighted * offset, jump * jump * hours), strict=True):
        total += terms[0] if len(terms) == 1 else terms.sum(axis=0)
    return Levels(present, level, offset, recent, held)


def _start(memory: Memory, values: Floats, present: Bools) -> None:
    """Every level of a new feature begins at its first value."""
    features, hosts = np.nonzero(~memory.started & present.any(axis=0))
    first = values[present[:, features, hosts].argmax(axis=0), features, hosts]
    memory.started[features, hosts] = True
    memory.level[features, hosts] = memory.recent[features, hosts] = memory.moments[1, features, hosts] = first
    memory.held[:, :, features, hosts] = first, -first
    memory.peaks[:, :, features, hosts] = first, -first
