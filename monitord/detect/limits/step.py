"""One interval: each watched series gets its finding, and each host's worst one raises what its flags follow."""

import math

import numpy as np

from monitord.detect.alerting.flags import FLAPPING
from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import Record, compiled, kernel
from monitord.detect.limits import devices, forecast, thresholds
from monitord.detect.limits.records import BOOTS, FORECAST, LIMIT, PAGE, REBOOTS, TICKET, WELL
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.table import Rows
from monitord.detect.views import CLEAR_LEVEL
from monitord.durations import HOUR, MINUTE

_RAISED = 2.0  # any level past 1 would do
_STALE_AFTER = 10 * MINUTE  # a finding outlasts its series' values by this long
_THREE_BOOTS, _FOUR_BOOTS = 6 * HOUR, 2 * HOUR  # a ticket and a page; an update may take two


@kernel
def run(table: Rows, by_host: Rows, hosts: Rows, known: Rows, rules: Rows, block: Block, out: Scores) -> None:
    """`known` is the engine's table of series. `out` comes with the model's scores."""
    causes = np.empty(len(block.slots), np.int64)
    for step, now in enumerate(block.times):
        causes[:] = -1
        for column, slot in enumerate(block.slots):
            if not block.in_service[step, column]:
                continue
            host, first, end = by_host[slot], block.starts[column], block.starts[column + 1]
            if block.rebooted[step, column]:
                for place in range(BOOTS - 1, 0, -1):
                    host.boots[place] = host.boots[place - 1]
                host.boots[0] = now
            ids, values = block.series[first:end], block.values[step, first:end]
            seconds = 0.0 if block.booting[step, column] else block.seconds[step, column]
            hosts[slot].limited = severity = _judge_host(host, table, known, rules, ids, values, now, seconds)
            if severity:
                causes[column] = np.int64(hosts[slot].group_number) << 32 | known[host.leading].name
        ordered = np.sort(causes[causes >= 0])
        for column, slot in enumerate(block.slots):
            host, cause = by_host[slot], causes[column]
            if cause >= 0 and np.searchsorted(ordered, cause + 1) - np.searchsorted(ordered, cause) > 1:
                host.shared = True
            if block.in_service[step, column] and host.found_at > -math.inf:
                _raise(host, hosts[slot].limited, block, out, step, column)


@compiled
def _judge_host(
    host: Record, table: Rows, known: Rows, rules: Rows, ids: Ints, values: Floats, now: float, seconds: float
) -> int:
    """With no `seconds`, as while it boots, the findings of its series hold."""
    worst, leading = WELL, -1
    for place, id in enumerate(ids):
        rule = rules[known[id].kind]
        if not rule.watched:
            continue
        series, value = table[id], rule.sign * values[place]
        if rule.counts_boots:
            series.kind, series.severity = REBOOTS, _judge_boots(host, now)
        elif seconds and not math.isnan(value):
            _judge_value(series, rule, value, now, seconds)
            if series.severity and rule.capacity and devices.is_read_only(known, rules, ids, values, rule.device):
                series.severity = WELL
        elif seconds and series.first_at < math.inf:
            if not (series.gone and rule.if_vanished) and now - series.seen_at > _STALE_AFTER:
                series.severity = WELL
            if rule.if_vanished:
                devices.judge_missing(table, known, rules, ids, values, id, now, seconds)
        if series.severity > worst or (series.severity == worst != WELL and id == host.leading):
            worst, leading = series.severity, id
    if worst:
        host.shared &= (
            now - host.found_at <= FLAPPING
            and host.leading >= 0
            and (leading == host.leading or table[host.leading].severity > WELL)
        )
        host.leading, host.found_at = leading, now
    return worst


@compiled
def _judge_value(series: Record, rule: Record, value: float, now: float, seconds: float) -> None:
    if series.first_at == math.inf:
        series.first_at = series.present_since = now
        if rule.tolerant:
            series.tolerated, series.precedent = value, value / rule.capacity if rule.capacity else 0
    if series.gone:
        series.present_since, series.severity = now, WELL
    severity, expected = thresholds.judge(series, rule, value, seconds), WELL
    if rule.capacity:
        forecast.track(series, value / rule.capacity, now, seconds)
        expected = forecast.judge(series, rule, value / rule.capacity)
    series.kind = FORECAST if expected and expected >= severity else LIMIT
    series.severity, series.seen_at, series.absent, series.gone = max(severity, expected), now, 0, False


@compiled
def _judge_boots(host: Record, now: float) -> int:
    """It is over once the host has stayed up for as long as its last three boots took."""
    three, four = host.boots[0] - host.boots[2], host.boots[0] - host.boots[3]
    if not (three <= _THREE_BOOTS and now - host.boots[0] <= max(three, FLAPPING)):
        return WELL
    return PAGE if four <= _FOUR_BOOTS else TICKET


@compiled
def _raise(host: Record, severity: int, block: Block, out: Scores, step: int, column: int) -> None:
    """A finding leads, unless it is a ticket and the model has an alert of its own."""
    cell = step, column
    if math.isnan(out.score[cell]):
        if block.booting[cell] and not severity:
            return
        out.score[cell] = out.urgency[cell] = 0  # so that the alert of a host that is still learning can end
    if severity or (out.score[cell] < CLEAR_LEVEL and block.times[step] - host.found_at <= FLAPPING):
        if severity == PAGE or out.score[cell] <= 1:
            out.leading[cell], out.learnt[cell] = host.leading, False
        if out.urgency[cell] < CLEAR_LEVEL:
            out.shared[cell] = host.shared or (out.shared[cell] and severity != PAGE)
        else:
            out.shared[cell] |= host.shared and severity == PAGE
    if severity:
        out.opened[cell] = False  # the finding goes on
        out.score[cell] = max(out.score[cell], _RAISED)
    if severity == PAGE:
        out.urgency[cell] = max(out.urgency[cell], _RAISED)
