"""All that the adaptive model keeps: one record for each series, and one for each host.

What every sample touches comes first in a series' record, so that it lies in few cache lines.
"""

import numpy as np

from monitord.detect.alerting.flags import FLAG
from monitord.detect.models.adaptive import episodes, extremes, joint, levels, own_past, peers, recent, schedule
from monitord.detect.models.adaptive.restlessness import RESTLESSNESS
from monitord.detect.peers import PEERS
from monitord.detect.state.table import Columns

SERIES: Columns = {
    **levels.LEVEL,
    "recent": (recent.RECENT, ()),
    "bounds": (own_past.BOUNDS, (2,)),
    "held": (extremes.HELD, (extremes.COUNT,)),
    "factor": (joint.FACTOR, ()),
    "comparison": (peers.COMPARISON, ()),
    "strays": (peers.STRAY, (2,)),
    "episode": (episodes.EPISODE, ()),
    "extremes": (extremes.EXTREME, (extremes.COUNT,)),
    "schedule": (schedule.SCHEDULE, ()),
}
HOST: Columns = {
    "age": (np.float64, 0),  # seconds observed
    "sampled_at": (np.float64, -np.inf),  # when it was last in service
    "learn_at": (np.float64, -np.inf),  # the end of the open period
    "paused": (np.bool_, False),  # its latest sample was in maintenance
    "compare_at": (np.float64, -np.inf),
    "compared_at_age": (np.float64, 0),
    "day_ends_at_age": (np.float64, 0),
    "own": (np.float32, 0),  # the sum of its series' latest squared residuals against their past
    "restlessness": (RESTLESSNESS, (2,)),
    "common_squares": (np.float32, 0),  # the open period's sum of the common factor's squares
    "peers": (PEERS, ()),
    # The present anomaly.
    "flag": (FLAG, ()),
    "since": (np.float64, 0),
    "peak": (np.float32, 0),  # of its evidence, in thresholds of a calm group
    "leading": (np.int64, -1),
    "shared": (np.bool_, False),
    "harm_since": (np.float64, np.inf),
}
