"""The agent, with TLS, a token and all its collectors, beside node_exporter with its default ones.

Both run at once, one sample or scrape a second: a tight loop would keep caches warm and flatter them.
The machine is given 500 idle processes, which the agent scans for suspects; node_exporter reads none of them.
The agent also asks a stand-in for systemd about 40 services, which node_exporter does not do by default.
node_exporter is scraped the cheapest way: kept alive and uncompressed.
"""

import http.client
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds, is_quick, resident_bytes, row
from tests.agent.manager import Manager
from tests.agent.receiver import Receiver, self_signed
from tests.support.stack import Stack, write_yaml
from tests.support.waiting import eventually

PROCESSES, SERVICES = 500, 40
AGENT = """
import pathlib, sys
from monitord.agent.collectors import systemd
from monitord.cli import main
systemd._RUNS = pathlib.Path(sys.argv[1])
main(["agent", "--config", sys.argv[2]])
"""
PEER = "node_exporter, default collectors"


def main() -> None:
    seconds = 3 if is_quick(__doc__) else 120  # two rounds of the agent's schedule of scans
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        stack.run("sh", "-c", f"for n in $(seq {PROCESSES}); do sleep 600 & done; wait")
        token = Path(folder, "token")
        token.write_text("x" * 100)
        tls, certificate = self_signed(Path(folder))
        server = stack.enter_context(Receiver(tls=tls))
        (runs := Path(folder, "units")).mkdir()
        systemd = Manager(stack, runs)
        for number in range(SERVICES):
            systemd.start(f"service-{number}.service", restarts=0)
        settings = {"servers": [server.url], "token_file": token, "ca_file": certificate}
        config = write_yaml(Path(folder, "agent.yaml"), {"interval": "1s", "agent": settings})
        agent = stack.run(sys.executable, "-c", AGENT, runs, config, env={"DBUS_SYSTEM_BUS_ADDRESS": systemd.address})
        exporter = stack.node_exporter()
        connection = http.client.HTTPConnection(exporter.address)
        eventually(lambda: server.posts)

        scrape(connection, min(seconds, 30))  # an agent scans more often at its start
        ours, theirs, samples = cpu_seconds(agent.pid), cpu_seconds(exporter.pid), len(server.samples)
        scrape(connection, seconds)
        ours = (cpu_seconds(agent.pid) - ours) / (len(server.samples) - samples)
        theirs = (cpu_seconds(exporter.pid) - theirs) / seconds

        assert "systemd_failed_units" in server.samples[-1]["features"], agent.log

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
