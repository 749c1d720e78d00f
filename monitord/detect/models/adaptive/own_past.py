"""Scores a series against its own past, and has those baselines learn when a period ends."""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled, single
from monitord.detect.models.adaptive import extremes, levels, recent, schedule
from monitord.detect.models.adaptive.extremes import BRIEF, COUNT, JOINT, SUSTAINED, index
from monitord.detect.models.adaptive.levels import SYMPTOM, UNKNOWN, sign
from monitord.detect.models.adaptive.states import NORMAL, RULES
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns
from monitord.durations import DAY, HOUR

Pulls = tuple[float, float, float, float]  # for the level, the brief and the sustained level, and the recent average
_ZERO = single(0)
_NOISE = single(0.2)  # a smaller jump counts for nothing, or those of many quiet series would add up

# For each side, what the period's residuals need besides the extremes' bounds.
BOUNDS: Columns = {
    "hour": (np.float32, 0),  # the schedule's edge
    "job": (np.float32, UNKNOWN),  # the same, in the hours of a job, which go past the extremes' edge
    "hour_gain": (np.float32, 0),
    "recent_gain": (np.float32, 0),
    "lasting": (np.float32, 0),  # the level that has been held for hours
    "confirmed": (np.float32, 0),
    "trend_gain": (np.float32, 0),
}


@compiled
def pulls_for(seconds: float, gap: float, tuning: Tuning) -> Pulls:
    """How far each exponential average moves towards a sample."""
    return (
        single(-math.expm1(-3 * gap / tuning.brief)),
        single(-math.expm1(-seconds / tuning.brief)),
        single(-math.expm1(-seconds / tuning.sustained)),
        single(-math.expm1(-gap / HOUR)),
    )


@compiled
def start(series: Record, value: float) -> None:
    series.level = series.mean = series.recent.average = value
    for side in range(2):
        series.held[index(side, BRIEF)].level = series.held[index(side, SUSTAINED)].level = sign(side) * value


@compiled
def score(series: Record, pulls: Pulls, seconds: float, counts: bool) -> None:
    """Sums the squared residuals of the series' new level. Unless it `counts`, no period will learn from it."""
    lately = series.recent
    squares = jump = _ZERO
    for side in range(2):
        bounds, direction = series.bounds[side], single(sign(side))
        brief, sustained = series.held[index(side, BRIEF)], series.held[index(side, SUSTAINED)]
        extremes.hold(brief, direction * series.level, pulls[1], counts)
        extremes.hold(sustained, direction * series.level, pulls[2], counts)
        jump = max(jump, brief.level - direction * lately.average)
        leap = (brief.level - max(direction * lately.average, bounds.hour)) * bounds.recent_gain
        squares += max(leap - _NOISE, _ZERO) ** 2
        squares += extremes.residual(brief) ** 2 + extremes.residual(sustained) ** 2
        squares += trend(sustained, bounds) ** 2 + (max(sustained.level - bounds.hour, _ZERO) * bounds.hour_gain) ** 2
    series.own = squares
    lately.average += pulls[3] * (series.level - lately.average)
    if counts:
        lately.jumps += seconds * jump * jump
        levels.gather(series, seconds)


@compiled
def trend(sustained: Record, bounds: Record) -> float:
    """The part of a lasting level that the edge took in hour by hour, but that no two days have confirmed."""
    return float(
        max(min(sustained.level, bounds.lasting, sustained.bound) - bounds.confirmed, _ZERO) * bounds.trend_gain
    )


