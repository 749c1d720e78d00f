"""The peer: Prometheus scraping a fleet and running the usual PromQL anomaly bands on every series."""

import asyncio
import multiprocessing
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import cast

from benchmarks._agents import INTERVAL, Servers
from monitord.durations import HOUR
from tests.support.machine import free_port, program
from tests.support.processes import Prometheus
from tests.support.stack import Stack, write_yaml

# m ± max(2S, m/2), widened to m ± 2s of the hours that ended 23.5 h and 167.5 h ago.
_RECORDS = {
    "band:mean": "avg_over_time(feature[1h])",
    "band:deviation": "stddev_over_time(feature[1h])",
    "band:notable": "band:deviation > band:mean / 2",
    "band:width": "2 * avg_over_time(band:notable[26h]) > band:mean / 2 or band:mean / 2",
} | {
    f"band:{side}": f"{pick} without (from) ("
    + " or ".join(
        f'label_replace({edge}, "from", "{number}", "", "")'
        for number, edge in enumerate(
            [f"band:mean {sign} band:width"]
            + [f"band:mean offset {ago} {sign} 2 * band:deviation offset {ago}" for ago in ("23h30m", "167h30m")]
        )
    )
    + ")"
    for side, pick, sign in (("upper", "max", "+"), ("lower", "min", "-"))
}
_ALERT = {"alert": "OutOfBand", "expr": "feature > band:upper or feature < band:lower", "for": "5m"}


@contextmanager
def running_bands(stack: Stack, hosts: int) -> Iterator[Prometheus]:
    """On the history of `backfilling`. Only the 1 h windows are full, which flatters the peer."""
    fleet, port, storage = Servers(hosts), free_port(), stack.folder / "history"
    rules = [*({"record": name, "expr": query} for name, query in _RECORDS.items()), _ALERT]
    rule_file = write_yaml(stack.folder / "bands.yml", {"groups": [{"name": "bands", "rules": rules}]})
    targets = [
        {"targets": [f"127.0.0.1:{port}"], "labels": {"instance": host, "__metrics_path__": f"/{host}"}}
        for host in fleet.at(0).hosts
    ]
    exporters = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(_export(fleet, port)))
    exporters.start()
    try:
        config = {"scrape_configs": [{"job_name": "fleet", "static_configs": targets}]}
        yield stack.prometheus(rules=[rule_file], every=f"{INTERVAL:g}s", storage=storage, config=config)
    finally:
        exporters.kill()
        exporters.join()


@contextmanager
def backfilling(stack: Stack, hosts: int) -> Iterator[None]:
    """Makes the peer's last hour of history meanwhile, at the lowest priority."""

    def work() -> None:
        os.nice(19)
        _backfill(Servers(hosts), stack)

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    yield
    child.join()
    assert child.exitcode == 0, "the history could not be made"


def _backfill(fleet: Servers, stack: Stack) -> None:
    end, text = time.time() // INTERVAL * INTERVAL, stack.folder / "history.txt"
    with text.open("w") as file:
        for samples in map(fleet.at, range(int(end - HOUR), int(end), int(INTERVAL))):
            template = "".join(
                f'feature{{instance="{samples.hosts[index]}",job="fleet",name="{number}"}} %.6g {moment:.0f}\n'
                for index, moment in zip(samples.host_index, samples.times, strict=True)
                for number in range(len(samples.features))
            )
            file.write(template % tuple(samples.values.ravel().tolist()))
        file.write("# EOF\n")
    command = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", text, stack.folder / "history"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    text.unlink()


async def _export(fleet: Servers, port: int) -> None:
    @lru_cache(maxsize=1)
    def latest(start: float) -> dict[str, list[float]]:
        samples = fleet.at(start)
        return dict(zip((samples.hosts[index] for index in samples.host_index), samples.values.tolist(), strict=True))

    class Exporter(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            self.transport = cast(asyncio.Transport, transport)

        def data_received(self, data: bytes) -> None:
            values = latest(time.time() // INTERVAL * INTERVAL)[data.split()[1][1:].decode()]
            body = "".join(f'feature{{name="{number}"}} {value:.6g}\n' for number, value in enumerate(values))
            head = f"HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {len(body)}\r\n\r\n"
            self.transport.write((head + body).encode())

    await (await asyncio.get_running_loop().create_server(Exporter, "127.0.0.1", port)).serve_forever()
