"""What the daemon could not read, or was not yet asked to, it learns from history later."""

import re
import shutil
import signal
import time

import pytest

from monitord.units import format_time
from tests.server.polling.test_poller import scored, usual
from tests.sources.prometheus.estate import Estate, past
from tests.sources.prometheus.history import DAY
from tests.sources.prometheus.proxy import STORE_DOWN, FaultyProxy, refusal, without
from tests.support.client import report
from tests.support.machine import CHECKOUT
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

FLEET = ["web-1", "web-2", "web-3"]
# 1000 in the history and 0 live, so that only a daemon that has learnt the history expects much of it.
MARKED = "node_load1 * 0 + 1000 * (time() < bool {until})"


def settings(server, **more):
    return {"interval": "1s", "prometheus": {"url": server.url, "history": "6h", **more}}


@pytest.fixture(scope="module")
def prometheus(module_stack):
    now = time.time()
    blocks = past(module_stack.folder, dict.fromkeys(FLEET, (now - DAY / 2, now - 30)))
    server = Estate(module_stack, FLEET).scraped_by(module_stack, blocks)
    eventually(lambda: server.query("count_over_time(up[1m]) > 2"), what="the first scrapes")
    return server


@pytest.fixture
def marked():
    return {"mine": MARKED.format(until=time.time() - 60)}


def detail(daemon, host):
    return daemon.request(f"/api/v1/host?name={host}").json()


def problems(daemon):
    return daemon.request("/api/v1/source").json()["problems"]


def knows_the_past(daemon, host):
    return (usual(detail(daemon, host)).get("mine") or 0) > 500


def reload(daemon, config):
    write_yaml(daemon.config_file, config)
    daemon.signal(signal.SIGHUP)


def test_a_warm_start_does_not_learn_planned_work(stack, prometheus, marked):
    schedule = {"match": "web-1", "start": format_time(time.time() - 7 * 3600)[:-4], "duration": "7h"}
    cordon = f'node_load1{{instance="web-2:9100"}} and on () vector(time()) < {time.time() - 60}'
    maintenance = {"schedules": [schedule], "queries": [{"query": cordon}, {"query": "not ( PromQL"}]}
    daemon = stack.server(settings(prometheus, queries=marked) | {"maintenance": maintenance})
    eventually(lambda: knows_the_past(daemon, "web-3") and "INFO reading" in daemon.log)
    assert [knows_the_past(daemon, host) for host in FLEET] == [False, False, True]


@pytest.mark.parametrize("restart", [False, True])
def test_an_added_query_is_learnt_from_history(stack, prometheus, marked, restart):
    daemon = stack.server(settings(prometheus))
    eventually(lambda: scored(daemon) == set(FLEET))
    reload(daemon, settings(prometheus, queries=marked))
    if restart:
        daemon.stop()
        daemon.start()
    eventually(lambda: "learnt the history of mine\n" in daemon.log)
    eventually(lambda: knows_the_past(daemon, "web-2"))


def test_a_changed_query_is_not_judged_by_the_old_ones_values(stack, prometheus):
    proxy = FaultyProxy(stack, prometheus)
    daemon = stack.server(settings(proxy, queries={"mine": "node_load1"}))
    eventually(lambda: scored(daemon) == set(FLEET))
    proxy.choose = lambda form: float(form.get("step", 0)) == 300 and refusal(STORE_DOWN)
    reload(daemon, settings(proxy, queries={"mine": "node_load1 + 1000"}))
    before = daemon.metrics().value("monitord_samples_total")
    eventually(lambda: daemon.metrics().value("monitord_samples_total") >= before + 12)
    assert max(daemon.metrics().by("host", "monitord_host_anomaly_score").values()) < 1
    proxy.choose = lambda form: None
    eventually(lambda: usual(detail(daemon, "web-1"))["mine"] == pytest.approx(1000.5, abs=0.5))
    assert not daemon.request("/api/v1/incidents").json()["incidents"]


