"""Windows that nobody had to tell the running daemon of."""

import socket
import time
from datetime import UTC, datetime

from tests.support.site import REAL_TIME, Site
from tests.support.waiting import eventually


def soon(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()


def test_a_silence_pauses_a_host_and_closes_no_incident(stack):
    alertmanager = stack.alertmanager()
    daemon = stack.server(REAL_TIME | {"maintenance": {"alertmanager": {"url": alertmanager.url}}})
    with Site(daemon, warm=False) as site:
        site.fall_sick("db-1")
        site.silent.add("db-3")
        site.wait_for("db-3", "silent")
        alertmanager.silence(instance="db-4", alertname="DiskFull")
        identity = alertmanager.silence(regex=True, instance="db-[123]")
        site.wait_for("db-2", "maintenance")
        site.sick.add("db-2")
        daemon.stop()
        daemon.start()
        site.wait_intervals(5)
        states = [site.host(f"db-{number}")["state"] for number in (1, 2, 3, 4)]
        assert states == ["maintenance", "maintenance", "silent", "normal"]
        assert [(one["host"], one["ended"]) for one in site.incidents()] == [("db-1", None)]
        assert daemon.metrics().value("monitord_host_anomalous", host="db-1") == 1
        assert "silence  new disk (ops)" in site.run("maintenance").stdout
        assert "comes from a silence" in site.run("maintenance", "db-2", "--end").stderr

        site.sick.remove("db-1")
        alertmanager.request(f"/api/v2/silence/{identity}", "DELETE")
        site.wait_for("db-2", "anomalous")
        eventually(lambda: site.incidents("host=db-1")[0]["outcome"] == "recovered")

        alertmanager.silence(group="web")
        site.wait_for("web-1", "maintenance")
        alertmanager.kill()
        eventually(lambda: daemon.metrics().value("monitord_maintenance_source_up") == 0)
        assert site.host("web-1")["state"] == "maintenance"


def test_a_hung_query_does_not_hold_up_silences(stack):
    alertmanager = stack.alertmanager()
    with socket.create_server(("127.0.0.1", 0)) as never_answers:
        source = {"url": f"http://127.0.0.1:{never_answers.getsockname()[1]}", "live": False, "history": "0s"}
        maintenance = {"queries": [{"query": "cordoned"}], "alertmanager": {"url": alertmanager.url}}
        with Site(stack.server(REAL_TIME | {"maintenance": maintenance, "prometheus": source}), warm=False) as site:
            for host in ("db-1", "db-2"):
                alertmanager.silence(instance=host)
                site.wait_for(host, "maintenance")


def test_schedules_queries_and_later_windows_begin_by_themselves(stack):
    prometheus, start = stack.prometheus(), int(time.time()) + 12
    query = f'label_replace(vector(time() >= bool {start + 1}), "node", "DB-3", "", "")'
    maintenance = {
        "schedules": [{"match": "db-1", "start": soon(start - time.time()), "duration": "1h"}],
        "queries": [{"query": query, "host_label": "node"}],
    }
    source = {"url": prometheus.url, "live": False, "history": "0s"}
    with Site(
        daemon := stack.server(REAL_TIME | {"maintenance": maintenance, "prometheus": source}), warm=False
    ) as site:
        site.wait_for("db-3", "maintenance")
        assert time.time() >= start
        assert site.host("db-1")["state"] == "maintenance"
        assert " from 20" in site.run("maintenance", "db-2", "--at", soon(3600), "--for", "1h").stdout
        site.post("maintenance", host="db-2", start=time.time() + 1, duration="1m")
        assert site.host("db-2")["state"] == "normal"
        site.wait_for("db-2", "maintenance")
        site.post("maintenance/end", host="db-2")
        daemon.kill()
        daemon.start()
        [later] = [one for one in site.json("maintenance")["maintenance"] if one["source"] == "operator"]
        assert later["started"] > time.time() + 3000


def test_a_renamed_host_keeps_its_past(site):
    first_seen = site.host("db-1")["first_seen"]
    site.hosts = {"pg-1" if host == "db-1" else host: group for host, group in site.hosts.items()}
    eventually(lambda: site.daemon.request("/api/v1/host?name=pg-1").status == 200)
    assert site.run("rename", "db-1", "PG-1").stdout == "pg-1 has the past of db-1\n"
    for restart in (False, True):
        if restart:
            site.daemon.kill()
            site.daemon.start()
        site.wait_intervals(2)
        assert site.host("pg-1")["first_seen"] == first_seen
        assert set(site.daemon.metrics().by("host", "monitord_host_up")) == set(site.hosts)
    assert "not known" in site.run("rename", "db-1", "pg-2").stderr
