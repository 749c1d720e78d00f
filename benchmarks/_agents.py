"""A simulated fleet that reports as agents do, from a process of its own."""

import asyncio
import itertools
import multiprocessing
import resource
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitord.analysis.simulator import Fleet
from monitord.config.loader import load_config
from monitord.samples import Samples
from monitord.server.daemon import Daemon
from monitord.server.operations import Operations
from monitord.wire import GROUP_HEADER, SAMPLES_PATH, Report, Sample

INTERVAL = 10.0
SERIES = 48
_PAST_STEP = 150.0  # the longest for which a sample counts
_BURST_SPREAD = 0.02  # seconds by which hosts' clocks and sampling differ


class Servers:
    """Ungrouped hosts of three roles, each with 48 built-in series: four disks, a filesystem, a bond and an array."""

    def __init__(self, hosts: int) -> None:
        self._fleet = Fleet(hosts, INTERVAL, roles=("web", "db", "storage"), mixed=True, system=True)

    def at(self, start: float) -> Samples:
        """A row for each host, in order."""
        samples = self._fleet.between(start, start + INTERVAL)
        kept = [index for index, name in enumerate(samples.features) if not name.startswith("gpu")]
        features = [*(samples.features[index] for index in kept), "cpu_cores"]
        assert len(features) == SERIES
        values = np.column_stack([samples.values[:, kept], np.full(len(samples.times), 16.0)])
        return replace(samples, features=features, values=values)


async def start_daemon(folder: Path, hosts: int, past: float, operations: type[Operations] = Operations) -> Daemon:
    """In this process, having learnt the fleet's last `past` seconds, so that the default model judges every host."""
    daemon = Daemon(load_config(None, {"server.listen": "127.0.0.1:0", "server.state_dir": str(folder)}))
    await daemon.start([operations], lambda: True)
    servers, end = Servers(hosts), time.time() // INTERVAL * INTERVAL
    for start in np.arange(end - past, end, _PAST_STEP).tolist():
        await daemon.submit(servers.at(start), live=False)
        await daemon.advance(start + INTERVAL)
    return daemon


def learn_past(folder: Path, hosts: int, past: float) -> None:
    """Leaves the state of `start_daemon` in `folder`."""

    async def learn() -> None:
        assert await (await start_daemon(folder, hosts, past)).stop()

    child = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(learn()))
    child.start()
    child.join()
    assert child.exitcode == 0, "the past could not be learnt"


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
    token: str | None = None,
    tls: ssl.SSLContext | None = None,
) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    servers, moments = Servers(hosts), phases(hosts // per_connection, even)
    authorization = f"Authorization: Bearer {token}\r\n" if token else ""
    head = (
        f"POST {SAMPLES_PATH} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAccept-Encoding: identity\r\n"
        f"User-Agent: monitord\r\n{GROUP_HEADER}: default\r\n{authorization}"
        "Content-Type: application/json\r\nContent-Length: "
    ).encode()
    links: dict[int, socket.socket] = {}
    for tick in itertools.count(int(time.time() // INTERVAL) + 1):
        start = tick * INTERVAL
        samples = servers.at(start)
        for number, moment in enumerate(moments.tolist()):
            at, reports = start + moment, []
            for row in range(number * per_connection, (number + 1) * per_connection):
                sample = Sample(at, dict(zip(samples.features, samples.values[row].tolist(), strict=True)), tick)
                reports.append(Report(samples.hosts[row], at, [sample], agent_id=f"{row:016x}"))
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
