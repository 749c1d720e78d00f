"""Whether a device that is no longer reported has been lost, or comes and goes by design."""

import math

from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import Record, compiled
from monitord.detect.limits.records import PAGE, VANISHED, WELL
from monitord.detect.state.table import Rows
from monitord.durations import MINUTE, WEEK

_GONE_AFTER = 3 * MINUTE
_ESTABLISHED = 10 * MINUTE
_PERMANENT = WEEK  # a device that was added is then as good as one that was always there
_CHURN = 2  # so many devices added within that time show a host whose devices come and go


@compiled
def judge_missing(
    table: Rows, known: Rows, rules: Rows, ids: Ints, values: Floats, id: int, now: float, seconds: float
) -> None:
    """`ids` and `values` are its host's. If none of a feature's devices report, its collector or query has failed."""
    series, rule = table[id], rules[known[id].kind]
    if series.gone and not series.severity:
        return
    reporting, oldest = False, math.inf
    for place, other in enumerate(ids):
        if rules[known[other].kind].feature == rule.feature:
            reporting, oldest = reporting or not math.isnan(values[place]), min(oldest, table[other].first_at)
    series.absent += seconds * reporting
    if series.absent < max(_GONE_AFTER, 1.5 * seconds) and not series.gone:
        return
    added, replaced = 0, False
    for other in ids:
        sibling = table[other]
        if other != id and rules[known[other].kind].feature == rule.feature and _was_added(sibling, oldest, now):
            added += 1
            replaced |= sibling.first_at > series.seen_at - _ESTABLISHED  # or renamed, as by a reboot
    passing = rule.if_vanished != PAGE and (added >= _CHURN or _was_added(series, oldest, series.seen_at))
    lost = series.seen_at - series.present_since >= _ESTABLISHED and not (passing or replaced)
    series.gone, series.kind, series.severity = True, VANISHED, rule.if_vanished if lost else WELL


@compiled
def is_read_only(known: Rows, rules: Rows, ids: Ints, values: Floats, device: int) -> bool:
    for place, id in enumerate(ids):
        rule = rules[known[id].kind]
        if rule.read_only and rule.device == device:
            return bool(values[place] > 0)
    return False


@compiled
def _was_added(series: Record, oldest: float, now: float) -> bool:
    return bool(max(oldest + _ESTABLISHED, now - _PERMANENT) < series.present_since < math.inf)
