"""An episode is the time in which a series takes part in its host's anomaly. It ends after a period of calm."""

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive import bounds, density, extremes, harm, learning, recent, schedule, states, strays
from monitord.detect.models.adaptive.extremes import BRIEF, COUNT, SUSTAINED, index
from monitord.detect.models.adaptive.levels import FALL, READY_AGE, RISE, SATURATION, SYMPTOM, sign
from monitord.detect.models.adaptive.states import NORMAL, RULES
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns
from monitord.durations import DAY

EPISODE: Columns = {
    "since": (np.float64, 0),  # the series' age
    "absorbed_at": (np.float32, -np.inf),  # its age when a change was last taken in
    "flagged": (np.float32, 0),  # the seconds for which it has taken part in an alert
    "before": (np.float32, 0),  # its usual level then
    "onset": (np.float32, 0),  # its level some minutes in
    "farthest": (np.float32, 0),  # from its usual level, while it was a cause of the alert; −1 once taken in
    "side": (np.int8, RISE),  # on which that was
    "gradual": (np.bool_, False),  # whether it crept past its edge, and did not jump
    "active": (np.bool_, False),  # whether it has taken part in an alert in the open period
    "in_period": (np.bool_, False),  # whether the open period has seen any of it
    "in_last_period": (np.bool_, False),
    "job_before": (np.bool_, False),  # whether the last period was one of a job, which a symptom must not learn
}


@compiled
def begin(series: Record, now: float) -> None:
    episode, average = series.episode, series.recent.average
    episode.since, episode.flagged, episode.farthest, episode.in_period = series.age, 0, 0, True
    episode.before = schedule.usual(series.schedule, series.mean, now)
    episode.gradual = series.age > DAY and series.level - episode.before > 2 * abs(series.level - average)
    series.state = states.CHANGED


@compiled
def classify(series: Record, severity: float, threshold: float, tuning: Tuning) -> int:
    """`severity` is the host's evidence over its `threshold`."""
    episode, shared = series.episode, series.band.together and series.unlike <= series.own / 2
    if series.harm == SYMPTOM:
        return states.SHARED_SYMPTOM if shared or series.state == states.SHARED_SYMPTOM else states.SYMPTOM
    lasts, lasted = series.state == states.LASTING and not shared, series.age - episode.since
    if lasted <= tuning.sustained:
        episode.onset = series.level
    if lasted >= tuning.patience / 2:
        material, own = harm.is_material(series, tuning), density.total(series)
        far = harm.size_of_change(series, episode.before) > (1 if episode.gradual else tuning.material / 2)
        creeps = far and (episode.gradual or _is_filling(series))
        # Nothing says that an unscaled series' change matters, so it must be severe by itself.
        severe = own >= 2 * threshold if series.unscaled else material and severity >= tuning.severe / 2
        apart = max(series.unlike, series.joint) > threshold / 2
        lasts |= not shared and own > threshold / 2 and (creeps or severe or apart)
        lasts |= material and harm.shows_harm(series, tuning)
    return states.LASTING if lasts else states.SHARED if shared else states.CHANGED


@compiled
def _is_filling(series: Record) -> bool:
    """Whether it is at the peak of its episode, and past where that began."""
    level, peak = series.held[SUSTAINED].level, series.extremes[SUSTAINED].withheld
    least = max(series.episode.onset + series.min_deviation / 2, peak - series.min_deviation)
    return bool(series.harm == SATURATION and level > least)


@compiled
def is_due(series: Record, absorb_after: float, tuning: Tuning) -> bool:
    episode, absorbed = series.episode, RULES[series.state].absorbed
    wait = min(tuning.patience, absorb_after) if absorbed == states.AFTER_PATIENCE else absorb_after
    if absorbed == states.NEVER or episode.flagged <= wait:
        return False
    peak, room = series.extremes[SUSTAINED].withheld, tuning.material / 2 * series.min_deviation
    if series.state == states.LASTING and series.harm == SATURATION and peak > episode.onset + room:
        episode.onset, episode.flagged = peak, tuning.patience  # it is still filling up, so there is no new level yet
        return False
    return True


@compiled
def note_cause(series: Record, now: float, tuning: Tuning) -> None:
    """The series is a main cause of the alert. Unless it is only a spike, the alert lasts until it is back."""
    episode, usual = series.episode, schedule.usual(series.schedule, series.mean, now)
    if episode.flagged >= tuning.sustained / 2:
        side = RISE if series.level > usual else FALL
        departure = series.held[index(side, SUSTAINED)].level - sign(side) * usual
        episode.side, episode.farthest = side, max(episode.farthest * (side == episode.side), departure)


@compiled
def is_away(series: Record, now: float) -> bool:
    """Whether it is a cause of the alert, and not yet half of the way back to its usual level."""
    episode = series.episode
    if series.state == NORMAL or episode.farthest <= 0:
        return False
    departure = sign(episode.side) * (series.level - schedule.usual(series.schedule, series.mean, now))
    return bool(departure > max(episode.farthest / 2, series.bounds[episode.side].scale))


@compiled
def is_absorbed(series: Record) -> bool:
    """Whether its change was taken in during this alert, and has not gone away since."""
    return bool(series.episode.farthest < 0 and abs(series.level - series.episode.before) > series.bounds[FALL].floor)


@compiled
def has_changed(series: Record, tuning: Tuning) -> bool:
    """Whether `accept` should take it in. In an alert's first minutes, only its latest value may show that."""
    changed = series.state != NORMAL or series.own + series.unlike >= tuning.share * tuning.threshold
    for side in range(2):
        edge = series.bounds[side].hour if series.bounds[side].hour_gain else series.held[index(side, SUSTAINED)].bound
        changed |= series.age > READY_AGE and sign(side) * series.value > edge + series.bounds[side].floor
    return bool(changed and series.age > 0)


@compiled
def accept(series: Record, host: Record, now: float, for_good: bool, tuning: Tuning) -> None:
    """Takes the series' present value as normal: `for_good`, or else if tomorrow confirms it."""
    episode = series.episode
    shift = series.value - schedule.usual(series.schedule, series.mean, now)
    strays.accept(series, shift, tuning)
    learning.accept(series, shift, for_good)
    series.state, episode.in_period, episode.in_last_period = NORMAL, False, False
    episode.farthest, episode.absorbed_at = -1, series.age
    series.own = series.joint = series.unlike = 0
    series.schedule.pending_slot = -1
    bounds.prepare(series, now, recent.damping(host, tuning), tuning)


@compiled
def end_period(series: Record, half_life: float, tuning: Tuning) -> None:
    episode = series.episode
    if series.state != NORMAL and not episode.active:
        spike = episode.flagged < tuning.sustained / 2  # any series may learn that it has those
        if spike:
            learning.learn_overshoot(series, half_life, tuning)
        for which in range(COUNT):
            learns = RULES[series.state].remembers or (spike and which == BRIEF)
            extremes.end_episode(series.extremes[which], learns)
        for side in range(2):
            strays.end_episode(series.strays[side])
        series.state = NORMAL
    episode.in_last_period, episode.in_period, episode.active = episode.in_period, series.state != NORMAL, False
