"""The one density. Each residual r follows Student's t with ν degrees of freedom, and all are independent, so

log p = Σ [log c(ν) − e / 2],  with the evidence  e = (ν + 1)·log(1 + r² / ν).
"""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled, single
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns

RESIDUALS = 5  # for each series: of its recent past, its brief and its sustained level, its peers and the joint factor

EVIDENCE: Columns = {
    "own": (np.float32, 0),  # against its own past
    "unlike": (np.float32, 0),  # against its peers
    "joint": (np.float32, 0),
    "blame": (np.float32, 0),  # during an alert, their sum, which stands still while the alert clears
}


def log_peak(tail: float) -> float:
    """log c of Student's t with ν = `tail`.

    >>> round(log_peak(1e7), 4)  # as a standard Gaussian's
    -0.9189
    """
    return math.lgamma((tail + 1) / 2) - math.lgamma(tail / 2) - math.log(math.pi * tail) / 2


@compiled
def evidence(series: Record, squared: float, tuning: Tuning) -> float:
    """Of one squared residual. An unscaled one levels off, since a counter that is mostly 0 can be any distance out."""
    if squared == 0:
        return single(0)
    squares, tail = float(squared) * series.sensitivity**2, tuning.tail
    if series.unscaled:
        squares, tail = 1 / (1 / squares + 1 / tuning.unscaled_limit**2), tuning.unscaled_tail
    return single(tail + 1) * math.log(single(1 + min(squares / tail, 1e30)))


@compiled
def total(series: Record) -> float:
    return float(series.own + series.unlike + series.joint)
