"""Whether a series that has changed shows harm. Only harm pages."""

import math

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive.extremes import SUSTAINED, index
from monitord.detect.models.adaptive.levels import SATURATION, SERVICE, SYMPTOM, natural, sign
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.durations import MINUTE

PAGE_AFTER = 3 * MINUTE
_NEARLY_FULL = 0.9
_SERVING = 0.25  # of its `min_deviation`; less traffic than this is only chatter
_NEARLY_LOST = 0.05  # of the usual traffic


@compiled
def size_of_change(series: Record, usual: float) -> float:
    """From the level `usual`, in multiples of its `min_deviation`. Without one, any change may be large."""
    change = abs(natural(series, series.level) - natural(series, usual))
    return change / series.min_deviation if series.min_deviation else math.inf


@compiled
def is_material(series: Record, tuning: Tuning) -> bool:
    """Whether it is far from where it was, or from its peers if it has always been there."""
    usual = (series.band.high + series.band.low) / 2 if series.unlike > series.own else series.episode.before
    fell = series.logged and series.level < usual  # a rate cannot fall by more than it is
    return bool(size_of_change(series, usual) >= (1 if fell else tuning.material))


@compiled
def is_full(series: Record) -> bool:
    return bool(series.harm == SATURATION and series.level >= _NEARLY_FULL)


@compiled
def shows_harm(series: Record, tuning: Tuning) -> bool:
    """Being full or idle is no harm to a host that often is, however it looks beside its peers."""
    if series.harm == SYMPTOM:  # one that only its peers object to may be its hardware, unless it is severe
        news = series.own > tuning.share * tuning.threshold or series.unlike > tuning.severe * tuning.threshold
        return bool(news and is_material(series, tuning))
    level, before = natural(series, series.level), natural(series, series.episode.before)
    lost = series.harm == SERVICE and before >= _SERVING * series.min_deviation and level <= _NEARLY_LOST * before
    return bool((lost or is_full(series)) and series.own > tuning.share * tuning.threshold)


@compiled
def is_routine(series: Record) -> bool:
    """Peers that are all saturated have much work, and a symptom that they have all had before is a job of theirs."""
    if series.harm == SATURATION and series.band.high > series.level - 2 * series.min_deviation:
        return True
    if not series.band.together or series.harm == SERVICE:
        return False
    side = 0 if series.level > series.episode.before else 1
    extreme = series.extremes[index(side, SUSTAINED)]
    before, mean = max(extreme.highest, extreme.today), sign(side) * series.mean
    return bool(series.harm == SATURATION or sign(side) * series.level - mean < 2 * (before - mean))
