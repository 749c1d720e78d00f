"""Scores a series' sample against its own past."""

import math

from monitord.detect.compiled import Record, compiled, higher, single
from monitord.detect.models.adaptive import extremes, levels
from monitord.detect.models.adaptive.density import evidence
from monitord.detect.models.adaptive.extremes import BRIEF, SUSTAINED, index
from monitord.detect.models.adaptive.levels import RISE, sign
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.durations import MINUTE

Pulls = tuple[float, float, float, float]  # for the level, the brief and the sustained level, and the recent average
_ZERO = single(0)


@compiled
def pulls_for(seconds: float, gap: float, tuning: Tuning) -> Pulls:
    """How far each exponential average moves towards a sample."""
    return (
        single(-math.expm1(-3 * gap / MINUTE)),
        single(-math.expm1(-seconds / MINUTE)),
        single(-math.expm1(-seconds / tuning.sustained)),
        single(-math.expm1(-gap / tuning.patience)),
    )


@compiled
def start(series: Record, value: float, tuning: Tuning) -> None:
    series.level = series.mean = series.recent.average = value
    series.bounds[RISE].scale = 0 if series.unscaled else levels.floor(series, RISE, value, tuning)
    for side in range(2):
        series.held[index(side, BRIEF)].level = series.held[index(side, SUSTAINED)].level = sign(side) * value


@compiled
def score(series: Record, pulls: Pulls, seconds: float, counts: bool, tuning: Tuning) -> None:
    """Weighs the series' new level. Unless it `counts`, no period will learn from it."""
    lately = series.recent
    jump = of_recent = of_brief = of_sustained = _ZERO
    for side in range(2):
        bounds = series.bounds[side]
        brief, sustained = series.held[index(side, BRIEF)], series.held[index(side, SUSTAINED)]
        level, average = single(sign(side)) * series.level, single(sign(side)) * lately.average
        of_brief += extremes.hold(brief, level, pulls[1], counts)
        of_sustained += extremes.hold(sustained, level, pulls[2], counts)
        of_sustained += (higher(sustained.level - bounds.hour, _ZERO) * bounds.hour_gain) ** 2
        of_recent += (higher(brief.level - higher(average + lately.band, bounds.hour), _ZERO) * bounds.recent_gain) ** 2
        jump = higher(jump, brief.level - average)
    series.own = _ZERO
    if of_recent + of_brief + of_sustained:
        for squared in (of_recent, of_brief, of_sustained):
            series.own += evidence(series, squared, tuning)
    lately.average += pulls[3] * (series.level - lately.average)
    if counts:
        lately.jumps, lately.peak = lately.jumps + seconds * jump * jump, higher(lately.peak, of_recent)
        levels.gather(series, seconds)
