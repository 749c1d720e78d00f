"""A small fleet for stories with a real daemon."""

import random
import socket
import threading
import time
from contextlib import suppress
from http.client import HTTPException

from tests.support.client import backlog, report
from tests.support.waiting import eventually

BRISK = {"interval": "200ms"}  # on the real clock, for stories in which no host falls sick
PEERS = [f"web-{number}" for number in range(20)]


class Peers(threading.Thread):
    """Twenty like hosts that post their past, and then keep reporting.

    Add a name to `sick` or to `silent` to change the story. Only a daemon on the fast clock soon flags a sick one.
    """

    def __init__(self, stack, daemon):
        super().__init__(daemon=True)
        self.server, self.sick, self.silent, self.statuses = daemon, set(), set(), []
        self.delays = dict.fromkeys(PEERS, 0.0)  # the age at which each one's samples arrive
        self._done, self._random = threading.Event(), random.Random(0)
        past = [backlog(host, lambda: self._features(None), group="web") for host in PEERS]
        assert daemon.post(past).status == 204
        self._backlog = sum(len(one["samples"]) for one in past)
        stack.callback(self.stop)
        self.start()

    @property
    def samples(self):
        """How many they have posted, if none has been silent."""
        return self._backlog + len(self.statuses) * len(PEERS)

    def run(self):
        while not self._done.wait(0.1):
            reports = [
                report(host, self._features(host), age=self.delays[host], group="web")
                for host in PEERS
                if host not in self.silent
            ]
            with suppress(OSError, HTTPException):
                self.statuses.append(self.server.post(reports).status)

    def stop(self):
        self._done.set()
        self.join()

    def wait_until_learnt(self):
        eventually(lambda: self.server.metrics().value("monitord_hosts", group="web", state="normal") == len(PEERS))

    def sicken(self, host):
        self.wait_until_learnt()
        self.sick.add(host)
        eventually(lambda: flagged(self.server) == {host})

    def _features(self, host):
        cpu, traffic = (0.99, 10) if host in self.sick else (0.3, 5e6)
        noise = self._random.uniform
        return {"cpu_busy_ratio": cpu * noise(0.9, 1), "network_receive_bytes_per_second": traffic * noise(0.9, 1)}


def flagged(daemon):
    return {host for host, value in daemon.metrics().by("host", "monitord_host_anomalous").items() if value}


def silent(daemon):
    return {host for host, value in daemon.metrics().by("host", "monitord_host_up").items() if not value}


def wait_for_intervals(daemon, count=2):
    seen = set()
    eventually(
        lambda: seen.add(daemon.metrics().value("monitord_last_interval_timestamp_seconds")) or len(seen) > count
    )


def numbered(host, seqs, agent_id="a", age=0.0, **fields):
    """A report as an agent sends it."""
    now = time.time()
    samples = [{"timestamp": now - age, "features": {"x": 1.0}, "seq": seq} for seq in seqs]
    return {"host": host, "sent_at": now, "samples": samples, "agent_id": agent_id, **fields}


def connect(stack, daemon):
    return stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), timeout=30))


def raw_post(body, *headers):
    lines = ["POST /api/v1/samples HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body
