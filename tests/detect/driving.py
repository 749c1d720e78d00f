"""Puts samples through the engine and collects what it says, by host and time."""

import copy
from typing import NamedTuple

import numpy as np

from monitord.analysis.simulator import MONDAY
from monitord.config.loader import load_config
from monitord.detect.engine import Engine
from monitord.samples import Samples

MODELS = ("adaptive", "gaussian", "multivariate")


class Story(NamedTuple):
    """A row per host and interval in which it was seen, by time and then by host."""

    time: np.ndarray
    host: np.ndarray
    log_p: np.ndarray
    score: np.ndarray
    leading: np.ndarray
    alert: np.ndarray
    critical: np.ndarray
    group_event: np.ndarray

    def where(self, rows):
        return Story(*(column[rows] for column in self))

    def of(self, *hosts):
        return self.where(np.isin(self.host, hosts))

    def between(self, start, end=np.inf):
        return self.where((self.time >= start) & (self.time < end))

    @property
    def flagged(self):
        return set(self.host[self.alert].tolist())


def configured(interval=60, **keys):
    """A double underscore in a key stands for a dot."""
    flags = {key.replace("__", "."): value for key, value in keys.items()}
    return load_config(None, {"interval": f"{interval}s", **flags})


def new_engine(interval=60, **keys):
    return Engine(configured(interval, **keys))


def clone(engine):
    """Through its state, since a deep copy would cut the tables' views from their arrays."""
    return Engine.restore(engine.config, copy.deepcopy(engine.state()))


def _rows(engine, results):
    step, column = np.nonzero(results.seen)
    hosts = np.array([engine.hosts.names[slot] for slot in results.slots], "U16")
    features = np.array([*engine.series.names, ""], object)
    return Story(
        results.times[step],
        hosts[column],
        results.log_p[step, column],
        results.score[step, column],
        features[results.leading[step, column]],
        results.alert[step, column],
        results.critical[step, column],
        results.block.group_event[step],
    )


def joined(stories):
    story = Story(*map(np.concatenate, zip(*stories, strict=True))) if stories else Story(*np.zeros((8, 0), bool))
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


def happenings(engine, host):
    """Takes all events, and returns the kinds of one host's, or for None of the groups'."""
    return [event.kind for event in engine.take_events() if event.host == host and event.kind != "folded"]


def assert_same(first, second, tolerance=0.0):
    assert len(first.time), "nothing to compare"
    for name in ("time", "host", "alert", "critical", "group_event"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)
    for name in ("log_p", "score"):
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), tolerance, tolerance, err_msg=name)
