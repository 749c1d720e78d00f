"""Error analysis. It reads the validation set alone, so that acting on it leaves the test set untouched."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from monitord.analysis.density.baseline import Baseline, GroupBaseline, by_group, sample
from monitord.analysis.evaluate.candidates import Candidate
from monitord.analysis.evaluate.splits import Split
from monitord.analysis.evaluate.thresholds import sweep
from monitord.config.detection import FeatureConfig
from monitord.config.root import Config
from monitord.detect.arrays import Bools, Floats, Ints
from monitord.durations import HOUR
from monitord.features import Unit

MOST_LISTED = 10
_TRIAL_TRAIN_ROWS = 5000  # of each group
_TRIAL_ROWS = 2000  # each of the anomalies, the least likely normal rows, and the other normal rows
_MOST_DROPPED = 64
_RATIOS_TRIED, _RATIOS_KEPT = 6, 3
_LEAST_GAIN = 0.005
_FLOOR_SHARE = 0.01  # of a feature's median, where a ratio stops following it towards zero


@dataclass(frozen=True)
class Contribution:
    feature: str
    unit: Unit
    value: float
    usual: float
    deviations: float  # from the training mean, on the modelled scale


@dataclass(frozen=True)
class Mistake:
    file: str | None  # if there are several
    row: int
    host: str | None
    timestamp: float | None
    log_p: float
    features: list[Contribution]  # the largest contribution first


@dataclass(frozen=True)
class RatioIdea:
    name: str
    f1: float
    definition: dict[str, Any]  # its entry under `features`


@dataclass(frozen=True)
class Diagnosis:
    missed: list[Mistake]
    false_alarms: list[Mistake]
    model: str  # the one that the rest was tried on
    sampled: bool
    f1: float
    f1_without: dict[str, float]
    ratios: list[RatioIdea]


def diagnose(split: Split, config: Config, chosen: Candidate, classic: Candidate) -> Diagnosis:
    """Features are varied on `classic`, which can be refitted in milliseconds."""
    baseline, rows, truth = classic.baseline, split.validation, split.truth[split.validation]
    assert baseline
    flagged = chosen.validation_levels < chosen.threshold
    missed, false = (
        [_mistake(split, baseline, row) for row in _distinct(split, rows[which[np.argsort(order[which])]])]
        for which, order in (
            (np.flatnonzero(truth & ~flagged), -chosen.validation_levels),
            (np.flatnonzero(flagged & ~truth), chosen.validation_levels),
        )
    )
    trials = _Trials(split, config, baseline.model, classic.validation_levels)
    f1, names = trials.f1({}), _by_involvement(baseline, trials.rows)[:_MOST_DROPPED]
    off = {name: structs.replace(config.features.get(name, FeatureConfig()), enabled=False) for name in names}
    without = {name: trials.f1({name: off[name]}) for name in names} if len(names) > 1 else {}
    misses = sample(rows[_unseparated(classic, truth)], _TRIAL_ROWS)
    ideas = [
        RatioIdea(name, trials.f1({name: msgspec.convert(definition, FeatureConfig)}), definition)
        for name, definition in _promising_ratios(split, names, trials.train, misses).items()
    ]
    gains = sorted((idea for idea in ideas if idea.f1 > f1 + _LEAST_GAIN), key=lambda idea: -idea.f1)
    ranked = dict(sorted(without.items(), key=lambda entry: (entry[1], entry[0])))
    return Diagnosis(missed, false, baseline.model, trials.sampled, f1, ranked, gains[:_RATIOS_KEPT])


class _Trials:
    """Refits with other features, and finds the best F1 anew.

    Large sets are sampled. The least likely normal rows are all kept, since the false alarms come from those.
    """

    def __init__(self, split: Split, config: Config, model: str, levels: Floats) -> None:
        self._split, self._config, self._model = split, config, model
        groups = by_group(split.table, split.train)
        self.train = np.concatenate([sample(split.train[which], _TRIAL_TRAIN_ROWS) for _, which in groups])
        truth = split.truth[split.validation]
        normal = split.validation[~truth][np.argsort(levels[~truth])]
        strata = [rows for rows in (split.validation[truth], *np.split(normal, [_TRIAL_ROWS])) if len(rows)]
        picks = [np.sort(sample(rows, _TRIAL_ROWS)) for rows in strata]
        self.rows, sizes = np.concatenate(picks), np.array([len(rows) for rows in picks])
        self._weights = np.repeat([len(rows) for rows in strata] / sizes, sizes)
        self.sampled = len(self.train) < len(split.train) or len(self.rows) < len(split.validation)
        self._table = split.table.pick(np.concatenate([self.train, self.rows]))  # gathered once for all trials

    def f1(self, features: dict[str, FeatureConfig]) -> float:
        config = structs.replace(self._config, features=self._config.features | features)
        train, rows = np.split(np.arange(len(self._table)), [len(self.train)])
        levels = Baseline(self._table, config, self._model, train).log_p(rows)
        return float(sweep(levels, self._split.truth[self.rows], self._weights).f1.max())


def _unseparated(classic: Candidate, truth: Bools) -> Bools:
    """The missed anomalies, and those caught only at the price of as many false alarms as there are anomalies."""
    levels = classic.validation_levels
    normal = np.sort(levels[~truth])
    separated: Bools = levels < normal[truth.sum() :][:1].min(initial=classic.threshold)
    return truth & ~separated


def _distinct(split: Split, rows: Ints) -> list[int]:
    """The first few, with one row for each incident, and for each hour of a host's false alarms."""
    times, found = split.table.times, dict[object, int]()
    for row in map(int, rows):
        alone = times is None or split.truth[row]
        key = (split.table.host_index[row], times[row] // HOUR) if times is not None and not alone else None
        found.setdefault(key or split.incident[row], row)
        if len(found) == MOST_LISTED:
            break
    return list(found.values())


def _mistake(split: Split, baseline: Baseline, row: int) -> Mistake:
    table, host = split.table, split.table.host_index[row]
    group = baseline.groups.get(table.groups[host])
    file, place = table.origin(row)
    return Mistake(
        file=file,
        row=place,
        host=table.hosts[host] if len(table.hosts) > 1 else None,
        timestamp=None if table.times is None else float(table.times[row]),
        log_p=float(baseline.log_p(np.array([row]))[0]),
        features=_contributions(group, np.array([row])) if group else [],
    )


def _contributions(group: GroupBaseline, row: Ints) -> list[Contribution]:
    features = group.features
    mean, deviation = group.density.moments.mean, group.density.deviation(group.floor)
    values, usual = group.natural(row)[0], group.schema.natural(mean[:, None])[:, 0]
    deviations = (group.modelled(row)[0] - mean) / np.where(deviation > 0, deviation, np.nan)
    return [
        Contribution(features[i].name, features[i].unit, *(float(x[i]) for x in (values, usual, deviations)))
        for i in np.argsort(-group.fit(row).parts[0], kind="stable")
        if not np.isnan(values[i])
    ]


def _by_involvement(baseline: Baseline, rows: Ints) -> list[str]:
    """Every modelled feature, those that move most in `rows` first."""
    totals = {feature.name: 0.0 for group in baseline.groups.values() for feature in group.features}
    for name, which in by_group(baseline.table, rows):
        if group := baseline.groups.get(name):
            for feature, part in zip(group.features, group.fit(rows[which]).parts.T, strict=True):
                totals[feature.name] += np.log1p(np.abs(part)).sum()
    return sorted(totals, key=lambda name: -totals[name])


def _promising_ratios(split: Split, modelled: list[str], train: Ints, misses: Ints) -> dict[str, dict[str, Any]]:
    """The ratios in which the misses stand out most. The logarithm of a ratio is a difference, so this is cheap."""
    table, names, typical, logs = split.table, [], [], []
    rows = np.concatenate([sample(train, _TRIAL_TRAIN_ROWS), misses])
    for name, column in zip(table.features, table.values.T, strict=True):
        values = column[rows]
        positive = values[values > 0]
        if len(misses) and name in modelled and len(positive) > 100 * np.count_nonzero(values < 0):
            names.append(name)
            typical.append(float(np.median(positive)))
            logs.append(np.log(np.maximum(np.nan_to_num(values / typical[-1], nan=1), 0) + _FLOOR_SHARE))
    if len(names) < 2:
        return {}
    normal, missed = np.split(np.array(logs), [len(rows) - len(misses)], axis=1)
    above, below = np.triu_indices(len(names), 1)
    covariance, offsets = np.cov(normal), missed - normal.mean(axis=1, keepdims=True)
    variance = covariance[above, above] + covariance[below, below] - 2 * covariance[above, below]
    squares = np.square(offsets[above] - offsets[below]) / np.maximum(variance, 1e-12)[:, None]
    best = np.argsort(-np.minimum(squares, 36).mean(axis=1), kind="stable")[:_RATIOS_TRIED]
    return {
        f"{names[a]}_per_{names[b]}": {
            "ratio": {"numerator": [names[a]], "denominator": [names[b]], "floor": _rounded(_FLOOR_SHARE * typical[b])},
            "transform": "log",
            "offset": _rounded(min(_FLOOR_SHARE * typical[a] / typical[b], 1e30)),
        }
        for a, b in zip(above[best], below[best], strict=True)
    }


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
