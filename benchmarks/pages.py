"""The CPU time of the pages and the API on a large fleet, and of keeping the charts' history."""

import asyncio
import tempfile
import time

from aiohttp import ClientSession

from benchmarks.measure import is_quick, row
from monitord.analysis.simulator import Fleet
from monitord.config.loader import load_config
from monitord.server.daemon import Daemon
from monitord.server.operations import Operations

INTERVALS = 12
PATHS = {
    "status page": "/",
    "search": "/hosts?search=db-77",
    "host page": "/host?name=db-7",
    "status API": "/api/v1/status",
    "explain API": "/api/v1/host?name=db-7",
}


class TimedOperations(Operations):
    spent = 0.0

    def on_results(self, engine, results):
        started = time.thread_time()
        super().on_results(engine, results)
        TimedOperations.spent += time.thread_time() - started


async def measure(hosts, folder):
    daemon = Daemon(load_config(None, {"server.listen": "127.0.0.1:0", "server.state_dir": folder}))
    await daemon.start([TimedOperations], lambda: True)
    fleet, start = Fleet(hosts), time.time() // 60 * 60 - 10 * INTERVALS
    for step in range(INTERVALS + 1):
        await daemon.submit(fleet.between(start + 10 * step, start + 10 * step + 10), live=False)
        await daemon.advance(start + 10 * step + 10, alerting=True)
        if not step:  # allocates, and samples the band as only one interval in 180 does
            first, TimedOperations.spent = TimedOperations.spent, 0.0
    each = TimedOperations.spent / INTERVALS + first / 180
    row(f"chart history per host and interval, {hosts:,} hosts", each / hosts, "s")
    async with ClientSession(daemon.local_url, raise_for_status=True) as session:
        for name, path in PATHS.items():
            spent = []
            for _ in range(4):
                started = time.process_time()
                await (await session.get(path)).read()
                spent.append(time.process_time() - started)
            row(f"{name}, {hosts:,} hosts", min(spent), "s")
    await daemon.listener.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as state:
        asyncio.run(measure(1000 if is_quick(__doc__) else 100_000, state))
