"""What the daemon's live queries add to the CPU of a real Prometheus, which scrapes hosts of 8 cores every 15 s.

The hosts expose only the series that monitord reads, a tenth or so of node_exporter's. That makes scraping cheap, but
not the queries.
"""

import tempfile
import time
from functools import lru_cache

import numpy as np

from benchmarks._node_exporter import SERIES, host_series
from benchmarks.measure import cpu_seconds, is_quick, row
from tests.support.loopback import LoopbackServer, QuietHandler
from tests.support.stack import Stack
from tests.support.waiting import eventually

SCRAPE_INTERVAL, CORES = 15, 8


@lru_cache(maxsize=1)
def exposition(second: int) -> bytes:
    series = host_series('job="node"', np.array([second, second + 1.0]), CORES)
    return "".join(f"{name} {values[0]}\n" for name, values in series.items()).encode()


class Exporter(QuietHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(exposition(int(time.time())))


class Exporters(LoopbackServer):
    """All targets have this one address."""

    request_queue_size = 1000


def shares_of_a_core(seconds: float, *pids: int) -> np.ndarray:
    """In percent."""
    before = np.array([cpu_seconds(pid) for pid in pids])
    time.sleep(seconds)
    return 100 * ([cpu_seconds(pid) for pid in pids] - before) / seconds


def main() -> None:
    # A full run covers the two minutes after which even the slowest query is repeated.
    hosts, seconds = (50, SCRAPE_INTERVAL) if is_quick(__doc__) else (1000, 120)
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        address = f"127.0.0.1:{Exporters(stack, Exporter).server_port}"
        targets = [{"targets": [address], "labels": {"instance": f"host-{n}:9100"}} for n in range(hosts)]
        job = {"job_name": "node", "honor_labels": True, "static_configs": targets}
        prometheus = stack.prometheus(every=f"{SCRAPE_INTERVAL}s", config={"scrape_configs": [job]})
        eventually(lambda: len(prometheus.query("node_load1")) == hosts, timeout=120)
        (scraping,) = shares_of_a_core(min(seconds, 2 * SCRAPE_INTERVAL), prometheus.pid)

        daemon = stack.server({"prometheus": {"url": prometheus.url, "history": "0s"}})
        eventually(lambda: len(daemon.metrics().series("monitord_host_up")) == hosts, timeout=120)
        time.sleep(2 * SCRAPE_INTERVAL)  # until it has seen each host scraped twice
        both, own = shares_of_a_core(seconds, prometheus.pid, daemon.pid)

        what, unit = f"live queries for {hosts:,} hosts × {SERIES} series", "% of a core"
        row(f"{what}: Prometheus's CPU on top of its scraping", both - scraping, unit)
        row(f"{what}: Prometheus's CPU for that scraping", scraping, unit)
        row(f"{what}: the daemon's CPU", own, unit)


if __name__ == "__main__":
    main()
