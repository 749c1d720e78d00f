"""Puts samples through the engine and collects what it says, by host and time."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitord.analysis.simulator import KINDS, MONDAY, Fleet
from monitord.config.loader import load_config
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.durations import DAY
from monitord.samples import Samples

MODELS = ("adaptive", "gaussian", "multivariate")
THURSDAY = MONDAY + 3 * DAY


class Story(NamedTuple):
    """A row per host and interval in which it was seen, by time and then by host."""

    time: np.ndarray
    host: np.ndarray
    log_p: np.ndarray
    log_epsilon: np.ndarray
    score: np.ndarray
    leading: np.ndarray
    alert: np.ndarray
    critical: np.ndarray
    incident: np.ndarray

    def where(self, rows):
        return Story(*(column[rows] for column in self))

    def of(self, *hosts):
        return self.where(np.isin(self.host, hosts))

    def between(self, start, end=np.inf):
        return self.where((self.time >= start) & (self.time < end))

    def during(self, fault, after=0):
        """From `after` seconds into a fault until its end, for all hosts."""
        return self.between(fault.start + after, fault.start + fault.duration)

    @property
    def flagged(self):
        return set(self.host[self.alert].tolist())

    @property
    def lasting(self):
        """Hosts flagged in more than three intervals: more than a healthy host's burst explains."""
        hosts, counts = np.unique(self.host[self.alert], return_counts=True)
        return set(hosts[counts > 3].tolist())

    @property
    def paged(self):
        return set(self.host[self.critical].tolist())

    @property
    def incidents(self):
        return set(self.incident[self.alert].tolist())


class Watch:
    """An engine with default settings that watches a simulated fleet. `edit` changes samples on their way in."""

    def __init__(self, *faults, hosts=12, interval=300, roles=("web",), start=MONDAY, edit=None, **keys):
        self.engine, self.fleet = new_engine(interval, **keys), Fleet(hosts, interval, roles=roles, faults=faults)
        self.now, self.events, self._edit = start, [], edit

    def until(self, end):
        """The story of the time since the last call."""
        samples = self.fleet.between(self.now, end)
        self.engine.add(self._edit(samples) if self._edit else samples)
        self.now, story = end, advance(self.engine, end)
        self.events += self.engine.take_events()
        return story

    def through(self, fault, after=0):
        return self.until(fault.start + fault.duration + after)

    def accept(self, *hosts):
        self.engine.accept(hosts, self.now)
        self.events += self.engine.take_events()

    def told(self, host, since):
        """The kinds of a host's events, or for None of the shared incidents', other than pages and folds."""
        own = (event.kind for event in self.events if event.host == host and event.time >= since)
        return [kind for kind in own if kind not in ("critical", "folded")]

    def reasons(self, host):
        return reasons(self.engine, host)

    def status(self, host):
        return status(self.engine, host)


def configured(interval=60, **keys):
    """A double underscore in a key stands for a dot."""
    flags = {key.replace("__", "."): value for key, value in keys.items()}
    return load_config(None, {"interval": f"{interval}s", **flags})


def new_engine(interval=60, **keys):
    return Engine(configured(interval, **keys))


def clone(engine):
    return Engine.restore(engine.config, copy.deepcopy(engine.state()))


def status(engine, host="web-1"):
    return Status(engine.hosts.status[engine.hosts.slots[host]])


def reasons(engine, host="web-1"):
    """By feature name, the leading one first."""
    slot = engine.hosts.slots[host]
    return {reason.feature.name: reason for reason in engine.explain(np.array([slot]))[slot]}


def _rows(engine, results):
    seen = results.seen
    step, column = np.nonzero(seen)
    hosts = np.array([engine.hosts.names[slot] for slot in results.slots], "U16")
    names = np.array([*engine.series.names, ""], object)
    numbers = results.log_p[seen], results.log_epsilon[seen], results.score[seen]
    flags = results.alert[seen], results.critical[seen], results.incident[seen]
    return Story(results.times[step], hosts[column], *numbers, names[results.leading[seen]], *flags)


