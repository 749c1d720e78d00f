"""The whole daemon with its defaults, beside Prometheus with PromQL bands, on the same fleet.

Each host has its own connection and reports 48 series every 10 s; /metrics is scraped every 15 s. Both start with the
fleet's last hour, so every host is judged. Each case runs by itself, between two snapshots.
"""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks._agents import INTERVAL, SERIES, learn_past, reporting, sleep_past_interval
from benchmarks._bands import backfilling, running_bands
from benchmarks.measure import cpu_seconds, is_quick, resident_bytes, row
from monitord.durations import HOUR
from tests.support.credentials import make_certificate, make_key, make_token
from tests.support.processes import Daemon
from tests.support.stack import Stack
from tests.support.waiting import eventually

PEER = "Prometheus with PromQL bands"
SCRAPE_EVERY, SCRAPES = 15, 2
CASES = {  # whether the senders are evenly spread in time, and whether they use TLS and tokens
    "plain HTTP, evenly spread": (True, False),
    "TLS and tokens, evenly spread": (True, True),
    "TLS and tokens, timed as monitord's agents are": (False, True),
}


def is_scoring(daemon: Daemon, hosts: int) -> bool:
    metrics = daemon.metrics()
    judged = sum(metrics.value("monitord_hosts", state=state) or 0 for state in ("normal", "anomalous"))
    return min(judged, metrics.value("monitord_last_interval_hosts")) >= 0.98 * hosts


def measure_daemon(stack: Stack, past: Path, hosts: int, even: bool, secure: bool) -> tuple[float, int]:
    folder, config, credentials = Path(tempfile.mkdtemp(dir=stack.folder)), {}, {}
    if secure:
        key, (certificate, trust) = make_key(folder / "auth.key"), make_certificate(folder)
        config = {"server": {"auth": {"key_files": [key]}, "tls": certificate}}
        credentials = {"token": make_token(key, "write", "read"), "tls": trust}
    daemon = stack.server(config, "--state-dir", shutil.copytree(past, folder / "state"), **credentials)
    with reporting(daemon.port, hosts, even=even, **credentials):
        sleep_past_interval(2)
        eventually(lambda: is_scoring(daemon, hosts), every=1)  # all are connected
        before, started = cpu_seconds(daemon.pid), time.monotonic()
        for scrape in range(1, SCRAPES + 1):
            time.sleep(started + scrape * SCRAPE_EVERY - time.monotonic())
            daemon.request("/metrics")
        reports = hosts * (time.monotonic() - started) / INTERVAL
        cost = (cpu_seconds(daemon.pid) - before) / reports, resident_bytes(daemon.pid)
        assert is_scoring(daemon, hosts)
    daemon.stop()
    return cost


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
        assert prometheus.query("count(band:upper)")[0]["value"][1] == str(SERIES * hosts)
        return (later_cpu - cpu) / evaluations / hosts, resident


def main() -> None:
    hosts, evaluations = (100, 1) if is_quick(__doc__) else (2000, 2)
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        with backfilling(stack, hosts):
            learn_past(past := stack.folder / "past", hosts, HOUR)
        ours = {name: measure_daemon(stack, past, hosts, *case) for name, case in CASES.items()}
        peer_cpu, peer_memory = measure_peer(stack, hosts, evaluations)
    for name, (cpu, memory) in ours.items():
        row(f"CPU per host and interval, {hosts:,} hosts, {name}", cpu, "s", PEER, peer_cpu)
        if "evenly" in name:
            row(f"resident memory per host, {hosts:,} hosts, {name}", memory / hosts, "B", PEER, peer_memory / hosts)


if __name__ == "__main__":
    main()
