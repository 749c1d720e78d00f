"""Each consumer's usage over two weeks, in a fixed number of periods that are longer the older they are."""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Iterator

from monitord.agent.activity.scans import Consumer, Used
from monitord.durations import DAY
from monitord.wire import Resource

_PERIODS = 40
_KEPT_FOR = 14 * DAY
_CONSUMERS = 250  # of each resource
_NEGLIGIBLE: dict[Resource, float] = {
    "cpu": 0.01,
    "memory": 4e6,
    "disk_read": 1e4,
    "disk_write": 1e4,
    "disk_wait": 1e-3,
}
_RECENT = 6  # periods
_REPORTED, _REPORTED_PER_PERIOD = 20, 3  # of each resource


class History:
    def __init__(self, start: float) -> None:
        self.edges = [start]
        self._rows: defaultdict[Resource, dict[Consumer, array[float]]] = defaultdict(dict)

    def add(self, end: float, used: Used) -> None:
        for resource, negligible in _NEGLIGIBLE.items():
            rows, values = self._rows[resource], used[resource]
            for consumer, value in values.items():
                if value >= negligible and consumer not in rows:
                    rows[consumer] = array("f", [0] * (len(self.edges) - 1))
            for consumer, row in rows.items():
                row.append(max(values.get(consumer, 0), 0))
            if len(rows) > _CONSUMERS:
                kept = heapq.nlargest(
                    _CONSUMERS, rows.items(), key=lambda item: (max(item[1][-_RECENT:]), max(item[1]))
                )
                self._rows[resource] = dict(kept)
        self.edges.append(end)
        if len(self.edges) > _PERIODS + 1:
            self._shorten()

    def grown(self) -> Iterator[tuple[Resource, Consumer, list[float]]]:
        """Those that have lately risen most over some earlier period. The daemon knows which period matters."""
        for resource, rows in self._rows.items():
            peaks = {consumer: max(row[-_RECENT:]) for consumer, row in rows.items()}
            chosen: dict[Consumer, None] = {}
            for period in reversed(range(len(self.edges) - 1)):
                rises = ((peaks[consumer] - row[period], consumer) for consumer, row in rows.items())
                chosen |= {consumer: None for rise, consumer in heapq.nlargest(_REPORTED_PER_PERIOD, rises) if rise > 0}
            for consumer in heapq.nlargest(_REPORTED, chosen, key=lambda one: peaks[one] - min(rows[one])):
                yield resource, consumer, [float(f"{value:.4g}") for value in rows[consumer]]

    def _shorten(self) -> None:
        """Drops the oldest period if it has expired, or else joins the two that are shortest for their age."""
        edges, all_rows = self.edges, [row for rows in self._rows.values() for row in rows.values()]
        first = 0
        if edges[-1] - edges[1] < _KEPT_FOR:
            first = min(range(len(edges) - 3), key=lambda at: (edges[at + 2] - edges[at]) / (edges[-1] - edges[at + 2]))
            weight = (edges[first + 1] - edges[first]) / (edges[first + 2] - edges[first])
            for row in all_rows:
                row[first + 1] = weight * row[first] + (1 - weight) * row[first + 1]
            del edges[first + 1]
        else:
            del edges[0]
        for row in all_rows:
            del row[first]
