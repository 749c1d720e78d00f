"""Rows out of DuckDB and into arrays: one for each host and time, and none with an infinite value."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.errors import UserError
from monitord.samples import MAX_MAGNITUDE
from monitord.sources.files.combine import Relation
from monitord.sources.files.database import Database
from monitord.sources.files.options import TableOptions
from monitord.units import format_time

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
# A host with this many times at which rows differ, and this share of its times, has several series in one column.
_MANY_CLASHES, _CLASH_SHARE = 10, 0.1
_CELLS_PER_QUERY, _MOST_QUERIES = 1_500_000, 16


class Fetched(NamedTuple):
    position: NDArray[np.int64]  # [N]
    host: Ints  # [N]
    times: Floats  # [N]
    labels: Floats  # [N]
    values: Floats  # [N, F]


class Fetcher:
    """Counts what it merges or drops, over any number of fetches."""

    def __init__(self, database: Database, relation: Relation) -> None:
        self._database, self._relation = database, relation
        self._repeats = 0
        self._infinite = np.zeros(len(relation.features), np.int64)
        self._times, self._clashes = np.zeros((2, len(relation.hosts.names)), np.int64)  # of each host
        self._examples: dict[int, str] = {}

    def fetch(self, source: str, in_file_order: bool = False) -> Fetched:
        """`source` is read several times, so it must give its rows in the same order each time."""
        keys = self._database.columns(f"SELECT position, host FROM {source}")
        position, host = np.asarray(keys["position"], np.int64), np.asarray(keys["host"], np.intp)
        cells = self._cells(source, len(position))
        for feature, row in enumerate(cells[2:]):
            if count := np.count_nonzero(huge := np.abs(row) > MAX_MAGNITUDE):
                self._infinite[feature] += count
                row[huge] = np.nan
        if in_file_order and (position[1:] < position[:-1]).any():
            order = np.argsort(position, kind="stable")
            cells, position, host = cells[:, order], position[order], host[order]
        if self._relation.timed and len(merged := self._merge(host, cells)):
            cells, position, host = np.delete(cells, merged, 1), np.delete(position, merged), np.delete(host, merged)
        return Fetched(position, host, cells[0], cells[1], cells[2:].T)

    def finish(self, options: TableOptions) -> None:
        """Refuses series that nothing tells apart, and notes the rest."""
        many = np.flatnonzero(self._clashes >= np.maximum(_MANY_CLASHES, _CLASH_SHARE * self._times))
        if len(many) and options.devices != []:
            raise UserError(
                f"{self._relation.files[0]}: {self._examples[many[0]]}, and so at {self._clashes[many[0]]:,} of its "
                f"{self._times[many[0]]:,} times; name the column that tells such rows apart with --host-column or "
                "--device-column, or have them averaged with --device-column none"
            )
        if self._examples:
            example = next(iter(self._examples.values()))
            options.note(f"rows of one host and time differ, and all count ({self._clashes.sum():,} in all): {example}")
        if self._repeats:
            options.note(f"{self._repeats:,} repeated rows count once")
        for name, count in zip(self._relation.features, self._infinite, strict=True):
            if count:
                options.note(f"column {name!r}: {count:,} infinite or absurdly large values are taken as missing")

    def _cells(self, source: str, rows: int) -> Floats:
        """[time, label and features, N]. A few columns at a time, so that a large table is not in memory thrice."""
        names = ["time", "label", *(f"f{i}" for i in range(len(self._relation.features)))]
        cells = np.empty((len(names), rows))
        batch = max(_CELLS_PER_QUERY // max(rows, 1), len(names) // _MOST_QUERIES, 1)
        for first in range(0, len(names), batch):
            listed = ", ".join(f"coalesce({name}, 'NaN'::DOUBLE) AS {name}" for name in names[first : first + batch])
            for index, column in enumerate(self._database.columns(f"SELECT {listed} FROM {source}").values(), first):
                cells[index] = column
        return cells

    def _merge(self, host: Ints, cells: Floats) -> Ints:
        """Rows of a host and time that agree fill each other's gaps. Returns those that are then not needed.

        `cells` is [time, label and features, N].
        """
        self._times += np.bincount(host, minlength=len(self._times))
        step = np.diff(cells[0])
        if ((step > 0) | ((step == 0) & (np.diff(host) > 0))).all():
            return np.empty(0, np.intp)
        order = np.lexsort((cells[0], host))
        follows = np.append(False, (np.diff(host[order]) == 0) & (np.diff(cells[0, order]) == 0))
        if not follows.any():
            return np.empty(0, np.intp)
        self._times -= np.bincount(host[order[follows]], minlength=len(self._times))
        shared = follows | np.append(follows[1:], False)
        rows, starts = order[shared], np.flatnonzero(~follows[shared])

        low, high = (extreme.reduceat(cells[:, rows], starts, axis=1) for extreme in (np.fmin, np.fmax))
        differs = low[2:] < high[2:]
        clash = differs.any(axis=0)
        hosts = host[rows[starts]]
        self._clashes += np.bincount(hosts[clash], minlength=len(self._clashes))
        for at in np.flatnonzero(clash)[np.unique(hosts[clash], return_index=True)[1]]:
            feature = int(differs[:, at].argmax())
            self._examples.setdefault(
                hosts[at],
                f"{self._relation.hosts.spellings[hosts[at]]!r} has {self._relation.features[feature]!r} as both "
                f"{low[2 + feature, at]:g} and {high[2 + feature, at]:g} at {format_time(low[0, at])}",
            )

        whole = np.nan_to_num(np.column_stack([host[rows], cells[:, rows].T]), nan=np.inf)
        repeats = np.delete(rows, np.unique(whole, axis=0, return_index=True)[1])
        self._repeats += len(repeats)
        cells[:, rows[starts[~clash]]] = high[:, ~clash]
        agreeing = np.repeat(~clash, np.diff(starts, append=len(rows)))
        return np.union1d(repeats, rows[agreeing & follows[shared]])
