"""An episode is the time in which a series takes part in its host's anomaly. It ends after a period of calm."""

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive import extremes, harm, own_past, peers, schedule, states
from monitord.detect.models.adaptive.extremes import COUNT, SUSTAINED, index
from monitord.detect.models.adaptive.levels import SATURATION, SYMPTOM, sign, widening
from monitord.detect.models.adaptive.states import NORMAL, RULES
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns

EPISODE: Columns = {
    "since": (np.float64, 0),  # the series' age
    "before": (np.float32, 0),  # its usual level then
    "onset": (np.float32, 0),  # its level some minutes in, past which it is still creeping
    "farthest": (np.float32, 0),  # from its usual level since; below 0 once the change has been taken in
    "worst": (np.float32, 0),  # the open period's highest evidence, in thresholds
    "in_period": (np.bool_, False),  # whether the open period has seen any of it
    "in_last_period": (np.bool_, False),
    "job_before": (np.bool_, False),  # whether the last period was one of a job, which its extremes must not learn
}


@compiled
def begin(series: Record, now: float, tuning: Tuning) -> None:
    episode = series.episode
    episode.since, episode.farthest, episode.in_period = series.age, 0, True
    episode.before = schedule.usual(series.schedule, series.mean, now)
    series.state = states.CHANGED
    own_past.prepare(series, now, tuning)


@compiled
def classify(series: Record, severity: float, host_shared: bool, tuning: Tuning) -> int:
    """`severity` is the host's evidence, in thresholds."""
    episode = series.episode
    shared = series.comparison.together and series.unlike < series.own / 2
    if series.harm == SYMPTOM:
        return states.SHARED_SYMPTOM if shared or series.state == states.SHARED_SYMPTOM else states.SYMPTOM
    lasts, lasted = series.state == states.LASTING and not shared, series.age - episode.since
    if lasted <= tuning.sustained:
        episode.onset = series.level
    if lasted >= tuning.patience:
        grave = severity * (widening(series.age, tuning) ** 2 if series.own > series.unlike else 1) >= tuning.severe / 3
        lasts |= (grave and not shared) or harm.shows_harm(series, tuning)
    parted = series.joint > tuning.share * tuning.threshold and not host_shared  # as a slow ramp first shows
    if parted or _is_creeping(series, shared, tuning) or (lasts and harm.is_material(series, tuning)):
        return states.LASTING
    return states.SHARED if shared else states.CHANGED


@compiled
def _is_creeping(series: Record, shared: bool, tuning: Tuning) -> bool:
    """Whether it had crept far before its alert, or is filling up further since."""
    side = 0 if series.level > series.episode.before else 1
    bounds, sustained = series.bounds[side], series.held[index(side, SUSTAINED)]
    if own_past.trend(sustained, bounds) > tuning.trend_weight:  # by more than a floor
        return bool(harm.size_of_change(series, sign(side) * bounds.confirmed) > tuning.material / 2)
    filling = (
        series.harm == SATURATION and series.held[SUSTAINED].level > series.episode.onset + series.min_deviation / 2
    )
    return bool(filling and not shared and harm.size_of_change(series, series.episode.before) > tuning.material / 2)


@compiled
def is_due(series: Record, absorb_after: float, tuning: Tuning) -> bool:
    absorbed, lasted = RULES[series.state].absorbed, series.age - series.episode.since
    wait = min(tuning.patience, absorb_after) if absorbed == states.AFTER_PATIENCE else absorb_after
    if absorbed == states.NEVER or lasted < wait:
        return False
    if series.harm == SATURATION and series.level > series.episode.onset + tuning.material * series.min_deviation:
        series.episode.since = series.age  # it is still filling up, so there is no new level to take in yet
    return bool(series.episode.since < series.age)


@compiled
def departure(series: Record, now: float) -> float:
    return float(abs(series.level - schedule.usual(series.schedule, series.mean, now)))


@compiled
def is_back(series: Record, now: float, tuning: Tuning) -> bool:
    """Whether it is at least half of the way back to its usual level."""
    farthest = series.episode.farthest
    return bool(farthest >= 0 and departure(series, now) <= max(farthest / 2, own_past.floor(series, 0, tuning)))


@compiled
def has_changed(series: Record, tuning: Tuning) -> bool:
    """Whether `accept` should take it in. In an alert's first minutes, only its latest value may show that."""
    changed = series.state != NORMAL or series.own + series.unlike >= tuning.share * tuning.threshold
    for side in range(2):
        edge = series.bounds[side].hour if series.bounds[side].hour_gain else series.held[index(side, SUSTAINED)].bound
        changed |= series.age > tuning.ready_age and sign(side) * series.value > edge + own_past.floor(
            series, side, tuning
        )
    return bool(changed and series.age > 0)


@compiled
def accept(series: Record, now: float, tuning: Tuning) -> None:
    """Takes the series' present value as normal."""
    episode = series.episode
    shift = series.value - schedule.usual(series.schedule, series.mean, now)
    peers.accept(series, shift, tuning)
    own_past.accept(series, shift)
    series.state, episode.in_period, episode.in_last_period, episode.farthest = NORMAL, False, False, -1
    series.own = series.joint = series.unlike = series.evidence = 0
    series.schedule.pending_slot = -1
    own_past.prepare(series, now, tuning)


@compiled
def end_period(series: Record, tuning: Tuning) -> None:
    episode = series.episode
    if series.state != NORMAL and episode.worst < tuning.share:
        series.state = NORMAL
        for which in range(COUNT):
            extremes.end_episode(series.extremes[which], tuning.carry_over)
        for side in range(2):
            peers.end_episode(series.strays[side])
    episode.in_last_period, episode.in_period, episode.worst = episode.in_period, series.state != NORMAL, 0