def joined(stories):
    if not (stories := [story for story in stories if len(story.time)]):
        return Story(*np.zeros((len(Story._fields), 0), bool))
    story = Story(*map(np.concatenate, zip(*stories, strict=True)))
    return story.where(np.lexsort((story.host, story.time)))


def advance(engine, now, alerting=True):
    return joined([_rows(engine, results) for results in engine.advance(now, alerting)])


def feed(engine, samples, alerting=True):
    engine.add(samples)
    return advance(engine, samples.times.max() + engine.config.interval, alerting)


def play(engine, fleet, start, end, alerting=True):
    engine.add(fleet.between(start, end))
    return advance(engine, end, alerting)


def table(values, start=MONDAY, interval=60, groups="default", features=None):
    """`values` [T, H, F] as the samples of host-0, host-1, ..."""
    steps, count, width = values.shape
    return Samples(
        [f"host-{index}" for index in range(count)],
        [groups] * count if isinstance(groups, str) else groups,
        features or [f"x{index}" for index in range(width)],
        np.tile(np.arange(count), steps),
        start + float(interval) * np.repeat(np.arange(steps), count),
        values.reshape(-1, width).astype(np.float64),
    )


def edited(samples, rows=slice(None), without=(), groups=None):
    """Only these `rows`, `without` some features, and perhaps in other `groups`."""
    kept = [index for index, name in enumerate(samples.features) if name not in without]
    return Samples(
        samples.hosts,
        groups or samples.groups,
        [samples.features[index] for index in kept],
        samples.host_index[rows],
        samples.times[rows],
        samples.values[rows][:, kept],
    )


def rows_of(samples, *hosts):
    return np.isin(samples.host_index, [samples.hosts.index(host) for host in hosts])


def in_group(name):
    """An edit that puts all hosts into one group."""
    return lambda samples: edited(samples, groups=[name] * len(samples.hosts))


def with_gauges(count, *hosts):
    """An edit by which `hosts` also report gauge_0, gauge_1, ..., each at 100 with a deviation of 1."""

    def edit(samples):
        own, gauges = rows_of(samples, *hosts), np.full((len(samples.times), count), np.nan)
        gauges[own] = np.random.default_rng(int(samples.times[0])).normal(100, 1, (own.sum(), count))
        features = [*samples.features, *(f"gauge_{index}" for index in range(count))]
        return replace(samples, features=features, values=np.hstack([samples.values, gauges]))

    return edit


def happenings(engine, host):
    """Takes all events, and returns the kinds of one host's, or for None of the shared incidents'."""
    return [event.kind for event in engine.take_events() if event.host == host and event.kind != "folded"]


def assert_caught(story, fault, within, held=0.0):
    """Each of the fault's hosts is flagged in time, for the right feature, and for `held` of the time after."""
    for host in fault.hosts:
        during = story.of(host).during(fault)
        assert during.alert.any(), f"{host} peaked at {np.nanmax(during.score)}"
        first, step = during.alert.argmax(), during.time[1] - during.time[0]
        assert during.time[first] + step - fault.start <= within, f"{host} is flagged late"
        assert np.isin(during.leading[during.alert], KINDS[fault.kind].leading).mean() > 0.75, f"{host}: wrong feature"
        assert during.alert[first:].mean() >= held, f"{host} does not stay flagged"


def assert_same(first, second, tolerance=0.0):
    """Incidents may have other numbers, but must hold the same rows."""
    assert len(first.time), "nothing to compare"
    for name in ("time", "host", "alert", "critical"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)
    for name in ("log_p", "log_epsilon", "score"):
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), tolerance, tolerance, err_msg=name)
    pairs = set(zip(first.incident[first.alert], second.incident[second.alert], strict=True))
    assert len(pairs) == len(first.incidents) == len(second.incidents)