@compiled
def learn(series: Record, time: float, half_life: float, tuning: Tuning) -> float:
    """Takes in the period that held `time`, as far as the series' state allows. Returns its share of the moments."""
    episode, hours = series.episode, series.schedule
    share, unready = 0.0, series.age - series.seconds < tuning.ready_age
    clean = unready or not episode.in_period
    trusted = clean and not episode.in_last_period  # and so is the pending peak
    if clean:
        level = series.mean + series.offsets / series.seconds
        share = levels.learn(series, half_life)
        schedule.learn_profile(hours, time, level, share)
    recent.learn(series.recent, series, share, tuning)

    # An episode is a job once it returns at the same hour, or at once if it is short and on a series' first day.
    active, lasted = episode.in_period and episode.worst > tuning.share, series.age - episode.since
    grown, slot, short = series.age > HOUR, schedule.slot_of(time), active and lasted <= 2 * tuning.patience
    job = grown and schedule.recurs(hours, time, short or (active and series.harm != SYMPTOM and lasted < DAY))
    for side in range(2):
        brief, sustained = series.held[index(side, BRIEF)], series.held[index(side, SUSTAINED)]
        if hours.pending_slot >= 0 and not episode.in_last_period and (clean or series.age < DAY):
            pending = series.extremes[index(side, SUSTAINED)].pending
            if (
                DAY + HOUR < series.age < 2 * DAY + HOUR
            ):  # what its first day took for a job was none unless it has returned
                edges, edge = hours.edges[side], series.extremes[index(side, SUSTAINED)].edge
                edges[hours.pending_slot] = min(edges[hours.pending_slot], edge)
            schedule.learn(hours, side, pending, 2 * share, 2 * DAY / max(half_life, 2 * DAY))
        if job or (grown and short and side == 0 and series.age < DAY):
            hours.edges[side, slot] = max(hours.edges[side, slot], brief.peak)
        bounds = series.bounds[side]
        lasting = bounds.lasting + min(series.seconds / tuning.patience, 1) * (sustained.level - bounds.lasting)
        bounds.lasting = sustained.level if unready else min(lasting, sustained.level)
    hours.pending_slot = slot if grown else -1

    for which in range(COUNT):
        held, extreme = series.held[which], series.extremes[which]
        if unready or (trusted and extreme.edge == UNKNOWN):
            extremes.learn(extreme, held.peak, levels.settling_in(series))
        elif trusted and not (which < JOINT and episode.job_before):
            extremes.learn(extreme, extreme.pending, levels.settling_in(series) * (extreme.pending > UNKNOWN))
        elif RULES[series.state].remembers and not clean:
            extremes.withhold(extreme, held)
        extreme.pending, held.peak = held.peak, UNKNOWN
    episode.job_before = max(series.bounds[0].job, series.bounds[1].job) > UNKNOWN
    return share


@compiled
def end_day(series: Record, half_life: float) -> None:
    for which in range(COUNT):
        centre = 0.0 if which == JOINT else sign(which // 2) * series.mean
        extremes.end_day(series.extremes[which], centre, 1 - 0.5 ** (DAY / half_life))


@compiled
def floor(series: Record, side: int, tuning: Tuning) -> float:
    return levels.floor(series, side, max(series.mean, series.extremes[SUSTAINED].edge), tuning)


@compiled
def prepare(series: Record, now: float, tuning: Tuning) -> None:
    """Sets the bounds and gains of the period that holds `now`.

    In an episode, the hour's edge excuses nothing and weighs as much as the extremes, or a fault would seem to end
    whenever its series is usually higher, or usually lower.
    """
    hours, slot = series.schedule, schedule.slot_of(now)
    normal = series.state == NORMAL
    for side in range(2):
        bounds, scale = series.bounds[side], floor(series, side, tuning)
        say = levels.say(series, side, scale, tuning) * (series.extremes[index(side, SUSTAINED)].edge > UNKNOWN)
        bounds.confirmed = series.extremes[index(side, SUSTAINED)].confirmed
        confirmed_scale = max(levels.floor(series, side, max(series.mean, bounds.confirmed), tuning), levels.SMALLEST)
        bounds.trend_gain = (bounds.confirmed > UNKNOWN) * say * tuning.trend_weight / confirmed_scale
        scale = math.sqrt(max(scale, levels.SMALLEST) ** 2 + tuning.surprise**2 * hours.surprise[side])
        bounds.hour = schedule.edge(hours, side, slot)
        # A job is normal at its hours alone, whatever the host's peers do then.
        scheduled = bounds.hour > series.extremes[index(side, SUSTAINED)].edge + scale
        bounds.job = bounds.hour if scheduled and normal else UNKNOWN
        weight = tuning.schedule_weight if normal else tuning.sustained_weight * (tuning.schedule_weight > 0)
        known = series.age > DAY and (hours.edges[side, slot] if normal else bounds.hour) > UNKNOWN
        bounds.hour_gain = known * say * weight / scale
        bounds.recent_gain = say * recent.gain(
            series.recent, series, floor(series, 1, tuning) if levels.is_bare(series) else scale, tuning
        )
        for duration in range(2):
            held = series.held[index(side, duration)]
            held.bound = max(series.extremes[index(side, duration)].edge, bounds.hour if normal else UNKNOWN)
            held.gain = say * (tuning.sustained_weight if duration == SUSTAINED else tuning.brief_weight) / scale


@compiled
def accept(series: Record, shift: float) -> None:
    for which in range(JOINT):
        direction = sign(which // 2)
        extremes.accept(series.extremes[which], series.held[which], direction * series.value, direction * shift)
    schedule.accept(series.schedule, series.value, shift)
    series.level = series.recent.average = series.value
    series.mean += shift
    series.seconds = series.offsets = series.squares = series.recent.jumps = 0
