"""One interval of the adaptive model: learn the period that has ended, score against the past, then against peers."""

import math

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import Record, compiled, kernel, single
from monitord.detect.models.adaptive import (
    bands,
    bounds,
    budget,
    episodes,
    joint,
    learning,
    levels,
    own_past,
    recent,
    strays,
    verdicts,
)
from monitord.detect.models.adaptive.bands import Index
from monitord.detect.models.adaptive.density import evidence
from monitord.detect.models.adaptive.levels import READY_AGE, RISE
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.models.block import Block, Scores
from monitord.detect.peers import BY_NAME, MOST
from monitord.detect.state.table import Rows
from monitord.durations import DAY, HOUR, MINUTE

_YOUNG_PERIOD = 5 * MINUTE  # a host learns once an hour, but this often in its first
_NEWCOMER_AGE = 4 * MINUTE  # a host gets time to boot before its peers judge it


@kernel
def run(
    table: Rows,
    published: Rows,
    hosts: Rows,
    groups: Rows,
    numbers: Ints,
    index: Index,
    block: Block,
    peaks: Floats,
    out: Scores,
    tuning: Tuning,
) -> None:
    """`numbers` are the groups of the block's hosts. All hosts take their samples before any is compared."""
    cursors, spans, pulls = np.empty((2, MOST), np.int64), (0.0, 0.0), own_past.pulls_for(0.0, 0.0, tuning)
    for step, now in enumerate(block.times):
        for column, slot in enumerate(block.slots):
            host, group, seconds = hosts[slot], groups[numbers[column]], block.seconds[step, column]
            if seconds == 0 or not group.adaptive:
                continue
            first, end = block.starts[column], block.starts[column + 1]
            ids, values = block.series[first:end], block.values[step, first:end]
            if not host.learn_at - 2 * HOUR <= now < host.learn_at:  # far before it only after a step of the clock
                _close_period(host, group, table, ids, now, tuning)
            if spans != (seconds, block.gap[step, column]):
                spans = seconds, block.gap[step, column]
                pulls = own_past.pulls_for(*spans, tuning)
            if host.paused and block.in_service[step, column]:
                _resume(table, ids, values)
            host.paused = not block.in_service[step, column]
            counts = not (host.paused or block.booting[step, column])
            if counts:
                host.age, host.sampled_at = host.age + seconds, now
            _take_sample(table, published, ids, values, pulls, single(seconds), counts, tuning)
            verdicts.weigh(host.verdict, table, ids, seconds, peaks, tuning)
        for column, slot in enumerate(block.slots):
            host, group, seconds = hosts[slot], groups[numbers[column]], block.seconds[step, column]
            if not block.in_service[step, column] or block.booting[step, column] or not group.adaptive:
                continue
            ids, verdict = block.series[block.starts[column] : block.starts[column + 1]], host.verdict
            threshold = budget.threshold(group, tuning)
            # Peers and the common factor cost the most and change slowly, so a calm host can skip some samples.
            calm = host.age > READY_AGE / 2 and verdict.evidence < verdicts.CLEAR * threshold
            if not calm or host.age - host.compared_at_age >= max(_NEWCOMER_AGE, 2 * seconds):
                bands.find(table, published, hosts, index, slot, cursors, tuning)
                _compare(host, table, ids, np.inf if calm else seconds, budget.peers_factor(group), tuning)
                verdicts.weigh(verdict, table, ids, seconds, peaks, tuning)
            if verdict.strongest < 0:
                continue
            cell = step, column
            out.log_p[cell], out.log_epsilon[cell] = (
                verdict.log_peak - verdict.evidence / 2,
                verdict.log_peak - threshold / 2,
            )
            if verdict.has_past or _has_peers(host, hosts, seconds):
                out.urgency[cell] = verdicts.follow(host, group, table, ids, seconds, tuning)
                out.score[cell] = verdicts.score(host, table[verdict.strongest], verdict.evidence / threshold, tuning)
                out.leading[cell] = host.leading if host.flag.on and host.leading >= 0 else verdict.strongest
                out.shared[cell] = host.flag.on and host.shared
                out.learnt[cell], out.opened[cell] = host.learnt, host.opened


