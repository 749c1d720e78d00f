"""The whole daemon with its defaults, beside Prometheus with PromQL bands, on the same fleet.

Each host has its own connection and reports 16 features every 10 s; /metrics is scraped every 15 s. The daemon is
measured first, while the peer's history is being made, and the peer after it, since it can keep a core busy.
"""

import tempfile
import time
from contextlib import ExitStack
from functools import partial

from benchmarks._agents import INTERVAL, reporting, sleep_past_interval
from benchmarks._bands import backfilling, running_bands
from benchmarks.measure import cpu_seconds, is_quick, resident_bytes, row
from tests.support.credentials import make_certificate, make_key, make_token
from tests.support.processes import Daemon
from tests.support.stack import Stack
from tests.support.waiting import eventually

PEER = "Prometheus with PromQL bands"
SCRAPE_EVERY = 15


def is_scoring(daemon: Daemon, hosts: int) -> bool:
    return daemon.metrics().value("monitord_last_interval_hosts") >= 0.98 * hosts


def measure_daemons(stack: Stack, hosts: int, scrapes: int) -> dict[str, tuple[float, int]]:
    key = make_key(stack.folder / "auth.key")
    token, (certificate, trust) = make_token(key, "write", "read"), make_certificate(stack.folder)
    secure = {"server": {"auth": {"key_files": [key]}, "tls": certificate}}
    cases = {
        "plain HTTP": (stack.server(), {}),
        "plain HTTP, senders evenly spread in time": (stack.server(), {"even": True}),
        "TLS and tokens": (stack.server(secure, token=token, tls=trust), {"token": token, "tls": trust}),
    }
    results = {}
    with ExitStack() as fleets:
        for daemon, options in cases.values():
            fleets.enter_context(reporting(daemon.port, hosts, **options))
        for daemon, _ in cases.values():  # until all are connected, and the models are set up
            eventually(partial(is_scoring, daemon, hosts), timeout=120, every=1)
        sleep_past_interval()
        before, started = {name: cpu_seconds(daemon.pid) for name, (daemon, _) in cases.items()}, time.monotonic()
        for scrape in range(1, scrapes + 1):
            time.sleep(started + scrape * SCRAPE_EVERY - time.monotonic())
            for daemon, _ in cases.values():
                daemon.request("/metrics")
        reports = hosts * (time.monotonic() - started) / INTERVAL
        for name, (daemon, _) in cases.items():
            results[name] = (cpu_seconds(daemon.pid) - before[name]) / reports, resident_bytes(daemon.pid)
    for daemon, _ in cases.values():
        assert is_scoring(daemon, hosts)
        daemon.stop()
    return results


def measure_peer(stack: Stack, hosts: int, evaluations: int) -> tuple[float, int]:
    with running_bands(stack, hosts) as prometheus:

        def evaluated() -> float:
            return prometheus.metrics().value("prometheus_rule_group_duration_seconds_count") or 0

        def cpu_after(count: float) -> float:
            eventually(lambda: evaluated() >= count, timeout=600, every=0.5)
            return cpu_seconds(prometheus.pid)

        cpu, later_cpu = cpu_after(2), cpu_after(2 + evaluations)
        resident = resident_bytes(prometheus.pid)
        assert prometheus.query("sum(up)")[0]["value"][1] == str(hosts)
        assert prometheus.query("count(band:upper)")[0]["value"][1] == str(16 * hosts)
        return (later_cpu - cpu) / evaluations / hosts, resident


def main() -> None:
    hosts, scrapes, evaluations = (100, 2, 1) if is_quick(__doc__) else (2000, 4, 3)
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        with backfilling(stack, hosts):
            ours = measure_daemons(stack, hosts, scrapes)
        peer_cpu, peer_memory = measure_peer(stack, hosts, evaluations)
    for name, (cpu, memory) in ours.items():
        row(f"CPU per host and interval, {hosts:,} hosts, {name}", cpu, "s", PEER, peer_cpu)
        if "evenly" not in name:
            row(f"resident memory per host, {hosts:,} hosts, {name}", memory / hosts, "B", PEER, peer_memory / hosts)


if __name__ == "__main__":
    main()
