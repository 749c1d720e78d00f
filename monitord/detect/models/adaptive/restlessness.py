"""A host whose evidence often swings needs more of it for an alert.

Its bare series are kept apart from the rest, so that a few wild features of unknown scale blind it to nothing else.
"""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns

STATED, BARE = range(2)
_BARE_POWER = 4  # damping bare series calms them too, so it must react more strongly than a threshold does

RESTLESSNESS: Columns = {
    "evidence": (np.float32, 0),  # the latest
    "worst": (np.float32, 0),  # in the open period
    "least": (np.float32, np.inf),
    "mean": (np.float32, 0),  # of log(1 + (worst − least) / threshold), so a steady creep adds nothing
    "factor": (np.float32, 1),  # on the threshold if it is `STATED`, and under the squared residuals if it is `BARE`
}


@compiled
def gather(host: Record) -> None:
    for kind in range(2):
        own = host.restlessness[kind]
        own.worst, own.least = max(own.worst, own.evidence), min(own.least, own.evidence)


@compiled
def learn(host: Record, share: float, tuning: Tuning) -> None:
    for kind in range(2):
        own = host.restlessness[kind]
        own.mean += share * (math.log1p(max(own.worst - own.least, 0) / tuning.threshold) - own.mean)
        own.factor = math.exp(tuning.restlessness * own.mean * (_BARE_POWER if kind == BARE else 1))
        own.worst, own.least = 0, np.inf
