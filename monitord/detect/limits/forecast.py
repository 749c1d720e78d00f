"""When something will run out.

The trend is that of the lowest value in each of the last four periods, and only if each rose: neither a step, nor a
spike, nor the teeth of a faster sawtooth make one. A slower sawtooth is known by the peaks from which it has come down.
"""

import math

from monitord.detect.compiled import Record, compiled
from monitord.detect.limits.records import FORECAST, LOWS, PAGE, PERIODS, TICKET, WELL
from monitord.detect.limits.thresholds import ticket_above, towards_full
from monitord.durations import DAY, HOUR

# Shares of capacity.
_TICKET_FROM, _PAGE_FROM = 0.8, 0.9
_FALL, _PAST_PRECEDENT = 0.05, 0.02

_PAGE_WITHIN = 4 * HOUR
_REACH = 12  # periods; a trend says nothing of what lies further ahead
_UNEVEN = 0.25  # of the mean rise, which each must have
_MEMORY = 8 * DAY  # for a precedent; longer than a weekly job's cycle


@compiled
def track(series: Record, share: float, now: float, seconds: float) -> None:
    """Call it before `seen_at` moves on."""
    for scale, period in enumerate(PERIODS):
        lows, passed = series.lows[scale], now // period - max(series.seen_at, 0) // period
        if passed:
            for place in range(LOWS - 1, 0, -1):
                lows[place] = lows[place - 1] if passed == 1 else math.nan
        lows[0] = share if passed else min(lows[0], share)
    series.peak, series.precedent_age = max(series.peak, share), series.precedent_age + seconds
    if share < series.peak - _FALL:
        if series.peak > series.precedent - _PAST_PRECEDENT or series.precedent_age > _MEMORY:
            series.precedent_age, series.precedent = 0, max(series.peak, series.precedent * _is_recent(series))
        series.peak = share


@compiled
def judge(series: Record, rule: Record, share: float) -> int:
    """Sets `seconds_left`. A forecast that has alerted holds until it is twice as far off."""
    held = series.severity if series.kind == FORECAST else WELL
    series.seconds_left = math.inf
    usual = series.precedent * _is_recent(series) + _PAST_PRECEDENT
    least = min(usual, ticket_above(series, rule) / rule.capacity)
    if series.accepted:
        least = max(least, towards_full(series, rule, 0.5) / rule.capacity)
    if share < max(least, _TICKET_FROM) - _PAST_PRECEDENT * (held > WELL):
        return WELL
    for scale, period in enumerate(PERIODS):
        rise = _rise(series, scale, share)
        if rise > 0:
            periods = max(1 - share, 0) / rise
            if periods <= _REACH * (2 if held else 1):
                series.seconds_left = periods * period  # the longest period that has a trend knows best
    if held == PAGE and series.seconds_left <= 2 * _PAGE_WITHIN:
        return PAGE
    if share >= _PAGE_FROM and series.seconds_left <= _PAGE_WITHIN:
        return PAGE
    return TICKET if series.seconds_left < math.inf else WELL


@compiled
def _is_recent(series: Record) -> bool:
    return bool(series.precedent_age <= _MEMORY)


@compiled
def _rise(series: Record, scale: int, share: float) -> float:
    """In one period; 0 unless it is steady and goes on."""
    lows = series.lows[scale]
    mean = (lows[1] - lows[LOWS - 1]) / (LOWS - 2)
    steady = share - lows[1] >= _UNEVEN * mean
    for place in range(1, LOWS - 1):
        steady &= lows[place] - lows[place + 1] >= _UNEVEN * mean
    return float(mean) if steady else 0.0
