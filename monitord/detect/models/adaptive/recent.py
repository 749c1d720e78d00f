"""The recent past: a series' average over the last hour or so, and how far it usually jumps from that."""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive.levels import SMALLEST, is_bare
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns

RECENT: Columns = {
    "average": (np.float32, 0),
    "jumps": (np.float32, 0),  # the open period's sum of squared jumps, weighted by seconds
    "lately": (np.float32, 0),  # the mean squared jump of the last few hours
    "long_run": (np.float32, 0),
}


@compiled
def learn(recent: Record, series: Record, share: float, tuning: Tuning) -> None:
    """`share` is the period's in the long run: 0 in an episode."""
    squared = recent.jumps / series.seconds
    recent.lately += min(series.seconds / min(series.age, 3 * tuning.patience), 1) * (squared - recent.lately)
    recent.long_run += share * (squared - recent.long_run)
    recent.jumps = 0


@compiled
def gain(recent: Record, series: Record, floor: float, tuning: Tuning) -> float:
    weight = tuning.bare_recent_weight if is_bare(series) else tuning.recent_weight
    return weight / math.sqrt(floor**2 + tuning.jumpiness**2 * (recent.lately + recent.long_run) + SMALLEST**2)
