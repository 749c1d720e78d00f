"""Where a series' residuals against its past begin, and how fast they grow. Both are fixed for a period."""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive import extremes, levels, recent, schedule
from monitord.detect.models.adaptive.extremes import SUSTAINED, index
from monitord.detect.models.adaptive.levels import FALL, READY_AGE, SMALLEST, SYMPTOM, UNKNOWN, sign
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns
from monitord.durations import DAY

# For each side, what the period's residuals need besides the extremes' bounds.
BOUNDS: Columns = {
    "hour": (np.float32, 0),  # the schedule's edge
    "hour_gain": (np.float32, 0),
    "recent_gain": (np.float32, 0),
    "job": (np.float32, UNKNOWN),  # the schedule's edge again, in the hours of a job
    "floor": (np.float32, 0),
    "scale": (np.float32, 0),  # the floor, widened by its overshoot
}


@compiled
def _trust(series: Record, tuning: Tuning) -> float:
    """Below 1 while it is young. A symptom has little of a daily cycle to learn; an unscaled series also its scale."""
    trust = 1 / levels.widening(series.age, tuning)
    if series.unscaled:
        return trust**2 * min(series.age / (2 * tuning.patience), 1) ** 2
    return math.sqrt(trust) if series.harm == SYMPTOM else trust


@compiled
def prepare(series: Record, now: float, damping: float, tuning: Tuning) -> None:
    """Sets the bounds and gains of the period that holds `now`. In an episode, the hour's edge excuses nothing."""
    hours, slot, normal = series.schedule, schedule.slot_of(now), series.state == NORMAL
    trust = _trust(series, tuning)
    weights = tuning.brief_weight, tuning.sustained_weight * math.sqrt(trust)  # a daily cycle is slow
    provisional = series.age - series.episode.absorbed_at < 2 * DAY  # until two days have seen its new level
    for side in range(2):
        bounds, sustained = series.bounds[side], series.extremes[index(side, SUSTAINED)]
        base = max(extremes.base(sustained), sign(side) * series.mean)
        bounds.floor = levels.floor(series, side, base, tuning)
        judged = series.age >= READY_AGE and bounds.floor >= SMALLEST and extremes.base(sustained) > UNKNOWN
        weight, floor = trust * (judged and side != series.ignored_side), max(bounds.floor, SMALLEST)
        bounds.recent_gain = weight * recent.gain(series, levels.floor(series, FALL, base, tuning), damping, tuning)
        weight *= tuning.unscaled_weight if series.unscaled else 1
        hour = schedule.edge(hours, side, now)
        for duration in range(2):
            held, extreme = series.held[index(side, duration)], series.extremes[index(side, duration)]
            edge = max(extremes.edge(extreme, tuning), extreme.accepted if provisional else UNKNOWN)
            scale, bound = floor * extremes.widening(extreme, tuning), max(edge, hour) if normal else edge
            margin = levels.margin(series, side, max(bound, sign(side) * series.mean), tuning)
            held.bound, held.gain = bound + margin, weight * weights[duration] / scale
        bounds.scale = scale if bounds.floor else 0
        bounds.hour = hour + levels.margin(series, side, hour, tuning) if hour > UNKNOWN else UNKNOWN
        # A job stands out from the rest of its series' day, and is normal at its hours whatever the host's peers do.
        rest = min(edge, sign(side) * series.mean + 3 * math.sqrt(series.variance))
        bounds.job = hour if normal and judged and hour > rest + scale else UNKNOWN
        known = series.age > DAY and hours.edges[side, slot] > UNKNOWN and not provisional
        bounds.hour_gain = (
            known * weight * tuning.schedule_weight / math.sqrt(scale**2 + tuning.surprise**2 * hours.surprise[side])
        )
