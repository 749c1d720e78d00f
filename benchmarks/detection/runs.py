"""monitord's verdicts on a data set: from the command, or from its engine in this process."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.detection.data import DataSet
from benchmarks.detection.figures import Output
from benchmarks.measure import run_child
from monitord.config.loader import load_config
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.samples import Samples


def by_command(data: DataSet) -> Output:
    with tempfile.TemporaryDirectory() as folder:
        scores = Path(folder, "scores.csv")
        run_child([sys.executable, "-m", "monitord", "replay", data.path, "--output", scores])
        rows = pd.read_csv(scores, dtype={"host": str, "incident": str})
    host = pd.Index(data.hosts).get_indexer(rows.host.str.lower())
    output, place = _unscored(data), data.place(host, rows.timestamp.to_numpy())
    rows["incident"] = pd.factorize(rows.incident)[0] + 1
    for name, column in output._asdict().items():
        column[place] = rows[name]
    return output


def in_process(data: DataSet, model: str = "adaptive") -> Output:
    return by_engine(Engine(config_for(data, model)), data, data.chunks())


def config_for(data: DataSet, model: str = "adaptive") -> Config:
    return load_config(None, {"interval": f"{data.interval:g}s", "detection.model": model})


def by_engine(engine: Engine, data: DataSet, chunks: Iterable[Samples]) -> Output:
    """`chunks` are the data set's, which whoever runs it many times makes once."""
    output, numbers = _unscored(data), {name: number for number, name in enumerate(data.hosts)}
    for samples in chunks:
        engine.add(samples)
        by_slot = np.array([numbers.get(name, -1) for name in engine.hosts.names])
        for results in engine.advance(samples.times[-1] + data.interval):
            column, step = np.nonzero(results.seen.T)  # by host, as the data set is, which makes the search quick
            place = data.place(by_slot[results.slots[column]], results.times[step])
            for name, whole in output._asdict().items():
                whole[place] = getattr(results, name)[step, column]
        engine.take_events()
    return output


def _unscored(data: DataSet) -> Output:
    count = len(data.times)
    return Output(np.full(count, np.nan), *np.zeros((2, count), np.bool_), np.zeros(count, np.int64))
