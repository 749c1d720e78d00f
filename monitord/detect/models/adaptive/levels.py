"""A series' level and its Welford moments, which the baselines share.

Values are on the modelled scale. A `side` is `RISE` or `FALL`, and works on the value times `sign(side)`, so that one
rule for "too high" covers both.
"""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled, higher, lower, single
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns
from monitord.durations import DAY, HOUR, MINUTE

RISE, FALL = range(2)
UNKNOWN = -1e30  # an edge for which nothing is learnt
LARGEST = 1e15  # squares must fit in 32 bits
SMALLEST = 1e-15
NO_HARM, SYMPTOM, SATURATION, SERVICE = range(4)  # in the order of `features.Harm`
READY_AGE = 20 * MINUTE  # from which a series is judged by its own past
_GLITCH = 1e3  # deviations; a value further out counts as no more than this

# What the catalogue and the config say. They are set anew from there at each start.
TRAITS: Columns = {
    "active": (np.bool_, False),
    "logged": (np.bool_, False),
    "unscaled": (np.bool_, False),
    "duration": (np.bool_, False),  # a latency, which is compared with its peers' by their ratio
    "ignored_side": (np.int8, -1),
    "harm": (np.int8, NO_HARM),
    "offset": (np.float32, 0),
    "min_deviation": (np.float32, 0),
}
LEVEL: Columns = {
    "state": (np.int8, 0),  # of `states`
    **TRAITS,
    "age": (np.float64, 0),  # seconds observed
    "sensitivity": (np.float32, 1),
    "value": (np.float32, 0),
    "level": (np.float32, 0),  # the value, averaged over some seconds
    "reach": (np.float32, LARGEST),  # from the mean
    "weight": (np.float32, 0),  # in seconds
    "mean": (np.float32, 0),
    "variance": (np.float32, 0),
    # The open period: its seconds, and sums of the level's offset from the mean, weighted by them.
    "seconds": (np.float32, 0),
    "offsets": (np.float32, 0),
    "squares": (np.float32, 0),
}


@compiled
def sign(side: int) -> int:
    return 1 - 2 * side


@compiled
def modelled(series: Record, value: float) -> float:
    value = single(lower(higher(value, -LARGEST), LARGEST))
    return math.log(higher(value + series.offset, single(SMALLEST))) if series.logged else value


@compiled
def natural(series: Record, level: float) -> float:
    return float(math.exp(level) - series.offset if series.logged else level)


@compiled
def floor(series: Record, side: int, edge: float, tuning: Tuning) -> float:
    """The smallest change past this side's `edge` that matters. An unscaled series that has only been 0 has none."""
    least, span = tuning.log_floor if series.logged else float(series.min_deviation), tuning.range
    if series.unscaled:
        least, span = tuning.unscaled_floor * math.sqrt(float(edge) ** 2 + series.variance), tuning.unscaled_range
    return math.sqrt(least**2 + (span * max(edge - series.mean, 0)) ** 2) if side == RISE else least


@compiled
def likeness_unit(series: Record, level: float, tuning: Tuning) -> float:
    """The difference from `level` that begins to make another host unlike this one."""
    if series.unscaled:
        return tuning.share * math.sqrt(float(level) ** 2 + series.variance)
    return tuning.log_floor / 2 if series.logged else float(series.min_deviation)


@compiled
def margin(series: Record, side: int, edge: float, tuning: Tuning) -> float:
    """A rate may fall to nothing from any level, but its rise counts only from some `min_deviation`s past its edge."""
    if not series.logged or side == FALL:
        return 0.0
    steps = tuning.rise_margin if series.ignored_side < 0 else 1.0  # traffic has bursts, which a symptom should not
    return float(math.log(single(1 + steps * series.min_deviation * math.exp(-single(edge)))))


@compiled
def widening(age: float, tuning: Tuning) -> float:
    """What multiplies the scales of a series that has not yet seen how far its days go."""
    return 1 + tuning.youth / (1 + (age / DAY) ** 4)


@compiled
def early_forgetting(series: Record) -> float:
    """The share of its past that a period wipes out. A first hour's start is often provisioning, so it soon fades."""
    return float(1 - (1 - series.seconds / series.age) ** 4) if 0 < series.age <= HOUR else 0.0


@compiled
def track(series: Record, value: float, pull: float) -> None:
    series.value = value
    series.level += pull * (lower(higher(value, series.mean - series.reach), series.mean + series.reach) - series.level)


@compiled
def gather(series: Record, seconds: float) -> None:
    offset = series.level - series.mean
    series.age += seconds
    series.seconds += seconds
    series.offsets += seconds * offset
    series.squares += seconds * offset * offset


@compiled
def learn(series: Record, half_life: float) -> float:
    """Merges the period into the moments (Chan, Golub and LeVeque, 1979), and returns its share of their weight."""
    kept = (1 - early_forgetting(series)) * math.exp(single(-math.log(2) * series.seconds / half_life))
    series.weight = series.weight * kept + series.seconds
    share, delta = series.seconds / series.weight, series.offsets / series.seconds
    series.variance += share * (max(series.squares / series.seconds - share * delta * delta, 0) - series.variance)
    series.mean += share * delta
    return float(share)


@compiled
def open_period(series: Record, scale: float) -> None:
    known = series.age >= READY_AGE and scale >= SMALLEST
    series.reach = _GLITCH / series.sensitivity * (scale + math.sqrt(series.variance)) if known else LARGEST
    series.seconds = series.offsets = series.squares = 0
