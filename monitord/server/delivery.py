"""Accepted samples on their way from the event loop to the engine's thread."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from monitord.detect.engine import Engine
from monitord.samples import Samples
from monitord.server.decoding import Layout

Entry = tuple[Layout, str, str, bytes]  # the host, its group, and `Layout.row`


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
        for layout, entries in by_layout.items():
            hosts = [entry[1] for entry in entries]
            rows = np.frombuffer(bytearray().join([entry[3] for entry in entries])).reshape(len(entries), -1)
            times = np.minimum(rows[:, 0], now)  # the clock may have stepped back since
            groups = list(map(group_of.__getitem__, hosts))
            yield Samples(hosts, groups, layout.names, np.arange(len(hosts)), times, rows[:, 1:])
