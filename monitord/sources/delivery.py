"""Accepted samples on their way from the event loop to the engine's thread."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from monitord.detect.engine import Engine
from monitord.samples import Samples
from monitord.sources.push.decoding import Columns

Entry = tuple[Columns, str, str, bytes]  # the host, its group, and `Columns.row`
Block = tuple[Columns, list[Entry]]

_MERGED_ROWS, _MERGED_FEATURES = 2048, 256


class Delivery:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.heard_at = 0.0
        self.excuses: dict[str, float] = {}  # until when a host may be unheard
        self.relabelled: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.entries or self.excuses or self.relabelled)

    def hand_to(self, engine: Engine, now: float) -> None:
        for samples in self._samples(now):
            engine.add(samples, min(self.heard_at, now))
        by_time = defaultdict(list)
        for host, until in self.excuses.items():
            by_time[until].append(host)
        for until, hosts in by_time.items():
            engine.excuse(hosts, until)

    def _samples(self, now: float) -> Iterator[Samples]:
        by_layout = defaultdict(list)
        for entry in self.entries:
            by_layout[entry[0]].append(entry)
        group_of = {entry[1]: entry[2] for entry in self.entries}  # a host's last word counts
        for features, blocks in _batches(by_layout):
            hosts = [entry[1] for _, entries in blocks for entry in entries]
            table, start = np.full((len(hosts), 1 + len(features)), np.nan), 0
            for layout, entries in blocks:
                rows = np.frombuffer(b"".join([entry[3] for entry in entries])).reshape(len(entries), -1)
                table[start : start + len(rows), [0, *map(features.__getitem__, layout.names)]] = rows
                start += len(rows)
            times = np.minimum(table[:, 0], now)  # the clock may have stepped back since
            groups = list(map(group_of.__getitem__, hosts))
            yield Samples(hosts, groups, list(features), np.arange(len(hosts)), times, table[:, 1:])


def _batches(by_layout: dict[Columns, list[Entry]]) -> Iterator[tuple[dict[str, int], list[Block]]]:
    """With each feature's column. The engine has a cost per batch, so rare layouts share one."""
    columns: dict[str, int] = {}
    blocks: list[Block] = []
    rows = 0
    for layout, entries in by_layout.items():
        if blocks and (rows + len(entries) > _MERGED_ROWS or len(columns) > _MERGED_FEATURES):
            yield columns, blocks
            columns, blocks, rows = {}, [], 0
        for name in layout.names:
            columns.setdefault(name, len(columns) + 1)
        blocks.append((layout, entries))
        rows += len(entries)
    if blocks:
        yield columns, blocks
