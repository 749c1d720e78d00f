"""From a level to a flag: persistence, hysteresis and damping."""

import numpy as np

from monitord.detect.arrays import Bools
from monitord.detect.compiled import Record, compiled, kernel
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.table import Columns, Rows
from monitord.detect.views import CLEAR_LEVEL
from monitord.durations import MINUTE

FLAPPING = 30 * MINUTE  # a flag that returns this soon then stays on until it has been clear for as long

FLAG: Columns = {
    "on": (np.bool_, False),
    "flapping": (np.bool_, False),
    "streak": (np.float64, 0),  # the seconds for which the level has spoken for the other state
    "cleared_at": (np.float64, -np.inf),
}
ALERT, CRITICAL = range(2)


@compiled
def follow(flag: Record, level: float, now: float, seconds: float, fire_after: float, clear_after: float) -> None:
    """On once `level` has been past 1 for `fire_after`; off once below `CLEAR_LEVEL` for `clear_after`."""
    if not (level < CLEAR_LEVEL if flag.on else level > 1):
        flag.streak = 0
        return
    flag.streak += seconds
    wait = fire_after if not flag.on else max(clear_after, FLAPPING * flag.flapping)
    if flag.streak >= wait - 1e-6:
        flag.on, flag.streak = not flag.on, 0
        if flag.on:
            flag.flapping = 0 <= now - flag.cleared_at <= FLAPPING
        else:
            flag.cleared_at = now


@kernel
def raise_flags(flags: Rows, hosts: Rows, groups: Rows, block: Block, scores: Scores, raised: Bools) -> None:
    """Fills `raised` [2, T, H] with each host's alert and critical flags. Where it is not judged, they hold."""
    for step in range(len(block.times)):
        now = block.times[step]
        for column in range(len(block.slots)):
            slot, seconds = block.slots[column], block.seconds[step, column]
            alert, critical, group = flags[slot, ALERT], flags[slot, CRITICAL], groups[hosts[slot]["group_number"]]
            if not np.isnan(scores.score[step, column]):
                follow(alert, scores.score[step, column], now, seconds, group.fire_after, group.clear_after)
                follow(critical, scores.urgency[step, column], now, seconds, group.fire_after, group.clear_after)
            raised[ALERT, step, column], raised[CRITICAL, step, column] = alert.on, alert.on and critical.on
