"""`adaptive` as a candidate. It judges a host by its own past, so the real engine runs over the whole table."""

import math

import numpy as np
from msgspec import structs

from monitord.analysis.evaluate.candidates import Candidate, outcome_of
from monitord.analysis.evaluate.splits import Split
from monitord.analysis.evaluate.thresholds import sweep
from monitord.analysis.replay.run import Replay
from monitord.config.root import Config
from monitord.detect.arrays import Floats, tick_of
from monitord.durations import Duration
from monitord.samples import Samples
from monitord.sources.files.table import Table

_BUDGETS = 0.001, 24.0  # what `false_alarm_budget` accepts
_MOST_RUNS, _BUDGET_STEP = 3, 10
_LEAST_GAIN = 0.01  # in F1, for which another run is worth its time
_CHUNK_VALUES = 1_000_000


def adaptive_candidate(split: Split, config: Config) -> Candidate:
    """Every interval is scored before it is learnt, so no later set bears on an earlier one's scores.

    One run's scores tell only whether a stricter or a laxer threshold would do better. The budget then moves that way
    for another run, and the figures are those of the best one.
    """
    budget, runs = config.detection_for("").false_alarm_budget, dict[float, Candidate]()
    while budget not in runs and len(runs) < _MOST_RUNS:
        run = runs[budget] = _run(split, config, budget)
        curve = sweep(run.validation_levels, split.truth[split.validation])
        if curve.f1.max() > run.validation.f1 + _LEAST_GAIN:
            stricter = curve.thresholds[curve.peak] < run.threshold
            budget = float(f"{np.clip(budget / _BUDGET_STEP if stricter else budget * _BUDGET_STEP, *_BUDGETS):.2g}")
    return max(runs.values(), key=lambda run: run.validation.f1)


def _run(split: Split, config: Config, budget: float) -> Candidate:
    levels = -_scores(split.table, _with_adaptive(config, split.table.interval or config.interval, budget))
    validation, threshold = levels[split.validation], math.nextafter(-1, 0)  # a score of 1 or more
    outcome = outcome_of(split, split.validation, validation, threshold)
    return Candidate("adaptive", levels.__getitem__, threshold, validation, outcome, {"false_alarm_budget": budget})


def _with_adaptive(config: Config, interval: float, budget: float) -> Config:
    groups = {
        name: structs.replace(group, detection=structs.replace(group.detection, model=None, false_alarm_budget=None))
        for name, group in config.groups.items()
    }
    detection = structs.replace(config.detection, model="adaptive", false_alarm_budget=budget)
    return structs.replace(config, interval=Duration(interval), detection=detection, groups=groups)


def _scores(table: Table, config: Config) -> Floats:
    """[N]: for each row, its host's score in its interval. The engine never sees a label."""
    assert table.times is not None
    replay, scores = Replay(config, config.interval), np.full(len(table), np.nan)
    order = np.argsort(table.times, kind="stable")
    ticks = tick_of(table.times[order], config.interval)
    starts = np.unique(np.searchsorted(ticks, ticks[:: max(_CHUNK_VALUES // len(table.features), 1)]))[1:]
    for chunk in np.split(order, starts):
        hosts, times, values = table.host_index[chunk], table.times[chunk], table.values[chunk]
        rows = replay.run(samples := Samples(table.hosts, table.groups, table.features, hosts, times, values))
        scores[chunk] = np.append(rows.score, np.nan)[replay.places(samples, rows)]
    return scores
