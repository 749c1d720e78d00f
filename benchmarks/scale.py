"""The daemon on one core with 100,000 ungrouped hosts, at 10 s and 48 series, and how long each interface then takes.

It starts from a snapshot of the fleet's last 25 minutes, so every host is judged and has peers. Hosts share 1,000
connections, since one machine has too few sockets for them. CPU covers ingest, scoring and a scrape every 15 s.
A probe, which is a new host, then posts a sample every 20 ms while scrapes, snapshots and page loads run.
"""

import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import psutil

from benchmarks._agents import INTERVAL, learn_past, reporting, sleep_past_interval
from benchmarks.measure import cpu_seconds, is_quick, row, run_child
from monitord.durations import MINUTE
from monitord.wire import SAMPLES_PATH
from tests.support.client import report
from tests.support.processes import MONITORD, Daemon
from tests.support.stack import Stack, write_yaml
from tests.support.waiting import eventually

CONNECTIONS = 1000
MEASURED = 30.0  # a whole number of intervals and of scrapes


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


def measure_cost(daemon: Daemon, hosts: int) -> None:
    before, started = cpu_seconds(daemon.pid), time.monotonic()
    for moment in (MEASURED / 2, MEASURED):
        time.sleep(started + moment - time.monotonic())
        fetch(daemon, "/metrics")
    cost = (cpu_seconds(daemon.pid) - before) / hosts / ((time.monotonic() - started) / INTERVAL)
    row(f"CPU per host and interval, {hosts:,} hosts, {hosts // CONNECTIONS} to a connection", cost, "s")


def peak_resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def measure_under_stress(daemon: Daemon, hosts: int) -> None:
    size, pages = f"{hosts:,} hosts", {"/": "status page", "/host?name=web-1": "host's page", "/metrics": "scrape"}
    times: dict[str, list[float]] = {path: [] for path in pages}
    with ThreadPoolExecutor(1) as pool:
        waits = pool.submit(probe, daemon, 4 * INTERVAL)
        row(f"reload, {size}", seconds(lambda: reload(daemon, {"server": {"snapshot_interval": "25s"}})), "s")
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
    row(f"scoring held up by a snapshot, {size}", health(daemon, "snapshot_pause_seconds"), "s")
    row(f"resident memory at its peak, {size}", peak_resident_bytes(daemon.pid), "B")
    row(f"snapshot size, {size}", health(daemon, "snapshot_size_bytes"), "B")
    explain = run_child([*MONITORD, "explain", "web-1", "--server", daemon.url])
    row(f"`monitord explain`, wall time, {size}", explain.wall_seconds, "s")


def main() -> None:
    hosts = 1000 if is_quick(__doc__) else 100_000
    row("`monitord --help`, wall time", min(run_child([*MONITORD, "--help"]).wall_seconds for _ in range(3)), "s")
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        learn_past(past := stack.folder / "past", hosts, 25 * MINUTE)
        started, daemon = time.perf_counter(), stack.server(None, "--state-dir", past)
        row(f"start-up from a snapshot, wall time, {hosts:,} hosts", time.perf_counter() - started, "s")
        for thread in psutil.Process(daemon.pid).threads():
            os.sched_setaffinity(thread.id, [max(os.sched_getaffinity(0))])
        with reporting(daemon.port, hosts, per_connection=hosts // CONNECTIONS, even=True):
            sleep_past_interval(2)
            measure_cost(daemon, hosts)
            measure_under_stress(daemon, hosts)


if __name__ == "__main__":
    main()
