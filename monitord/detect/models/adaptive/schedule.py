"""The time of day and week: how high a sustained level goes in each two hours, on weekdays and on weekends, by UTC.

An hour's edge takes in both of its neighbours', so a job may start early or late, and a clock change is no news.
"""

import numpy as np

from monitord.detect.compiled import Record, compiled, higher
from monitord.detect.models.adaptive.levels import UNKNOWN, sign
from monitord.detect.state.table import Columns
from monitord.durations import DAY, HOUR

HOURS, DAY_SLOTS, SLOTS = 24, 12, 24
PARTS = 8  # of a day, in a profile
_FIRST_WEEKDAY = 3  # 1970-01-01 was a Thursday

SCHEDULE: Columns = {
    "surprise": ((np.float32, (2,)), 0),  # the mean squared excess over a slot's edge
    "pending_slot": (np.int8, -1),  # of the extremes' pending peaks
    "marks": ((np.uint8, (HOURS,)), 0),  # a bit for each day of the week on which this hour last had a short episode
    "profile": ((np.float32, (PARTS,)), np.nan),  # the mean level by part of the day, by which peers are found
    "edges": ((np.float32, (2, SLOTS)), UNKNOWN),  # by side; the weekdays' slots come first
}


@compiled
def weekday_of(time: float) -> int:
    return (int(time / DAY) + _FIRST_WEEKDAY) % 7


@compiled
def hour_of(time: float) -> int:
    return int(time / HOUR) % HOURS


@compiled
def slot_of(time: float) -> int:
    return hour_of(time) // 2 + DAY_SLOTS * (weekday_of(time) >= 5)


@compiled
def part_of(time: float) -> int:
    return hour_of(time) * PARTS // HOURS


@compiled
def edge(schedule: Record, side: int, time: float) -> float:
    """A weekend may be like a weekday, and so may a weekday that has not been seen yet be like a weekend."""
    highest, is_weekend = UNKNOWN, weekday_of(time) >= 5
    for slot in (hour_of(time + DAY - HOUR) // 2, hour_of(time + HOUR) // 2):
        weekday, weekend = schedule.edges[side, slot], schedule.edges[side, slot + DAY_SLOTS]
        highest = higher(highest, higher(weekday, weekend) if is_weekend or weekday == UNKNOWN else weekday)
    return highest


@compiled
def learn(schedule: Record, side: int, peak: float, share: float, closing: float) -> None:
    """The pending slot's edge rises to its peak at once, and closes in on it slowly unless a weekly job holds it."""
    slot = schedule.pending_slot
    old = schedule.edges[side, slot]
    if old > UNKNOWN:
        schedule.surprise[side] += share * (max(peak - old, 0) ** 2 - schedule.surprise[side])
        marked = schedule.marks[2 * slot % HOURS] or schedule.marks[2 * slot % HOURS + 1]
        peak = max(peak, old if marked else old + closing * (peak - old))
    schedule.edges[side, slot] = peak


@compiled
def recurs(schedule: Record, time: float, marked: bool) -> bool:
    """Notes whether this hour had a short episode, and says whether it also had one yesterday or a week ago."""
    hour, today = hour_of(time), 1 << weekday_of(time)
    before = schedule.marks[hour]
    schedule.marks[hour] = before | today if marked else before & ~today
    return bool(marked and before & (today | 1 << weekday_of(time - DAY)))


@compiled
def learn_profile(schedule: Record, time: float, level: float, share: float) -> None:
    """A part is an eighth of the time, so a period has eight times the `share` of it that it has of the whole."""
    part = part_of(time)
    old = schedule.profile[part]
    schedule.profile[part] = level if np.isnan(old) else old + min(PARTS * share, 1) * (level - old)


@compiled
def usual(schedule: Record, mean: float, time: float) -> float:
    """The level at this time of day, within what this kind of day has seen."""
    level, slot = schedule.profile[part_of(time)], slot_of(time)
    level = mean if np.isnan(level) else level
    if schedule.edges[0, slot] > UNKNOWN and schedule.edges[1, slot] > UNKNOWN:
        high, low = schedule.edges[0, slot], -schedule.edges[1, slot]
        level = min(max(level, min(low, high)), max(low, high))
    return float(level)


@compiled
def accept(schedule: Record, value: float, shift: float) -> None:
    """The old level stays normal too, until the hours have closed in on the new one."""
    side = 1 if shift < 0 else 0
    for slot in range(SLOTS):
        if schedule.edges[side, slot] > UNKNOWN:
            schedule.edges[side, slot] = max(schedule.edges[side, slot] + abs(shift), sign(side) * value)
    for part in range(PARTS):
        schedule.profile[part] += shift
