"""monitord's verdicts on a data set: from the command, or from its engine in this process."""

import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.detection.data import DataSet
from benchmarks.detection.figures import Output
from benchmarks.measure import run_child
from monitord.analysis.replay.run import Replay, Rows
from monitord.config.loader import load_config


def by_command(data: DataSet) -> Output:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        scores = Path(folder, "scores.csv")
        run_child([sys.executable, "-m", "monitord", "replay", data.path, "--output", scores])
        cells = "list_position($1, lower(host)) - 1, timestamp, coalesce(score::DOUBLE, 'NaN'), alert, critical"
        columns = database.execute(f"SELECT {cells} FROM read_csv($2)", [data.hosts, str(scores)]).fetchnumpy()
    return _aligned(data, *columns.values())


def in_process(data: DataSet, model: str = "adaptive") -> Output:
    replay = Replay(load_config(None, {"detection.model": model}), data.interval)
    rows = Rows.join([replay.run(chunk) for chunk in data.chunks()])
    return _aligned(data, rows.host, rows.times, rows.score, rows.alert, rows.critical)


def _aligned(data: DataSet, host: np.ndarray, times: np.ndarray, *columns: np.ndarray) -> Output:
    count, rows = len(data.times), data.place(host, times)
    output = Output(np.full(count, np.nan), np.zeros(count, np.bool_), np.zeros(count, np.bool_))
    for whole, column in zip(output, columns, strict=True):
        whole[rows] = column
    return output
