"""How far the figures hold on a set that had no say in the constants.

Seeded draws around the defaults are each run on every set. For each set in turn, the draw that does best on the others
is then judged on it. `cluster` and `mixed` are left out together, since they hold the same faults.
"""

import math

import numpy as np

from benchmarks.detection import runs
from benchmarks.detection.data import DataSet
from benchmarks.detection.figures import Truth
from monitord.detect.engine import Engine
from monitord.detect.models.adaptive.tuning import DEFAULT, Tuning

Figures = dict[str, dict[str, float]]  # by set and name
# The others are set by the behaviours that tests/detect/adaptive/ checks on the simulator.
SEARCHED = (
    "severe",
    "alert_cost",
    "unscaled_tail",
    "unscaled_limit",
    "unscaled_recent_weight",
    "unscaled_weight",
    "unscaled_range",
    "overshoot",
    "jumpiness",
    "volatility",
    "range",
    "rise_margin",
)
_SPREAD = 0.3  # of each one's logarithm
_TOGETHER = {"cluster": "mixed", "mixed": "cluster"}


def draws(count: int) -> list[Tuning]:
    random = np.random.default_rng(0)
    return [
        DEFAULT._replace(**{name: getattr(DEFAULT, name) * random.lognormal(0, _SPREAD) for name in SEARCHED})
        for _ in range(count)
    ]


def trials(sets: list[DataSet], tunings: list[Tuning]) -> list[Figures]:
    found: list[Figures] = [{} for _ in tunings]
    for data in sets:
        chunks, truth = list(data.chunks()), Truth(data)
        for tuning, figures in zip(tunings, found, strict=True):
            output = runs.by_engine(Engine(runs.config_for(data), tuning), data, chunks)
            figures[data.name] = {"caught@1": float(truth.caught(output.score)), **truth.flag_figures(output)}
    return found


def merit(figures: dict[str, float]) -> float:
    """What is caught and told, less a price on noise past one false hour a host-week or 25 notifications in 100."""
    noise = figures["alert_false_hours"], figures["alert_false_notifications"] / 25
    return figures["caught@1"] + figures["alert_told"] - sum(math.log(max(each, 1)) for each in noise) / 5


def left_out(found: list[Figures]) -> Figures:
    def best_without(name: str) -> Figures:
        others = [other for other in found[0] if other not in (name, _TOGETHER.get(name))]
        return max(found, key=lambda figures: sum(merit(figures[other]) for other in others))

    return {name: best_without(name)[name] for name in found[0]}
