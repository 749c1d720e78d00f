"""The daemon's warm start beside the real Prometheus that answers its queries.

The history is made by promtool and kept in the temporary folder: the first full run takes some minutes longer.
Its hosts have one core, disk and network card each, and were scraped every 5 minutes. That is the least work that
Prometheus could have for these answers; monitord's is the same as for any fleet of this size.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import cpu_seconds, is_quick, row
from tests.sources.prometheus.history import DAY, create_blocks, lines, node_series
from tests.support.stack import Stack
from tests.support.waiting import eventually

SCRAPE_INTERVAL = 300.0
BLOCK = 18 * 3600  # one of the lengths that promtool makes
GROUPS = 10


def build_history(hosts: int, days: int, storage: Path) -> Path:
    """Fills `storage` with links to cached blocks, making those that are missing."""
    cache, now = Path(tempfile.gettempdir()) / f"monitord-warm-start-{hosts}", time.time()
    wanted = range(int((now - days * DAY) // BLOCK), int((now + 3600) // BLOCK) + 1)
    for old in cache.glob("*"):
        if not (old.name.isdecimal() and int(old.name) in wanted):
            shutil.rmtree(old)
    for index in wanted:
        if not (folder := cache / str(index)).exists():
            print(f"making block {index - wanted.start + 1} of {len(wanted)}", file=sys.stderr)
            times = np.arange(index * BLOCK, (index + 1) * BLOCK, SCRAPE_INTERVAL)
            labels = (f'group="group-{n % GROUPS}",instance="host-{n}:9100",job="node"' for n in range(hosts))
            texts = (lines(node_series(one, times), times) for one in labels)
            create_blocks(cache / "unfinished", texts, f"{BLOCK}s").rename(folder)
        shutil.copytree(folder, storage, copy_function=lambda old, new: Path(new).hardlink_to(old), dirs_exist_ok=True)
    return storage


def peak_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def main() -> None:
    hosts, days = (50, 4) if is_quick(__doc__) else (1000, 14)
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        storage = build_history(hosts, days, Path(folder) / "blocks")
        # Compaction would count as Prometheus's work.
        fixed = (f"--storage.tsdb.{limit}-block-duration=18h" for limit in ("min", "max"))
        prometheus = stack.prometheus(None, *fixed, storage=storage)
        for span in (2, days):
            before, began = cpu_seconds(prometheus.pid), time.monotonic()
            daemon = stack.server({"prometheus": {"url": prometheus.url, "history": f"{span}d"}})
            eventually(lambda daemon=daemon: "INFO reading" in daemon.log or not daemon.running, timeout=1800)
            ours, theirs = cpu_seconds(daemon.pid), cpu_seconds(prometheus.pid) - before
            what = f"warm start of {hosts:,} hosts × {span} days"
            if span == days:
                row(f"{what}: CPU", ours, "s", "Prometheus, answering its queries", theirs)
                row(f"{what}: elapsed", time.monotonic() - began, "s")
            row(f"{what}: peak memory", peak_bytes(daemon.pid), "B")
            assert len(daemon.metrics().series("monitord_host_up")) == hosts, daemon.log
            daemon.kill()


if __name__ == "__main__":
    main()