@compiled
def _take_sample(
    table: Rows,
    published: Rows,
    ids: Ints,
    values: Floats,
    pulls: own_past.Pulls,
    seconds: float,
    counts: bool,
    tuning: Tuning,
) -> None:
    for place, id in enumerate(ids):
        series = table[id]
        if series.active and not np.isnan(values[place]):
            value = levels.modelled(series, values[place])
            if series.age == 0:
                own_past.start(series, value, tuning)
            levels.track(series, value, pulls[0])
            own_past.score(series, pulls, seconds, counts, tuning)
            if counts:
                bands.publish(series, published[id])


@compiled
def _resume(table: Rows, ids: Ints, values: Floats) -> None:
    """Restarts the averages, in which the work done in maintenance would linger, to be scored and learnt."""
    for place, id in enumerate(ids):
        series = table[id]
        if series.active and series.age > 0 and not np.isnan(values[place]):
            levels.track(series, levels.modelled(series, values[place]), single(1))
            series.recent.average = series.level


@compiled
def _compare(host: Record, table: Rows, ids: Ints, longest: float, factor: float, tuning: Tuning) -> None:
    """Scores a host's series against their bands and each other. The sample stands for `longest` seconds at most."""
    elapsed, host.compared_at_age = host.age - host.compared_at_age, host.age
    pull = -math.expm1(-2 * min(elapsed, longest) / tuning.sustained)
    for id in ids:
        if table[id].active:
            strays.score(table[id], elapsed, pull, host.peers.basis == BY_NAME, factor, tuning)
    host.common_squares += elapsed * joint.score(table, ids, elapsed, pull, tuning) ** 2


@compiled
def _close_period(host: Record, group: Record, table: Rows, ids: Ints, now: float, tuning: Tuning) -> None:
    day_ends, damping, observed, jumps = host.age >= host.day_ends_at_age + DAY, recent.damping(host, tuning), 0.0, 0.0
    for id in ids:
        series = table[id]
        if series.seconds > 0:
            observed = max(observed, series.seconds)
            if not learning.is_in_long_episode(series):
                jumps += evidence(series, series.recent.peak * single(damping), tuning)
            share = learning.learn(series, host.learn_at - 1, group.half_life, tuning)
            strays.learn(series)
            joint.learn(series.factor, series, host.common_squares, share)
            episodes.end_period(series, group.half_life, tuning)
        elif series.state == NORMAL:  # missing; in an episode that must not look like a recovery
            series.own = 0
        if day_ends and series.age > 0 and series.state == NORMAL:
            learning.end_day(series, group.half_life)
    recent.learn_volatility(host, jumps, learning.habit_share(observed, host.age, group.half_life), tuning)
    for id in ids:
        series = table[id]
        if series.age > 0:
            bounds.prepare(series, now, recent.damping(host, tuning), tuning)
            joint.prepare(series, tuning)
            levels.open_period(series, series.bounds[RISE].scale)
    budget.repay(group, observed)
    host.common_squares, host.day_ends_at_age = 0, host.age if day_ends else host.day_ends_at_age
    period = _YOUNG_PERIOD if host.age < HOUR else HOUR
    host.learn_at = (math.floor(now / period) + 1) * period


@compiled
def _has_peers(host: Record, hosts: Rows, seconds: float) -> bool:
    """Whether they can judge it yet: from its third sample if they are as new, and soon in any case."""
    nearest = host.peers.slots[0]
    if nearest < 0 or not host.peers.alike:
        return False
    return bool(host.age >= min(max(2.5 * seconds, hosts[nearest].age / 2), _NEWCOMER_AGE))


@kernel
def accept(table: Rows, hosts: Rows, slot: int, ids: Ints, now: float, tuning: Tuning) -> None:
    """Takes in those of a host's series that are in an episode, or have left their usual range."""
    for id in ids:
        if episodes.has_changed(table[id], tuning):
            episodes.accept(table[id], hosts[slot], now, True, tuning)
            joint.relearn(table, ids)
