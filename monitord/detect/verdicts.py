"""What the engine says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitord.detect.arrays import Bools, Floats, Ints
from monitord.features import Feature


@dataclass(frozen=True, slots=True)
class Verdicts:
    """One group over T consecutive intervals. Where a host was not seen, its flags hold and its numbers are NaN."""

    group: str
    features: Sequence[Feature]
    slots: Ints  # [H], into the engine's `hosts`
    times: Floats  # [T], each interval's start
    values: Floats  # [T, F, H], the intervals' averages in the features' own units, derived ones included
    seen: Bools  # [T, H]
    log_p: Floats  # [T, H]
    score: Floats  # [T, H], NaN while learning
    leading: Ints  # [T, H], into `features`
    alert: Bools  # [T, H]
    critical: Bools  # [T, H]
    group_event: Bools  # [T]
    log_epsilon: Floats  # [T, H]
    incident: Ints  # [T, H]


class Band(NamedTuple):
    """What is expected of n hosts now. All [F, n] in the features' own units; NaN where nothing is learnt."""

    usual: Floats
    low: Floats
    high: Floats
