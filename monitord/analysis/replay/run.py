"""Drives the daemon's engine over past samples, and lays its results out as rows."""

from collections.abc import Callable
from dataclasses import fields
from typing import NamedTuple

import numpy as np
from msgspec import structs

from monitord.config.root import Config
from monitord.detect.arrays import Bools, Floats, Ints, tick_of
from monitord.detect.engine import Engine
from monitord.detect.views import Results
from monitord.durations import Duration
from monitord.samples import Samples
from monitord.sources.labelled import LabelledSamples
from monitord.units import subject_of


class Rows(NamedTuple):
    """A row per host and interval."""

    times: Floats  # each interval's start
    host: Ints  # into the replay's `hosts`
    log_p: Floats
    log_epsilon: Floats
    score: Floats  # NaN while the host is learning
    alert: Bools
    critical: Bools
    leading: Ints  # into the replay's `features`; 0, which has no name, while there is no score
    incident: Ints  # the engine's number, a key of the replay's `incidents`; 0 where not flagged
    label: Floats  # 1, 0 or NaN

    def pick(self, which: Ints | Bools) -> "Rows":
        return Rows._make(column[which] for column in self)

    @staticmethod
    def join(parts: "list[Rows]") -> "Rows":
        floats, ints, bools = np.empty(0), np.empty(0, np.intp), np.empty(0, np.bool_)
        empty = Rows(floats, ints, floats, floats, floats, bools, bools, ints, ints, floats)
        return Rows(*map(np.concatenate, zip(empty, *parts, strict=True)))


class Replay:
    """Hosts and features get numbers of their own, since the engine reuses a forgotten host's slot."""

    def __init__(self, config: Config, interval: float) -> None:
        self.interval = interval
        self.engine = Engine(structs.replace(config, interval=Duration(interval)))
        self.hosts: dict[str, int] = {}
        self.features: dict[str, int] = {"": 0}
        self.incidents: dict[int, tuple[str, float]] = {}  # the subject and time that name each
        self.shared: dict[int, tuple[str, float]] = {}  # the group and start of each shared incident
        self.watch: Callable[[Results, Ints], None] | None = None  # gets all results, and their hosts' numbers

    def run(self, samples: Samples) -> Rows:
        """The rows by time and then host. Chunks must come in time order and hold whole intervals."""
        if not len(samples.times):
            return Rows.join([])
        engine, ticks = self.engine, tick_of(samples.times, self.interval)
        for host in samples.hosts:
            self.hosts.setdefault(host, len(self.hosts))
        engine.add(Samples(*(getattr(samples, field.name) for field in fields(Samples))))  # without any labels
        by_slot = np.array([self.hosts.get(name, -1) for name in engine.hosts.names], np.intp)
        advance = engine.advance((int(ticks.max()) + 1) * self.interval)
        rows = Rows.join([self._flatten(results, by_slot[results.slots]) for results in advance])

        keys = self._keys(rows.times, rows.host)
        if (keys[1:] < keys[:-1]).any():
            rows = rows.pick(np.argsort(keys, kind="stable"))
        self._name_incidents(rows)
        if isinstance(samples, LabelledSamples) and not np.isnan(samples.labels).all():
            places = self.places(samples, rows)
            for label in (0, 1):  # an interval with any anomalous sample is anomalous
                rows.label[places[(places >= 0) & (samples.labels == label)]] = label
        return rows

    def places(self, samples: Samples, rows: Rows) -> Ints:
        """For each sample, its host and interval among the `rows` that `run` gave; -1 if it has none."""
        numbers = np.array([self.hosts[host] for host in samples.hosts], np.intp)
        keys, wanted = self._keys(rows.times, rows.host), self._keys(samples.times, numbers[samples.host_index])
        found = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, -1)[found] == wanted, found, -1)

    def _keys(self, times: Floats, hosts: Ints) -> Ints:
        """One number for an interval and a host, which sorts as rows do."""
        return tick_of(times, self.interval) * len(self.hosts) + hosts

    def _flatten(self, results: Results, hosts: Ints) -> Rows:
        if self.watch:
            self.watch(results, hosts)
        seen, names = results.seen, self.engine.series.names
        step, column = np.nonzero(seen)
        leading = results.leading[seen] + 1
        numbers = np.zeros(len(names) + 1, np.intp)
        for index in np.flatnonzero(np.bincount(leading)[1:]).tolist():
            numbers[index + 1] = self.features.setdefault(names[index], len(self.features))
        levels = results.log_p, results.log_epsilon, results.score, results.alert, results.critical
        rest = numbers[leading], results.incident[seen], np.full(len(step), np.nan)
        return Rows._make([results.times[step], hosts[column], *(level[seen] for level in levels), *rest])

    def _name_incidents(self, rows: Rows) -> None:
        """As the daemon does. A number keeps the name that it has at its first row."""
        shared = {
            event.incident: (event.group, event.time)
            for event in self.engine.take_events()
            if event.kind == "alert" and event.host is None
        }
        self.shared |= shared
        flagged, hosts = np.flatnonzero(rows.incident), list(self.hosts)
        numbers, first = np.unique(rows.incident[flagged], return_index=True)
        for number, row in zip(numbers.tolist(), flagged[first].tolist(), strict=True):
            if number not in shared or shared[number][1] > rows.times[row]:
                self.incidents.setdefault(number, (hosts[rows.host[row]], float(rows.times[row])))
        for number, (group, since) in shared.items():
            self.incidents.setdefault(number, (subject_of(None, group), since))
