"""The recent past: a band of one usual jump around a series' average over the last two hours or so."""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive.levels import SMALLEST
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns

RECENT: Columns = {
    "average": (np.float32, 0),
    "band": (np.float32, 0),
    "peak": (np.float32, 0),  # the open period's largest squared residual
    "jumps": (np.float32, 0),  # and its sum of squared jumps from the average, weighted by seconds
    "lately": (np.float32, 0),  # the mean squared jump of the last few hours
    "long_run": (np.float32, 0),
}


@compiled
def learn(recent: Record, series: Record, share: float, tuning: Tuning) -> None:
    """`share` is the period's in the long run: 0 in an episode."""
    squared = recent.jumps / series.seconds
    recent.lately += min(series.seconds / min(series.age, 2 * tuning.patience), 1) * (squared - recent.lately)
    recent.long_run += share * (squared - recent.long_run)
    recent.band, recent.jumps, recent.peak = math.sqrt(recent.lately + recent.long_run), 0, 0


@compiled
def gain(series: Record, floor: float, damping: float, tuning: Tuning) -> float:
    recent, weight = series.recent, tuning.unscaled_recent_weight if series.unscaled else tuning.recent_weight
    squared_scale = floor**2 + tuning.jumpiness**2 * (recent.lately + recent.long_run / 4) + SMALLEST**2
    return weight / math.sqrt(squared_scale * damping)


@compiled
def damping(host: Record, tuning: Tuning) -> float:
    """What divides the squared residuals of a host on which many series often jump."""
    return float(1 + tuning.volatility * host.volatility)


@compiled
def learn_volatility(host: Record, evidence: float, share: float, tuning: Tuning) -> None:
    """`evidence` is that of the period's largest jumps, undamped."""
    host.volatility += share * (math.log1p(evidence / tuning.threshold) - host.volatility)
