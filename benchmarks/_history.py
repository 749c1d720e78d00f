"""A real Prometheus with days of made-up history.

promtool makes the history, which is kept in the temporary folder: for 1,000 hosts and 14 days, the first run takes some
20 minutes longer. The hosts have one core each and were scraped every 5 minutes. That is the least work that Prometheus
could have for these answers; monitord's is the same as for any fleet of this size.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks._node_exporter import host_series
from tests.sources.prometheus.history import DAY, create_blocks, lines
from tests.support.processes import Prometheus
from tests.support.stack import Stack

SCRAPE_INTERVAL = 300.0
BLOCK = 18 * 3600  # one of the lengths that promtool makes
GROUPS = 10


def prometheus_with_history(stack: Stack, hosts: int, days: int) -> Prometheus:
    # Compaction would count as Prometheus's work.
    fixed = (f"--storage.tsdb.{limit}-block-duration=18h" for limit in ("min", "max"))
    return stack.prometheus(None, *fixed, storage=_build(hosts, days, stack.folder / "blocks"))


def _build(hosts: int, days: int, storage: Path) -> Path:
    """Fills `storage` with links to cached blocks, making those that are missing."""
    cache, now = Path(tempfile.gettempdir()) / f"monitord-history-{hosts}", time.time()
    wanted = range(int((now - days * DAY) // BLOCK), int((now + 3600) // BLOCK) + 1)
    for old in cache.glob("*"):
        if not (old.name.isdecimal() and int(old.name) in wanted):
            shutil.rmtree(old)
    for index in wanted:
        if not (folder := cache / str(index)).exists():
            print(f"making block {index - wanted.start + 1} of {len(wanted)}", file=sys.stderr)
            times = np.arange(index * BLOCK, (index + 1) * BLOCK, SCRAPE_INTERVAL)
            labels = (f'group="group-{n % GROUPS}",instance="host-{n}:9100",job="node"' for n in range(hosts))
            texts = (lines(host_series(one, times), times) for one in labels)
            create_blocks(cache / "unfinished", texts, f"{BLOCK}s").rename(folder)
        shutil.copytree(folder, storage, copy_function=lambda old, new: Path(new).hardlink_to(old), dirs_exist_ok=True)
    return storage
