"""Scores a series against its own past, and has those baselines learn when a period ends."""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled, higher, single
from monitord.detect.models.adaptive import extremes, levels, recent, schedule
from monitord.detect.models.adaptive.density import evidence
from monitord.detect.models.adaptive.extremes import BRIEF, COUNT, JOINT, SUSTAINED, index
from monitord.detect.models.adaptive.levels import FALL, READY_AGE, RISE, SMALLEST, SYMPTOM, UNKNOWN, sign
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns
from monitord.durations import DAY, HOUR, MINUTE

Pulls = tuple[float, float, float, float]  # for the level, the brief and the sustained level, and the recent average
_ZERO = single(0)
_EXTREMES_HALF_LIVES = 4  # peaks are rare, so they are kept for longer than the moments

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
def pulls_for(seconds: float, gap: float, tuning: Tuning) -> Pulls:
    """How far each exponential average moves towards a sample."""
    return (
        single(-math.expm1(-3 * gap / MINUTE)),
        single(-math.expm1(-seconds / MINUTE)),
        single(-math.expm1(-seconds / tuning.sustained)),
        single(-math.expm1(-gap / tuning.patience)),
    )


@compiled
def start(series: Record, value: float, tuning: Tuning) -> None:
    series.level = series.mean = series.recent.average = value
    series.bounds[RISE].scale = 0 if series.unscaled else levels.floor(series, RISE, value, tuning)
    for side in range(2):
        series.held[index(side, BRIEF)].level = series.held[index(side, SUSTAINED)].level = sign(side) * value


@compiled
def score(series: Record, pulls: Pulls, seconds: float, counts: bool, tuning: Tuning) -> None:
    """Weighs the series' new level. Unless it `counts`, no period will learn from it."""
    lately = series.recent
    jump = of_recent = of_brief = of_sustained = _ZERO
    for side in range(2):
        bounds, brief, sustained = (
            series.bounds[side],
            series.held[index(side, BRIEF)],
            series.held[index(side, SUSTAINED)],
        )
        level, average = single(sign(side)) * series.level, single(sign(side)) * lately.average
        of_brief += extremes.hold(brief, level, pulls[1], counts)
        of_sustained += extremes.hold(sustained, level, pulls[2], counts)
        of_sustained += (higher(sustained.level - bounds.hour, _ZERO) * bounds.hour_gain) ** 2
        of_recent += (higher(brief.level - higher(average + lately.band, bounds.hour), _ZERO) * bounds.recent_gain) ** 2
        jump = higher(jump, brief.level - average)
    series.own = _ZERO
    if of_recent + of_brief + of_sustained:
        for squared in (of_recent, of_brief, of_sustained):
            series.own += evidence(series, squared, tuning)
    lately.average += pulls[3] * (series.level - lately.average)
    if counts:
        lately.jumps, lately.peak = lately.jumps + seconds * jump * jump, higher(lately.peak, of_recent)
        levels.gather(series, seconds)


@compiled
def learn(series: Record, time: float, half_life: float, tuning: Tuning) -> float:
    """Takes in the period that held `time`, as far as the series' state allows. Returns its share of the moments."""
    share, unready = 0.0, series.age - series.seconds < READY_AGE
    clean = unready or not series.episode.in_period
    if clean:
        level = series.mean + series.offsets / series.seconds
        share = levels.learn(series, half_life)
        schedule.learn_profile(series.schedule, time, level, share)
    recent.learn(series.recent, series, share, tuning)
    _learn_schedule(series, time, clean, share, half_life, tuning)
    _learn_extremes(series, unready, clean, half_life, tuning)
    return share


@compiled
def habit_share(seconds: float, age: float, half_life: float) -> float:
    """A period's share in how often something happens. It starts as if half a day had been quiet."""
    return min(seconds / min(age + DAY / 2, half_life / 2), 1)


@compiled
def is_old_news(series: Record) -> bool:
    """Whether its episode began before the period that is ending, which then says nothing of its habits."""
    return bool(series.episode.in_last_period and series.state != NORMAL and series.age - series.episode.since > HOUR)


