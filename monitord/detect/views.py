"""What the engine says, and what it is told. Times are Unix seconds, and NaN is unknown."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints
from monitord.features import Feature, Finding

Ending = Literal["recovered", "absorbed", "accepted", "maintenance", "forgotten"]
EventKind = Literal["alert", "critical", "folded", "silent", "removed"] | Ending
Basis = Literal["behaviour", "name", "group", "none"]


class Status(IntEnum):
    UNUSED = 0  # a free slot
    LEARNING = 1
    NORMAL = 2
    ANOMALOUS = 3
    SILENT = 4  # keeps its flags: a sick host that dies has not recovered
    MAINTENANCE = 5
    SETTLING = 6  # known, but not judged just now: after a boot or maintenance, or while only a backlog arrives


CLEAR_LEVEL = 0.7  # an alert clears once the score has stayed under this
NOT_JUDGED = (Status.SILENT, Status.MAINTENANCE, Status.SETTLING)  # their latest score is out of date


class Event(NamedTuple):
    """An incident opens with `alert`, may turn `critical`, and closes with one `Ending`.

    `folded` says that a flagged host has become part of a shared incident, and `removed` that its name is gone,
    and with it any slot that the event names.
    """

    kind: EventKind
    time: float  # of `alert`: the host's `alert_since`, or the shared incident's `since`
    group: str
    host: str | None = None  # None for a shared incident
    slot: int = -1
    incident: int = 0  # the number that it is told under; none is used twice


class Maintenance(NamedTuple):
    """Covers the hosts that match the `hosts` glob, in `group` if one is given; hosts that join later too."""

    hosts: str
    group: str | None
    until: float
    closes: bool = True  # otherwise a flagged host stays flagged, and a silent one silent


class Reason(NamedTuple):
    """One series of one host, in its own unit."""

    feature: Feature  # its name may be NAME{label="value"}
    share: float  # of the host's score, from 0 to 1; series with a finding take part of it
    value: float
    usual: float
    low: float
    high: float
    peers: float  # their typical value now
    finding: Finding | None = None


class Expected(NamedTuple):
    """What is expected of n series now. All [n], in the series' own units."""

    usual: Floats
    low: Floats
    high: Floats
    peers: Floats


class Peer(NamedTuple):
    host: str
    likeness: float  # from 0 to 1


class Peers(NamedTuple):
    """Whom a host is compared with.

    `name` means by name, labels and size; `group` is a classic model's whole group, and lists no hosts;
    with `none` the host is judged by its past alone.
    """

    basis: Basis
    hosts: list[Peer]


class SharedIncident(NamedTuple):
    """A change that several hosts have in common. `group` and `since` name it, on a replica too."""

    number: int
    group: str
    since: float
    slots: Ints  # the members that are flagged now
    critical: bool


@dataclass(frozen=True, slots=True)
class Results:
    """H hosts of any groups over T consecutive intervals. Where one was not seen, flags hold and numbers are NaN."""

    times: Floats  # [T], each interval's start
    slots: Ints  # [H], into the engine's `hosts`
    seen: Bools  # [T, H]
    log_p: Floats  # [T, H]
    log_epsilon: Floats  # [T, H]; the score is past 1 exactly when `log_p` is below it
    score: Floats  # [T, H], NaN while learning
    alert: Bools  # [T, H]
    critical: Bools  # [T, H]
    leading: Ints  # [T, H], into the engine's `series.names`; -1 where there is none
    incident: Ints  # [T, H]; 0 where not flagged, and equal on all rows that people are told of as one
    series: Ints  # [S], the ids of these hosts' series
    values: Floats  # [T, S], the intervals' averages in their own units, derived ones included


def rounded(log_p: Floats, log_epsilon: Floats, score: Floats) -> tuple[Floats, Floats, Floats]:
    """To six decimals, for export. Where rounding makes a tie, the last decimal keeps the side of the threshold.

    >>> [float(x[0]) for x in rounded(np.array([-9.0000001]), np.array([-9.0]), np.array([1.0000001]))]
    [-9.000001, -9.0, 1.000001]
    """
    past = log_p < log_epsilon
    log_p, log_epsilon, score = (x.astype(np.float64).clip(-1e300, 1e300).round(6) for x in (log_p, log_epsilon, score))
    tied = past & (log_p == log_epsilon)
    log_p[tied] = (log_p[tied] - 1e-6).round(6)
    score[score == 1] = np.where(past[score == 1], 1.000001, 0.999999)
    return log_p, log_epsilon, score
