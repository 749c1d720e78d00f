"""Simulated hosts that report to a real daemon."""

import itertools
import threading
import time
from contextlib import suppress

import numpy as np

from monitord.analysis.simulator import MONDAY
from monitord.durations import HOUR
from tests.support.client import backlog, report

AFTERNOON = MONDAY + 14 * HOUR  # when the simulated web servers are busy


def post_past(daemon, fleet, span=2 * HOUR):
    """A backlog of the time before `AFTERNOON`, which warms the default model."""
    steps = [fleet.between(start, start + fleet.interval) for start in np.arange(AFTERNOON - span, AFTERNOON, 120)]
    for index, (host, group) in enumerate(zip(fleet.hosts, fleet.groups, strict=True)):
        rows = (dict(zip(step.features, step.values[index].tolist(), strict=True)) for step in steps)
        assert daemon.post(backlog(host, rows.__next__, span, group=group)).status == 204


class Reporter:
    """Posts a sample for every host of `fleet` each `every` seconds, from a thread, until it is closed.

    A test changes the story by replacing `fleet` with one that has faults, or by adding names to `silent`.
    """

    def __init__(self, daemon, fleet, every, warm=False):
        if warm:
            post_past(daemon, fleet)
        self.fleet, self.silent = fleet, set()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(daemon, every), daemon=True)
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()

    def _run(self, daemon, every):
        for step in itertools.count():
            start = AFTERNOON + step * self.fleet.interval
            samples = self.fleet.between(start, start + self.fleet.interval)
            reports = [
                report(samples.hosts[index], dict(zip(samples.features, row, strict=True)), group=samples.groups[index])
                for index, row in zip(samples.host_index, samples.values.tolist(), strict=True)
                if samples.hosts[index] not in self.silent
            ]
            with suppress(OSError):  # the test may have stopped the daemon
                daemon.post(reports)
            if self._closed.wait(every - time.time() % every):
                return
