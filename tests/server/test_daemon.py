"""The daemon's ordinary life, as an operator sees it."""

import math
import signal
import socket
import subprocess
import time

import psutil
import pytest

from monitord.features import BASIC_FEATURES
from tests.server.fleets import BRISK, Peers, flagged, numbered, silent, wait_for_intervals
from tests.support.client import report
from tests.support.machine import free_port, program
from tests.support.processes import MONITORD, Daemon, run_monitord
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

IMPATIENT = BRISK | {"detection": {"silent_after": "1s"}}


def test_with_no_settings_it_shows_this_machine(stack, tmp_path):
    port, home = free_port(), {"HOME": str(tmp_path), "XDG_STATE_HOME": "", "STATE_DIRECTORY": ""}
    command = [*MONITORD, "server", "--local", "--interval", "1s", "--listen", f"127.0.0.1:{port}"]
    daemon = Daemon(command, tmp_path, port, home)
    stack.callback(daemon.kill)
    daemon.start()
    eventually(lambda: math.isfinite(daemon.metrics().series("monitord_host_log_probability")[0].value))
    assert daemon.metrics().value("monitord_host_state", state="learning") == 1
    assert "log p(x) = " in daemon.log
    assert daemon.stop() == 0
    assert (tmp_path / ".local/state/monitord/snapshot").exists()


def test_the_sick_host_alone_is_flagged_and_explained_and_then_recovers(stack):
    daemon = stack.server(fast=True)
    peers = Peers(stack, daemon)
    peers.sicken("web-7")
    metrics = daemon.metrics()
    log_p = metrics.by("host", "monitord_host_log_probability")
    assert min(log_p, key=log_p.get) == "web-7"
    info = metrics.series("monitord_host_alert_info")[0].labels
    assert "; usually " in info["explanation"]
    assert daemon.request(info["url"].removeprefix(daemon.url)).status == 200
    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=metrics.text, text=True, capture_output=True
    )
    assert (check.returncode, check.stderr) == (0, "")
    peers.sick.clear()
    eventually(lambda: daemon.metrics().value("monitord_incidents_ended_total", outcome="recovered") == 1)


def test_a_backlog_raises_no_alert(stack):
    daemon = stack.server(fast=True)
    Peers(stack, daemon).wait_until_learnt()
    wild = {"cpu_busy_ratio": 1.0, "network_receive_bytes_per_second": 0}
    samples = [{"timestamp": step * 10, "features": wild} for step in range(500)]
    assert daemon.post({"host": "web-3", "group": "web", "sent_at": 10_000, "samples": samples}).status == 204
    wait_for_intervals(daemon, 5)
    assert not flagged(daemon)
    assert not any(daemon.metrics().by("outcome", "monitord_incidents_ended_total").values())


def test_a_host_whose_samples_arrive_late_is_scored_and_one_with_only_an_old_backlog_says_that_it_is_not(stack):
    def state():
        return daemon.request("/api/v1/host?name=web-7").json()["host"]["state"]

    daemon = stack.server(fast=True)
    peers = Peers(stack, daemon)
    peers.wait_until_learnt()
    peers.delays["web-7"] = 600
    eventually(lambda: state() == "settling")
    peers.delays["web-7"] = 15
    peers.sicken("web-7")


@pytest.mark.parametrize("abuse", ["new features", "changing group"])
def test_one_host_costs_the_rest_of_a_large_fleet_no_memory(stack, abuse):
    def post(count, group):
        own = report("odd", {f"gauge_{number}": number for number in range(count)}, group=group)
        assert daemon.post([own, *(report(f"web-{n}", basic, group="web") for n in range(2000))]).status == 204
        wait_for_intervals(daemon, 1)
        return psutil.Process(daemon.pid).memory_info().rss

    daemon, basic = stack.server({"interval": "500ms"}), dict.fromkeys(BASIC_FEATURES, 0.5)
    before = [post(1, "web") for _ in range(3)][-1]
    steps = [(230, "web")] * 2 if abuse == "new features" else [(256, "db"), (256, "web")]
    assert max(post(*step) for step in steps) - before < 30 * 1024**2
    assert len(daemon.request("/api/v1/host?name=odd").json()["features"]) == steps[0][0]


