"""The built-in queries and the agent, on this machine under real load."""

import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.sources.prometheus.reading import Table, configured
from tests.support.machine import program
from tests.support.waiting import eventually

SECONDS = 12
# How far the two may be apart whatever their size: they do not read the counters at the same moments.
SLACK = {
    "cpu_busy_ratio": 0.05,
    "cpu_iowait_ratio": 0.05,
    "cpu_steal_ratio": 0.03,
    "load_per_core": 0.1,
    "memory_used_ratio": 0.01,
    "swap_bytes_per_second": 1e5,
    "disk_accesses_per_second": 20,
    "disk_read_bytes_per_second": 1e6,
    "disk_write_bytes_per_second": 1e6,
    "disk_latency_seconds": 0.002,
    "network_receive_bytes_per_second": 1e5,
    "network_transmit_bytes_per_second": 1e5,
    "network_errors_per_second": 1,
    "tcp_retransmits_per_second": 5,
    "context_switches_per_second": 500,
}


def receiver(stack, samples):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            samples.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["samples"])
            self.send_response(204)
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.server_close)
    stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


@pytest.mark.alone
def test_the_queries_agree_with_the_agent(stack):
    """Loopback carries the test's traffic: by default neither counts it, and told to, both do."""
    by_default, on_loopback = [], []
    prometheus = stack.prometheus({"node": [stack.node_exporter("--collector.netdev.device-exclude=^$")]})
    stack.agent(receiver(stack, by_default), "--interval", "1s")
    stack.agent(receiver(stack, on_loopback), "--interval", "1s", config={"agent": {"network_interfaces": ["lo"]}})
    load = "--cpu 1 --cpu-load 40 --hdd 1 --hdd-bytes 4M --hdd-opts dsync --hdd-write-size 4k --timeout 120"
    stack.run(program("stress-ng"), *load.split(), name="load")
    eventually(lambda: by_default and on_loopback and prometheus.query("count_over_time(up[1m]) > 2"))

    start = time.time() // 1 + 2
    with socket.socket(type=socket.SOCK_DGRAM) as channel:
        channel.bind(("127.0.0.1", 0))
        while time.time() < start + SECONDS + 1:
            channel.sendto(bytes(50_000), channel.getsockname())
            time.sleep(0.02)
    compare(by_default, configured(prometheus.url), start)
    table = compare(on_loopback, configured(prometheus.url, network_interfaces="lo"), start)
    assert table.column("127.0.0.1", "cpu_busy_ratio").mean() > 0
    assert table.column("127.0.0.1", "network_receive_bytes_per_second").mean() > 1e5


def compare(samples, config, start):
    table = Table(config, start + 0.5, start + SECONDS + 0.5, 1)
    ours = [sample["features"] for sample in samples if start <= sample["timestamp"] < start + SECONDS]

    for feature, slack in SLACK.items():
        agents = [features[feature] for features in ours if feature in features]
        if agents:  # a container may show no disk
            queried = np.nanmean(table.column("127.0.0.1", feature))
            assert queried == pytest.approx(np.mean(agents), rel=0.25, abs=slack), feature
    return table