@compiled
def _learn_schedule(series: Record, time: float, clean: bool, share: float, half_life: float, tuning: Tuning) -> None:
    """An episode is a job once it returns at the same hour, or at once if it is a short rise on the first day."""
    episode, hours, slot = series.episode, series.schedule, schedule.slot_of(time)
    if series.age <= HOUR:
        return
    active, lasted = episode.active, series.age - episode.since
    short = active and lasted <= 2 * tuning.patience
    job = schedule.recurs(hours, time, short or (active and series.harm != SYMPTOM and lasted < DAY))
    for side in range(2):
        extreme = series.extremes[index(side, SUSTAINED)]
        if hours.pending_slot >= 0 and not episode.in_last_period and (clean or series.age < DAY):
            if slot == hours.pending_slot and 0 < series.age - DAY - HOUR < DAY:  # a first day's job must return
                hours.edges[side, hours.pending_slot] = min(hours.edges[side, hours.pending_slot], extreme.today)
            peak = series.extremes[index(side, BRIEF)].pending if episode.job_before else extreme.pending
            schedule.learn(hours, side, peak, 2 * share, min(DAY / 2 / half_life, 1))
        if job or (short and side == RISE and series.age < DAY):
            hours.edges[side, slot] = max(hours.edges[side, slot], series.held[index(side, BRIEF)].peak)
    hours.pending_slot = slot


@compiled
def _learn_extremes(series: Record, unready: bool, clean: bool, half_life: float, tuning: Tuning) -> None:
    episode, forgetting = series.episode, levels.early_forgetting(series)
    if clean:
        learn_overshoot(series, half_life, tuning)
    for which in range(COUNT):
        held, extreme = series.held[which], series.extremes[which]
        if unready:
            extremes.learn(extreme, held.peak, forgetting)
        elif not clean:
            extremes.withhold(extreme, held)
        elif not (episode.in_last_period or episode.job_before) and extreme.pending > UNKNOWN:
            extremes.learn(extreme, extreme.pending, forgetting)
        extreme.pending, held.peak = held.peak, UNKNOWN
    episode.job_before = series.harm == SYMPTOM and max(series.bounds[0].job, series.bounds[1].job) > UNKNOWN


@compiled
def learn_overshoot(series: Record, half_life: float, tuning: Tuning) -> None:
    """From the period that is ending, and any episode that ends with it. Other series have a floor to go by."""
    for which in range(JOINT * series.unscaled):
        held, extreme = series.held[which], series.extremes[which]
        share = habit_share(series.seconds, series.age, half_life)
        extremes.learn_overshoot(extreme, held, max(held.peak, extreme.withheld), share, tuning)


@compiled
def end_day(series: Record, half_life: float) -> None:
    fading = 1 - 0.5 ** (DAY / (_EXTREMES_HALF_LIVES * half_life))
    for which in range(COUNT):
        extremes.end_day(series.extremes[which], 0.0 if which == JOINT else sign(which // 2) * series.mean, fading)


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
    on_trial = series.age - series.episode.absorbed_at < 2 * DAY  # until two days have seen its new level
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
            edge = extremes.edge(extreme, 1.0 if on_trial else tuning.carry_over)
            scale, bound = floor * extremes.widening(extreme, tuning), max(edge, hour) if normal else edge
            margin = levels.margin(series, side, max(bound, sign(side) * series.mean), tuning)
            held.bound, held.gain = bound + margin, weight * weights[duration] / scale
        bounds.scale = scale if bounds.floor else 0
        bounds.hour = hour + levels.margin(series, side, hour, tuning) if hour > UNKNOWN else UNKNOWN
        # A job stands out from the rest of its series' day, and is normal at its hours whatever the host's peers do.
        rest = min(edge, sign(side) * series.mean + 3 * math.sqrt(series.variance))
        bounds.job = hour if normal and judged and hour > rest + scale else UNKNOWN
        known = series.age > DAY and hours.edges[side, slot] > UNKNOWN and not on_trial
        bounds.hour_gain = (
            known * weight * tuning.schedule_weight / math.sqrt(scale**2 + tuning.surprise**2 * hours.surprise[side])
        )


@compiled
def accept(series: Record, shift: float, for_good: bool) -> None:
    for which in range(JOINT):
        direction = sign(which // 2)
        extremes.accept(
            series.extremes[which], series.held[which], direction * series.value, direction * shift, for_good
        )
    series.level = series.recent.average = series.value
    if for_good:
        schedule.accept(series.schedule, series.value, shift)
        series.mean += shift
        series.seconds = series.offsets = series.squares = series.recent.jumps = 0