def test_a_goodbye_earns_a_grace_that_ends_with_the_hosts_return(stack):
    daemon = stack.server(IMPATIENT)
    daemon.post([numbered("crashes", [1]), numbered("reboots", [1], stopping=True)])
    eventually(lambda: silent(daemon) == {"crashes"})
    wait_for_intervals(daemon, 5)
    assert silent(daemon) == {"crashes"}
    daemon.post(numbered("reboots", [1], agent_id="after-reboot"))
    eventually(lambda: silent(daemon) == {"crashes", "reboots"})


def test_two_agents_under_one_name_are_reported(stack):
    daemon = stack.server(BRISK)
    agents = [stack.agent(daemon.url, "--host", "clone", "--interval", "500ms") for _ in range(2)]
    eventually(lambda: daemon.metrics().value("monitord_host_duplicate_agents", host="clone") == 1)
    agents[0].stop()
    eventually(lambda: not daemon.metrics().series("monitord_host_duplicate_agents"))


def test_reloads_under_load_lose_nothing_and_a_bad_file_changes_nothing(stack):
    def reload(config):
        count = daemon.log.count("reload")
        write_yaml(daemon.config_file, config)
        daemon.signal(signal.SIGHUP)
        eventually(lambda: daemon.log.count("reload") > count)
        return daemon.metrics().value("monitord_config_last_reload_successful")

    daemon = stack.server(fast=True)
    peers = Peers(stack, daemon)
    peers.sicken("web-7")
    for team in ("a", "b", "c"):
        assert reload({"interval": "15s", "hosts": {"rules": [{"match": "web-*", "labels": {"team": team}}]}})
    assert not reload("intervall: 1s")
    assert not reload({"server": {"external_url": "http://localhost/prefix"}})
    assert "needs a restart" in daemon.log
    wait_for_intervals(daemon)
    peers.stop()
    metrics = daemon.metrics()
    assert metrics.value("monitord_host_anomalous", host="web-7", team="c") == 1
    assert metrics.value("monitord_interval_seconds") == 15
    assert set(peers.statuses) == {204}
    assert metrics.value("monitord_samples_total") == peers.samples


def test_a_restart_keeps_labels_and_knows_repeats(stack):
    daemon = stack.server({"interval": "1h"})
    sent = [numbered("web-1", [1, 2], labels={"rack": "r1"}), report("script", {"x": 1})]
    daemon.post(sent)
    assert daemon.stop() == 0
    daemon.command += ["--interval", "200ms"]
    daemon.start().post(sent)
    metrics = daemon.metrics()
    assert (metrics.value("monitord_samples_total"), metrics.value("monitord_repeated_samples_total")) == (0, 3)
    assert metrics.value("monitord_host_up", host="web-1", rack="r1") == 1


def test_systemd_hears_of_each_step(stack, tmp_path):
    systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(tmp_path / "notify"))
    systemd.settimeout(1)
    daemon = stack.server(env={"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "2000000"}, wait=False)

    def hear(*words):
        for word in words:
            eventually(lambda word=word: systemd.recv(1000).decode().startswith(word), what=word, every=0)

    hear("READY=1", "WATCHDOG=1", "WATCHDOG=1")
    daemon.config_file.write_text("nonsense: 1")
    daemon.signal(signal.SIGHUP)
    hear("RELOADING=1", "READY=1")
    daemon.signal(signal.SIGTERM)
    hear("STOPPING=1")
    assert daemon.wait() == 0


def test_a_taken_port_or_state_folder_is_refused_clearly(stack, tmp_path):
    daemon = stack.server()
    for port, folder, words in ((daemon.port, tmp_path, "cannot listen"), (free_port(), daemon.state_dir, "another")):
        second = run_monitord("server", "--listen", f"127.0.0.1:{port}", "--state-dir", folder)
        assert (second.returncode, words in second.stderr, "Traceback" in second.stderr) == (2, True, False)
    assert daemon.post(report("web-1", {"x": time.time()})).status == 204
