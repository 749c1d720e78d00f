"""Each model with the threshold that validation chose for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitord.analysis.density.baseline import Baseline
from monitord.analysis.evaluate.splits import Split
from monitord.analysis.evaluate.thresholds import Outcome, judge, sweep
from monitord.config.root import Config
from monitord.detect.arrays import Floats, Ints


@dataclass(frozen=True)
class Candidate:
    model: str
    levels: Callable[[Ints], Floats]  # of rows: log p(x), or for `adaptive` the score negated
    threshold: float
    validation_levels: Floats
    validation: Outcome
    setting: dict[str, float]  # the key of `detection` that applies the threshold
    baseline: Baseline | None = None


def outcome_of(split: Split, rows: Ints, levels: Floats, threshold: float) -> Outcome:
    sizes = split.incident_sizes(rows)
    typical = float(np.square(sizes).sum() / sizes.sum()) if len(sizes) else 1.0  # Kish's design effect
    return judge(levels < threshold, split.truth[rows], typical)


def classic_candidate(split: Split, config: Config, model: str, log_epsilon: float | None) -> Candidate:
    baseline = Baseline(split.table, config, model, split.train)
    levels = baseline.log_p(split.validation)
    curve = sweep(levels, split.truth[split.validation])
    threshold = _shortened(curve.best, levels) if log_epsilon is None else log_epsilon
    outcome = outcome_of(split, split.validation, levels, threshold)
    return Candidate(model, baseline.log_p, threshold, levels, outcome, {"log_epsilon": threshold}, baseline)


def _shortened(threshold: float, levels: Floats) -> float:
    """With no more digits than it takes to stay well clear of every level."""
    room = np.abs(levels[~np.isnan(levels)] - threshold).min(initial=math.inf) / 2
    rounded = (float(f"{threshold:.{digits}g}") for digits in range(4, 17))
    return next((value for value in rounded if abs(value - threshold) < room), threshold)
