"""Accepted samples on their way from the event loop to the engine's thread."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from monitord.samples import Samples
from monitord.sources.push.decoding import SeriesList
from monitord.wire import Activity

Row = tuple[SeriesList, str, bytes]  # the host, and what `SeriesList.pack` makes of its sample
_MOST_PADDING = 16_384  # empty cells that take the engine about as long as one more table does


class Delivery:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.groups: dict[str, str] = {}  # by host; its last word counts
        self.heard_at = 0.0
        self.excuses: dict[str, float] = {}  # until when a host may be unheard
        self.kernels: dict[str, str] = {}
        self.activities: dict[str, tuple[Activity, float]] = {}  # with the time at which each came

    def __bool__(self) -> bool:
        return bool(self.rows or self.excuses or self.kernels or self.activities)

    def tables(self, now: float) -> Iterator[Samples]:
        """One for each sequence of series, so that no host pays for another's. Rare sequences share a table."""
        alike = defaultdict(list)
        for row in self.rows:
            alike[row[0]].append(row)
        waiting: dict[SeriesList, list[Row]] = {}
        names: set[str] = set()
        height = filled = 0
        for series_list, rows in alike.items():
            width, values = len(names) + len(series_list.series - names), len(rows) * len(series_list.names)
            if (height + len(rows)) * width - (filled + values) > _MOST_PADDING:
                yield self._table(waiting, sorted(names), now)
                waiting, names, height, filled = {}, set(), 0, 0
            waiting[series_list], height, filled = rows, height + len(rows), filled + values
            names |= series_list.series
        if waiting:
            yield self._table(waiting, sorted(names), now)

    def _table(self, alike: dict[SeriesList, list[Row]], names: list[str], now: float) -> Samples:
        hosts = [row[1] for rows in alike.values() for row in rows]
        place = {name: index for index, name in enumerate(names, 1)}
        table, start = np.full((len(hosts), 1 + len(names)), np.nan), 0
        for series_list, rows in alike.items():
            packed = np.frombuffer(b"".join([row[2] for row in rows])).reshape(len(rows), -1)
            table[start : start + len(rows), [0, *map(place.__getitem__, series_list.names)]] = packed
            start += len(rows)
        times = np.minimum(table[:, 0], now)  # the clock may have stepped back since
        groups = list(map(self.groups.__getitem__, hosts))
        return Samples(hosts, groups, names, np.arange(len(hosts)), times, table[:, 1:])
