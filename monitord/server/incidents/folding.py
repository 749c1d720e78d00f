"""When a group's event speaks for a member's alert. The metrics, the pages and the incident list must agree."""

import numpy as np
from numpy.typing import ArrayLike

from monitord.detect.arrays import Bools
from monitord.durations import MINUTE

FOLD_LEAD = MINUTE  # an incident older than its group's event by more than this keeps its own notification


def is_folded(alert_since: ArrayLike, event_since: ArrayLike) -> Bools:
    """`event_since` is NaN where the group has no event.

    >>> is_folded([900, 950, 950], [1000, 1000, np.nan]).tolist()
    [False, True, False]
    """
    return np.asarray(alert_since, np.float64) >= np.asarray(event_since, np.float64) - FOLD_LEAD
