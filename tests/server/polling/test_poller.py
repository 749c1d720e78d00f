"""The daemon fed by a real Prometheus."""

import re
import signal
import socket
import time

import numpy as np
import pytest

from monitord.durations import parse_duration
from monitord.sources.prometheus.hosts import shard_of
from tests.sources.prometheus.estate import Estate, past
from tests.sources.prometheus.history import DAY, import_into, lines
from tests.support.client import report
from tests.support.machine import free_port
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

WEB = [f"web-{number}" for number in range(1, 7)]
FLEET = [*WEB, "db-1", "db-2"]


def settings(url, **more):
    return {"interval": "1s", "detection": {"silent_after": "4s"}, "prometheus": {"url": url, "history": "2d", **more}}


def ups(daemon):
    return daemon.metrics().by("host", "monitord_host_up")


def known(daemon):
    """Its hosts. A silent one fails the test, even inside `eventually`."""
    if not all((states := ups(daemon)).values()):
        pytest.fail(f"a host fell silent: {states}")
    return set(states)


def scored(daemon):
    return {host for host, score in daemon.metrics().by("host", "monitord_host_anomaly_score").items() if score >= 0}


@pytest.fixture(scope="module")
def estate(module_stack):
    return Estate(module_stack, FLEET)


@pytest.fixture(scope="module")
def prometheus(module_stack, estate):
    """Two days of history, with an hour's fault on web-1, and two hosts that have since been retired."""
    now = time.time()
    spans = dict.fromkeys(FLEET, (now - 2 * DAY, now - 30))
    spans |= {"web-old": (now - 2 * DAY, now - DAY), "web-gone": (now - 2 * DAY, now - 600)}
    server = estate.scraped_by(module_stack, past(module_stack.folder, spans, hog=(now - 7200, now - 3600)))
    eventually(lambda: server.query("count_over_time(up[1m]) > 2"), what="the first scrapes")
    return server


def test_a_warm_start_gives_a_trained_detector_and_no_alert_for_the_past(stack, prometheus, estate):
    systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(f"\0monitord-{(name := free_port())}")
    systemd.settimeout(60)
    environment = {"NOTIFY_SOCKET": f"@monitord-{name}", "WATCHDOG_USEC": "400000"}
    daemon = stack.server(settings(prometheus.url, labels=["team"], match_within="5s"), env=environment, wait=False)
    messages = []
    while not messages or not messages[-1].startswith("STATUS=reading"):
        messages.append(systemd.recv(1000).decode())
    systemd.close()
    assert {"READY=1", "WATCHDOG=1"} <= set(messages)
    assert any(message.startswith("STATUS=learning from history: ") for message in messages)

    eventually(lambda: scored(daemon) == set(FLEET))
    metrics = daemon.metrics()
    assert metrics.value("monitord_warm_start_progress_ratio") == metrics.value("monitord_source_up") == 1
    assert metrics.value("monitord_host_up", host="db-1", group="db", team="shop") == 1
    assert not any(metrics.by("host", "monitord_host_anomalous").values())
    assert not any(metrics.by("outcome", "monitord_incidents_ended_total").values())
    assert "web-old" not in ups(daemon)

    eventually(lambda: known(daemon) == set(FLEET))
    estate.hogs["db-2"] = time.time()

    def stands_out():
        """Its score builds up, and takes minutes to pass 1."""
        scores = daemon.metrics().by("host", "monitord_host_anomaly_score")
        assert scores.pop("db-2") > max(0.2, 2 * max(scores.values()))
        return True

    eventually(stands_out, 120)


