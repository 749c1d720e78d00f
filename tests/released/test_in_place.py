"""A release's own daemon and agents, taken from the repository's history, are upgraded while they are busy."""

import shutil
import subprocess

import pytest

from monitord.server.storage import snapshot
from monitord.sources.push.repeats import Streams
from tests.server.fleets import PEERS, Peers, flagged, wait_for_intervals
from tests.support.machine import CHECKOUT, program
from tests.support.waiting import eventually

RELEASES = {"0.1.0": "b48859a4283ee059a3944c9c2247a7dc7b570bef"}
AGENTS = [f"node-{number}" for number in range(3)]


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    """The environment in which `monitord` is that release."""
    archive = tmp_path / "release.tar"
    command = [program("git"), "archive", "--output", archive, RELEASES[request.param], "monitord"]
    if subprocess.run(command, cwd=CHECKOUT, capture_output=True).returncode:
        pytest.skip("this copy lacks the repository's history")
    shutil.unpack_archive(archive, tmp_path / "release")
    return {"PYTHONPATH": str(tmp_path / "release")}


def test_a_busy_daemon_is_upgraded_under_its_agents_and_loses_nothing(stack, released):
    def read(path):
        return daemon.request(f"/api/v1/{path}").json()

    def kept():
        hosts = {host["host"]: (host["group"], host["first_seen"], host["labels"]) for host in read("status")["hosts"]}
        incidents = [
            (one["started"], one["ended"], one["verdict"]) for one in read("incidents?host=web-7")["incidents"]
        ]
        return hosts, incidents, read("host?name=web-2")["host"]["state"]

    daemon = stack.server(env=released, fast=True)
    config = {"interval": "200ms", "agent": {"group": "nodes", "labels": {"rack": "r1"}}}
    agents = [stack.agent(daemon.url, "--host", host, config=config, env=released) for host in AGENTS]
    peers = Peers(stack, daemon)
    peers.wait_until_learnt()
    peers.sick.add("web-7")
    eventually(lambda: flagged(daemon) & set(PEERS) == {"web-7"})
    assert daemon.request("/api/v1/verdict", json={"incident": "web-7", "verdict": "real"}).status == 200
    assert daemon.request("/api/v1/maintenance", json={"host": "web-2", "duration": "1d"}).status == 200
    eventually(lambda: daemon.metrics().by("host", "monitord_host_up").keys() == {*PEERS, *AGENTS})
    wait_for_intervals(daemon)
    before = kept()

    assert daemon.stop() == 0
    assert not (daemon.state_dir / "snapshot").read_bytes().startswith(snapshot.preamble())
    daemon.env["PYTHONPATH"] = str(CHECKOUT)
    daemon.start()
    assert not daemon.metrics().value("monitord_hosts", group="web", state="learning")
    eventually(lambda: all(agent.log.count("delivering") >= 2 for agent in agents))
    wait_for_intervals(daemon, 5)
    assert kept() == before
    assert flagged(daemon) & set(PEERS) == {"web-7"}
    assert not any(daemon.metrics().by("reason", "monitord_refused_samples_total").values())

    assert [process.stop() for process in (*agents, daemon)] == [0] * (len(agents) + 1)
    with (daemon.state_dir / "snapshot").open("rb") as file:
        delivered = snapshot.unpaged(snapshot.read(file)["streams"], Streams)
    for host, agent in zip(AGENTS, agents, strict=True):
        (stream,) = delivered[host]
        assert (stream.runs[0], len(stream.runs), stream.stopped) == (1, 2, True)  # every sample, with no gap
        assert "not delivered" not in agent.log
    assert "Traceback" not in daemon.log
