"""Real processes, a real agent and a real daemon.

Whatever else runs on the machine must not decide the outcome. So the agent's /proc has only the test's processes, and
the host's totals are the test's word, set by a proxy.
"""

import json
import sys
import time
from pathlib import Path

import pytest

from tests.agent.receiver import Receiver
from tests.support.processes import run_monitord
from tests.support.site import REAL_TIME
from tests.support.waiting import eventually

SECRET = "--password=hunter2"
SIZES = {"cpu_cores": 2, "memory_total_bytes": 1e9}


class Machine:
    def __init__(self, stack, folder, feature, level):
        self.stack, self.feature, self.level, self.proc = stack, feature, level, folder / "proc"
        self.proc.mkdir()
        for name in ("stat", "vmstat", "meminfo"):
            (self.proc / name).symlink_to(f"/proc/{name}")
        self.daemon = stack.server(REAL_TIME | {"features": {feature: {"min_deviation": level / 100}}})
        self.proxy = stack.enter_context(Receiver(self._pass_on))
        self.agent_config = {"interval": "200ms", "agent": {"proc_root": self.proc, "sys_root": folder}}

    def start(self, name, kind, amount):
        load = self.stack.run(sys.executable, Path(__file__).with_name("loads.py"), name, kind, amount, SECRET)
        eventually(lambda: Path(f"/proc/{load.pid}/comm").read_text().strip() == name)
        (self.proc / str(load.pid)).symlink_to(f"/proc/{load.pid}")
        return load

    def watch(self):
        self.stack.agent(self.proxy.url, "--host", "web-1", config=self.agent_config)
        eventually(lambda: self.detail().get("host", {}).get("state") == "normal")

    def detail(self):
        return self.daemon.request("/api/v1/host?name=web-1").json()

    def alert_text(self):
        lines = self.daemon.request("/metrics").text.splitlines()
        return "".join(line for line in lines if line.startswith("monitord_host_alert_info"))

    def _pass_on(self, report, headers):
        report = json.loads(json.dumps(report))
        for sample in report["samples"]:
            wobble = 1 + 0.01 * (-1) ** sample["seq"]
            sample["features"] = SIZES | {self.feature: self.level * wobble}
        answer = self.daemon.post(report)
        return answer.status, {name: value for name, value in answer.headers.items() if "monitord" in name.lower()}, b""


@pytest.mark.parametrize(
    ("feature", "steady", "culprit", "levels", "verb"),
    [
        ("cpu_busy_ratio", ("spin", 0.5), ("spin", 0.35), (0.25, 0.43), "uses"),
        ("memory_used_ratio", ("hold", 300), ("leak", 40), (0.3, 0.5), "holds"),
        ("disk_write_bytes_per_second", ("write", 4), ("write", 2), (4e6, 6e6), "writes"),
    ],
)
def test_the_newcomer_comes_first_beside_a_larger_steady_process(
    stack, tmp_path, feature, steady, culprit, levels, verb
):
    machine = Machine(stack, tmp_path, feature, levels[0])
    machine.start("postgres", *steady)
    machine.watch()
    time.sleep(2)
    assert not any("activity" in post.report for post in machine.proxy.posts)
    name = 'x) <b>"\\ \x1b[1m'
    load, shown = machine.start(name, *culprit), 'x) <b>"\\ \\x1b[1m'
    machine.level = levels[1]

    eventually(lambda: [suspect["name"] for suspect in machine.detail()["suspects"]][:1] == [shown])
    eventually(lambda: "Suspect: x) <b>" in machine.alert_text())
    assert f"Suspect: {shown} {verb} " in run_monitord("explain", "web-1", "--server", machine.daemon.url).stdout
    assert "x) &lt;b&gt;" in machine.daemon.request("/host?name=web-1").text

    load.kill()
    machine.level = levels[0]
    eventually(lambda: machine.detail()["host"]["state"] == "normal" and not machine.detail()["suspects"])
    incident = machine.daemon.request("/api/v1/incidents").json()["incidents"][0]
    assert incident["suspects"][0]["name"] == shown
    assert "x) &lt;b&gt;" in machine.daemon.request(f"/incident?id={incident['id']}").text
    assert "hunter2" not in str([post.report for post in machine.proxy.posts])


def test_where_nothing_has_grown_it_says_so(stack, tmp_path):
    machine = Machine(stack, tmp_path, "memory_used_ratio", 0.3)
    machine.start("postgres", "hold", 100)
    machine.watch()
    machine.level = 0.6
    eventually(lambda: "No process or unit stands out" in machine.alert_text())
    assert machine.detail()["suspects"] == []
