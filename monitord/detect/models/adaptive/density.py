"""The one density, and what its verdict does to a host's episode.

A series' residual r is the root of the summed squares of its baselines' residuals. It follows Student's t with ν
degrees of freedom, and series are independent, so log p = Σ [log c − e / 2], with the evidence
e = (ν + 1)·log(1 + r² / ν).
"""

import math

import numpy as np

from monitord.detect.alerting import flags
from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import Record, compiled, single
from monitord.detect.models.adaptive import budget, episodes, harm, joint
from monitord.detect.models.adaptive.levels import NO_HARM, SYMPTOM, is_bare
from monitord.detect.models.adaptive.restlessness import BARE, STATED
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Rows
from monitord.detect.views import CLEAR_LEVEL
from monitord.durations import HOUR


@compiled
def evidence_of(series: Record, host: Record, tuning: Tuning) -> float:
    squares, tail = series.sensitivity**2 * (series.own + series.joint + series.unlike), tuning.tail
    if is_bare(series):
        squares, tail = squares / host.restlessness[BARE].factor, tuning.bare_tail
    return (tail + 1) * math.log1p(squares / tail) if squares > 0 else 0.0


@compiled
def weigh(
    host: Record, table: Rows, ids: Ints, seconds: float, peaks: Floats, tuning: Tuning
) -> tuple[float, float, int, bool]:
    """A host's log p at its peak, its evidence, its leading series or -1, and whether it has a past to be judged by."""
    peak = evidence = host.restlessness[STATED].evidence = host.restlessness[BARE].evidence = 0.0
    leading, most, ready = -1, (0, single(-1)), False
    for id in ids:
        series = table[id]
        series.evidence = 0
        if series.age > seconds:  # a first value has nothing to be compared with
            series.evidence = evidence_of(series, host, tuning)
            host.restlessness[int(is_bare(series))].evidence += series.evidence
            peak, evidence = peak + peaks[int(is_bare(series))], evidence + series.evidence
            ready |= series.age > tuning.ready_age
            # A load that has appeared explains more than the traffic that has vanished with it.
            risen = series.level > series.mean and series.evidence > tuning.threshold / 2
            rank = risen + 2 * (harm.is_full(series) and series.evidence > 0), series.evidence
            if rank > most:
                leading, most = id, rank
    return peak, evidence, leading, ready


@compiled
def threshold_of(host: Record, group: Record, tuning: Tuning) -> float:
    """The evidence at log ε. It is stricter for a host that is often nearly there, and is fixed for the period."""
    return float(budget.lowest_threshold(group, tuning) * group.strictness * host.restlessness[STATED].factor)


@compiled
def score_of(severity: float, leading: Record) -> float:
    """Its excess over 1 fades by the hour, so that a new fault ranks above old news."""
    score = math.sqrt(severity)
    lasted = 0.0 if leading.state == NORMAL else leading.age - leading.episode.since
    return score if score <= 1 else 1 + (score - 1) / (1 + (lasted / (2 * HOUR)) ** 2)


@compiled
def follow_episode(
    host: Record, group: Record, table: Rows, ids: Ints, evidence: float, leading: int, seconds: float, tuning: Tuning
) -> float:
    """Moves the states of a host and its series on, and returns its urgency."""
    now, was_on, threshold = host.sampled_at, host.flag.on, threshold_of(host, group, tuning)
    severity = evidence / threshold
    flags.follow(host.flag, math.sqrt(severity), now, seconds, 0.0, group.clear_after)
    if not host.flag.on:
        if was_on:
            budget.charge(group, host, tuning)
        host.harm_since = np.inf
        return 0.0
    if not was_on:
        host.since, host.peak, host.shared = now, 0, False
    host.peak = max(host.peak, severity * group.strictness)
    if severity > 1 or (severity >= CLEAR_LEVEL**2 and table[leading].state != NORMAL):
        host.leading = leading

    shared = harmful = 0.0
    marked = harmful_alone = False
    for id in ids:
        series, episode, together = table[id], table[id].episode, table[id].comparison.together
        marked |= series.harm != NO_HARM
        if series.state == NORMAL and severity > 1 and (id == leading or series.evidence >= tuning.share * threshold):
            episodes.begin(series, now, tuning)
        if series.state == NORMAL:
            continue
        episode.worst = max(episode.worst, series.evidence / threshold, 1.0 if id == host.leading else 0.0)
        episode.farthest = max(episode.farthest, episodes.departure(series, now))
        shared += series.evidence * together
        if severity < CLEAR_LEVEL**2 or (series.evidence < tuning.share * threshold and id != leading):
            continue
        if harm.shows_harm(series, tuning) and not harm.is_routine(series, tuning):
            harmful += series.evidence if series.harm == SYMPTOM else evidence
            harmful_alone |= not together and series.evidence > threshold
        series.state = episodes.classify(series, severity, host.shared, tuning)
        if episodes.is_due(series, group.absorb_after, tuning):
            episodes.accept(series, now, tuning)
            joint.relearn(table, ids)
    if severity > 1:
        host.shared = not harmful_alone and shared >= evidence * (1 / 4 if host.shared else 1 / 2)

    urgency = math.sqrt(harmful / threshold if marked else severity * min(group.strictness / tuning.severe, 1 / 2))
    host.harm_since = min(host.harm_since, now) if urgency >= CLEAR_LEVEL else np.inf
    waited = now - host.harm_since >= (harm.PAGE_AFTER if marked else harm.UNMARKED_PAGE_AFTER)
    return urgency if waited else min(urgency, CLEAR_LEVEL)
