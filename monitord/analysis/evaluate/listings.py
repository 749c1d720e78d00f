"""A study in words and tables."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from monitord.analysis.evaluate.candidates import Candidate
from monitord.analysis.evaluate.diagnosis import Contribution, Diagnosis, Mistake
from monitord.analysis.evaluate.study import Study
from monitord.analysis.evaluate.thresholds import Outcome
from monitord.analysis.printing import Listing, to_yaml
from monitord.tables import printable
from monitord.units import format_time, format_value

_FEATURES_SHOWN = 3
_OUTCOME = ("caught", "missed", "false", "quiet", "precision", "recall", "F1")


class TitledListing(NamedTuple):
    title: str
    listing: Listing
    yaml: str = ""


def as_text(study: Study) -> str:
    parts = [f"{title}\n{listing}\n{yaml}".rstrip() for title, listing, yaml in results(study) + errors(study)]
    if study.advice:
        parts.append("\n".join(["Advice", *(f"  - {printable(line)}" for line in study.advice)]))
    hint = "# To apply the choice, put this in the daemon's config, in place of any model and threshold there:"
    return "\n\n".join([*parts, f"{hint}\n{study.yaml.rstrip()}"])


def threshold_of(candidate: Candidate) -> str:
    if not candidate.baseline:
        return f"score ≥ 1 (budget {candidate.setting['false_alarm_budget']:g})"
    epsilon = f" (ε = {math.exp(candidate.threshold):.3g})" if abs(candidate.threshold) < 700 else ""
    return f"log p(x) < {candidate.threshold:.6g}{epsilon}"


def results(study: Study) -> list[TitledListing]:
    counted = ["rows", "anomalies", "incidents"][: 2 + study.split.chronological]
    sets = [[name, *(f"{counts[key]:,}" for key in counted)] for name, counts in study.sets().items()]
    models = [[each.model, threshold_of(each), *_cells(each.validation)] for each in study.candidates]
    outcomes = {"validation": study.chosen.validation, "test": study.test}
    final = [[name, *_cells(outcome, ranges=True)] for name, outcome in outcomes.items() if outcome]
    verdict = (
        f"{study.chosen.model} at {threshold_of(study.chosen)}, which flags {study.train_anomalies:,} training rows; "
        "95% intervals in brackets"
    )
    sections = [TitledListing(f"Split {study.split.method}", Listing(["set", *counted], sets, range(1, 4)))]
    if len(models) > 1:
        title = "Models on validation; one further down must lead by a standard error to be chosen"
        sections.append(TitledListing(title, Listing(["model", "threshold", *_OUTCOME], models, range(2, 9))))
    return [*sections, TitledListing(f"Result: {verdict}", Listing(["set", *_OUTCOME], final, range(1, 8)))]


def errors(study: Study) -> list[TitledListing]:
    diagnosis, outcome = study.diagnosis, study.chosen.validation
    sections = [
        TitledListing(f"{title} on validation, worst first ({len(listed)} of {count:,} rows)", _mistakes(listed))
        for title, listed, count in (
            ("Missed anomalies", diagnosis.missed, outcome.false_negatives),
            ("False alarms", diagnosis.false_alarms, outcome.false_positives),
        )
        if listed
    ]
    basis = f"{diagnosis.model} on {'a sample of ' * diagnosis.sampled}validation, from F1 {diagnosis.f1:.3f}"
    if diagnosis.f1_without:
        sections.append(
            TitledListing(f"Dropping one feature ({basis})", _changes("without", diagnosis.f1_without, diagnosis))
        )
    if ratios := diagnosis.ratios:
        listing = _changes("with", {idea.name: idea.f1 for idea in ratios}, diagnosis)
        entry = to_yaml({"features": {ratios[0].name: ratios[0].definition}})
        hint = f"# To try the first, add this to the config and evaluate again:\n{entry}"
        sections.append(TitledListing(f"Ratios that separate the misses ({basis})", listing, hint))
    return sections


def _cells(outcome: Outcome, ranges: bool = False) -> list[str]:
    counts = outcome.true_positives, outcome.false_negatives, outcome.false_positives, outcome.true_negatives
    figures = [(getattr(outcome, key), getattr(outcome, f"{key}_range")) for key in ("precision", "recall", "f1")]
    return [
        *(f"{count:,}" for count in counts),
        *(f"{value:.3f}" + f" [{low:.2f}, {high:.2f}]" * ranges for value, (low, high) in figures),
    ]


def _changes(heading: str, scores: dict[str, float], diagnosis: Diagnosis) -> Listing:
    rows = [[name, f"{f1:.3f}", f"{f1 - diagnosis.f1:+.3f}"] for name, f1 in scores.items()]
    return Listing([heading, "F1", "change"], rows, (1, 2))


def _mistakes(mistakes: Sequence[Mistake]) -> Listing:
    columns = {
        "file": [each.file or "" for each in mistakes],
        "row": [str(each.row) for each in mistakes],
        "host": [each.host or "" for each in mistakes],
        "time": ["" if each.timestamp is None else format_time(each.timestamp) for each in mistakes],
        "leading features": ["; ".join(map(_contribution, each.features[:_FEATURES_SHOWN])) for each in mistakes],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    return Listing(list(shown), list(zip(*shown.values(), strict=True)), [list(shown).index("row")])


def _contribution(contribution: Contribution) -> str:
    value, usual = (format_value(number, contribution.unit, 3) for number in (contribution.value, contribution.usual))
    deviations = "" if math.isnan(contribution.deviations) else f", {round(contribution.deviations, 1):+.3g}σ"
    return f"{contribution.feature} {value} (usually {usual}{deviations})"
