"""Learns a host's normal from each period that ends.

Records are learnt a period late, so that a fault is not in its own baseline, and not at all from a grave anomaly.
An hour of the day does learn such an anomaly if it is short, which is what makes a nightly job quiet once seen.
"""

import math

import numpy as np

from monitord.detect.adaptive import tuning
from monitord.detect.adaptive.memory import LAGGED, SUSTAINED, UNKNOWN, Memory
from monitord.detect.arrays import Bools, Floats, Ints
from monitord.detect.moments import Moments
from monitord.durations import DAY, HOUR, MINUTE

_PERIODS = np.array([10, MINUTE, 5 * MINUTE, HOUR])  # a young host learns more often
_UNTIL_AGE = np.array([MINUTE, 10 * MINUTE, HOUR])
_FRIDAY_EVENING = 6 * HOUR  # a weekend may begin this long before Saturday
_FIRST_WEEKDAY = 3  # 1970-01-01 was a Thursday


def period_end(age: Floats, now: float) -> Floats:
    period = _PERIODS[np.searchsorted(_UNTIL_AGE, age, side="right")]
    end: Floats = (now // period + 1) * period
    return end


def hour_slot(times: Floats | float) -> Ints:
    """The place in `Memory.hours`, by UTC."""
    hours = np.floor_divide(times, HOUR).astype(np.intp)
    slot: Ints = np.maximum((hours // 24 + _FIRST_WEEKDAY) % 7 - 4, 0) * 24 + hours % 24
    return slot


def hour_edges(memory: Memory, slot: int) -> tuple[Floats, Bools]:
    """The edges [2, F, H] of an hour, and whether it has been seen on this kind of day.

    They take in the next hour's, since a job may start early, and on a weekend also a weekday's.
    """
    day, hour = divmod(slot, 24)
    edges = memory.hours[list({kind * 24 + (hour + ahead) % 24 for kind in (0, day) for ahead in (0, 1)})].max(axis=0)
    return edges, memory.hours[slot, 0] > UNKNOWN


def first_weekend(memory: Memory, slots: Ints) -> Bools:
    """[H]. A first weekend may look like one long anomaly, and is learnt all the same."""
    unseen = memory.hours[slots, 0, :, np.arange(memory.size)].max(axis=1) == UNKNOWN
    began_in_week = memory.anomalous & (hour_slot(np.nan_to_num(memory.anomalous_since) + _FRIDAY_EVENING) < 24)
    first: Bools = (slots >= 24) & unseen & ~began_in_week
    return first


def learn(memory: Memory, half_life: float) -> None:
    hours = memory.sums[0]
    seconds, observed = hours * HOUR, hours > 0
    memory.age += seconds
    trusted = ~memory.withheld[0] | (memory.age < tuning.READY_AGE)
    _learn_moments(memory, hours * trusted, half_life)
    _learn_jumpiness(memory, trusted, half_life)
    ended = np.where(np.isfinite(memory.learn_at), memory.learn_at, 1)
    memory.overran |= memory.withheld[0] & (ended - memory.anomalous_since > tuning.LONGEST_JOB)
    _learn_hours(memory, observed, ended)
    _learn_habits(memory)
    _learn_records(memory, observed)
    _learn_restlessness(memory)

    memory.vouched |= (memory.age.max(axis=0) > DAY) & ~memory.anomalous
    memory.overran &= memory.grave
    memory.withheld[...] = np.stack([memory.grave, memory.withheld[0]])
    memory.peaks[...], memory.sums[...] = UNKNOWN, 0


def discount(memory: Memory) -> Floats:
    """[H]: the weight of a broken record, which is less for a host that breaks them all the time."""
    youth = np.maximum(1 - memory.age.max(axis=0) / tuning.TEETHING_AGE, 0)
    weight: Floats = 1 / (1 + tuning.RESTLESS_DISCOUNT * (memory.restlessness + youth * memory.teething))
    return weight


def accept(memory: Memory) -> None:
    """Makes the present levels normal, and relearns the rest of the day with a young host's leniency."""
    levels = np.maximum(np.maximum(memory.peaks, memory.last_peaks), memory.held)
    np.maximum(memory.records[:LAGGED], np.where(memory.started, levels, UNKNOWN), out=memory.records[:LAGGED])
    memory.records[LAGGED] = memory.records[SUSTAINED]
    moments = Moments(*memory.moments)
    moments.forget(np.minimum(tuning.RELEARN_AGE / HOUR / np.maximum(moments.weight, 1e-9), 1))
    moments.mean[...] = memory.recent[...] = memory.level
    np.minimum(memory.age, tuning.RELEARN_AGE, out=memory.age)
    memory.hours[:24] = memory.episode_peaks[...] = UNKNOWN  # a weekend's hours only ever widen a weekday's
    memory.sums[...] = memory.moods[...] = memory.streaks[...] = memory.worst_novelty[...] = 0
    memory.anomalous[...] = memory.grave[...] = memory.overran[...] = memory.withheld[...] = False
    memory.anomalous_since[...], memory.last_score[...], memory.vouched[...] = np.nan, memory.last_score * 0, True


def _share(seconds: Floats, age: Floats, half_life: float) -> Floats:
    """The weight of `seconds` in an average that is plain while young, and forgets once old."""
    share: Floats = np.minimum(seconds / np.clip(age, 1e-3, half_life / math.log(2)), 1)
    return share


def _learn_moments(memory: Memory, weight: Floats, half_life: float) -> None:
    hours, offsets, squares, _ = memory.sums
    moments, drift = Moments(*memory.moments), offsets / np.maximum(hours, 1e-9)
    moments.forget(np.exp2(weight * (-HOUR / half_life)))
    moments.merge(Moments(weight, moments.mean + drift, np.maximum(squares - offsets * drift, 0) * (weight > 0)))


def _learn_jumpiness(memory: Memory, trusted: Bools, half_life: float) -> None:
    seconds, squared = memory.sums[0] * HOUR, memory.sums[3] / np.maximum(memory.sums[0], 1e-9)
    lately, long_run = memory.jumpiness
    lately += _share(seconds, memory.age, tuning.JUMPINESS_HALF_LIFE) * (squared - lately)
    long_run += _share(seconds, memory.age, half_life) * trusted * (squared - long_run)


def _learn_hours(memory: Memory, observed: Bools, ended: Floats) -> None:
    slots = np.where(ended % HOUR == 0, hour_slot(ended - 1), -1)
    peaks, seconds = memory.peaks[SUSTAINED], memory.sums[0] * HOUR
    weekend = first_weekend(memory, slots)
    for slot in np.unique(slots[slots >= 0]).tolist():
        edges, known = hour_edges(memory, slot)
        ours = observed & (slots == slot)
        share = _share(seconds, memory.age - DAY, tuning.HABIT_HALF_LIFE) * (ours & known & ~memory.withheld[0])
        memory.surprise += share * (np.square(np.maximum(peaks - edges, 0) * known) - memory.surprise)
        rises = ours & (weekend | ~memory.overran)
        falls = ours & (weekend | ~memory.withheld[0] | ~known & ~memory.overran)  # a job adds load; it stops none
        closing = memory.hours[slot] + tuning.HOUR_CONTRACTION * (peaks - memory.hours[slot])
        np.copyto(memory.hours[slot], np.maximum(peaks, closing), where=np.stack([rises, falls]))
    for host in np.flatnonzero(memory.overran & (ended - memory.anomalous_since <= tuning.LONGEST_JOB + HOUR)):
        spoilt = hour_slot(np.arange(ended[host] - 1, memory.anomalous_since[host], -HOUR))
        memory.hours[spoilt[spoilt < 24], :, :, host] = UNKNOWN


def _learn_restlessness(memory: Memory) -> None:
    """A grave episode counts once, when it ends, and not at all if it was long: that was a fault, not a mood."""
    age, seconds = memory.age.max(axis=0), memory.sums[0].max(axis=0) * HOUR
    share = _share(seconds, age + 2 * DAY, tuning.HABIT_HALF_LIFE) * ((age > DAY) & ~memory.grave & ~memory.overran)
    memory.restlessness += share * (np.minimum(memory.worst_novelty, tuning.MOST_NOVELTY) - memory.restlessness)
    # Its first days already tell a wild host from a steady one, if no single event may decide it.
    early = np.minimum(memory.worst_novelty, tuning.EARLY_NOVELTY)
    memory.teething += (
        _share(seconds, age + 4 * HOUR, tuning.TEETHING_HALF_LIFE) * ~memory.grave * (early - memory.teething)
    )
    memory.worst_novelty *= memory.grave


def _learn_habits(memory: Memory) -> None:
    """A grave episode is caught again when it returns. Each return then moves the records part of the way."""
    if not len(hosts := np.flatnonzero(memory.withheld[0])):
        return
    memory.episode_peaks[..., hosts] = np.maximum(memory.episode_peaks[..., hosts], memory.peaks[..., hosts])
    over = hosts[~memory.grave[hosts]]
    peaks, precedents = memory.episode_peaks[..., over], memory.precedents[..., over]
    records = memory.records[:LAGGED, ..., over]
    memory.records[:LAGGED, ..., over] += tuning.HABIT_SHARE * np.maximum(np.minimum(peaks, precedents) - records, 0)
    memory.records[LAGGED, ..., over] = memory.records[SUSTAINED, ..., over]
    memory.precedents[..., over], memory.episode_peaks[..., over] = np.maximum(peaks, precedents), UNKNOWN


def _learn_records(memory: Memory, observed: Bools) -> None:
    seconds, records = memory.sums[0] * HOUR, memory.records[:LAGGED]
    unready = (memory.age - seconds < tuning.READY_AGE) | (memory.precision == 0)  # or it has only ever been 0
    learning = observed & (unready | ~memory.withheld.any(axis=0))
    mean = np.stack([memory.moments[1], -memory.moments[1]])
    records -= np.maximum(records - mean, 0) * (seconds * (math.log(2) / tuning.RECORD_HALF_LIFE)).clip(max=1)
    np.maximum(records, memory.last_peaks, out=records, where=learning)
    np.maximum(records, memory.peaks, out=records, where=observed & unready)
    np.copyto(memory.last_peaks, memory.peaks, where=observed)

    lagged, sustained = memory.records[LAGGED], memory.held[SUSTAINED]
    # In its first days a host sets records merely by going through its cycles.
    share = np.clip(seconds / np.clip(memory.age / 3, 1e-3, tuning.CREEP_LAG), 0, 1) * learning
    np.minimum(lagged + share * (records[SUSTAINED] - lagged), records[SUSTAINED], out=lagged)
    np.copyto(lagged, records[SUSTAINED], where=memory.age < 2 * DAY)
    np.copyto(memory.lasting, sustained, where=unready)
    np.minimum(memory.lasting + seconds / tuning.LASTING * (sustained - memory.lasting), sustained, out=memory.lasting)
