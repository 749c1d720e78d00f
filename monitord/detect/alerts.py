"""From scores to flags: persistence, hysteresis, and the event that covers a whole group."""

import numpy as np

from monitord.detect.arrays import Bools, Floats, carry_forward, streak

CLEAR_LEVEL = 0.7  # of the threshold; between the two a flag stays as it is
EVENT_HOSTS = 3
EVENT_SHARE = 0.3
EVENT_CLEAR_SHARE = 0.1


def flag(level: Floats, seconds: Floats, was_on: Bools, streaks: Floats, fire: float, clear: float) -> Bools:
    """On once `level` [T, H] has been 1 or more for `fire` seconds; off once below `CLEAR_LEVEL` for `clear`.

    A NaN level changes nothing. `streaks` [2, H] carries both counts between calls.
    """
    high, low = level >= 1, level < CLEAR_LEVEL
    if not (high.any() or was_on.any()):
        streaks[0] *= np.isnan(level).all(axis=0)
        return high
    high_for = streak(high, level < 1, seconds, streaks[0])
    low_for = streak(low, level >= CLEAR_LEVEL, seconds, streaks[1])
    streaks[:] = high_for[-1], low_for[-1]
    turns_on, turns_off = high & (high_for >= fire - 1e-6), low & (low_for >= clear - 1e-6)
    return carry_forward(turns_on, turns_on | turns_off, was_on)


def group_event(alert: Bools, score: Floats, was_on: bool) -> Bools:
    """[T]: whether much of the group is off at once.

    Hosts just short of the threshold count towards it, so that the event is there before most members' alerts are.
    """
    if not (was_on or alert.any()):
        return np.zeros(len(alert), np.bool_)
    alerting = alert.sum(axis=1)
    judged = (alert | ~np.isnan(score)).sum(axis=1)
    affected = (alert | (score >= CLEAR_LEVEL)).sum(axis=1)
    starts = (alerting > 0) & (affected >= np.maximum(EVENT_HOSTS, EVENT_SHARE * judged))
    ends = (alerting <= 1) | (alerting < EVENT_CLEAR_SHARE * judged)
    return carry_forward(starts[:, None], (starts | ends)[:, None], np.array([was_on]))[:, 0]
