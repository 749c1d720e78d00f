"""The peers now: how far a series strays outside their band, beside how far it usually does."""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive.density import evidence
from monitord.detect.models.adaptive.extremes import SUSTAINED, edge, index
from monitord.detect.models.adaptive.levels import RISE, SMALLEST, SYMPTOM, margin, sign, widening
from monitord.detect.models.adaptive.states import NORMAL
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns
from monitord.durations import DAY, HOUR, WEEK

# For each side. Distances are in scales.
STRAY: Columns = {
    "distance": (np.float32, 0),
    "held": (np.float32, 0),  # as a sustained level is
    "peak": (np.float32, 0),
    "pending": (np.float32, 0),
    "usual": (np.float32, 0),  # the mean square of the periods' peaks
    "owed": (np.float32, 0),  # what an episode will add to that once it is over
}
COMPARISON: Columns = {
    "seconds": (np.float32, 0),  # for which it has been compared, up to a week
    "drift": (np.float32, 0),  # a duration's average excess over its peers
    "accepted_drift": (np.float32, 0),
}
_SYMPTOM_WIDTHS = 4  # a symptom's distance is never learnt, so it is evidence only beside peers that are close together


@compiled
def score(series: Record, seconds: float, pull: float, by_name: bool, factor: float, tuning: Tuning) -> None:
    band, comparison, least, series.unlike = series.band, series.comparison, series.bounds[RISE].scale, 0
    if np.isnan(band.high) or series.age == 0:
        series.strays[0].held = series.strays[1].held = 0
        return
    width, squares = (band.high - band.low) * (_SYMPTOM_WIDTHS if series.harm == SYMPTOM else 1), 0.0
    # A newcomer may have been a stray for ever, so it need not rise to its distance first.
    pull = max(pull, min(seconds / series.age, 1))
    for side in range(2):
        stray, excess = series.strays[side], band.low - series.level if side else series.level - band.high
        excess, stray.distance = min(excess, sign(side) * series.level - series.bounds[side].job), 0
        if excess > 0 and side != series.ignored_side and least > SMALLEST:
            excess -= margin(series, RISE, min(series.level, band.high), tuning)
            stray.distance = max(excess, 0) / math.sqrt(least**2 + width**2 + series.variance / 4)
        stray.held = min(stray.distance, stray.held + pull * (stray.distance - stray.held))
        stray.peak = max(stray.peak, stray.held)
        squares += stray.held**2 / (1 + tuning.usual_distance**2 * stray.usual)
    if not (by_name or comparison.seconds >= DAY):
        squares = 0  # lookalikes may differ in ways that only a day together shows
    squares /= widening(comparison.seconds, tuning)
    if series.duration:
        squares += _drift(series, width, seconds, tuning) ** 2
    weight = tuning.peer_weight * (tuning.unscaled_weight if series.unscaled else 1)
    weight *= band.count / (band.count + 1)  # a few peers make too narrow a band
    series.unlike, comparison.seconds = (
        evidence(series, factor * weight**2 * squares, tuning),
        min(comparison.seconds + seconds, WEEK),
    )


@compiled
def _drift(series: Record, width: float, seconds: float, tuning: Tuning) -> float:
    """Twice its peers' latency for an hour is a fault, however short both are and however long it has been so.

    What lies past the series' own edge is left to the other baselines, which let go of it as soon as it is over.
    """
    comparison, centre = series.comparison, (series.band.high + series.band.low) / 2
    excess = min(series.level, max(edge(series.extremes[SUSTAINED], tuning), centre)) - centre
    comparison.drift += min(seconds / HOUR, 1) * (excess - comparison.drift)
    least = tuning.log_floor / 2 * (1 - series.offset * math.exp(-centre))  # that share of the duration itself
    return max(comparison.drift - comparison.accepted_drift, 0) / math.hypot(least, width / 2) if least > 0 else 0.0


@compiled
def learn(series: Record) -> None:
    """One period adds no more than three deviations would, and an episode no more than its worst period."""
    band, trusted = series.band, not (series.episode.in_period or series.episode.in_last_period)
    for side in range(2):
        stray = series.strays[side]
        if not np.isnan(band.high) and series.comparison.seconds > 0:
            peak = min(stray.pending if trusted else max(stray.pending, stray.peak), 3 * (1 + math.sqrt(stray.usual)))
            step = min(series.seconds / series.comparison.seconds, 1) * (peak**2 - stray.usual)
            if trusted:
                stray.usual += step
            elif series.harm != SYMPTOM:
                stray.owed = max(stray.owed, step)
        stray.pending, stray.peak = stray.peak, 0
        # A host that was a stray from the start also learns what its peers do, so that putting it right is no news.
        if series.state != NORMAL and series.unlike > series.own and series.age < DAY and not np.isnan(band.high):
            for duration in range(2):
                extreme = series.extremes[index(side, duration)]
                extreme.today = max(extreme.today, sign(side) * (band.low if side else band.high))


@compiled
def end_episode(stray: Record) -> None:
    stray.usual, stray.owed = stray.usual + stray.owed, 0


@compiled
def accept(series: Record, shift: float, tuning: Tuning) -> None:
    band, series.band.together = series.band, False
    if np.isnan(band.high):
        return
    series.comparison.accepted_drift = max(series.comparison.drift, series.value - (band.high + band.low) / 2, 0)
    for side in range(2):
        stray = series.strays[side]
        unseen = sign(side) * shift / max(series.bounds[RISE].scale, SMALLEST)  # in maintenance
        distance = max(stray.distance, stray.peak, unseen if stray.peak == 0 and series.state == NORMAL else 0)
        stray.usual = max(stray.usual, (3 * tuning.peer_weight * distance / tuning.usual_distance) ** 2)
