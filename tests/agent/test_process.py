"""The real `monitord agent` process against servers that behave as each test needs."""

import json
import signal
import socket
from itertools import pairwise

import pytest

from monitord.features import CATALOGUE
from monitord.series_names import split_series
from tests.support.machine import free_port
from tests.support.processes import run_monitord
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

FAST = {"interval": "100ms"}


def in_order_from_the_first(server, count=5):
    eventually(lambda: len(server.seqs) >= count)
    seqs = server.seqs
    return seqs == list(range(1, len(seqs) + 1))


def test_once_prints_a_sample_and_sends_nothing(receiver):
    server = receiver()
    result = run_monitord("agent", "--once", "--server", server.url, "--group", "web")
    report = json.loads(result.stdout)
    assert (result.returncode, report["host"], report["group"]) == (0, socket.gethostname(), "web")
    assert (
        {"cpu_busy_ratio", "memory_used_ratio"}
        <= {split_series(name)[0] for name in report["samples"][0]["features"]}
        <= CATALOGUE.keys()
    )
    assert not server.posts


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"servers": ["monitord:9733"]}, "not a server's URL"),
        ({"token_file": "/no/token"}, "/no/token"),
        ({"labels": {"job": "a"}}, "reserved"),
        ({"group": " "}, "empty"),
    ],
)
def test_bad_settings_stop_it_with_the_cause(tmp_path, settings, cause):
    config = write_yaml(tmp_path / "agent.yaml", {"agent": {"servers": [f"http://127.0.0.1:{free_port()}"]} | settings})
    result = run_monitord("agent", "--config", config)
    assert (result.returncode, cause in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_it_reports_over_one_connection_and_says_goodbye(stack, receiver):
    server = receiver()
    agent = stack.agent(server.url, "--host", "web-1", config=FAST | {"agent": {"labels": {"rack": "a"}}})
    assert in_order_from_the_first(server)
    assert agent.stop() == 0
    reports = [post.report for post in server.posts]
    assert [report.get("stopping", False) for report in reports] == [False] * (len(reports) - 1) + [True]
    assert len({(post.client_port, post.report["agent_id"]) for post in server.posts}) == 1
    assert (reports[0]["host"], reports[0]["labels"]) == ("web-1", {"rack": "a"})
    agent.start()
    eventually(lambda: server.posts[-1].report["agent_id"] != reports[0]["agent_id"])


def test_a_dead_and_a_hung_server_hold_up_nobody_and_the_dead_one_catches_up(stack, receiver):
    healthy, dead_port = receiver(), free_port()
    hung = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    urls = [f"http://127.0.0.1:{hung.getsockname()[1]}", f"http://127.0.0.1:{dead_port}", healthy.url]
    agent = stack.agent(config=FAST | {"agent": {"servers": urls}})
    assert in_order_from_the_first(healthy, 10)
    assert "timed out" not in agent.log
    revived = receiver(port=dead_port)
    assert in_order_from_the_first(revived, 15)
    for early, late in zip(healthy.samples, revived.samples, strict=False):
        assert late["features"] == early["features"]
        assert late["timestamp"] == pytest.approx(early["timestamp"], abs=0.5)
    assert agent.log.count("Connection refused") == 1
    assert agent.stop() == 0
    assert "samples not delivered" in agent.log


def test_retry_after_is_honoured_and_nothing_is_lost(stack, receiver):
    answers = iter([(503, {"Retry-After": "1"}, b"busy"), (429, {"Retry-After": "1"}, b""), 404, 401])
    server = receiver(lambda *_: next(answers, 204))
    stack.agent(server.url, config=FAST)
    assert in_order_from_the_first(server)
    assert all(second.at - first.at >= 1 for first, second in pairwise(server.posts[:3]))


def test_a_shutdown_in_back_off_still_delivers(stack, receiver):
    answers = iter([(503, {"Retry-After": "500"}, b"")])
    server = receiver(lambda *_: next(answers, 204))
    agent = stack.agent(server.url, config=FAST)
    eventually(lambda: "503" in agent.log)
    agent.stop()
    assert in_order_from_the_first(server, 1)
    assert server.posts[-1].report["stopping"]


def test_a_refused_feature_or_sample_does_not_blind_the_host(stack, receiver, tmp_path):
    def picky(report, headers):
        bad = any("mine" in sample["features"] or sample["seq"] == 2 for sample in report["samples"])
        return (400, {}, b"not that one") if bad else 204

    (tmp_path / "a.prom").write_text("mine 1\n")
    server = receiver(picky)
    agent = stack.agent(server.url, config=FAST | {"agent": {"textfile_directory": tmp_path}})
    eventually(lambda: server.seqs[:4] == [1, 3, 4, 5])
    assert "400 not that one" in agent.log


def test_reload_takes_good_settings_keeps_the_backlog_and_survives_bad_ones(stack, receiver, tmp_path):
    wrong, right = receiver(lambda *_: 404), receiver()
    (tmp_path / "token").write_text("first-secret\n")
    settings = {"servers": [wrong.url], "token_file": "token"}
    agent = stack.agent(config=FAST | {"agent": settings}, env={"CREDENTIALS_DIRECTORY": str(tmp_path)})

    def reload(**changes):
        write_yaml(agent.folder / "monitord.yaml", FAST | {"agent": settings | {"servers": [right.url]} | changes})
        agent.signal(signal.SIGHUP)

    eventually(lambda: len(wrong.posts[-1].report["samples"]) > 1)
    reload()
    assert in_order_from_the_first(right)
    reload(gruop="web")
    eventually(lambda: "reload refused" in agent.log)
    assert in_order_from_the_first(right, len(right.seqs) + 2)
    (tmp_path / "token").write_text("second-secret\n")
    reload(group="web")
    eventually(lambda: right.posts[-1].report["group"] == right.posts[-1].headers["X-Monitord-Group"] == "web")
    assert right.posts[-1].headers["Authorization"] == "Bearer second-secret"
    assert in_order_from_the_first(right)
    assert "secret" not in agent.log


def test_it_tells_systemd_how_it_is_doing(stack, receiver, tmp_path):
    systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    address = f"monitord-test-{free_port()}"
    systemd.bind(f"\0{address}")
    systemd.settimeout(60)
    env = {"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "200000"}
    agent = stack.agent(receiver().url, "--interval", "5m", env=env)

    def heard():
        return eventually(lambda: (text := systemd.recv(999).decode()).startswith(("RE", "STO")) and text, every=0)

    assert heard() == "READY=1"
    assert [systemd.recv(999) for _ in range(3)].count(b"WATCHDOG=1") >= 2
    (agent.folder / "monitord.yaml").write_text("agent: [")
    agent.signal(signal.SIGHUP)
    assert heard().startswith("RELOADING=1\nMONOTONIC_USEC=")
    assert heard() == "READY=1"
    agent.signal(signal.SIGTERM)
    assert (heard(), agent.wait()) == ("STOPPING=1", 0)
