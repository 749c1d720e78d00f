"""What the daemon writes to disk in a day, with its defaults and 48 series a host, once it has a week of history.

The clock is simulated, and hosts are sampled less often than usual, which changes no file's size. The count is the
kernel's, in whole pages, and covers snapshots, charts and incidents. The temporary folder must be on a disk.
"""

import asyncio
import tempfile
from pathlib import Path

import psutil

from benchmarks._agents import INTERVAL, Servers
from benchmarks.measure import is_quick, row
from monitord.analysis.simulator import MONDAY
from monitord.config.loader import load_config
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from monitord.server.daemon import Daemon
from monitord.server.operations import Operations


class SimulatedDaemon(Daemon):
    time = MONDAY

    def now(self) -> float:
        return self.time

    async def live(self, servers: Servers, duration: float, step: float) -> None:
        for _ in range(round(duration / step)):
            self.time += step
            await self.submit(servers.at(self.time - INTERVAL))
            await self.advance(self.time, alerting=True)


async def measure(folder: Path, hosts: int, past: float, measured: float) -> None:
    daemon = SimulatedDaemon(load_config(None, {"server.listen": "127.0.0.1:0", "server.state_dir": str(folder)}))
    await daemon.start([Operations], lambda: True)
    servers, period = Servers(hosts), daemon.config.server.snapshot_interval
    await daemon.live(servers, past - HOUR, 2.5 * MINUTE)
    counts = []
    for duration in (HOUR, measured):  # the first hour fills the ring of chart files
        for _ in range(round(duration / period)):
            await daemon.live(servers, period, MINUTE)
            assert await daemon.save()
        counts.append(psutil.Process().io_counters().write_bytes)
    daily, size = (counts[1] - counts[0]) * DAY / measured, f"{hosts:,} host" + "s" * (hosts > 1)
    row(f"written to disk per host and day, {size}", daily / hosts / 1e6, "MB")
    row(f"of which snapshots, {size}", daemon.health.saved_bytes * DAY / period / hosts / 1e6, "MB")
    await daemon.stop()


def main() -> None:
    sizes, past, measured = ((5,), 2 * HOUR, HOUR) if is_quick(__doc__) else ((1, 50), WEEK, 6 * HOUR)
    for hosts in sizes:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(measure(Path(folder), hosts, past, measured))


if __name__ == "__main__":
    main()
