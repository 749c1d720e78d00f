"""Tables as arrays: whole and in file order, or in time order and in chunks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.samples import MAX_MAGNITUDE, Samples
from monitord.sources.files.database import Database, open_database
from monitord.sources.files.options import TableOptions
from monitord.sources.files.readings import Readings, gather
from monitord.sources.labelled import LabelledSamples

Floats = NDArray[np.float64]
_CHUNK_CELLS = 1_000_000
_RUNS_PER_CHUNK = 8
_SPILL_ABOVE_MIB = 256
_ROW_BITS = (1 << 40) - 1


@dataclass(frozen=True)
class Table:
    features: list[str]
    values: Floats  # [N, F]; NaN is missing
    labels: Floats | None  # [N]: 1, 0 or NaN
    times: Floats | None  # [N], Unix seconds
    hosts: list[str]
    groups: list[str]
    host_index: NDArray[np.intp]  # [N]
    rows: NDArray[np.int64]  # [N], each row's place among its file's data rows, from 1
    interval: float | None

    def pick(self, which: NDArray[np.intp]) -> "Table":
        labels, times = (None if column is None else column[which] for column in (self.labels, self.times))
        values, host_index = self.values.T.take(which, axis=1).T, self.host_index[which]
        return replace(self, values=values, labels=labels, times=times, host_index=host_index, rows=self.rows[which])

    def host_order(self) -> NDArray[np.intp]:
        """The rows by host, and within a host by time, or else as in the file."""
        return np.lexsort([self.host_index] if self.times is None else [self.times, self.host_index])

    def samples(self) -> LabelledSamples:
        assert self.times is not None
        labels = np.full(len(self.times), np.nan) if self.labels is None else self.labels
        return LabelledSamples(self.hosts, self.groups, self.features, self.host_index, self.times, self.values, labels)


def read_table(paths: Sequence[Path], config: Config, options: TableOptions | None = None) -> Table:
    options = options or TableOptions()
    with open_database() as database:
        readings = gather(database, paths, config, options)
        cleaner = _Cleaner(readings)
        table = cleaner.fetch(database, f"({readings.select})", in_file_order=True)
        cleaner.report(options)
        return table


def join_samples(chunks: Iterable[Samples], interval: float) -> Table:
    """One table from a source that delivers its samples in pieces."""
    pieces = [piece for piece in chunks if len(piece.times)]
    if not pieces:
        raise UserError("no samples found in that span")
    groups = {host: group for piece in pieces for host, group in zip(piece.hosts, piece.groups, strict=True)}
    numbers = {host: number for number, host in enumerate(groups)}
    features = list(dict.fromkeys(name for piece in pieces for name in piece.features))
    times = np.concatenate([piece.times for piece in pieces])
    hosts = np.concatenate([np.array([numbers[host] for host in piece.hosts])[piece.host_index] for piece in pieces])
    values, start = np.full((len(times), len(features)), np.nan, order="F"), 0
    for piece in pieces:
        values[start : start + len(piece.times), [features.index(name) for name in piece.features]] = piece.values
        start += len(piece.times)
    rows = np.arange(1, len(times) + 1)
    labelled = [piece.labels for piece in pieces if isinstance(piece, LabelledSamples)]
    labels = np.concatenate(labelled) if len(labelled) == len(pieces) else None
    return Table(features, values, labels, times, list(groups), list(groups.values()), hosts, rows, interval)


class TimeOrderedTable:
    """The rows wait in DuckDB, which keeps on disk what does not fit its memory limit.

    The earliest and latest time of each run of rows tell where to look for a span, so rows that are more or less in
    order need no sorting.
    """

    def __init__(self, database: Database, readings: Readings, options: TableOptions) -> None:
        self._database, self._readings, self._options = database, readings, options
        self.cadence = readings.cadence
        self.spellings = dict(zip(readings.hosts, readings.spellings, strict=True))
        self._source = f"({readings.select})"
        if readings.pivoted or not self._index():
            database.run(f"CREATE TABLE ordered AS SELECT * EXCLUDE position FROM {self._source} ORDER BY time")
            self._source = "(SELECT rowid AS position, * FROM ordered)"
            self._index()
        self.start, self.end = float(self._earliest[0]), float(self._latest[-1])

    def chunks(self, interval: float) -> Iterator[LabelledSamples]:
        """Each holds whole intervals, later than those of the chunk before it."""
        cleaner = _Cleaner(self._readings)
        slack = 1e-5  # the engine's, for times on a boundary
        starts = np.unique((self._earliest[::_RUNS_PER_CHUNK] + slack) // interval) * interval - slack
        for start, end in pairwise([-1.0, *starts[1:].tolist(), self.end + 1]):
            first, last = np.searchsorted(self._latest, start), np.searchsorted(self._earliest, end) - 1
            runs = f"position BETWEEN {self._first[first]} AND {self._last[last]}"
            span = f"time >= '{start}'::DOUBLE AND time < '{end}'::DOUBLE"
            yield cleaner.fetch(self._database, f"{self._source} WHERE {runs} AND {span}").samples()
        cleaner.report(self._options)

    def _index(self) -> bool:
        """Whether the rows are in good enough order: no run reaches back before the end of the last but one."""
        length = max(100, _CHUNK_CELLS // (len(self._readings.features) + 4) // _RUNS_PER_CHUNK)
        bounds = "min(position), max(position), min(time), max(time)"
        runs = self._database.rows(f"SELECT {bounds} FROM {self._source} GROUP BY position // {length} ORDER BY 1")
        self._first, self._last, earliest, latest = zip(*runs, strict=True)
        self._earliest, self._latest = np.minimum.accumulate(earliest[::-1])[::-1], np.maximum.accumulate(latest)
        return bool((self._earliest[2:] >= self._latest[:-2]).all())


@contextmanager
def open_in_time_order(
    paths: Sequence[Path], config: Config, options: TableOptions | None = None
) -> Iterator[TimeOrderedTable]:
    options = options or TableOptions()
    with open_database() as database:
        readings = gather(database, paths, config, options, _SPILL_ABOVE_MIB)
        if not readings.timed:
            raise UserError(f"{paths[0]}: no timestamp column found; name it with --time-column")
        yield TimeOrderedTable(database, readings, options)


class _Cleaner:
    """Fetches rows without repeats or infinite values, and counts what it took out."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._repeats = 0
        self._infinite = np.zeros(len(readings.features), dtype=np.int64)

    def fetch(self, database: Database, source: str, in_file_order: bool = False) -> Table:
        readings = self._readings
        names = ["time", "label", *(f"f{i}" for i in range(len(readings.features)))]
        listed = ", ".join(f"coalesce({name}, 'NaN'::DOUBLE) AS {name}" for name in names)
        columns = database.run(f"SELECT position, host, {listed} FROM {source}").fetchnumpy()
        position, host = np.asarray(columns["position"], np.int64), np.asarray(columns["host"], np.intp)
        block = np.empty((len(names), len(position)))
        for row, name in zip(block, names, strict=True):
            row[:] = columns.pop(name)
        for feature, row in enumerate(block[2:]):
            if count := np.count_nonzero(huge := np.abs(row) > MAX_MAGNITUDE):
                self._infinite[feature] += count
                row[huge] = np.nan
        if in_file_order and (position[1:] < position[:-1]).any():
            order = np.argsort(position, kind="stable")
            block, position, host = block[:, order], position[order], host[order]
        if readings.timed and len(repeats := _find_repeats(host, block)):
            self._repeats += len(repeats)
            block, position, host = np.delete(block, repeats, 1), np.delete(position, repeats), np.delete(host, repeats)
        times, labels = block[0] if readings.timed else None, block[1] if readings.labelled else None
        rows = position & _ROW_BITS
        return Table(
            readings.features, block[2:].T, labels, times, readings.hosts, readings.groups, host, rows, readings.cadence
        )

    def report(self, options: TableOptions) -> None:
        if self._repeats:
            options.note(f"{self._repeats:,} repeated rows count once")
        for name, count in zip(self._readings.features, self._infinite, strict=True):
            if count:
                options.note(f"column {name!r}: {count:,} infinite or absurdly large values are taken as missing")


def _find_repeats(host: NDArray[np.intp], block: Floats) -> NDArray[np.intp]:
    """The columns of `block` that equal an earlier one of the same host. Its first row is the time."""
    step = np.diff(block[0])
    if ((step > 0) | ((step == 0) & (np.diff(host) > 0))).all():
        return np.empty(0, np.intp)
    order = np.lexsort((block[0], host))
    shared = np.flatnonzero((np.diff(host[order]) == 0) & (np.diff(block[0, order]) == 0))
    suspects = np.unique(order[np.concatenate([shared, shared + 1])])
    cells = np.nan_to_num(np.column_stack([host[suspects], block[:, suspects].T]), nan=np.inf)
    return np.delete(suspects, np.unique(cells, axis=0, return_index=True)[1])
