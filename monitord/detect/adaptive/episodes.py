"""What time does to evidence: a break excuses a boot, an anomaly turns grave, old news fades, and a page waits."""

import numpy as np

from monitord.detect import alerts
from monitord.detect.adaptive import tuning
from monitord.detect.adaptive.levels import pull
from monitord.detect.adaptive.memory import UNKNOWN, Memory
from monitord.detect.arrays import Bools, Floats, carry_forward, follow, scan, streak
from monitord.detect.model import Block
from monitord.durations import HOUR


def breaks(memory: Memory, block: Block) -> tuple[Floats, Bools]:
    """[T, H]: the time since each host's previous sample, and whether it may still be booting after a break."""
    times = block.times[:, None]
    sampled = scan(np.maximum, np.where(block.seen, times, -np.inf), memory.sampled_at)
    gap = np.maximum(times - np.concatenate([memory.sampled_at[None], sampled[:-1]]), block.seconds)
    paces = carry_forward(gap, block.seen, memory.pace)
    pace = np.concatenate([memory.pace[None], paces[:-1]])
    back = block.seen & (gap >= np.maximum(1.5 * pace, pace + tuning.REBOOT_GAP)) & np.isfinite(gap)
    broke = scan(np.maximum, np.where(back, times, -np.inf), memory.broke_at)
    # A host that keeps dropping out is not rebooting, and must not go unjudged for ever.
    back &= times - np.concatenate([memory.broke_at[None], broke[:-1]]) > tuning.FLAPPING
    quiet_until = scan(np.maximum, np.where(back, times + tuning.REBOOT_QUIET, -np.inf), memory.quiet_until)
    memory.sampled_at[...], memory.pace[...] = sampled[-1], paces[-1]
    memory.broke_at[...], memory.quiet_until[...] = broke[-1], quiet_until[-1]
    return gap, (times < quiet_until) & (times >= quiet_until - tuning.REBOOT_QUIET)


def skip_absence(memory: Memory, now: float) -> None:
    """Time away does not make a change a lasting one, and what came before it is not the host's present."""
    away = np.where(np.isfinite(memory.sampled_at), now - memory.sampled_at, 0)
    if (back := memory.anomalous & (away > HOUR)).any():
        memory.anomalous_since[back] += away[back]
        memory.last_peaks[..., back] = UNKNOWN


def follow_anomaly(memory: Memory, block: Block, evidence: Floats, gravity: Floats, clear_after: float) -> None:
    """Once grave, an episode stays out of the baseline until it ends."""
    anomalous = alerts.flag(evidence, block.seconds, memory.anomalous, memory.streaks, 0, clear_after)
    if not (anomalous.any() or memory.anomalous.any()):
        return
    grave = (evidence >= 1) & (gravity >= tuning.GRAVE)
    grave = carry_forward(grave, grave | ~anomalous, memory.grave)
    turned = np.diff(anomalous, axis=0, prepend=memory.anomalous[None])
    since = np.where(anomalous, block.times[:, None], np.nan)
    memory.anomalous_since[...] = carry_forward(since, turned, memory.anomalous_since)[-1]
    memory.anomalous[...], memory.grave[...] = anomalous[-1], grave[-1]
    memory.withheld[0] |= grave.any(axis=0)


def fade(memory: Memory, seconds: Floats, unease: Floats, evidence: Floats, urgency: Floats) -> tuple[Floats, Floats]:
    """The score and the urgency. Old news sinks to just above the threshold, so that a fresh fault ranks first.

    Below the threshold, the score does not drop under the unease: a slow average of all that is off, however mildly.
    """
    excess = np.maximum(np.sqrt(evidence) - 1, 0)
    # Urgency wears off against the episode's worst so far, so that a daily cycle does not page each morning anew.
    calm = (evidence < alerts.CLEAR_LEVEL) & (seconds > 0)
    worst = -follow(-urgency, calm.astype(np.float32), -memory.worst_urgency, drops=True)
    memory.worst_urgency[...] = worst[-1]
    times = (tuning.UNEASE_TIME, tuning.SCORE_FADE, tuning.URGENCY_FADE)
    pulls = np.stack([pull(seconds, time) for time in times], axis=1)
    moods = follow(np.stack([np.log1p(unease), excess, worst], axis=1), pulls, memory.moods)
    memory.moods[...] = moods[-1]
    mild = np.maximum(evidence, tuning.UNEASE_CEILING * moods[:, 0] / (moods[:, 0] + tuning.UNEASE_MIDPOINT))
    strong = 1 + np.maximum(excess - moods[:, 1], tuning.STANDING_SHARE * excess)
    return np.where(evidence < 1, mild, strong), urgency - moods[:, 2]


def for_group_size(memory: Memory, block: Block, urgency: Floats) -> Floats:
    """The larger the group, the higher and longer one host's urgency must be. Much of a group at once does not wait."""
    hosts = np.maximum(block.seen.sum(axis=1, keepdims=True), 1)
    strictness = np.log10(hosts) ** 3
    urgency /= tuning.CRITICAL + tuning.CRITICAL_GROWTH * strictness
    urgent = urgency >= 1
    if not (urgent.any() or memory.urgent_for.any()):
        return urgency
    lasted = streak(urgent, urgency < 1, block.seconds, memory.urgent_for)
    memory.urgent_for[...] = lasted[-1]
    widespread = urgent.sum(axis=1, keepdims=True) >= np.maximum(alerts.EVENT_HOSTS, alerts.EVENT_SHARE * hosts)
    waited = lasted >= np.minimum(tuning.CRITICAL_WAIT * strictness, tuning.LONGEST_WAIT)
    return np.where(widespread | waited, urgency, np.minimum(urgency, alerts.CLEAR_LEVEL))
