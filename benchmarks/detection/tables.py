"""The tables of docs/detection.md, as rows of cells under a header."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.detection import faults, peers, runs, tuning
from benchmarks.detection.data import DataSet
from benchmarks.detection.figures import Output, Truth

Table = Iterator[list[str]]
_TARGETS = (
    "caught@1",
    "alert_told",
    "alert_false_notifications",
    "alert_false_hours",
    "alert_delay_minutes",
    "alert_held",
)
_HEADLINE = ("caught@1", "ap", "alert_caught", "alert_false_hours", "critical_caught", "critical_false_hours")


def _cell(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.0f}" if value >= 1 and value % 1 == 0 else f"{value:.2f}"


def _pair(truth: Truth, score: np.ndarray) -> str:
    return f"{float(truth.caught(score)):.2f} ({float(truth.average_precision(score)):.2f})"


def against_peers(sets: list[DataSet], outputs: list[Output]) -> Table:
    truths = [Truth(data) for data in sets]
    yield ["`caught@1` (`ap`)", *(data.name for data in sets)]
    yield ["**monitord `adaptive`**", *map(_pair, truths, (output.score for output in outputs))]
    for model in ("gaussian", "multivariate"):
        yield [f"monitord `{model}`", *map(_pair, truths, (runs.in_process(data, model).score for data in sets))]
    for name, detector in peers.PEERS.items():
        yield [name, *map(_pair, truths, (peers.scores_of(detector, data) for data in sets))]


def in_full(sets: list[DataSet], outputs: list[Output]) -> Table:
    figures = [Truth(data).figures(output) for data, output in zip(sets, outputs, strict=True)]
    yield ["`adaptive`", *(data.name for data in sets)]
    for name in (name for name in figures[0] if not name.endswith(("_caught", "_onsets"))):
        yield [f"`{name}`", *(f"{each[name]:.2f}" if "false" in name else _cell(each[name]) for each in figures)]


def left_out(sets: list[DataSet], count: int) -> Table:
    figures = tuning.left_out(tuning.trials(sets, tuning.draws(count)))
    yield ["left out", *figures]
    for name in _TARGETS:
        yield [f"`{name}`", *(_cell(each[name]) for each in figures.values())]


def on_other_faults(fleet: DataSet) -> Table:
    fresh, kinds = faults.with_new_faults(fleet)
    truth = Truth(fresh)
    outputs = runs.in_process(fresh), runs.in_process(faults.in_other_units(fresh))
    scores = [*(output.score for output in outputs), peers.run(peers.welford, fresh)]
    yield ["", "faults", "`adaptive`", "`adaptive`, other units", "plain Welford"]
    renamed, shipped = runs.in_process(faults.in_other_units(fleet)), Truth(fleet)
    yield [
        "shipped faults, `caught@1` (`ap`)",
        str(len(shipped.first_rows)),
        "above",
        _pair(shipped, renamed.score),
        "above",
    ]
    yield ["new faults, `caught@1` (`ap`)", str(len(truth.first_rows)), *(_pair(truth, score) for score in scores)]
    figures = [truth.figures(output) for output in outputs]
    for name in (*_HEADLINE[2:], "alert_delay_minutes", "alert_held"):
        yield [f"new faults, `{name}`", "", *(_cell(each[name]) for each in figures), "-"]
    caught = [truth.caught(score).values for score in scores]
    for kind in faults.KINDS:
        if (ours := kinds[truth.first_rows] == kind).any():
            yield [f"{kind}, `caught@1`", str(ours.sum()), *(f"{each[ours].mean():.2f}" for each in caught)]
