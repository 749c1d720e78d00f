"""A simulated fleet that reports as agents do, from a process of its own."""

import itertools
import multiprocessing
import resource
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from monitord.analysis.simulator import Fleet
from monitord.wire import GROUP_HEADER, SAMPLES_PATH, Report, Sample

INTERVAL = 10.0
_BURST_SPREAD = 0.02  # seconds by which hosts' clocks and sampling differ


def phases(count: int, even: bool) -> np.ndarray:
    """Seconds into the interval. monitord's agents each pick one of 17 moments; other senders may be `even`."""
    if even:
        return np.linspace(0, INTERVAL, count, endpoint=False)
    random = np.random.default_rng(0)
    return np.sort(random.integers(1, 18, count) * 0.05 * INTERVAL + random.uniform(0, _BURST_SPREAD, count))


@contextmanager
def reporting(port: int, hosts: int, **options: Any) -> Iterator[None]:
    child = multiprocessing.get_context("fork").Process(target=_report, args=(port, hosts), kwargs=options, daemon=True)
    child.start()
    try:
        yield
        assert child.is_alive(), "the daemon refused or dropped a request"
    finally:
        child.kill()
        child.join()


def _report(
    port: int,
    hosts: int,
    per_connection: int = 1,
    even: bool = False,
    group_size: int | None = None,
    token: str | None = None,
    tls: ssl.SSLContext | None = None,
) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    fleet, moments = Fleet(hosts=hosts, interval=INTERVAL), phases(hosts // per_connection, even)
    authorization = f"Authorization: Bearer {token}\r\n" if token else ""
    head = (
        f"POST {SAMPLES_PATH} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUser-Agent: monitord\r\n{GROUP_HEADER}: web\r\n"
        f"{authorization}Content-Type: application/json\r\nContent-Length: "
    ).encode()
    links: dict[int, socket.socket] = {}
    for tick in itertools.count(int(time.time() // INTERVAL) + 1):
        start = tick * INTERVAL
        samples = fleet.between(start, start + INTERVAL)
        for number, moment in enumerate(moments.tolist()):
            at, reports = start + moment, []
            for row in range(number * per_connection, (number + 1) * per_connection):
                index = samples.host_index[row]
                sample = Sample(at, dict(zip(samples.features, samples.values[row].tolist(), strict=True)), tick)
                group = f"group-{index // group_size}" if group_size else samples.groups[index]
                reports.append(Report(samples.hosts[index], at, [sample], group, None, f"{index:016x}"))
            body = msgspec.json.encode(reports if per_connection > 1 else reports[0])
            if link := links.get(number):
                assert link.recv(4096).startswith(b"HTTP/1.1 204")  # the answer of an interval ago
            time.sleep(max(at - time.time(), 0))
            if not link:
                link = socket.create_connection(("127.0.0.1", port))
                link = links[number] = tls.wrap_socket(link, server_hostname="127.0.0.1") if tls else link
            link.sendall(b"%b%d\r\n\r\n%b" % (head, len(body), body))


def sleep_past_interval(intervals: int = 1) -> None:
    """Until a moment when no report is under way."""
    time.sleep(intervals * INTERVAL - time.time() % INTERVAL + 0.01)
