"""The questions that a host's own past answers: their edges and scales for a period, and each sample's evidence."""

from typing import NamedTuple

import numpy as np

from monitord.detect.adaptive import baseline, tuning
from monitord.detect.adaptive.levels import Levels
from monitord.detect.adaptive.memory import (
    BRIEF,
    CREEP,
    JUMP,
    LAGGED,
    LARGEST,
    LASTING,
    SHIFT,
    SPIKE,
    SUSTAINED,
    TIME_OF_DAY,
    Memory,
)
from monitord.detect.adaptive.scales import Scales, gain_of
from monitord.detect.arrays import Floats
from monitord.detect.moments import Moments
from monitord.durations import DAY


class Answers(NamedTuple):
    """Evidence [T, F, H], by question."""

    jump: Floats
    spike: Floats
    shift: Floats
    creep: Floats
    time_of_day: Floats


def prepare(memory: Memory, scales: Scales, now: float) -> None:
    """Derives the edges and gains of the period that holds `now`."""
    moments, records = Moments(*memory.moments), np.maximum(memory.records, -LARGEST)
    mean, variance = moments.mean, moments.variance
    signed_mean = np.stack([mean, -mean])
    slot = int(baseline.hour_slot(now))
    hour, hour_known = baseline.hour_edges(memory, slot)
    hour = np.maximum(hour, -LARGEST)
    roomy_hour = hour + tuning.HOUR_MARGIN * np.maximum(hour - signed_mean, 0)

    memory.edges[JUMP], memory.edges[TIME_OF_DAY], memory.edges[CREEP] = roomy_hour, hour, records[LAGGED]
    if slot >= 24:  # what the last weekend saw is older than the lag
        np.maximum(records[LAGGED], memory.hours[slot], out=memory.edges[CREEP])
    # Creep is the part of a level that has lasted for hours and that the records have already taken in.
    np.clip(memory.lasting, -LARGEST, records[SUSTAINED], out=memory.edges[LASTING])
    np.maximum(records[BRIEF], roomy_hour, out=memory.edges[SPIKE])
    np.maximum(records[SUSTAINED], hour, out=memory.edges[SHIFT])

    floors = scales.floors(np.maximum(records[SUSTAINED, 0], mean), mean, variance)
    memory.precision[...] = gain_of(variance + tuning.DENSITY_FLOOR**2 * floors[0]) * (moments.weight > 0)
    sure = (memory.precision > 0) & (memory.age >= tuning.READY_AGE)
    farthest = signed_mean + tuning.GLITCH_DEVIATIONS / np.maximum(memory.precision, 1e-20)
    memory.bounds[...] = np.where(sure, np.minimum(farthest, LARGEST), LARGEST)
    reach = np.square(tuning.RECORD_SPREAD * np.maximum(records - signed_mean, 0))
    memory.gains[JUMP] = floors + tuning.JUMP.spread**2 * memory.jumpiness[0]
    memory.gains[JUMP] += tuning.LONG_JUMPINESS**2 * memory.jumpiness[1]
    memory.gains[SPIKE] = floors + reach[BRIEF] + tuning.SPIKE.spread**2 * memory.surprise
    memory.gains[SHIFT] = floors + reach[SUSTAINED] + tuning.SHIFT.spread**2 * memory.surprise
    memory.gains[CREEP] = floors + reach[LAGGED] + tuning.CREEP.spread**2 * memory.surprise
    memory.gains[TIME_OF_DAY] = tuning.HOUR_FLOOR**2 * floors + tuning.TIME_OF_DAY.spread**2 * memory.surprise
    memory.gains[...] = gain_of(memory.gains) * (
        scales.watched * (memory.age >= tuning.READY_AGE) / widening(memory.age, scales.cyclic)
    )

    # A fall from an idle trickle to nothing is worth a ticket, but neither a page nor days of attention.
    trickle = tuning.MATERIAL_STEPS * np.expm1(np.minimum(scales.steps(mean), 20) * scales.logged)
    memory.material[...] = 1 / (1 + trickle * trickle)
    memory.gains[:TIME_OF_DAY, 1] *= scales.fall
    memory.gains[[SPIKE, CREEP, TIME_OF_DAY], 1] *= np.sqrt(memory.material)
    memory.gains[TIME_OF_DAY, 1] *= np.maximum(scales.fall, 1)
    memory.gains[TIME_OF_DAY] *= hour_known | memory.grave & (hour[0] > -LARGEST)
    memory.hour_weight[...] = np.where(memory.grave, tuning.STANDING_WEIGHT, 1)


def widening(age: Floats, cyclic: Floats | float = 1.0) -> Floats:
    """A host that has not seen a whole day does not know how far it normally goes."""
    return 1 + tuning.YOUNG_WIDENING * cyclic * np.maximum(1 - age / DAY, 0)


def ask(memory: Memory, scales: Scales, levels: Levels) -> Answers:
    brief, sustained = levels.held[:, BRIEF], levels.held[:, SUSTAINED]

    def answer(question: tuning.Question, index: int, excess: Floats) -> Floats:
        excess *= memory.gains[index]
        return scales.evidence(question, excess[:, 0], excess[:, 1])

    recent = np.stack([levels.recent, -levels.recent], axis=1)
    crept = np.minimum(sustained, memory.edges[LASTING])
    answers = Answers(
        answer(tuning.JUMP, JUMP, brief - np.maximum(recent, memory.edges[JUMP], out=recent)),
        answer(tuning.SPIKE, SPIKE, brief - memory.edges[SPIKE]),
        answer(tuning.SHIFT, SHIFT, sustained - memory.edges[SHIFT]),
        answer(tuning.CREEP, CREEP, crept - memory.edges[CREEP]),
        answer(tuning.TIME_OF_DAY, TIME_OF_DAY, sustained - memory.edges[TIME_OF_DAY]) * memory.hour_weight,
    )
    if memory.age.min() < DAY or not levels.present.all():
        # A young bare feature's scale may be far too small, so it has little say however far it goes.
        say = levels.present / np.where(scales.stated, np.float32(1), widening(memory.age) ** 2)
        for evidence in answers:
            evidence *= say
    return answers
