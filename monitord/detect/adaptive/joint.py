"""How a host's features move together, and whether they still do.

With z the standardised levels and R their correlation matrix, the discord zᵀ(R⁻¹ − I)z is what the full Gaussian finds
stranger than independent ones would. It is large only where features that go together have parted.
"""

import math

import numpy as np

from monitord.detect.adaptive import tuning
from monitord.detect.adaptive.baseline import first_weekend, hour_slot
from monitord.detect.adaptive.levels import Levels, pull
from monitord.detect.adaptive.memory import Memory
from monitord.detect.adaptive.questions import widening
from monitord.detect.arrays import Bools, Floats, Ints, any_feature, carry_forward, follow, over_features
from monitord.detect.model import Block
from monitord.detect.moments import Moments
from monitord.durations import HOUR

_CLIP = 4.0  # a value further out is a matter for the other questions
_RIDGE = 0.005
_COUPLED_PRESENCE = 0.95
_REFIT_EVERY = 6  # hours
_HEADROOM = 1.5
_MOST_EVIDENCE = 1.4


def track(memory: Memory, block: Block, levels: Levels, z: Floats) -> tuple[Floats, Floats]:
    """Samples `z` [T, F, H] every few minutes. Returns the discord and its evidence, both [T, H]."""
    ends = block.times[:, None] + block.seconds
    sampled = block.seen & (ends // tuning.JOINT_EVERY > block.times[:, None] // tuning.JOINT_EVERY)
    discord = np.zeros(sampled.shape, np.float32)
    if len(steps := np.flatnonzero(sampled.any(axis=1))):
        clipped = z[steps].clip(-_CLIP, _CLIP) * sampled[steps, None]
        memory.products += np.einsum("tfh,tgh->fgh", clipped * ~memory.joint_paused, clipped)
        memory.joint_weight += sampled.sum(axis=0) * ~memory.joint_paused
        parts = clipped * np.einsum("fgh,tgh->tfh", memory.coupling, clipped)
        parts *= (complete(memory, levels)[steps] & ~any_feature(np.abs(clipped) >= _CLIP))[:, None]
        discord[steps] = over_features(parts)
        for step, step_parts in zip(steps, parts, strict=True):
            np.copyto(memory.discord_parts, step_parts, where=sampled[step])
    discord = carry_forward(discord, sampled, memory.discord)
    bar = np.maximum(_HEADROOM * memory.discord_peaks[2], tuning.JOINT_BAR) * widening(memory.age.max(axis=0))
    # Capped near the bar, so that discord must last, however large it is.
    capped = np.minimum(np.sqrt(discord.clip(0)), _HEADROOM * bar)
    held = follow(capped, pull(block.seconds, tuning.SUSTAINED), memory.discord_held, drops=True)
    memory.discord[...], memory.discord_held[...] = discord[-1], held[-1]
    np.maximum(memory.discord_peaks[0], held.max(axis=0), out=memory.discord_peaks[0])
    return discord, tuning.JOINT_WEIGHT * np.minimum((held / bar) ** 4, _MOST_EVIDENCE)


def complete(memory: Memory, levels: Levels) -> Bools:
    """[T, H]. Taking a missing feature at its mean would invent discord, so such a sample is scored as independent."""
    return ~any_feature(memory.coupled & ~levels.present)


def shares(memory: Memory, evidence: Floats) -> list[Floats]:
    """The evidence by feature, [T, F, H], if there is any to speak of."""
    if evidence.max() < 0.01:
        return []
    parts = np.maximum(memory.discord_parts, 0)
    return [evidence[:, None] * (parts / np.maximum(parts.sum(axis=0), 1e-9))]


def learn(memory: Memory, now: float) -> None:
    """Before the baseline closes the period."""
    this, last, record = memory.discord_peaks
    keep = np.exp2(memory.sums[0].max(axis=0) * (-HOUR / tuning.JOINT_HALF_LIFE))
    memory.joint_paused[...] = memory.anomalous & ~first_weekend(memory, np.full(memory.size, hour_slot(now)))
    record[...] = np.maximum(record * keep, last * ~memory.joint_paused)
    last[...], this[...] = this, 0
    memory.products *= keep
    memory.joint_weight *= keep
    age = memory.age.max(axis=0)
    due = (now // HOUR % _REFIT_EVERY == 0) | ~memory.coupled.any(axis=0)
    if len(hosts := np.flatnonzero(due & (age >= tuning.JOINT_READY_AGE) & ~memory.joint_paused)):
        _refit(memory, hosts, memory.age[:, hosts] >= _COUPLED_PRESENCE * age[hosts])


def accept(memory: Memory) -> None:
    for array in (memory.products, memory.joint_weight, memory.coupling, memory.coupled, memory.log_determinant):
        array[...] = 0
    memory.discord[...] = memory.discord_held[...] = memory.discord_peaks[...] = 0


def _refit(memory: Memory, hosts: Ints, coupled: Bools) -> None:
    weight = memory.joint_weight[hosts, None, None].clip(1)
    covariance = memory.products[:, :, hosts].transpose(2, 0, 1) / weight * (coupled.T[:, None] & coupled.T[..., None])
    diagonal = np.arange(memory.width)
    floor_share = 1 - (Moments(*memory.moments).variance * memory.precision**2)[:, hosts].T
    # Few samples make a covariance too sure of itself, so they also bring a larger ridge.
    ridge = np.maximum(floor_share, 0) + _RIDGE + math.sqrt(memory.width) / weight[:, 0]
    scale = np.sqrt(np.maximum(covariance[:, diagonal, diagonal] + ridge, 1))
    correlation = covariance / scale[:, None] / scale[..., None]
    correlation[:, diagonal, diagonal] = 1
    memory.coupling[:, :, hosts] = (np.linalg.inv(correlation) - np.eye(memory.width)).transpose(1, 2, 0)
    memory.log_determinant[hosts] = np.linalg.slogdet(correlation)[1]
    memory.coupled[:, hosts] = coupled