def test_a_restart_catches_up_on_the_gap_alone(stack, prometheus):
    daemon = stack.server(settings(prometheus.url, selector='group="web"'))
    eventually(lambda: scored(daemon) == set(WEB))
    assert daemon.stop() == 0
    time.sleep(3)
    daemon.start()
    # The first start may also count web-gone, if the history's last chunk still holds it.
    eventually(lambda: daemon.log.count("INFO reading ") == 2 and "INFO reading 6 hosts" in daemon.log)
    first, second = [line.split()[4] for line in daemon.log.splitlines() if "learning the last" in line]
    assert first == "2d"
    assert 2 <= parse_duration(second) < 60
    eventually(lambda: daemon.metrics().value("monitord_last_interval_hosts") and known(daemon))
    assert scored(daemon) == set(WEB)
    charted = re.findall(r'"(\d{4}-\d\d-\d\d \d\d:\d\d):00"', daemon.request("/host?name=web-2").text)
    assert len(set(charted)) > 60  # the hours before the restart


def test_agents_take_over_warmed_hosts_whatever_their_group(stack, prometheus):
    daemon = stack.server(settings(prometheus.url, live=False, match_within="8s", group_label="job"))
    eventually(lambda: daemon.metrics().value("monitord_warm_start_progress_ratio") == 1)
    assert not scored(daemon)

    def agents_report():
        daemon.post([report(host, {"memory_used_ratio": 0.4}, group="frontend") for host in WEB[1:]])
        return known(daemon)

    eventually(lambda: agents_report() == set(WEB[1:]))
    metrics = daemon.metrics()
    assert metrics.by("outcome", "monitord_warm_start_hosts") == {"matched": 5, "waiting": 0, "unmatched": 5}
    assert metrics.value("monitord_hosts", group="frontend", state="learning") == 0
    assert "5 of 10 hosts known from Prometheus matched" in daemon.log


def test_agents_and_queries_feed_one_daemon(stack, prometheus):
    daemon = stack.server(settings(prometheus.url, history="0", selector='group="db"'))

    def agents_report():
        daemon.post([report(host, {"queue_length": 3}, group="mine") for host in ("db-1", "laptop")])
        return daemon.metrics().by("host", "monitord_host_up", group="mine")

    eventually(lambda: len(agents_report()) == 2 and "db-2" in ups(daemon))
    eventually(lambda: agents_report() == {"db-1": 1, "laptop": 1})
    # With its agent gone, db-1 lives on through Prometheus, and stays where the agent put it.
    eventually(lambda: daemon.metrics().by("host", "monitord_host_up", group="mine") == {"db-1": 1, "laptop": 0})


def test_a_faulty_query_is_reported_and_the_rest_goes_on(stack, prometheus):
    daemon = stack.server(
        settings(prometheus.url, history="0", queries={"cpu": "sum(rate(node_cpu_seconds_total[1m]))"})
    )
    eventually(lambda: daemon.metrics().value("monitord_source_query_healthy", feature="cpu") == 0)
    eventually(lambda: set(ups(daemon)) == set(FLEET))
    assert daemon.log.count("has no label instance") == 1
    assert "sum by (instance)" in daemon.request("/api/v1/source").json()["problems"][0]

    write_yaml(daemon.config_file, settings(prometheus.url, selector='group="db"', match_within="3s"))
    daemon.signal(signal.SIGHUP)
    eventually(lambda: known(daemon) == {"db-1", "db-2"})
    assert not daemon.request("/api/v1/source").json()["problems"]


def test_a_reload_hands_groups_to_another_shard_at_once(stack, prometheus):
    daemon = stack.server(settings(prometheus.url, history="0"))
    eventually(lambda: known(daemon) == set(FLEET))
    write_yaml(daemon.config_file, settings(prometheus.url, shard={"index": shard_of("web", 3), "count": 3}))
    daemon.signal(signal.SIGHUP)
    eventually(lambda: known(daemon) == set(WEB))


@pytest.fixture(scope="module")
def warmed_at_start(module_stack, prometheus):
    daemon = module_stack.server(settings(prometheus.url, history="1d"))
    eventually(lambda: scored(daemon) == set(FLEET))
    return daemon


def usual(detail):
    return {feature["name"]: feature["usual"] for feature in detail["features"] if feature["usual"] is not None}


