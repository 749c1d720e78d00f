"""Weighs the answers of a block into log p(x), a score and an urgency, and keeps track of episodes."""

import math

import numpy as np

from monitord.detect import alerts
from monitord.detect.adaptive import baseline, joint, peers, questions, tuning
from monitord.detect.adaptive.levels import pull, track
from monitord.detect.adaptive.memory import Memory
from monitord.detect.adaptive.scales import Scales
from monitord.detect.arrays import Bools, Floats, carry_forward, follow, last_known, scan, streak
from monitord.detect.model import Block, Scores

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_UNEASE_PER_DISTANCE = 0.005
_UNEASE_PER_RECORD = 10.0
_STANDING_SHARE = 0.05


class Judge:
    def __init__(self, scales: Scales, threshold: float, clear_after: float) -> None:
        self._scales, self._threshold, self._clear_after = scales, threshold, clear_after
        self.peer_band: Floats = np.full((3, len(scales.features), 1), np.nan)  # the latest that judged a host

    def __call__(self, memory: Memory, block: Block, live: bool) -> Scores:
        """A block that is not `live` holds some hosts' late samples, which their peers cannot be compared with."""
        gap, quiet = _gaps(memory, block)
        ages = scan(np.add, block.seconds, memory.age.max(axis=0) + memory.sums[0].max(axis=0) * np.float64(3600))
        levels = track(memory, block, gap)
        answers = questions.ask(memory, self._scales, levels)
        z = (levels.offset * memory.precision).clip(-1e6, 1e6)
        discord, discord_evidence = joint.track(memory, block, levels, z)
        squares = z * z
        distance = squares.sum(axis=1)
        log_p = _log_density(distance, memory.precision, levels.present)
        complete = (levels.present | ~memory.coupled).all(axis=1)
        log_p -= (np.maximum(discord, -distance) + memory.log_determinant) * complete / 2

        weight, discount = self._scales.breadth / self._threshold, baseline.discount(memory)
        jump, spike, shift, creep, time_of_day = (evidence.sum(axis=1) for evidence in answers)
        jump, lasting = jump / self._threshold, weight * (shift + creep)
        spike, time_of_day, discord_evidence = weight * spike, weight * time_of_day, weight * discord_evidence
        evidence = jump + discount * (spike + lasting + time_of_day + discord_evidence)
        parts = answers.spike + answers.shift + answers.creep + answers.time_of_day
        parts = answers.jump / self._scales.breadth + discount * parts + 1e-9 * squares
        if discord_evidence.max() > 0.01:
            shares = memory.discord_parts.clip(0)
            parts += (discount * discord_evidence / weight)[:, None] * (shares / shares.sum(axis=0).clip(1e-9))
        ready = (levels.present & (memory.age >= tuning.READY_AGE)).any(axis=1)
        novelty = (answers.shift * self._scales.at_par).sum(axis=1) * ~quiet
        np.maximum(memory.worst_novelty, novelty.max(axis=0), out=memory.worst_novelty)

        falling = levels.offset < 0
        grave = lasting - weight * (answers.shift * falling * (1 - memory.material)).sum(axis=1)
        gravity, urgency = grave + spike, grave + jump + tuning.URGENT_SPIKE * spike
        if live and (others := peers.compare(memory, self._scales, block, levels, ages)):
            stray = weight * others.evidence.sum(axis=1)
            theirs = others.judged & (~ready | (stray > np.maximum(evidence, alerts.CLEAR_LEVEL)))
            z = (np.nan_to_num(levels.level - others.band[:, 1]) * others.precision * levels.present).clip(-1e6, 1e6)
            log_p = np.where(theirs, _log_density((z * z).sum(axis=1), others.precision, levels.present), log_p)
            evidence, parts, ready = evidence + stray, parts + others.evidence, ready | others.judged
            self.peer_band = others.band[-1]

        parts *= np.where(falling, np.float32(1), np.float32(tuning.RISE_BLAME))
        counts = block.seen & ready & ~quiet
        self._follow_episode(memory, block, np.where(counts, evidence, np.nan), gravity)
        unease = _UNEASE_PER_DISTANCE * self._scales.breadth * distance + _UNEASE_PER_RECORD * (spike + lasting)
        score, urgency = _fade(memory, block.seconds * counts, unease + time_of_day + jump, evidence, urgency)
        score = carry_forward(np.where(ready, score, np.nan), block.seen & ~quiet, memory.last_score)
        if live:
            memory.last_score[...] = score[-1]
            memory.parts[...] = last_known(parts, block.seen, memory.parts)
        return Scores(log_p, score, _strict(memory, block, np.where(counts, urgency, np.nan)), parts.argmax(axis=1))

    def _follow_episode(self, memory: Memory, block: Block, evidence: Floats, gravity: Floats) -> None:
        """An episode turns grave, and stays out of the baseline, once it is beyond what the host's habits explain."""
        anomalous = alerts.flag(evidence, block.seconds, memory.anomalous, memory.streaks, 0, self._clear_after)
        if not (anomalous.any() or memory.anomalous.any()):
            return
        grave = anomalous & (gravity >= tuning.GRAVE + tuning.RESTLESS_DOUBT * memory.restlessness) & (evidence >= 1)
        grave = carry_forward(grave, grave | ~anomalous, memory.grave)
        turned = np.diff(anomalous, axis=0, prepend=memory.anomalous[None])
        since = np.where(anomalous, block.times[:, None], np.nan)
        memory.anomalous_since[...] = carry_forward(since, turned, memory.anomalous_since)[-1]
        memory.anomalous[...], memory.grave[...] = anomalous[-1], grave[-1]
        memory.withheld[0] |= grave.any(axis=0)


