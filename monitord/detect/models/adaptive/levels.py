"""A series' level and its Welford moments, which the baselines share.

Values are on the modelled scale. A `side` is 0 for a rise and 1 for a fall, and works on the value times `sign(side)`,
so that one rule for "too high" covers both.
"""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled, single
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns
from monitord.durations import DAY, HOUR

UNKNOWN = -1e30  # an edge for which nothing is learnt
LARGEST = 1e15  # squares must fit in 32 bits
SMALLEST = 1e-15
NO_HARM, SYMPTOM, SATURATION, SERVICE = range(4)  # in the order of `features.Harm`
_GLITCH = 1e3  # deviations; a value further out counts as no more than this

# What the catalogue and the config say. They are set anew from there at each start.
TRAITS: Columns = {
    "active": (np.bool_, False),
    "logged": (np.bool_, False),
    "duration": (np.bool_, False),  # a latency, which is compared with its peers' by their ratio
    "ignored_side": (np.int8, -1),
    "harm": (np.int8, NO_HARM),
    "offset": (np.float32, 0),
    "min_deviation": (np.float32, 0),
}
LEVEL: Columns = {
    **TRAITS,
    "sensitivity": (np.float32, 1),
    "age": (np.float64, 0),  # seconds observed
    "value": (np.float32, 0),
    "level": (np.float32, 0),  # the value, averaged over a third of `Tuning.brief`
    "reach": (np.float32, LARGEST),  # from the mean
    "weight": (np.float32, 0),  # in seconds
    "mean": (np.float32, 0),
    "variance": (np.float32, 0),
    # The open period: its seconds, and sums of the level's offset from the mean, weighted by them.
    "seconds": (np.float32, 0),
    "offsets": (np.float32, 0),
    "squares": (np.float32, 0),
    # The latest squared residuals, and the evidence that they make.
    "own": (np.float32, 0),
    "joint": (np.float32, 0),
    "unlike": (np.float32, 0),
    "evidence": (np.float32, 0),
    "blame": (np.float32, 0),  # its evidence, which stands still while an alert clears
    "state": (np.int8, 0),  # of `states`
}


@compiled
def sign(side: int) -> int:
    return 1 - 2 * side


@compiled
def is_bare(series: Record) -> bool:
    """Nothing says how large a change of it must be to matter."""
    return bool(not series.logged and series.min_deviation == 0)


@compiled
def modelled(series: Record, value: float) -> float:
    value = min(max(value, -LARGEST), LARGEST)
    return math.log(single(max(value + series.offset, SMALLEST))) if series.logged else value


@compiled
def natural(series: Record, level: float) -> float:
    return float(math.exp(level) - series.offset if series.logged else level)


@compiled
def floor(series: Record, side: int, top: float, tuning: Tuning) -> float:
    """The smallest change that matters, for a rise from `top` or a fall.

    A logarithm may fall to nothing from any level, but its rise also takes half the step to `min_deviation` more.
    A bare feature that has only ever been 0 has no scale at all.
    """
    if series.logged:
        return tuning.log_floor + (0.0 if side else math.log1p(series.min_deviation * math.exp(-top)) / 2)
    if is_bare(series):
        return math.hypot(tuning.bare_floor * series.mean, 0.0 if side else tuning.bare_range * (top - series.mean))
    return float(series.min_deviation)


@compiled
def say(series: Record, side: int, scale: float, tuning: Tuning) -> float:
    """What multiplies each residual against its own past. One that has not seen a day does not know how far it
    goes, though a symptom has little of a daily cycle."""
    if series.age < tuning.ready_age or side == series.ignored_side or scale < SMALLEST:
        return 0.0
    return float(widening(series.age, tuning) ** (-0.5 if series.harm == SYMPTOM else -1))


@compiled
def widening(age: float, tuning: Tuning) -> float:
    return 1 + tuning.youth * max(1 - (age / DAY) ** 2, 0)


@compiled
def settling_in(series: Record) -> float:
    """The share of its past that a period wipes out. A first hour's start is often provisioning, so it soon fades."""
    return float(1 - (1 - series.seconds / series.age) ** 4) if 0 < series.age <= HOUR else 0.0


@compiled
def track(series: Record, value: float, pull: float, seconds: float) -> None:
    series.age += seconds
    series.value = value
    series.level += pull * (min(max(value, series.mean - series.reach), series.mean + series.reach) - series.level)


@compiled
def gather(series: Record, seconds: float) -> None:
    offset = series.level - series.mean
    series.seconds += seconds
    series.offsets += seconds * offset
    series.squares += seconds * offset * offset


@compiled
def learn(series: Record, half_life: float) -> float:
    """Merges the period into the moments (Chan, Golub and LeVeque, 1979), and returns its share of their weight."""
    series.weight = series.weight * (1 - settling_in(series)) * 0.5 ** (series.seconds / half_life) + series.seconds
    share, delta = series.seconds / series.weight, series.offsets / series.seconds
    series.variance += share * (max(series.squares / series.seconds - share * delta * delta, 0) - series.variance)
    series.mean += share * delta
    return float(share)


@compiled
def open_period(series: Record, scale: float, tuning: Tuning) -> None:
    known = series.age >= tuning.ready_age and scale >= SMALLEST
    series.reach = _GLITCH / series.sensitivity * math.hypot(scale, math.sqrt(series.variance)) if known else LARGEST
    series.seconds = series.offsets = series.squares = 0
