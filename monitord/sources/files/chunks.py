"""Files as samples in time order, a chunk at a time, so that a table need not fit in memory."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.sources.files.combine import Relation, combine
from monitord.sources.files.database import Database, open_database
from monitord.sources.files.fetch import Fetcher
from monitord.sources.files.options import TableOptions
from monitord.sources.labelled import LabelledSamples

_CHUNK_CELLS = 1_000_000
_RUNS_PER_CHUNK = 8
_SPILL_ABOVE_MIB = 256


class TimeOrderedTable:
    """The rows wait in DuckDB, which keeps on disk what does not fit its memory limit.

    The earliest and latest time of each run of rows tell where to look for a span, so rows that are more or less in
    order need no sorting.
    """

    def __init__(self, database: Database, relation: Relation, options: TableOptions) -> None:
        self._database, self._relation, self._options = database, relation, options
        self.cadence = relation.cadence
        self.spellings = dict(zip(relation.hosts.names, relation.hosts.spellings, strict=True))
        self._source = f"({relation.select})"
        if relation.pivoted:
            self._source = "(SELECT * REPLACE (rowid AS position) FROM pivoted)"
        if not self._index():
            database.run(f"CREATE TABLE ordered AS SELECT * EXCLUDE position FROM {self._source} ORDER BY time")
            self._source = "(SELECT rowid AS position, * FROM ordered)"
            self._index()
        self.start, self.end = float(self._earliest[0]), float(self._latest[-1])

    def chunks(self, interval: float) -> Generator[LabelledSamples]:
        """Each holds whole intervals, later than those of the chunk before it."""
        fetcher, hosts = Fetcher(self._database, self._relation), self._relation.hosts
        slack = 1e-5  # the engine's, for times on a boundary
        starts = np.unique((self._earliest[::_RUNS_PER_CHUNK] + slack) // interval) * interval - slack
        for start, end in pairwise([-1.0, *starts[1:].tolist(), self.end + 1]):
            first, last = np.searchsorted(self._latest, start), np.searchsorted(self._earliest, end) - 1
            runs = f"position BETWEEN {self._first[first]} AND {self._last[last]}"
            span = f"time >= '{start}'::DOUBLE AND time < '{end}'::DOUBLE"
            _, host, times, labels, values = fetcher.fetch(f"{self._source} WHERE {runs} AND {span}")
            yield LabelledSamples(hosts.names, hosts.groups, self._relation.features, host, times, values, labels)
        fetcher.finish(self._options)

    def _index(self) -> bool:
        """Whether the rows are in good enough order: no run reaches back before the end of the last but one."""
        length = max(100, _CHUNK_CELLS // (len(self._relation.features) + 4) // _RUNS_PER_CHUNK)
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
        relation = combine(database, paths, config, options, _SPILL_ABOVE_MIB)
        if not relation.timed:
            raise UserError(f"{paths[0]}: no timestamp column found; name it with --time-column")
        yield TimeOrderedTable(database, relation, options)
