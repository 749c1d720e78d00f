"""What the engine says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from monitord.detect.arrays import Bools, Floats, Ints
from monitord.features import Feature

Ending = Literal["recovered", "absorbed", "accepted", "maintenance", "forgotten"]
EventKind = Literal["alert", "critical", "silent", "removed"] | Ending


class Event(NamedTuple):
    """An incident opens with `alert`, may turn `critical`, and closes with one `Ending`.

    `removed` says that a host's slot is free for another. `host` is None, and `slot` -1, for a group event.
    """

    kind: EventKind
    time: float
    group: str
    host: str | None = None
    slot: int = -1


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


class Band(NamedTuple):
    """What is expected of n hosts now. All [F, n] in the features' own units; NaN where nothing is learnt."""

    usual: Floats
    low: Floats
    high: Floats


class Reason(NamedTuple):
    """One feature of one host, in its own unit; NaN is unknown."""

    feature: Feature
    share: float  # of the host's score, from 0 to 1
    value: float
    usual: float
    low: float
    high: float
    peers: float  # the group's median; unknown for a host that is alone