def _strict(memory: Memory, block: Block, urgency: Floats) -> Floats:
    """The larger the group, the higher and longer one host's urgency must be; much of the group at once cannot wait."""
    hosts = block.seen.sum(axis=1, keepdims=True).clip(1)
    digits = np.log10(hosts)
    urgency = urgency / (tuning.CRITICAL + tuning.CRITICAL_GROWTH * digits**2)
    urgent = urgency >= 1
    if not (urgent.any() or memory.urgent_for.any()):
        return urgency
    lasted = streak(urgent, urgency < 1, block.seconds, memory.urgent_for)
    memory.urgent_for[...] = lasted[-1]
    widespread = urgent.sum(axis=1, keepdims=True) >= np.maximum(alerts.EVENT_HOSTS, alerts.EVENT_SHARE * hosts)
    return np.where(
        widespread | (lasted >= np.minimum(tuning.CRITICAL_WAIT * digits**3, tuning.LONGEST_WAIT)),
        urgency,
        urgency.clip(max=0.99),
    )


def _gaps(memory: Memory, block: Block) -> tuple[Floats, Bools]:
    """[T, H]: the time since each host's previous sample, and whether it may still be booting after a break."""
    times = block.times[:, None]
    sampled = scan(np.maximum, np.where(block.seen, times, -np.inf), memory.sampled_at)
    gap = np.maximum(times - np.concatenate([memory.sampled_at[None], sampled[:-1]]), block.seconds)
    back = block.seen & np.isfinite(gap) & (gap >= block.seconds + tuning.REBOOT_GAP)
    quiet_until = scan(np.maximum, np.where(back, times + tuning.REBOOT_QUIET, -np.inf), memory.quiet_until)
    memory.sampled_at[...], memory.quiet_until[...] = sampled[-1], quiet_until[-1]
    return gap, (times < quiet_until) & (times >= quiet_until - tuning.REBOOT_QUIET)


def _log_density(distance: Floats, precision: Floats, present: Bools) -> Floats:
    """[T, H], of independent Gaussians over the features that are present and have one; NaN if none has."""
    known = present & (precision > 0)
    peak = (known * (np.log(precision.clip(1e-30)) - _LOG_ROOT_TWO_PI)).sum(axis=1)
    return np.where(known.any(axis=1), peak - distance / 2, np.nan)


def _fade(memory: Memory, seconds: Floats, unease: Floats, evidence: Floats, urgency: Floats) -> tuple[Floats, Floats]:
    """The score and the urgency. Old news sinks to just above the threshold, so that a fresh fault ranks first.

    Below the threshold, the score does not drop under the unease: a slow average of all that is off, however mildly.
    """
    strength = np.sqrt(evidence)
    targets = np.stack([np.log1p(unease), np.maximum(strength - 1, 0), urgency], axis=1)
    times = (tuning.UNEASE_TIME, tuning.SCORE_FADE, tuning.URGENCY_FADE)
    moods = follow(targets, np.stack([pull(seconds, time) for time in times], axis=1), memory.moods)
    memory.moods[...] = moods[-1]
    mild = np.maximum(evidence, tuning.UNEASE_CEILING * moods[:, 0] / (moods[:, 0] + 0.5))
    strong = 1 + np.maximum(targets[:, 1] - moods[:, 1], _STANDING_SHARE * targets[:, 1])
    return np.where(evidence < 1, mild, strong), urgency - moods[:, 2]
