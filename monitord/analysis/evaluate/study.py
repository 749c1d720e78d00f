"""The method from end to end: fit, choose on validation, and only then look at the test set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitord.analysis.evaluate.advice import advise
from monitord.analysis.evaluate.candidates import Candidate, classic_candidate, outcome_of
from monitord.analysis.evaluate.diagnosis import Diagnosis, diagnose
from monitord.analysis.evaluate.splits import SETS, Split
from monitord.analysis.evaluate.thresholds import Outcome
from monitord.analysis.printing import to_yaml
from monitord.config.root import Config
from monitord.detect.models.classic.densities import DENSITIES
from monitord.errors import UserError


@dataclass(frozen=True)
class Study:
    split: Split
    candidates: list[Candidate]
    chosen: Candidate
    classic: Candidate  # the chosen one if it has a density of its own, or else the best that has
    train_anomalies: int  # training rows that the threshold flags
    test: Outcome | None
    diagnosis: Diagnosis
    advice: list[str]
    yaml: str

    def sets(self) -> dict[str, dict[str, int]]:
        split = self.split
        sizes = {name: split.incident_sizes(getattr(split, name)) for name in SETS if len(getattr(split, name))}
        return {
            name: {"rows": len(getattr(split, name)), "anomalies": int(counts.sum()), "incidents": len(counts)}
            for name, counts in sizes.items()
        }

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "model": self.chosen.model,
            "log_epsilon": None,
            **self.chosen.setting,
            "train_anomalies": self.train_anomalies,
            "validation": self.chosen.validation,
            **({"test": self.test} if self.test else {}),
            "split": {"method": self.split.method, **self.sets()},
            "models": {each.model: {**each.setting, "validation": each.validation} for each in self.candidates},
            "errors": self.diagnosis,
            "advice": self.advice,
            "yaml": self.yaml,
        }


def evaluate(split: Split, config: Config, model: str | None = None, log_epsilon: float | None = None) -> Study:
    """Compares every model that suits the data, unless `model` or `log_epsilon` is given."""
    if log_epsilon is None and not split.truth[split.validation].any():
        raise UserError("the validation set has no row labelled 1 to choose a threshold by; add some or give --epsilon")
    if not len(split.validation):
        raise UserError("the validation set has no labelled row")
    candidates = [_candidate(split, config, name, log_epsilon) for name in _models(split, config, model, log_epsilon)]
    chosen = _choose(candidates)
    if np.isnan(chosen.validation_levels).all():
        raise UserError(f"{chosen.model} could score no validation row: its hosts or groups have too few training rows")
    classics = [each for each in candidates if each.baseline] or [classic_candidate(split, config, "gaussian", None)]
    classic = chosen if chosen.baseline else _choose(classics)
    detection = {"model": chosen.model, **chosen.setting}
    return Study(
        split,
        candidates,
        chosen,
        classic,
        int(np.count_nonzero(chosen.levels(split.train) < chosen.threshold)),
        outcome_of(split, split.test, chosen.levels(split.test), chosen.threshold) if len(split.test) else None,
        diagnose(split, config, chosen, classic),
        advise(split, config, chosen, candidates),
        to_yaml({"detection": detection}),
    )


def _models(split: Split, config: Config, model: str | None, log_epsilon: float | None) -> list[str]:
    """In order of preference: the configured one, the daemon's default, and then the simpler one."""
    if model == "adaptive" and log_epsilon is not None:
        raise UserError("adaptive has no ε; leave out --epsilon, or give --model gaussian or multivariate")
    if model == "adaptive" and not split.chronological:
        raise UserError("adaptive needs timestamps, with the training, validation and test rows in that order of time")
    if model:
        return [model]
    suited = ["adaptive"] * (split.chronological and log_epsilon is None) + list(DENSITIES)
    suited.sort(key=lambda name: name != config.detection.model)
    return suited if log_epsilon is None else suited[:1]  # an ε means something for one density only


def _candidate(split: Split, config: Config, model: str, log_epsilon: float | None) -> Candidate:
    if model != "adaptive":
        return classic_candidate(split, config, model, log_epsilon)
    from monitord.analysis.evaluate.streamed import adaptive_candidate  # loads the whole engine

    return adaptive_candidate(split, config)


def _choose(candidates: list[Candidate]) -> Candidate:
    """The first within a standard error of the best, since a smaller lead is as likely to be luck."""
    best = max((each.validation for each in candidates), key=lambda outcome: outcome.f1)
    enough = max(best.f1 - (best.f1_range[1] - best.f1_range[0]) / 4, 0.8 * best.f1)
    return next(each for each in candidates if each.validation.f1 >= enough)
