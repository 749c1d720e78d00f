"""Weighs the answers of a block into log p(x), a score, an urgency and each feature's part."""

import math

import numpy as np

from monitord.detect.adaptive import baseline, episodes, joint, peers, questions, tuning
from monitord.detect.adaptive.levels import track
from monitord.detect.adaptive.memory import Memory
from monitord.detect.adaptive.scales import Scales
from monitord.detect.alerts import CLEAR_LEVEL
from monitord.detect.arrays import Bools, Floats, any_feature, carry_forward, last_known, over_features
from monitord.detect.model import Block, Scores
from monitord.durations import DAY

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_FARTHEST = 1e6  # standard deviations; keeps their squares finite


class Judge:
    def __init__(self, scales: Scales, threshold: float, clear_after: float) -> None:
        self._scales, self._threshold, self._clear_after = scales, threshold, clear_after

    def __call__(self, memory: Memory, block: Block, band: peers.Band | None, live: bool) -> Scores:
        """A block that is not `live` holds late samples, which leave the host's latest verdict alone."""
        scales = self._scales
        gap, booting = episodes.breaks(memory, block)
        newcomers = None if band is None else peers.newcomers(memory, block, band)
        levels = track(memory, block, gap)
        answers = questions.ask(memory, scales, levels)
        z = np.clip(levels.offset * memory.precision, -_FARTHEST, _FARTHEST)
        discord, joint_evidence = joint.track(memory, block, levels, z)
        squares = np.square(z, out=z)
        distance = over_features(squares)
        log_p = _log_density(distance, memory.precision, levels.present)
        log_p -= (np.maximum(discord, -distance) + memory.log_determinant) * joint.complete(memory, levels) / 2

        log_p[~any_feature(levels.present & (memory.age > 0))] = np.nan

        weight, discount = scales.breadth / self._threshold, baseline.discount(memory)
        jump = over_features(answers.jump) / self._threshold
        spike, shift, creep, time_of_day = (weight * over_features(answer) for answer in answers[1:])
        evidence = jump + discount * (spike + shift + creep + time_of_day + weight * joint_evidence)
        falling = levels.offset < 0
        material = shift + creep - weight * over_features(answers.shift * falling * (1 - memory.material))
        novelty = over_features(answers.shift * scales.at_par) * ~booting
        np.maximum(memory.worst_novelty, novelty.max(axis=0), out=memory.worst_novelty)

        parts = answers.spike + answers.shift
        for answer in (answers.creep, answers.time_of_day, *joint.shares(memory, joint_evidence)):
            parts += answer
        parts *= discount * scales.breadth
        parts += answers.jump + tuning.DISTANCE_BLAME * squares
        ready = any_feature(levels.present & (memory.age >= tuning.READY_AGE))

        if band is not None and newcomers is not None and newcomers.any():
            unlike = peers.compare(memory, scales, levels, band, newcomers)
            stray = weight * over_features(unlike)
            z = np.clip((levels.level - band.median) * band.precision * levels.present, -_FARTHEST, _FARTHEST)
            theirs = newcomers & (~ready | (stray > np.maximum(evidence, CLEAR_LEVEL)))
            log_p = np.where(theirs, _log_density(over_features(z * z), band.precision, levels.present), log_p)
            falling = np.where(theirs[:, None], z < 0, falling)
            evidence, parts, ready = evidence + stray, parts + scales.breadth * unlike, ready | newcomers

        counts = block.seen & ready & ~booting
        age = memory.age.max(axis=0)  # a first night's job is hardly grave, and never a page
        gravity = (discount / questions.widening(age)) ** 2 * (material + spike)
        episodes.follow_anomaly(memory, block, np.where(counts, evidence, np.nan), gravity, self._clear_after)
        unease = tuning.UNEASE_DISTANCE * scales.breadth * distance + tuning.UNEASE_RECORD * (spike + shift + creep)
        urgency = (age >= DAY) * (jump + np.sqrt(discount) * (material + tuning.URGENT_SPIKE * spike))
        score, urgency = episodes.fade(memory, block.seconds * counts, unease + time_of_day + jump, evidence, urgency)
        score = carry_forward(
            np.where(ready, score, np.nan), counts | block.seen & ~ready & memory.vouched, memory.last_score
        )
        parts *= 1 + ~falling * (scales.rise_blame - 1)
        if live:
            memory.last_score[...] = score[-1]
            memory.parts[...] = last_known(parts, block.seen, memory.parts)
        return Scores(log_p, score, np.where(counts, urgency, np.nan), parts.argmax(axis=1))


def _log_density(distance: Floats, precision: Floats, present: Bools) -> Floats:
    """[T, H], of independent Gaussians over the features that are present and have a scale."""
    known = present & (precision > 0)
    return over_features(known * (np.log(precision + 1e-30) - _LOG_ROOT_TWO_PI)) - distance / 2
