"""The CPU time of the pages, the API and /metrics on a large fleet with 48 series a host, and of keeping the charts."""

import asyncio
import tempfile
import time
from pathlib import Path

from aiohttp import ClientSession

from benchmarks._agents import INTERVAL, Servers, start_daemon
from benchmarks.measure import is_quick, row
from monitord.detect.engine import Engine
from monitord.detect.views import Results
from monitord.durations import MINUTE
from monitord.server.operations import Operations

INTERVALS = 6
PATHS = {
    "scrape": "/metrics",
    "status page": "/",
    "search": "/hosts?search=db-77",
    "host page": "/host?name=db-7",
    "incidents page": "/incidents",
    "status API": "/api/v1/status",
    "explain API": "/api/v1/host?name=db-7",
}


class TimedOperations(Operations):
    spent = 0.0

    def on_results(self, engine: Engine, results: Results) -> None:
        started = time.thread_time()
        super().on_results(engine, results)
        TimedOperations.spent += time.thread_time() - started

    def on_interval(self, engine: Engine, now: float) -> None:
        started = time.thread_time()
        super().on_interval(engine, now)
        TimedOperations.spent += time.thread_time() - started


async def measure(hosts: int, folder: Path) -> None:
    daemon, servers = await start_daemon(folder, hosts, 25 * MINUTE, TimedOperations), Servers(hosts)
    spent: dict[str, list[float]] = {name: [] for name in PATHS}
    TimedOperations.spent, start = 0.0, daemon.scorer.engine.closed_until or 0.0
    async with ClientSession(daemon.local_url, raise_for_status=True) as session:
        for step in range(INTERVALS):  # each request follows an interval, so that no cache answers it
            await daemon.submit(servers.at(start + step * INTERVAL), live=False)
            await daemon.advance(start + (step + 1) * INTERVAL, alerting=True)
            for name, path in PATHS.items():
                started = time.process_time()
                await (await session.get(path)).read()
                spent[name].append(time.process_time() - started)
    row(f"charts and incidents per host and interval, {hosts:,} hosts", TimedOperations.spent / INTERVALS / hosts, "s")
    for name, times in spent.items():
        row(f"{name}, median, {hosts:,} hosts", sorted(times)[INTERVALS // 2], "s")
    await daemon.listener.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as state:
        asyncio.run(measure(1000 if is_quick(__doc__) else 100_000, Path(state)))
