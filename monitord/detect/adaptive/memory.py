"""All that the adaptive model keeps of a host.

An axis of two before the features is the direction: 0 holds values and 1 their negatives, so that one rule for
"too high" covers both. An edge is the highest such value that counts as normal.
"""

import numpy as np

from monitord.detect.arrays import Bools, Floats
from monitord.detect.table import Table, per_feature, per_host, per_pair

UNKNOWN = -1e30  # an edge that nothing has been learnt for
LARGEST = 1e15  # squares of modelled values must fit in 32 bits
BRIEF, SUSTAINED, LAGGED = 0, 1, 2
JUMP, SPIKE, SHIFT, CREEP, TIME_OF_DAY, LASTING = range(6)
DAY_KINDS = 3  # Monday to Friday, Saturday, Sunday


class Memory(Table):
    # Levels, updated with every sample.
    started: Bools = per_feature(np.bool_)
    level: Floats = per_feature(np.float32)
    recent: Floats = per_feature(np.float32)
    held: Floats = per_feature(np.float32, depth=(2, 2))  # BRIEF and SUSTAINED
    parts: Floats = per_feature(np.float32)  # of the latest evidence
    sampled_at: Floats = per_host(np.float64, -np.inf)
    pace: Floats = per_host(np.float64, np.inf)  # the seconds between its last two samples
    broke_at: Floats = per_host(np.float64, -np.inf)
    quiet_until: Floats = per_host(np.float64, -np.inf)

    # The open period, an hour in a grown host. Sums are weighted by hours.
    learn_at: Floats = per_host(np.float64, -np.inf)
    peaks: Floats = per_feature(np.float32, UNKNOWN, depth=(2, 2))
    sums: Floats = per_feature(np.float32, depth=(4,))  # of 1, the offset from the mean, its square, and squared jumps
    worst_novelty: Floats = per_host(np.float32)
    withheld: Bools = per_host(np.bool_, depth=(2,))  # whether this period, and the one before, saw a grave anomaly

    # The baseline, updated when a period ends.
    age: Floats = per_feature(np.float32)  # seconds observed
    moments: Floats = per_feature(np.float32, depth=(3,))  # Welford's weight, mean and squares
    last_peaks: Floats = per_feature(np.float32, UNKNOWN, depth=(2, 2))
    records: Floats = per_feature(np.float32, UNKNOWN, depth=(3, 2))  # BRIEF, SUSTAINED and LAGGED
    episode_peaks: Floats = per_feature(np.float32, UNKNOWN, depth=(2, 2))  # withheld from the records
    precedents: Floats = per_feature(np.float32, UNKNOWN, depth=(2, 2))  # of earlier grave episodes
    lasting: Floats = per_feature(np.float32, UNKNOWN, depth=(2,))
    hours: Floats = per_feature(np.float32, UNKNOWN, depth=(DAY_KINDS * 24, 2))
    jumpiness: Floats = per_feature(np.float32, depth=(2,))  # mean squared jump, lately and in the long run
    surprise: Floats = per_feature(np.float32, depth=(2,))  # mean squared excess over an hour's edge
    restlessness: Floats = per_host(np.float32)
    teething: Floats = per_host(np.float32)  # the same for its first days

    # Derived from the baseline for the open period.
    edges: Floats = per_feature(np.float32, depth=(6, 2))  # by question, and the most that can have crept
    gains: Floats = per_feature(np.float32, depth=(5, 2))  # 1 / scale; 0 where the question is not asked
    bounds: Floats = per_feature(np.float32, LARGEST, depth=(2,))  # signed; a glitch counts as no more than this
    hour_weight: Floats = per_host(np.float32, 1)
    material: Floats = per_feature(np.float32)  # the share of a fall's evidence that is grave
    precision: Floats = per_feature(np.float32)  # 1 / σ of the density; 0 where there is none

    # How the features move together.
    products: Floats = per_pair(np.float32)
    coupling: Floats = per_pair(np.float32)  # the inverse of their correlation matrix, less the identity
    joint_weight: Floats = per_host(np.float32)
    joint_paused: Bools = per_host(np.bool_)  # the period began in an anomaly
    coupled: Bools = per_feature(np.bool_)
    log_determinant: Floats = per_host(np.float32)
    discord: Floats = per_host(np.float32)
    discord_parts: Floats = per_feature(np.float32)
    discord_held: Floats = per_host(np.float32)
    discord_peaks: Floats = per_host(np.float32, depth=(3,))  # of this period, the one before, and the record

    # The present episode.
    anomalous: Bools = per_host(np.bool_)
    grave: Bools = per_host(np.bool_)
    overran: Bools = per_host(np.bool_)  # it has lasted too long to be a job
    anomalous_since: Floats = per_host(np.float64, np.nan)
    streaks: Floats = per_host(np.float64, depth=(2,))
    worst_urgency: Floats = per_host(np.float32)
    urgent_for: Floats = per_host(np.float64)
    vouched: Bools = per_host(np.bool_)  # its own past now speaks for it, whatever its peers do
    moods: Floats = per_host(np.float32, depth=(3,))  # unease, and the score and urgency that it has got used to
    last_score: Floats = per_host(np.float32, np.nan)
