"""From the series' evidence to a host's score, and what that does to its episode."""

import math

import numpy as np

from monitord.detect.alerting import flags
from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive import budget, density, episodes, harm, joint
from monitord.detect.models.adaptive.levels import NO_HARM, READY_AGE, SYMPTOM, sign
from monitord.detect.models.adaptive.states import LASTING, NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns, Rows
from monitord.detect.views import CLEAR_LEVEL
from monitord.durations import DAY

CLEAR = CLEAR_LEVEL**2  # in thresholds of evidence

VERDICT: Columns = {
    "log_peak": (np.float64, 0),  # log p(x) with no residual
    "evidence": (np.float64, 0),
    "unlike": (np.float64, 0),  # the part of that which is against peers
    "strongest": (np.int64, -1),  # the series that explains it best
    "has_past": (np.bool_, False),
}


@compiled
def weigh(verdict: Record, table: Rows, ids: Ints, seconds: float, peaks: Floats, tuning: Tuning) -> None:
    """`peaks` is a series' part of `log_peak`: of one with a scale, and of an unscaled one."""
    peak = evidence = unlike = 0.0
    strongest, most, has_past = -1, (0, -1.0), False
    for id in ids:
        series = table[id]
        if series.age > seconds:  # a first value has nothing to be compared with
            own = density.total(series)
            peak, evidence, unlike = peak + peaks[int(series.unscaled)], evidence + own, unlike + series.unlike
            has_past |= series.age > READY_AGE
            if own > tuning.threshold / 2:  # a load that has appeared explains more than the traffic that went with it
                rank = int(series.level > series.mean) + 2 * harm.is_full(series), own
            else:
                rank = 0, own
            if rank > most:
                strongest, most = id, rank
    verdict.log_peak, verdict.evidence, verdict.unlike = peak, evidence, unlike
    verdict.strongest, verdict.has_past = strongest, has_past


@compiled
def score(host: Record, strongest: Record, severity: float, tuning: Tuning) -> float:
    """√severity, but its excess over 1 shrinks for old news and for a shared change, so a new fault ranks first."""
    if severity <= 1:
        return max(math.sqrt(severity), CLEAR_LEVEL * host.away)
    lasted = 0.0 if strongest.state == NORMAL else strongest.age - strongest.episode.since
    excess = (math.sqrt(severity) - 1) / (1 + (lasted / tuning.patience) ** 2)
    return 1 + excess * (tuning.share if host.shared else 1)


@compiled
def follow(host: Record, group: Record, table: Rows, ids: Ints, seconds: float, tuning: Tuning) -> float:
    """Moves the states of a host and its series on, and returns its urgency."""
    now, was_on, threshold = host.sampled_at, host.flag.on, budget.threshold(group, tuning)
    severity, replaced = host.verdict.evidence / threshold, was_on and _review_causes(host, table, ids)
    flags.follow(host.flag, max(math.sqrt(severity), CLEAR_LEVEL * host.away), now, seconds, 0.0, group.clear_after)
    host.opened = host.flag.on and (not was_on or (replaced and severity > 1))
    if was_on and (host.opened or not host.flag.on):
        budget.charge(group, host, host.leading >= 0 and table[host.leading].unscaled, tuning)
    if not host.flag.on:
        host.harm_since, host.away = np.inf, False
        return 0.0
    if host.opened:
        host.since, host.peak, host.shared, host.harm_since = now, 0, False, np.inf
        for id in ids:
            table[id].episode.farthest = 0
    if severity > host.peak:
        host.peak = severity
        host.question = budget.PEERS if 2 * host.verdict.unlike > host.verdict.evidence else budget.PAST
    if severity > 1:
        host.leading = host.verdict.strongest
    for id in ids:
        _follow_series(host, table, ids, id, seconds, threshold, group.absorb_after, tuning)
    return _urgency(host, group, table, ids, threshold, tuning)


@compiled
def _review_causes(host: Record, table: Rows, ids: Ints) -> bool:
    """Notes how the alert's causes stand. Returns whether they are all over, and other series now carry it."""
    host.away = host.learnt = had_causes = False
    old = 0.0
    for id in ids:
        series = table[id]
        host.away |= episodes.is_away(series, host.sampled_at)
        host.learnt |= episodes.is_absorbed(series)
        if series.episode.farthest > 0:
            had_causes = True
            old += density.total(series) * (sign(series.episode.side) * (series.level - series.mean) > 0)
    return had_causes and not host.away and old < host.verdict.evidence / 10


@compiled
def _follow_series(
    host: Record, table: Rows, ids: Ints, id: int, seconds: float, threshold: float, absorb_after: float, tuning: Tuning
) -> None:
    series, episode, now = table[id], table[id].episode, host.sampled_at
    own, severity = density.total(series), host.verdict.evidence / threshold
    takes_part = severity >= CLEAR and (id == host.verdict.strongest or own >= tuning.share * threshold)
    series.blame = own if severity >= CLEAR else series.blame
    if takes_part and severity > 1:
        if series.state == NORMAL:
            episodes.begin(series, now)
        if id == host.leading or own >= CLEAR * threshold:
            episodes.note_cause(series, now, tuning)
    if series.state != NORMAL and (takes_part or episodes.is_away(series, now)):
        episode.flagged += seconds
        series.state, episode.active = episodes.classify(series, severity, threshold, tuning), True
        if episodes.is_due(series, absorb_after, tuning):
            episodes.accept(series, host, now, series.state == LASTING, tuning)
            joint.relearn(table, ids)


@compiled
def _urgency(host: Record, group: Record, table: Rows, ids: Ints, threshold: float, tuning: Tuning) -> float:
    """Past 1 once it has shown harm for long enough. Also notes whether its peers share its change."""
    evidence = shared = harmful = 0.0
    marked = harmful_alone = False
    unavailable = False  # it is full or has lost its traffic, so all its evidence is of harm
    for id in ids:
        series, own = table[id], density.total(table[id])
        evidence, marked = evidence + own, marked or series.harm != NO_HARM
        if series.state != NORMAL:
            shared += own * series.band.together
            if own >= tuning.share * threshold and harm.shows_harm(series, tuning) and not harm.is_routine(series):
                harmful, unavailable = harmful + own, unavailable or series.harm != SYMPTOM
                harmful_alone |= not series.band.together and own > threshold
    if evidence > threshold:
        host.shared = not harmful_alone and shared >= evidence * (1 / 4 if host.shared else 1 / 2)
    if not marked:  # no feature can show harm, so a severe anomaly pages, once the host has seen a day
        harmful = evidence * (host.age > DAY) * min(group.strictness[budget.PAST] / tuning.severe, 1)
    urgency = math.sqrt((evidence if unavailable else harmful) / threshold)
    host.harm_since = min(host.harm_since, host.sampled_at) if urgency >= CLEAR_LEVEL else np.inf
    waited = host.sampled_at - host.harm_since >= (harm.PAGE_AFTER if marked else tuning.sustained)
    return urgency if waited else min(urgency, CLEAR_LEVEL)
