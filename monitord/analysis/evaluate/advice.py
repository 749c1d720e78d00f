"""What the figures alone do not say."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitord.analysis.density.baseline import Baseline, redundancies
from monitord.analysis.evaluate.candidates import Candidate
from monitord.analysis.evaluate.splits import Split
from monitord.config.root import Config
from monitord.detect.models.classic.densities import Multivariate

_ROWS_PER_FEATURE = 10
_FEW_ANOMALIES = 30
_MANY_ANOMALIES = 200
_MANY_BY_SHARE = 50, 0.1


def advise(split: Split, config: Config, chosen: Candidate, candidates: Sequence[Candidate]) -> list[str]:
    advice = [*_on_labels(split), *_on_coverage(split, chosen)]
    for candidate in candidates:
        if candidate.baseline:
            advice += _on_covariance(candidate.baseline)
    decisive = ("model", "epsilon", "log_epsilon", "tail_probability", "false_alarm_budget")
    if own := [name for name, group in config.groups.items() if group.detection.given().keys() & decisive]:
        advice.append(f"These groups set their own model or threshold, which overrides the choice: {', '.join(own)}.")
    return advice


def _on_labels(split: Split) -> Iterator[str]:
    noun = "incidents" if split.chronological else "anomalies"
    chosen_on, tested_on = (len(split.incident_sizes(rows)) for rows in (split.validation, split.test))
    if not len(split.test):
        yield "There is no test set. A threshold looks better on the rows that chose it than it will on new ones."
    elif not tested_on:
        yield "The test set has no anomaly, so it shows only the false alarms."
    if (fewest := tested_on or chosen_on) < _FEW_ANOMALIES:
        yield f"With so few {noun} to judge by ({fewest}), trust the intervals more than the figures."
    total = len(split.incident_sizes(np.flatnonzero(split.truth)))
    if total >= _MANY_ANOMALIES or (total >= _MANY_BY_SHARE[0] and split.truth.mean() >= _MANY_BY_SHARE[1]):
        yield (
            f"With {total:,} labelled {noun}, a supervised classifier would probably serve better, "
            "if those to come resemble them. A density learns nothing from them, but also finds new kinds."
        )


def _on_coverage(split: Split, chosen: Candidate) -> Iterator[str]:
    if unscored := np.count_nonzero(np.isnan(chosen.validation_levels)):
        yield (
            f"{unscored:,} validation rows have no score and count as not flagged: "
            "they are empty, or too little was learnt of their host or group."
        )
    if unused := len(split.truth) - len(split.train) - len(split.validation) - len(split.test):
        yield f"{unused:,} rows are in no set: anomalies before validation, later rows with no label, or empty ones."


def _on_covariance(baseline: Baseline) -> Iterator[str]:
    scarce, redundant = [], dict[str, list[str]]()
    for name, group in baseline.groups.items():
        if isinstance(group.density, Multivariate):
            width = len(group.features)
            if group.size < _ROWS_PER_FEATURE * width:
                scarce.append((group.size, width, f" in group {name}" if len(baseline.groups) > 1 else ""))
            if group.size > 2 * width:
                redundant |= redundancies(group.density.correlation(), [feature.name for feature in group.features])
    if scarce:
        rows, width, where = min(scarce)
        yield (
            f"multivariate has too few rows{where}: {rows:,} for {width} features. "
            f"It needs about {_ROWS_PER_FEATURE * width:,}; until then, prefer gaussian."
        )
    if redundant:
        listed = "; ".join(f"{name} follows from {', '.join(others)}" for name, others in redundant.items())
        yield f"multivariate has redundant features, so it flags the slightest disagreement between them: {listed}."
