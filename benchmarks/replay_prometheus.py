"""`monitord replay --prometheus`, beside the real Prometheus that answers it. `_history.py` describes the hosts."""

import os
import subprocess
import tempfile
import time

from benchmarks._history import SCRAPE_INTERVAL, prometheus_with_history
from benchmarks._node_exporter import SERIES
from benchmarks.measure import cpu_seconds, is_quick, row
from monitord.durations import DAY
from tests.support.processes import MONITORD
from tests.support.stack import Stack


def main() -> None:
    hosts, days = (50, 4) if is_quick(__doc__) else (1000, 14)
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        prometheus = prometheus_with_history(stack, hosts, days)
        replay = [*MONITORD, "replay", "--prometheus", prometheus.url]
        # This compiles the kernels, if none are cached.
        subprocess.run([*replay, "--since", "3h", "--interval", "5m"], check=True, capture_output=True)

        before, began = cpu_seconds(prometheus.pid), time.monotonic()
        command = [*replay, "--since", f"{days}d", "--output", "/dev/stdout"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            next(child.stdout), next(child.stdout)  # the header and a row
            first = time.monotonic() - began
            rows = 1 + sum(1 for _ in child.stdout)
            _, status, usage = os.wait4(child.pid, 0)
        elapsed, theirs = time.monotonic() - began, cpu_seconds(prometheus.pid) - before
        assert not status and rows > 0.99 * hosts * days * DAY / SCRAPE_INTERVAL, (status, rows)

        what = f"replay of {hosts:,} hosts × {SERIES} series × {days} days from Prometheus"
        row(f"{what}: elapsed until the first scores", first, "s")
        row(f"{what}: elapsed", elapsed, "s")
        row(f"{what}: CPU", usage.ru_utime + usage.ru_stime, "s", "Prometheus, answering its queries", theirs)
        row(f"{what}: peak memory", usage.ru_maxrss * 1024, "B")


if __name__ == "__main__":
    main()
