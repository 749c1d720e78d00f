"""One interval of the adaptive model: learn the period that has ended, score against the past, then against peers."""

import math

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import Record, compiled, kernel, single
from monitord.detect.models.adaptive import budget, density, episodes, joint, levels, own_past, peers, restlessness
from monitord.detect.models.adaptive.peers import Index
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.table import Rows
from monitord.detect.views import CLEAR_LEVEL
from monitord.durations import DAY, HOUR, MINUTE

_YOUNG_PERIOD = 5 * MINUTE  # a host learns once an hour, but this often in its first
_NEWCOMER_AGE = 4 * MINUTE  # a host gets time to boot before its peers judge it
_COMPARE_EVERY = 3 * MINUTE  # for a calm host, since peers and the common factor cost the most and change slowly


@kernel
def run(
    table: Rows,
    hosts: Rows,
    groups: Rows,
    numbers: Ints,
    index: Index,
    block: Block,
    peaks: Floats,
    cursors: Ints,
    out: Scores,
    tuning: Tuning,
) -> None:
    """`numbers` are the groups of the block's hosts; `peaks` is log c for a feature with a scale and for a bare one."""
    for step in range(len(block.times)):
        now = block.times[step]
        for column in range(len(block.slots)):
            host, group, seconds = hosts[block.slots[column]], groups[numbers[column]], block.seconds[step, column]
            if seconds > 0 and group.adaptive:
                first, end = block.starts[column], block.starts[column + 1]
                if not host.learn_at - 2 * HOUR <= now < host.learn_at:  # far before it only after a step of the clock
                    _close_period(host, group, table, block.series[first:end], now, tuning)
                counts = block.in_service[step, column] and not block.booting[step, column]
                if counts:
                    host.age, host.sampled_at = host.age + seconds, now
                if host.paused and block.in_service[step, column]:
                    for place in range(first, end):
                        _resume(table[block.series[place]], block.values[step, place])
                host.paused = not block.in_service[step, column]
                pulls = own_past.pulls_for(seconds, block.gap[step, column], tuning)
                host.own = 0
                for place in range(first, end):
                    host.own += _track(
                        table[block.series[place]], block.values[step, place], pulls, single(seconds), counts
                    )
        for column in range(len(block.slots)):
            slot, group, seconds = block.slots[column], groups[numbers[column]], block.seconds[step, column]
            if block.in_service[step, column] and not block.booting[step, column] and group.adaptive:
                host, ids = hosts[slot], block.series[block.starts[column] : block.starts[column + 1]]
                calm = host.age > _NEWCOMER_AGE and host.own < CLEAR_LEVEL**2 * tuning.threshold
                if not (calm and host.compare_at - _COMPARE_EVERY <= now < host.compare_at):
                    elapsed = host.age - host.compared_at_age
                    host.compare_at, host.compared_at_age = (now // _COMPARE_EVERY + 1) * _COMPARE_EVERY, host.age
                    pull = -math.expm1(-elapsed / tuning.sustained)
                    peers.score(table, hosts, index, slot, elapsed, pull, cursors, tuning)
                    host.common_squares += elapsed * joint.score(table, ids, elapsed, pull) ** 2
                peak, evidence, leading, ready = density.weigh(host, table, ids, seconds, peaks, tuning)
                if leading < 0:
                    continue
                threshold = density.threshold_of(host, group, tuning)
                out.log_p[step, column], out.log_epsilon[step, column] = peak - evidence / 2, peak - threshold / 2
                if ready or _has_peers(host, hosts, seconds):
                    out.score[step, column] = density.score_of(evidence / threshold, table[leading])
                    out.urgency[step, column] = _judge(host, group, table, ids, evidence, leading, seconds, tuning)
                    out.leading[step, column] = host.leading if host.flag.on and host.leading >= 0 else leading
                    out.shared[step, column] = host.flag.on and host.shared
                    out.learnt[step, column] = host.leading >= 0 and not episodes.is_back(
                        table[host.leading], now, tuning
                    )


@compiled
def _track(series: Record, value: float, pulls: own_past.Pulls, seconds: float, counts: bool) -> float:
    """Returns the squared residuals against its own past."""
    if series.active and not np.isnan(value):
        level = single(levels.modelled(series, value))
        if series.age == 0:
            own_past.start(series, level)
        levels.track(series, level, pulls[0], seconds if counts else single(0))
        own_past.score(series, pulls, seconds, counts)
    return float(series.own)


@compiled
def _resume(series: Record, value: float) -> None:
    """Restarts the averages, in which the work done in maintenance would linger, to be scored and learnt."""
    if series.active and series.age > 0 and not np.isnan(value):
        levels.track(series, single(levels.modelled(series, value)), single(1), single(0))
        series.recent.average = series.level


@compiled
def _close_period(host: Record, group: Record, table: Rows, ids: Ints, now: float, tuning: Tuning) -> None:
    half_life, observed = group.half_life if group.half_life > 0 else tuning.half_life, 0.0
    day_ends = host.age >= host.day_ends_at_age + DAY
    for id in ids:
        series = table[id]
        if series.seconds > 0:
            observed = max(observed, series.seconds)
            share = own_past.learn(series, host.learn_at - 1, half_life, tuning)
            peers.learn(series, not (series.episode.in_period or series.episode.in_last_period))
            joint.learn(series.factor, series, host.common_squares, share)
            episodes.end_period(series, tuning)
        elif series.state == NORMAL:  # missing; in an episode that must not look like a recovery
            series.own = 0
        if series.age > 0:
            if day_ends and series.state == NORMAL:
                own_past.end_day(series, half_life)
            own_past.prepare(series, now, tuning)
            joint.prepare(series, tuning)
            levels.open_period(series, own_past.floor(series, 0, tuning), tuning)
    budget.repay(group, observed)
    restlessness.learn(host, observed / min(host.age + DAY / 2, half_life / 2), tuning)
    host.common_squares = 0
    host.day_ends_at_age = host.age if day_ends else host.day_ends_at_age
    period = _YOUNG_PERIOD if host.age < HOUR else HOUR
    host.learn_at = (now // period + 1) * period


@compiled
def _judge(
    host: Record, group: Record, table: Rows, ids: Ints, evidence: float, leading: int, seconds: float, tuning: Tuning
) -> float:
    """Returns the host's urgency."""
    if not host.flag.on or host.sampled_at - host.since < tuning.sustained:
        restlessness.gather(host)
    if not host.flag.on or evidence >= CLEAR_LEVEL**2 * density.threshold_of(host, group, tuning):
        for id in ids:
            table[id].blame = table[id].evidence
    return density.follow_episode(host, group, table, ids, evidence, leading, seconds, tuning)


@compiled
def _has_peers(host: Record, hosts: Rows, seconds: float) -> bool:
    """Whether they can judge it yet: from its third sample if they are as new, and soon in any case."""
    nearest = host.peers.slots[0]
    if nearest < 0 or not host.peers.alike:
        return False
    return bool(host.age >= min(max(2.5 * seconds, hosts[nearest].age / 2), _NEWCOMER_AGE))


@kernel
def accept(table: Rows, ids: Ints, now: float, tuning: Tuning) -> None:
    """Takes in the series that are in an episode, and those that have left their usual range. All are one host's."""
    for id in ids:
        if episodes.has_changed(table[id], tuning):
            episodes.accept(table[id], now, tuning)
            joint.relearn(table, ids)