@pytest.mark.parametrize("restart", [False, True])
def test_a_group_that_moves_here_learns_its_history(stack, prometheus, warmed_at_start, restart):
    daemon = stack.server(settings(prometheus.url, selector='group="db"', history="1d"))
    eventually(lambda: scored(daemon) == {"db-1", "db-2"})
    write_yaml(daemon.config_file, settings(prometheus.url, history="1d"))
    if restart:
        daemon.stop()
        daemon.start()
    else:
        daemon.signal(signal.SIGHUP)
    eventually(lambda: "the group web has learnt its history" in daemon.log)
    eventually(lambda: scored(daemon) == set(FLEET))
    assert "the group db" not in daemon.log and "reading 0 hosts" not in daemon.log
    assert not any(daemon.metrics().by("host", "monitord_host_anomalous", group="web").values())
    for host in WEB:
        moved, fresh = (one.request(f"/api/v1/host?name={host}").json() for one in (daemon, warmed_at_start))
        assert moved["host"]["first_seen"] == pytest.approx(time.time() - DAY, abs=900)
        assert usual(moved) == pytest.approx(usual(fresh), rel=0.05)


def test_limits_hold_for_queried_hosts(stack, prometheus):
    daemon = stack.server(settings(prometheus.url, history="5m") | {"server": {"limits": {"hosts": 3}}})
    eventually(lambda: daemon.metrics().value("monitord_samples_total"))
    assert len(known(daemon)) == 3
    assert daemon.metrics().value("monitord_source_query_healthy", feature="server.limits") == 0
    assert daemon.log.count("server.limits.hosts is 3") == 1


def test_agents_are_not_kept_waiting_for_an_unreachable_prometheus(stack):
    daemon = stack.server({"interval": "1s"})
    daemon.post([report("laptop", {"queue_length": 3})])
    eventually(lambda: ups(daemon))
    daemon.stop()
    write_yaml(daemon.config_file, settings(f"http://127.0.0.1:{free_port()}"))
    daemon.start()

    def agent_is_scored():
        daemon.post([report("laptop", {"queue_length": 3})])
        return daemon.metrics().value("monitord_last_interval_hosts")

    eventually(agent_is_scored)
    eventually(lambda: daemon.metrics().value("monitord_source_up") == 0)
    eventually(agent_is_scored)


def test_a_dead_exporter_is_a_silent_host_and_a_lost_prometheus_is_not(stack):
    exporters = [stack.node_exporter() for _ in range(2)]
    prometheus = stack.prometheus({"node": exporters})
    daemon = stack.server(settings(prometheus.url, timeout="3s") | {"hosts": {"keep_port": True}})
    living, dying = (exporter.address for exporter in exporters)
    eventually(lambda: daemon.metrics().value("monitord_samples_total") >= 8 and len(ups(daemon)) == 2)
    exporters[1].kill()
    eventually(lambda: ups(daemon) == {living: 1, dying: 0})

    def source_is(state):
        if ups(daemon) != {living: 1, dying: 0}:
            pytest.fail("the outage changed a host")
        return daemon.metrics().value("monitord_source_up") == state

    prometheus.signal(signal.SIGSTOP)  # two attempts hang for longer than silence takes
    eventually(lambda: source_is(0))
    prometheus.kill()
    prometheus.start()
    eventually(lambda: source_is(1))
    eventually(lambda: source_is(1) and "that had passed unread" in daemon.log)


def test_the_daemon_waits_for_a_prometheus_that_is_not_up_yet(stack):
    store = stack.victoria_metrics("-search.latencyOffset=1s")
    times = time.time() // 1 + 10.0 * np.arange(-360, 12)
    import_into(store, [lines({'queue_length{instance="app-1"}': times % 7}, times)])
    store.stop()
    daemon = stack.server(settings(store.url, built_in=False, queries={"queue": "queue_length"}))
    eventually(lambda: daemon.metrics().value("monitord_source_up") == 0)
    assert daemon.metrics().value("monitord_warm_start_progress_ratio") == 0
    assert f"cannot query {store.url}" in daemon.log
    assert daemon.stop() == 0
    store.start()
    daemon.start()
    eventually(lambda: scored(daemon) == {"app-1"})
    assert "learning the last 2d" in daemon.log.rpartition("scoring every")[2]
