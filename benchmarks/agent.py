"""The agent's CPU time per sample and its memory, beside node_exporter's per scrape.

All run at once, one sample or scrape a second: a tight loop would keep caches warm and flatter them all.
The machine is given 500 idle processes, since the agent scans them for suspects.
node_exporter is scraped the cheapest way: kept alive, uncompressed and, with six collectors, without its own metrics.
"""

import http.client
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds, is_quick, resident_bytes, row
from tests.agent.receiver import Receiver, self_signed
from tests.support.stack import Stack
from tests.support.waiting import eventually

SIX_COLLECTORS = ("cpu", "loadavg", "meminfo", "diskstats", "netdev", "netstat")


def main() -> None:
    seconds = 3 if is_quick(__doc__) else 60
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        stack.run("sh", "-c", "for n in $(seq 500); do sleep 600 & done; wait")
        token = Path(folder, "token")
        token.write_text("x" * 100)
        tls, certificate = self_signed(Path(folder))
        plain, secure = stack.enter_context(Receiver()), stack.enter_context(Receiver(tls=tls))
        config = {"interval": "1s", "agent": {"token_file": token, "ca_file": certificate}}
        agents = {server: stack.agent(server.url, config=config) for server in (plain, secure)}
        default = stack.node_exporter()
        six = stack.node_exporter(
            "--web.disable-exporter-metrics",
            "--collector.disable-defaults",
            *(f"--collector.{name}" for name in SIX_COLLECTORS),
        )
        scrapers = [http.client.HTTPConnection(exporter.address) for exporter in (default, six)]
        eventually(lambda: plain.posts and secure.posts)

        scrape(scrapers, max(seconds // 2, 3))  # an agent scans more often at its start
        before = {process: cpu_seconds(process.pid) for process in stack.processes}
        started = {server: len(server.posts) for server in agents}
        scrape(scrapers, seconds)
        spent = {process: cpu_seconds(process.pid) - before[process] for process in stack.processes}
        cost = {server: spent[agent] / (len(server.posts) - started[server]) for server, agent in agents.items()}

        row("agent, CPU per sample", cost[plain], "s", "node_exporter, default collectors", spent[default] / seconds)
        for server, what in ((plain, "agent"), (secure, "agent with TLS")):
            peer = "node_exporter, six collectors"
            row(f"{what}, CPU per sample", cost[server], "s", peer, spent[six] / seconds)
            row(f"{what}, resident", resident_bytes(agents[server].pid), "B", peer, resident_bytes(six.pid))


def scrape(connections: list[http.client.HTTPConnection], seconds: int) -> None:
    for _ in range(seconds):
        for connection in connections:
            connection.request("GET", "/metrics")
            connection.getresponse().read()
            time.sleep(1 / len(connections))


if __name__ == "__main__":
    main()
