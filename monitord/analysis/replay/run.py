"""Drives the daemon's engine over past samples, and lays its verdicts out as rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec import structs

from monitord.config.root import Config
from monitord.detect.arrays import Bools, Floats, Ints, tick_of
from monitord.detect.engine import Engine
from monitord.detect.verdicts import Verdicts
from monitord.durations import Duration
from monitord.samples import Samples
from monitord.sources.labelled import LabelledSamples


class Rows(NamedTuple):
    """A row per host and interval."""

    times: Floats  # each interval's start
    host: Ints  # into the replay's `hosts`
    log_p: Floats
    score: Floats  # NaN while the host is learning
    alert: Bools
    critical: Bools
    leading: Ints  # into the replay's `features`; 0, which has no name, while there is no score
    label: Floats  # 1, 0 or NaN

    def pick(self, which: Ints | Bools) -> "Rows":
        return Rows._make(column[which] for column in self)

    @staticmethod
    def join(parts: "list[Rows]") -> "Rows":
        floats, ints, bools = np.empty(0), np.empty(0, np.intp), np.empty(0, np.bool_)
        empty = Rows(floats, ints, floats, floats, bools, bools, ints, floats)
        return Rows(*map(np.concatenate, zip(empty, *parts, strict=True)))


class Replay:
    """Hosts and features get numbers of their own, since the engine reuses a forgotten host's slot."""

    def __init__(self, config: Config, interval: float) -> None:
        self.interval = interval
        self.engine = Engine(structs.replace(config, interval=Duration(interval)))
        self.hosts: dict[str, int] = {}
        self.features: dict[str, int] = {"": 0}
        self.group_events = 0
        self.watch: Callable[[Verdicts, Ints], None] | None = None  # gets each block, and its hosts' numbers

    def run(self, samples: Samples) -> Rows:
        """The rows by time and then host. Chunks must come in time order and hold whole intervals."""
        if not len(samples.times):
            return Rows.join([])
        engine, ticks = self.engine, tick_of(samples.times, self.interval)
        numbers = np.array([self.hosts.setdefault(host, len(self.hosts)) for host in samples.hosts], np.intp)
        unlabelled = (
            samples.hosts,
            samples.groups,
            samples.features,
            samples.host_index,
            samples.times,
            samples.values,
        )
        engine.add(Samples(*unlabelled))
        by_slot = np.array([self.hosts.get(name, -1) for name in engine.hosts.names], np.intp)
        blocks = engine.advance((int(ticks.max()) + 1) * self.interval)
        rows = Rows.join([self._flatten(block.block, by_slot[block.slots]) for block in blocks])
        self.group_events += sum(event.kind == "alert" and event.host is None for event in engine.take_events())

        keys = (tick_of(rows.times, self.interval) - ticks.min()) * len(self.hosts) + rows.host
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            rows, keys = rows.pick(order), keys[order]
        if isinstance(samples, LabelledSamples) and len(keys):
            wanted = (ticks - ticks.min()) * len(self.hosts) + numbers[samples.host_index]
            for label in (0, 1):  # an interval with any anomalous sample is anomalous
                labelled = wanted[samples.labels == label]
                found = np.searchsorted(keys, labelled).clip(max=len(keys) - 1)
                rows.label[found[keys[found] == labelled]] = label
        return rows

    def _flatten(self, block: Verdicts, hosts: Ints) -> Rows:
        if self.watch:
            self.watch(block, hosts)
        step, column = np.nonzero(block.seen)
        features = np.array([self.features.setdefault(feature.name, len(self.features)) for feature in block.features])
        seen = block.seen
        score, alert, critical = block.score[seen], block.alert[seen], block.critical[seen]
        leading, label = np.where(np.isnan(score), 0, features[block.leading[seen]]), np.full(len(step), np.nan)
        return Rows(block.times[step], hosts[column], block.log_p[seen], score, alert, critical, leading, label)
