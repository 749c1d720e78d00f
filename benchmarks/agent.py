"""The agent, with TLS, a token and all its collectors, beside node_exporter with its default ones.

Both run at once, one sample or scrape a second: a tight loop would keep caches warm and flatter them.
The machine is given 500 idle processes, which the agent scans for suspects; node_exporter reads none of them.
node_exporter is scraped the cheapest way: kept alive and uncompressed.
"""

import http.client
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds, is_quick, resident_bytes, row
from tests.agent.receiver import Receiver, self_signed
from tests.support.stack import Stack
from tests.support.waiting import eventually

PROCESSES = 500
PEER = "node_exporter, default collectors"


def main() -> None:
    seconds = 3 if is_quick(__doc__) else 120  # two rounds of the agent's schedule of scans
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        stack.run("sh", "-c", f"for n in $(seq {PROCESSES}); do sleep 600 & done; wait")
        token = Path(folder, "token")
        token.write_text("x" * 100)
        tls, certificate = self_signed(Path(folder))
        server = stack.enter_context(Receiver(tls=tls))
        config = {"interval": "1s", "agent": {"token_file": token, "ca_file": certificate}}
        agent, exporter = stack.agent(server.url, config=config), stack.node_exporter()
        connection = http.client.HTTPConnection(exporter.address)
        eventually(lambda: server.posts)

        scrape(connection, min(seconds, 30))  # an agent scans more often at its start
        ours, theirs, samples = cpu_seconds(agent.pid), cpu_seconds(exporter.pid), len(server.samples)
        scrape(connection, seconds)
        ours = (cpu_seconds(agent.pid) - ours) / (len(server.samples) - samples)
        theirs = (cpu_seconds(exporter.pid) - theirs) / seconds

        what = f"agent with TLS among {PROCESSES} processes"
        row(f"{what}, CPU per sample", ours, "s", PEER, theirs)
        row(f"{what}, resident", resident_bytes(agent.pid), "B", PEER, resident_bytes(exporter.pid))


def scrape(connection: http.client.HTTPConnection, seconds: int) -> None:
    for _ in range(seconds):
        connection.request("GET", "/metrics")
        connection.getresponse().read()
        time.sleep(1)


if __name__ == "__main__":
    main()
