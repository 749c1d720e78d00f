"""The long past: how high a level has been held before.

A held level u rises towards the value x with a time constant, and falls to it at once: u ← min(x, u + pull·(x − u)).
So a huge deviation passes an edge at once, and a mild one has to last.

The edge lies a little above the `confirmed` peak, the highest that two different days have reached. An episode counts
as one day, however long it is. So neither one incident nor a slow ramp can move the edge far.
"""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled, higher, lower, single
from monitord.detect.models.adaptive.levels import UNKNOWN
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns

# A series has five: brief and sustained for a rise, the same for a fall, and one for the joint residual.
BRIEF, SUSTAINED, JOINT = 0, 1, 4
COUNT = 5

HELD: Columns = {
    "level": (np.float32, 0),
    "peak": (np.float32, UNKNOWN),  # in the open period
    "bound": (np.float32, 0),  # where the residual begins in this period
    "gain": (np.float32, 0),  # its weight over its scale
}
EXTREME: Columns = {
    "pending": (np.float32, UNKNOWN),  # the last period's peak, which waits in case it was the start of an episode
    "withheld": (np.float32, UNKNOWN),  # the peak of the present episode
    "today": (np.float32, UNKNOWN),
    "highest": (np.float32, UNKNOWN),  # of earlier days
    "confirmed": (np.float32, UNKNOWN),
    "accepted": (np.float32, UNKNOWN),  # the edge for the days in which an absorbed change is not yet confirmed
    "overshoot": (np.float32, 0),  # the mean of log(1 + r² / threshold), for each period's largest residual r
}


@compiled
def index(side: int, duration: int) -> int:
    return 2 * side + duration


@compiled
def hold(held: Record, value: float, pull: float, counts: bool) -> float:
    """Returns the squared residual. Unless the value `counts`, no period will learn from it."""
    held.level = lower(value, held.level + pull * (value - held.level))
    if counts:
        held.peak = higher(held.peak, held.level)
    return (higher(held.level - held.bound, single(0)) * held.gain) ** 2  # type: ignore[no-any-return]


@compiled
def base(extreme: Record) -> float:
    """The confirmed peak, or before there is one, the best that is known."""
    if extreme.confirmed > UNKNOWN:
        return float(extreme.confirmed)
    return float(extreme.highest if extreme.highest > UNKNOWN else extreme.today)


@compiled
def edge(extreme: Record, tuning: Tuning) -> float:
    return base(extreme) + tuning.carry_over * (higher(extreme.highest, extreme.today) - base(extreme))


@compiled
def learn(extreme: Record, peak: float, forgetting: float) -> None:
    extreme.today = higher(peak, extreme.today + single(forgetting) * (peak - extreme.today))


@compiled
def widening(extreme: Record, tuning: Tuning) -> float:
    """What multiplies the scale of a level that often passes its edge."""
    return math.sqrt(1 + tuning.overshoot * extreme.overshoot)


@compiled
def learn_overshoot(extreme: Record, held: Record, peak: float, share: float, tuning: Tuning) -> None:
    residual = max(peak - held.bound, 0) * held.gain * widening(extreme, tuning)
    extreme.overshoot += share * (math.log1p(residual**2 / tuning.threshold) - extreme.overshoot)


@compiled
def withhold(extreme: Record, held: Record) -> None:
    extreme.withheld = max(extreme.withheld, held.peak, extreme.pending)


@compiled
def end_episode(extreme: Record, learns: bool) -> None:
    extreme.today, extreme.withheld = max(extreme.today, extreme.withheld if learns else UNKNOWN), UNKNOWN


@compiled
def end_day(extreme: Record, centre: float, fading: float) -> None:
    """Both peaks first move by `fading` of the way to `centre`."""
    highest = extreme.highest - fading * max(extreme.highest - centre, 0)
    confirmed = extreme.confirmed - fading * max(extreme.confirmed - centre, 0)
    extreme.confirmed = max(confirmed, min(highest, extreme.today))
    extreme.highest, extreme.today = max(highest, extreme.today), UNKNOWN


@compiled
def accept(extreme: Record, held: Record, value: float, shift: float, for_good: bool) -> None:
    """A series that has moved by `shift` will swing as far about its new level as it did about the old."""
    extreme.today = max(
        max(base(extreme), extreme.today) + max(shift, 0), value, held.peak, extreme.pending, extreme.withheld
    )
    extreme.accepted, extreme.withheld = extreme.today, UNKNOWN
    if for_good:
        extreme.highest, extreme.confirmed = max(extreme.highest, extreme.today), max(extreme.confirmed, extreme.today)
