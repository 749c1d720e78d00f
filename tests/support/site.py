"""A small fleet that reports to real daemons, and falls sick when a test says so."""

import json
import random
import threading
from contextlib import suppress
from functools import partial

from tests.support.client import backlog, report
from tests.support.processes import run_monitord
from tests.support.waiting import eventually

# For stories that need the real time of day, in which the default model would take minutes to react.
REAL_TIME = {
    "interval": "200ms",
    "detection": {"model": "gaussian", "fire_after": "0s", "clear_after": "400ms", "silent_after": "2s"},
}
HOSTS = {f"{group}-{number}": group for group in ("web", "db") for number in range(1, 21)}


class Site:
    """Its daemons need the fast clock, or else `REAL_TIME`. A posted backlog warms the default model."""

    def __init__(self, *daemons, hosts=HOSTS, warm=True):
        self._warm = warm
        self.daemons, self.daemon, self.hosts = daemons, daemons[0], hosts
        self.sick, self.silent = set(), set()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._report, daemon=True)

    def __enter__(self):
        if self._warm:
            features = partial(self._features, None, random.Random(1))
            past = [backlog(host, features, group=group) for host, group in self.hosts.items()]
            assert [daemon.post(past).status for daemon in self.daemons] == [204] * len(self.daemons)
        self._thread.start()
        for daemon in self.daemons:
            eventually(lambda d=daemon: d.request("/api/v1/status").json()["counts"]["normal"] == len(self.hosts))
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._thread.join()

    def fall_sick(self, *hosts):
        self.sick |= set(hosts)
        for host in hosts:
            self.wait_for(host, "anomalous")
            for daemon in self.daemons:  # the first sick interval may average a healthy sample in
                eventually(lambda h=host, d=daemon: self.host(h, d)["reasons"][0].startswith("disk latency 480 ms"))

    def recover(self, host):
        self.sick -= {host}
        self.wait_for(host, "normal")

    def wait_for(self, host, state):
        for daemon in self.daemons:
            eventually(lambda d=daemon: self.host(host, d)["state"] == state, what=f"{host} to be {state}")

    def wait_intervals(self, count):
        def status():
            return self.daemon.request("/api/v1/status").json()

        start = status()
        eventually(lambda: status()["scored_until"] >= start["scored_until"] + count * start["interval"])

    def host(self, name, daemon=None):
        return (daemon or self.daemon).request(f"/api/v1/host?name={name}").json()["host"]

    def incidents(self, query="", daemon=None):
        return (daemon or self.daemon).request(f"/api/v1/incidents?{query}").json()["incidents"]

    def post(self, path, **body):
        return self.daemon.request(f"/api/v1/{path}", json=body)

    def run(self, *words):
        return run_monitord(*words, *(f"--server={daemon.url}" for daemon in self.daemons))

    def json(self, *words):
        return json.loads(self.run(*words, "--json").stdout)

    def _report(self):
        noise = random.Random(0)
        while not self._closed.wait(0.1):
            reports = [
                report(host, self._features(host, noise), group=group)
                for host, group in self.hosts.items()
                if host not in self.silent
            ]
            for daemon in self.daemons:
                with suppress(OSError):  # the test may have stopped it
                    daemon.post(reports)

    def _features(self, host, noise):
        latency = 0.48 if host in self.sick else noise.uniform(0.00196, 0.00204)
        # Without a boot time, a test's restart of the daemon would look like every host's reboot.
        return {"disk_latency_seconds": latency, "cpu_busy_ratio": noise.uniform(0.29, 0.31), "boot_time_seconds": 1e9}
