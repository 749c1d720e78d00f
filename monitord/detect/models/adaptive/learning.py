"""What a series' own baselines learn when a period ends, and when a change is accepted."""

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive import extremes, levels, recent, schedule
from monitord.detect.models.adaptive.extremes import BRIEF, COUNT, JOINT, SUSTAINED, index
from monitord.detect.models.adaptive.levels import READY_AGE, RISE, SYMPTOM, UNKNOWN, sign
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.durations import DAY, HOUR

_EXTREMES_HALF_LIVES = 4  # peaks are rare, so they are kept for longer than the moments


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
def is_in_long_episode(series: Record) -> bool:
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
    if not series.unscaled:
        return
    share = habit_share(series.seconds, series.age, half_life)
    for which in range(JOINT):
        held, extreme = series.held[which], series.extremes[which]
        extremes.learn_overshoot(extreme, held, max(held.peak, extreme.withheld), share, tuning)


@compiled
def end_day(series: Record, half_life: float) -> None:
    fading = 1 - 0.5 ** (DAY / (_EXTREMES_HALF_LIVES * half_life))
    for which in range(COUNT):
        extremes.end_day(series.extremes[which], 0.0 if which == JOINT else sign(which // 2) * series.mean, fading)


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
