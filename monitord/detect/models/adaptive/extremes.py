"""The long past: how high a level has been held before.

A held level u rises towards the value x with a time constant, and falls to it at once: u ← min(x, u + pull·(x − u)).
So a huge deviation passes an edge at once, and a mild one has to last. An edge is the highest level that is normal.
What was seen on two different days is `confirmed` and kept for months; what was seen once fades towards that.
"""

import numpy as np

from monitord.detect.compiled import Record, compiled, single
from monitord.detect.models.adaptive.levels import UNKNOWN
from monitord.detect.state.table import Columns

# A series has five: brief and sustained for a rise, the same for a fall, and one for the joint residual.
BRIEF, SUSTAINED, JOINT = 0, 1, 4
COUNT = 5
_CONFIRMED_HALF_LIVES = 4

HELD: Columns = {
    "level": (np.float32, 0),
    "peak": (np.float32, UNKNOWN),  # in the open period
    "bound": (np.float32, 0),  # where the residual begins in this period
    "gain": (np.float32, 0),  # its weight over its scale
}
EXTREME: Columns = {
    "pending": (np.float32, UNKNOWN),  # the last period's peak, which waits in case it was the start of an episode
    "edge": (np.float32, UNKNOWN),
    "confirmed": (np.float32, UNKNOWN),
    "today": (np.float32, UNKNOWN),
    "precedent": (np.float32, UNKNOWN),  # the peak of earlier days and episodes
    "withheld": (np.float32, UNKNOWN),  # the peak of the present episode
}


@compiled
def index(side: int, duration: int) -> int:
    return 2 * side + duration


@compiled
def hold(held: Record, value: float, pull: float, counts: bool) -> None:
    held.level = min(value, held.level + pull * (value - held.level))
    if counts:
        held.peak = max(held.peak, held.level)


@compiled
def residual(held: Record) -> float:
    return float(max(held.level - held.bound, single(0)) * held.gain)


@compiled
def learn(extreme: Record, peak: float, fading: float) -> None:
    extreme.edge = max(peak, extreme.edge + fading * (peak - extreme.edge))
    extreme.today = extreme.edge if fading else max(extreme.today, peak)


@compiled
def withhold(extreme: Record, held: Record) -> None:
    extreme.withheld = max(extreme.withheld, held.peak, extreme.pending)


@compiled
def end_episode(extreme: Record, carry_over: float) -> None:
    """The edge moves a little of the way to a first episode's peak, and most of the way to one that has returned."""
    if extreme.withheld > UNKNOWN and extreme.edge > UNKNOWN:
        again = min(extreme.withheld, extreme.precedent)
        extreme.edge += max(
            carry_over * (extreme.withheld - extreme.edge), (1 - carry_over) * (again - extreme.edge), 0
        )
        extreme.confirmed = max(extreme.confirmed, min(again, extreme.edge))
        extreme.precedent = max(extreme.precedent, extreme.withheld)
    extreme.withheld = UNKNOWN


@compiled
def end_day(extreme: Record, centre: float, fading: float) -> None:
    """`fading` is the share that a day takes from what was seen once."""
    slowly = fading / _CONFIRMED_HALF_LIVES
    extreme.confirmed -= slowly * max(extreme.confirmed - centre, 0)
    extreme.precedent -= slowly * max(extreme.precedent - centre, 0)
    extreme.confirmed = max(extreme.confirmed, min(extreme.today, extreme.precedent))
    extreme.precedent = max(extreme.precedent, extreme.today)
    if extreme.confirmed > UNKNOWN:
        extreme.edge = max(extreme.edge - fading * (extreme.edge - extreme.confirmed), extreme.confirmed, extreme.today)
    extreme.today = UNKNOWN


@compiled
def accept(extreme: Record, held: Record, value: float, shift: float) -> None:
    """A series that has moved by `shift` will swing as far about its new level as it did about the old."""
    extreme.edge = max(extreme.edge + max(shift, 0), value, held.peak, extreme.pending, extreme.withheld)
    extreme.precedent = max(extreme.precedent, extreme.edge)
    extreme.confirmed, extreme.withheld = extreme.edge, UNKNOWN
