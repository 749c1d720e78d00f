"""The daemon on one core as the fleet grows, at 10 s and 16 features, and how long each interface then takes.

Hosts share 1,000 connections, since one machine has too few sockets for 100,000. CPU covers ingest, scoring and a
scrape every 15 s. A probe then posts a sample every 20 ms while scrapes, snapshots and page loads run. The smaller
fleets, which leave the core mostly idle, run side by side.
"""

import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
import psutil

from benchmarks._agents import INTERVAL, reporting, sleep_past_interval
from benchmarks.measure import cpu_seconds, is_quick, resident_bytes, row, run_child
from monitord.wire import SAMPLES_PATH
from tests.support.client import report
from tests.support.processes import MONITORD, Daemon
from tests.support.stack import Stack, write_yaml
from tests.support.waiting import eventually

CONNECTIONS = 1000
MEASURED = 30.0  # a whole number of intervals and of scrapes


class Case(NamedTuple):
    hosts: int
    group_size: int | None = None  # unset, there are three groups


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def fetch(daemon: Daemon, path: str) -> bytes:
    response = daemon.request(path)
    assert response.status == 200, response.text
    return response.body


def health(daemon: Daemon, name: str) -> float:
    return float(fetch(daemon, "/metrics").rpartition(f"\nmonitord_{name} ".encode())[2].partition(b"\n")[0])


def reload(daemon: Daemon, config: dict[str, object]) -> None:
    count = daemon.log.count("reloaded")
    write_yaml(daemon.config_file, config)
    daemon.signal(signal.SIGHUP)
    eventually(lambda: daemon.log.count("reloaded") > count, every=0.002)


def probe(daemon: Daemon, duration: float) -> list[float]:
    """Each wait counts from when the post was due, so a stall is seen by all the posts that it would have held."""
    waits, started = [], time.perf_counter()
    with socket.create_connection(("127.0.0.1", daemon.port)) as link:
        for due in np.arange(started, started + duration, 0.02):
            body = msgspec.json.encode(report("probe", {"x": 1.0}, group="probe"))
            head = f"POST {SAMPLES_PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
            time.sleep(max(due - time.perf_counter(), 0))
            link.sendall(head.encode() + body)
            assert b" 204 " in link.recv(1000)
            waits.append(time.perf_counter() - due)
    return waits


@contextmanager
def scoring(stack: Stack, cases: Sequence[Case]) -> Iterator[dict[Case, Daemon]]:
    """A daemon for each case, all on one core, once each is scoring its whole fleet."""
    daemons = {case: stack.server() for case in cases}
    with ExitStack() as fleets:
        for case, daemon in daemons.items():
            for thread in psutil.Process(daemon.pid).threads():
                os.sched_setaffinity(thread.id, [max(os.sched_getaffinity(0))])
            options = {"per_connection": case.hosts // CONNECTIONS, "group_size": case.group_size}
            fleets.enter_context(reporting(daemon.port, case.hosts, even=True, **options))
        sleep_past_interval(2)
        for daemon in daemons.values():
            eventually(partial(health, daemon, "last_interval_hosts"), every=1)
        yield daemons


def measure_cost(daemons: dict[Case, Daemon]) -> None:
    before, started = {case: cpu_seconds(daemon.pid) for case, daemon in daemons.items()}, time.monotonic()
    for moment in (MEASURED / 2, MEASURED):
        time.sleep(started + moment - time.monotonic())
        for daemon in daemons.values():
            fetch(daemon, "/metrics")
    intervals = (time.monotonic() - started) / INTERVAL
    for case, daemon in daemons.items():
        cost = (cpu_seconds(daemon.pid) - before[case]) / case.hosts / intervals
        size = f"{case.hosts:,} hosts" + (f" in groups of {case.group_size}" if case.group_size else "")
        row(f"CPU per host and interval, {size}, {case.hosts // CONNECTIONS} to a connection", cost, "s")
        row(f"resident memory, {size}", resident_bytes(daemon.pid), "B")


def measure_under_stress(daemon: Daemon, hosts: int) -> None:
    size, pages = f"{hosts:,} hosts", {"/": "status page", "/host?name=web-1": "host's page", "/metrics": "scrape"}
    times: dict[str, list[float]] = {path: [] for path in pages}
    with ThreadPoolExecutor(1) as pool:
        waits = pool.submit(probe, daemon, 2.5 * INTERVAL)
        row(f"reload, {size}", seconds(lambda: reload(daemon, {"server": {"snapshot_interval": "35s"}})), "s")
        while not waits.done():
            for path, taken in times.items():
                taken.append(seconds(partial(fetch, daemon, path)))
                time.sleep(1)
    for path, name in pages.items():
        row(f"{name}, median wall time, {size}", float(np.median(times[path])), "s")
    row(f"ingest p99 during scoring, scrapes, snapshots and pages, {size}", np.percentile(waits.result(), 99), "s")
    row(f"hosts scored in the last interval, of {size}", health(daemon, "last_interval_hosts") - 1, "")
    row(f"intervals missed, {size}", health(daemon, "missed_intervals_total"), "")
    row(f"snapshot, wall time, {size}", health(daemon, "snapshot_duration_seconds"), "s")
    row(f"snapshot size, {size}", health(daemon, "snapshot_size_bytes"), "B")
    explain = run_child([*MONITORD, "explain", "web-1", "--server", daemon.url])
    row(f"`monitord explain`, wall time, {size}", explain.wall_seconds, "s")


def main() -> None:
    quick = is_quick(__doc__)
    small = [] if quick else [Case(1000), Case(10_000), Case(5000, group_size=5)]
    large = Case(1000 if quick else 100_000)
    row("`monitord --help`, wall time", min(run_child([*MONITORD, "--help"]).wall_seconds for _ in range(3)), "s")
    if small:
        with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack, scoring(stack, small) as daemons:
            measure_cost(daemons)
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        with scoring(stack, [large]) as daemons:
            measure_cost(daemons)
            measure_under_stress(daemons[large], large.hosts)
        daemons[large].stop()
        row(f"start-up from a snapshot, wall time, {large.hosts:,} hosts", seconds(daemons[large].start), "s")


if __name__ == "__main__":
    main()