def test_a_feature_that_the_store_refused_for_a_while_is_read_again(stack, prometheus):
    def old_data(form):
        return float(form.get("step", 0)) == 300 and "1000" in form["query"] and refusal("the shard is being moved")

    proxy = FaultyProxy(stack, prometheus, old_data)
    daemon = stack.server(settings(proxy, queries={"mine": MARKED.format(until=time.time() - 600)}))
    eventually(lambda: daemon.metrics().value("monitord_source_query_healthy", feature="history") == 0)
    assert not knows_the_past(daemon, "web-1")
    proxy.choose = lambda form: None
    eventually(lambda: knows_the_past(daemon, "web-1") and not problems(daemon))


def test_a_host_that_partial_answers_hid_from_the_warm_start_gets_its_history(stack, prometheus, marked):
    proxy = FaultyProxy(stack, prometheus, lambda form: without("web-3"))
    daemon = stack.server(settings(proxy, queries=marked))
    eventually(lambda: daemon.metrics().value("monitord_warm_start_progress_ratio") == 1)
    assert "partial" in problems(daemon)[0] and daemon.metrics().value("monitord_source_up") == 0
    daemon.stop()
    proxy.choose = lambda form: None
    daemon.start()
    eventually(lambda: knows_the_past(daemon, "web-3") and not problems(daemon))


@pytest.mark.parametrize(
    "fault", [without("web-3"), refusal(STORE_DOWN), refusal("moving")], ids=["partial", "down", "refused"]
)
def test_a_live_stretch_that_was_not_read_in_full_is_read_again(stack, prometheus, fault):
    proxy = FaultyProxy(stack, prometheus)
    daemon = stack.server(settings(proxy))
    eventually(lambda: scored(daemon) == set(FLEET))
    began, proxy.choose = time.time(), lambda form: "node_load1" in form["query"] and fault
    eventually(lambda: daemon.metrics().value("monitord_source_up") == 0 or problems(daemon))
    time.sleep(2)
    proxy.choose, proxy.requests = lambda form: None, []
    eventually(lambda: "that had passed unread" in daemon.log)
    assert min(float(form["start"]) for form in proxy.requests if "start" in form) == pytest.approx(began, abs=2)


def test_an_upgrade_learns_its_new_features_from_history_and_keeps_incidents(stack, prometheus, tmp_path):
    """Release 0.1.0 wrote this folder while it polled such a fleet, with a verdict on an agent's open incident."""
    shutil.unpack_archive(CHECKOUT / "tests/released/polled/0.1.0.tar.gz", tmp_path / "stored")
    for_ever = {"detection": {"forget_after": "2000w"}, "operations": {"retention": "2000w"}}
    groups = {"groups": {"agents": {"detection": {"model": "gaussian"}}}}
    daemon = stack.server(settings(prometheus) | for_ever | groups, "--state-dir", tmp_path / "stored")
    learnt = eventually(lambda: re.search("learnt the history of (.*)", daemon.log))[1].split(", ")
    assert {"memory_used_ratio", "cpu_busiest_core_ratio"} <= set(learnt) and "cpu_busy_ratio" not in learnt
    before = daemon.metrics().value("monitord_samples_total")
    eventually(lambda: daemon.metrics().value("monitord_samples_total") >= before + 9)
    assert usual(detail(daemon, "web-1"))["memory_used_ratio"] == pytest.approx(0.4, abs=0.02)
    assert not any(daemon.metrics().by("host", "monitord_host_anomalous", group="web").values())
    incidents = daemon.request("/api/v1/incidents").json()["incidents"]
    assert [(one["host"], one["verdict"]) for one in incidents] == [("agent-0", "real")]


def test_a_feature_that_agents_begin_to_send_is_learnt_from_history(stack, prometheus, marked):
    agents = {"live": False, "match_within": "5s"}
    daemon = stack.server(settings(prometheus, **agents))

    def send(**more):
        return daemon.post([report(host, {"memory_used_ratio": 0.4, **more}, group="web") for host in FLEET])

    eventually(lambda: send() and scored(daemon) == set(FLEET))
    reload(daemon, settings(prometheus, **agents, queries=marked))
    eventually(lambda: send(mine=0) and knows_the_past(daemon, "web-1"))
