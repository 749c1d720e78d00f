"""The daemon's warm start, beside the real Prometheus that answers its queries. `_history.py` describes the hosts."""

import tempfile
import time
from pathlib import Path

from benchmarks._history import prometheus_with_history
from benchmarks._node_exporter import SERIES
from benchmarks.measure import cpu_seconds, is_quick, row
from tests.support.stack import Stack
from tests.support.waiting import eventually


def peak_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def main() -> None:
    hosts, days = (50, 4) if is_quick(__doc__) else (1000, 14)
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        prometheus = prometheus_with_history(stack, hosts, days)
        for span in (2, days):
            before, began = cpu_seconds(prometheus.pid), time.monotonic()
            daemon = stack.server({"prometheus": {"url": prometheus.url, "history": f"{span}d"}})
            eventually(lambda daemon=daemon: "INFO reading" in daemon.log or not daemon.running, timeout=1800)
            ours, theirs = cpu_seconds(daemon.pid), cpu_seconds(prometheus.pid) - before
            what = f"warm start of {hosts:,} hosts × {SERIES} series × {span} days"
            if span == days:
                row(f"{what}: CPU", ours, "s", "Prometheus, answering its queries", theirs)
                row(f"{what}: elapsed", time.monotonic() - began, "s")
            row(f"{what}: peak memory", peak_bytes(daemon.pid), "B")
            assert len(daemon.metrics().series("monitord_host_up")) == hosts, daemon.log
            daemon.kill()


if __name__ == "__main__":
    main()
