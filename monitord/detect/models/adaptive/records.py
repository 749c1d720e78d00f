"""All that the adaptive model keeps: one record for each series, and one for each host.

What every sample touches comes first in a series' record, so that it lies in few cache lines.
"""

import numpy as np

from monitord.detect.alerting.flags import FLAG
from monitord.detect.models.adaptive import bands, bounds, episodes, extremes, joint, recent, schedule, strays
from monitord.detect.models.adaptive.density import EVIDENCE
from monitord.detect.models.adaptive.levels import LEVEL
from monitord.detect.models.adaptive.verdicts import VERDICT
from monitord.detect.peers import PEERS
from monitord.detect.state.table import Columns

SERIES: Columns = {
    **LEVEL,
    **EVIDENCE,
    "recent": (recent.RECENT, ()),
    "bounds": (bounds.BOUNDS, (2,)),
    "held": (extremes.HELD, (extremes.COUNT,)),
    "factor": (joint.FACTOR, ()),
    "band": (bands.BAND, ()),
    "comparison": (strays.COMPARISON, ()),
    "strays": (strays.STRAY, (2,)),
    "episode": (episodes.EPISODE, ()),
    "extremes": (extremes.EXTREME, (extremes.COUNT,)),
    "schedule": (schedule.SCHEDULE, ()),
}
HOST: Columns = {
    "age": (np.float64, 0),  # seconds observed
    "sampled_at": (np.float64, -np.inf),  # when it was last in service
    "learn_at": (np.float64, -np.inf),  # the end of the open period
    "paused": (np.bool_, False),  # its latest sample was in maintenance
    "compared_at_age": (np.float64, 0),
    "day_ends_at_age": (np.float64, 0),
    "volatility": (np.float32, 0),  # the mean of log(1 + the evidence of an hour's jumps / threshold)
    "common_squares": (np.float32, 0),  # the open period's sum of the common factor's squares
    "verdict": (VERDICT, ()),
    # The present anomaly.
    "flag": (FLAG, ()),
    "since": (np.float64, 0),
    "peak": (np.float32, 0),  # of its evidence, in thresholds
    "question": (np.int8, 0),  # of `budget`: the one that gave most of that
    "leading": (np.int64, -1),
    "away": (np.bool_, False),  # whether one of its causes is not back yet
    "learnt": (np.bool_, False),  # whether a series is still at a level that was absorbed
    "opened": (np.bool_, False),  # with its latest sample, perhaps in place of one whose causes are over
    "shared": (np.bool_, False),
    "harm_since": (np.float64, np.inf),
    "peers": (PEERS, ()),
}
