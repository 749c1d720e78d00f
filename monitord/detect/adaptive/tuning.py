"""Every constant of the adaptive model. docs/model.md says what they do; durations are in seconds."""

import math
from typing import NamedTuple

from monitord.durations import DAY, HOUR, MINUTE


class Question(NamedTuple):
    """A feature that is z scales past its edge adds weight × z² / (1 + z² / cap²) to the evidence; 1 alerts."""

    weight: float  # for a feature with a stated scale: a logarithm, or one that has a `min_deviation`
    bare_weight: float  # for any other
    cap: float
    bare_cap: float
    spread: float  # how much of the feature's learnt variability goes into its scale


JUMP = Question(0.002, 0.00092, 18, 28, 1.8)  # away from the last hour or so
SPIKE = Question(0.055, 0.02, 12, 8, 1.2)  # past any level held for a minute
SHIFT = Question(0.12, 0.035, 14, 14, 1.0)  # past any level held for a quarter of an hour
CREEP = Question(0.07, 0.02, 10, 10, 0.0)  # past the levels of some days ago
TIME_OF_DAY = Question(0.05, 0.016, 5, 5, 2.0)  # past what this hour of the day has seen
PEERS = Question(0.07, 0.04, 9, 9, 1.0)  # past nine tenths of a like-minded group
JOINT_WEIGHT = 1.0  # features that go together have parted

# Time constants of the levels that the questions look at.
SMOOTHING = 20.0
BRIEF = MINUTE
SUSTAINED = 12 * MINUTE
RECENT = HOUR
LASTING = 3 * HOUR
CREEP_LAG = 4 * DAY

# How fast what is learnt is forgotten.
MOMENTS_HALF_LIFE = 14 * DAY
RECORD_HALF_LIFE = 60 * DAY
HABIT_HALF_LIFE = 7 * DAY
JUMPINESS_HALF_LIFE = 4 * HOUR
HOUR_CONTRACTION = 0.15  # the share by which an hour's band closes in on each new day

# Floors under a feature's scale, and what else widens it.
LOG_FLOOR = 0.24
MEAN_FLOOR = 0.08
SPREAD_FLOOR = 0.1
HOUR_FLOOR = 0.6  # of those floors, for the time of day
DENSITY_FLOOR = 0.2  # of those floors, for log p(x), which also describes changes too small to alert on
RECORD_SPREAD = 0.05
LONG_JUMPINESS = 0.3
HOUR_MARGIN = 0.1
GLITCH_DEVIATIONS = 1e4
YOUNG_WIDENING = 2.0  # extra scale at first, shrinking to none over a day

# A fall of a logarithm has no natural end, and one of a bare value cannot be as large as a rise.
STATED_FALL = 0.6
BARE_FALL = 3.0
DEEPEST_FALL = 5.0
MATERIAL_STEPS = 3.0  # a fall from fewer `min_deviation`s than this is never grave

# From answers to evidence.
RESTLESS_DISCOUNT = 40.0  # for a host that often breaks its own records
BARE_NOVELTY = 3.5  # what a bare feature's broken record counts for in that
MOST_NOVELTY = 6.0  # that one hour adds to restlessness
EARLY_NOVELTY = 0.4  # the same in a host's first days, which count until TEETHING_AGE
TEETHING_AGE = 3 * DAY
TEETHING_HALF_LIFE = DAY
FEATURES_AT_PAR = 16  # with more features than this, more of them must be off
BREADTH_POWER = 2.0
GRAVE = 1.5  # the evidence from broken records that keeps an episode out of the baseline
STANDING_WEIGHT = 3.0  # on the time of day in a grave episode, which the records alone would lose each night
HABIT_SHARE = 0.5
RISE_BLAME = 6.0  # in naming features: a load that appears explains more than traffic that vanishes
DISTANCE_BLAME = 1e-6  # names the farthest feature when there is no evidence at all

# From evidence to the score.
UNEASE_DISTANCE = 0.005
UNEASE_RECORD = 5.0
UNEASE_TIME = 90 * MINUTE
UNEASE_MIDPOINT = 0.5
UNEASE_CEILING = 0.68  # just under the level at which an alert clears
SCORE_FADE = HOUR
STANDING_SHARE = 0.05  # of a score's excess over 1, which never fades

# From evidence to a page; d is log₁₀ of the hosts in the group.
URGENT_SPIKE = 0.3
URGENCY_FADE = 6 * HOUR
CRITICAL = 2.3
CRITICAL_GROWTH = 0.01  # × d³
CRITICAL_WAIT = 140.0  # × d³
LONGEST_WAIT = 45 * MINUTE

READY_AGE = 20 * MINUTE
RELEARN_AGE = 8 * HOUR  # after `accept`, a host is as lenient as at this age
PEER_AGE = 4 * MINUTE
FEWEST_PEERS = 5
LIKE_MINDED_FLOORS = 4.0
REBOOT_GAP = 45.0
FLAPPING = 30 * MINUTE
REBOOT_QUIET = 5 * MINUTE
LONGEST_JOB = 4 * HOUR  # a longer anomaly is not taken for a job that may recur at the same hour

JOINT_EVERY = 5 * MINUTE
JOINT_READY_AGE = 3 * HOUR
JOINT_HALF_LIFE = 3 * DAY
JOINT_BAR = 5.0


def threshold_for(budget: float) -> float:
    """What evidence is divided by, for a budget in false hours per host-week."""
    return float(budget**-0.5)


def score_of(evidence: float) -> float:
    """The score that fresh evidence gets, once divided by the threshold."""
    return min(evidence, math.sqrt(evidence))
