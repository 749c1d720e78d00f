"""Thresholds on a level such as log p(x): a row is flagged where its level is below one. NaN is never flagged."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Bools, Floats

Range = tuple[float, float]
_Z_95 = 1.959964


class Curve(NamedTuple):
    thresholds: Floats
    precision: Floats
    recall: Floats
    f1: Floats

    @property
    def peak(self) -> int:
        """The middle one of the thresholds that share the best F1."""
        ties = np.flatnonzero(self.f1 == self.f1.max())
        return int(ties[(len(ties) - 1) // 2])

    @property
    def best(self) -> float:
        return float(self.thresholds[self.peak])


@dataclass(frozen=True)
class Outcome:
    """Each range is a 95% interval."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    precision: float
    recall: float
    f1: float
    precision_range: Range
    recall_range: Range
    f1_range: Range


def sweep(levels: Floats, truth: Bools, weights: Floats | None = None, among: Floats | None = None) -> Curve:
    """Exact, by one sort. Tries a threshold just above each anomaly, or else those `among` which it must choose.

    >>> sweep(np.array([-9.0, -7, -5, -4, -3]), np.array([True, False, True, False, False])).best
    -4.5
    """
    weights = np.ones(len(levels)) if weights is None else weights
    known = np.flatnonzero(~np.isnan(levels))
    order = known[np.argsort(levels[known])]
    ordered, hits = levels[order], truth[order]
    thresholds = _above_anomalies(ordered, hits) if among is None else among
    count = np.searchsorted(ordered, thresholds)
    flagged, caught = (np.append(0, np.cumsum(part))[count] for part in (weights[order], weights[order] * hits))
    anomalies = max(weights[truth].sum(), 1)
    return Curve(thresholds, caught / np.maximum(flagged, 1), caught / anomalies, 2 * caught / (flagged + anomalies))


def _above_anomalies(ordered: Floats, hits: Bools) -> Floats:
    """F1 can only fall between two anomalies, so the best of these is the best of all.

    Each lies halfway to the next level, but at no more than about twice its deviations from the median: one gross
    anomaly must not drag the threshold so low that lesser ones pass.
    """
    if not hits.any():
        return np.array([2 * ordered.min(initial=-1)])
    below = np.unique(ordered[hits])
    above = np.append(ordered, ordered[-1] + 1)[np.searchsorted(ordered, below, side="right")]
    margin = np.minimum((above - below) / 2, 3 * np.maximum(ordered[len(ordered) // 2] - above, 2))
    thresholds: Floats = np.maximum(above - margin, np.nextafter(below, np.inf))
    return thresholds


def judge(flagged: Bools, truth: Bools, rows_per_event: float = 1.0) -> Outcome:
    """Rows of one incident succeed or fail together, so `rows_per_event` of them count as one trial.

    F1 is 2J / (1 + J) of the proportion J = TP / (TP + FP + FN), so it takes its interval from that of J.
    """
    hits, false, missed = (int(np.count_nonzero(x)) for x in (flagged & truth, flagged & ~truth, ~flagged & truth))
    precision, recall, overlap = (
        _wilson(hits / rows_per_event, trials / rows_per_event)
        for trials in (hits + false, hits + missed, hits + false + missed)
    )
    return Outcome(
        hits,
        false,
        missed,
        len(truth) - hits - false - missed,
        hits / max(hits + false, 1),
        hits / max(hits + missed, 1),
        2 * hits / max(2 * hits + false + missed, 1),
        precision,
        recall,
        (2 * overlap[0] / (1 + overlap[0]), 2 * overlap[1] / (1 + overlap[1])),
    )


def _wilson(successes: float, trials: float) -> Range:
    """Wilson's score interval, which stays honest with few trials and at 0 or 1."""
    if not trials:
        return 0.0, 1.0
    centre = successes + _Z_95**2 / 2
    reach = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    low, high = ((centre + sign * reach) / (trials + _Z_95**2) for sign in (-1, 1))
    return low if successes else 0.0, high if successes < trials else 1.0
