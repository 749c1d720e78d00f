"""Whether a series is past its limit, and further than where it is tolerated."""

import math

from monitord.detect.compiled import Record, compiled
from monitord.detect.limits.records import PAGE, TICKET, WELL
from monitord.durations import DAY, HOUR

_EXHAUSTED = 0.995  # of capacity; nothing writable is this full by design
_SLACK = 0.01  # of capacity, by which a series must fall to be within its limit again
_WELL_BELOW = 0.05  # of capacity


@compiled
def towards_full(series: Record, rule: Record, part: float) -> float:
    """The tolerated value, and this `part` of the room that it leaves."""
    if not rule.capacity or series.tolerated == -math.inf:
        return float(series.tolerated)
    return float(series.tolerated + part * max(rule.capacity - series.tolerated, 0))


@compiled
def ticket_above(series: Record, rule: Record) -> float:
    tolerated = towards_full(series, rule, 0.5)
    if rule.capacity and not series.accepted:
        tolerated = min(tolerated, _EXHAUSTED * rule.capacity)
    return float(max(rule.limit, tolerated))


@compiled
def judge(series: Record, rule: Record, value: float, seconds: float) -> int:
    _expire_tolerance(series, rule, value, seconds)
    slack, ticket = _SLACK * rule.capacity, ticket_above(series, rule)
    page = max(rule.critical_limit, towards_full(series, rule, 0.8), ticket)
    if rule.capacity and series.tolerated > _EXHAUSTED * rule.capacity:  # it has no room left to lose
        page = math.inf
    past_limit = value > ticket - slack * (series.severity >= TICKET and series.past_limit > 0)
    past_critical = value > page - slack * (series.severity == PAGE and series.past_critical > 0)
    series.past_limit = series.past_limit + seconds if past_limit else 0
    series.past_critical = series.past_critical + seconds if past_critical else 0
    if past_critical and series.past_critical >= rule.limit_after:
        return PAGE
    return TICKET if past_limit and series.past_limit >= rule.limit_after else WELL


@compiled
def _expire_tolerance(series: Record, rule: Record, value: float, seconds: float) -> None:
    """Not at once: a cache that was emptied fills again, and an image is writable while it is updated."""
    below = value < series.tolerated - _WELL_BELOW * rule.capacity
    series.below_tolerated = series.below_tolerated + seconds if below else 0
    if series.below_tolerated > (DAY if rule.capacity else HOUR):
        series.tolerated, series.below_tolerated = value, 0
        series.accepted &= value > rule.limit
    if not (rule.tolerant or series.accepted):
        series.tolerated = -math.inf
