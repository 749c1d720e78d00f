"""What the baselines expect of a series, for explanations and charts."""

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import kernel
from monitord.detect.models.adaptive import extremes, schedule
from monitord.detect.models.adaptive.extremes import BRIEF, index
from monitord.detect.models.adaptive.levels import UNKNOWN, floor, likeness_unit, natural, sign
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Rows


@kernel
def fill(table: Rows, ids: Ints, times: Floats, found: Floats, tuning: Tuning) -> None:
    """`found` [4, n] gets the usual, low, high and peers' value. With no past, a series should be like its peers."""
    for column in range(len(ids)):
        series, band = table[ids[column]], table[ids[column]].band
        usual = theirs = (band.high + band.low) / 2
        if series.weight > 0:
            usual = schedule.usual(series.schedule, series.mean, max(times[column], 0))
        if series.state != NORMAL and series.weight > 0:
            usual = series.episode.before
        found[0, column], found[3, column] = natural(series, usual), natural(series, theirs)
        for side in range(2):
            bounds, edge = series.bounds[side], extremes.edge(series.extremes[index(side, BRIEF)], tuning)
            edge = bounds.hour if bounds.hour_gain > 0 else edge
            edge = edge if edge > UNKNOWN else sign(side) * (band.low if side else band.high)
            edge = np.fmax(edge, sign(side) * usual)
            found[2 - side, column] = natural(series, sign(side) * (edge + floor(series, side, edge, tuning)))


@kernel
def floors(table: Rows, tuning: Tuning) -> Floats:
    """By id, the unit in which two hosts' profiles are compared."""
    found = np.zeros(len(table), np.float32)
    for id in range(len(found)):
        found[id] = likeness_unit(table[id], table[id].mean, tuning) if table[id].weight > 0 else 0
    return found
