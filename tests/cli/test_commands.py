"""The operator's commands and the API behind them, against real daemons."""

import subprocess
import sys

import pytest

from tests.support.credentials import make_certificate, make_key, make_token
from tests.support.machine import free_port
from tests.support.processes import run_monitord
from tests.support.site import REAL_TIME, Site
from tests.support.waiting import eventually

WHY = "disk latency 480 ms; usually 2"


def test_from_alert_to_verdict_and_accept(site):
    assert site.run("status").returncode == 0
    site.fall_sick("db-3")

    status = site.run("status")
    assert status.returncode == 1
    assert "40 hosts: 1 anomalous" in status.stdout
    worst = status.stdout.split("WHY\n")[1].splitlines()[0]
    assert worst.startswith("db-3") and WHY in worst
    assert site.run("status", "--group", "web").returncode == 0
    assert site.json("status", "db-1?")["size"] == 10
    assert site.json("status", "--state", "anomalous")["size"] == 1

    explained = site.run("explain", "DB-3:9100")
    assert explained.returncode == 1 and WHY in explained.stdout
    detail = site.json("explain", "db-3")
    assert detail["features"][0]["name"] == "disk_latency_seconds"
    assert detail["features"][0]["value"] > detail["features"][0]["high"]

    incident = detail["host"]["incident"]
    assert incident in site.run("incidents", "--open").stdout
    assert site.run("verdict", incident, "false", "--note", "new disks").returncode == 0
    assert site.run("accept", "db-3").stdout == "Accepted as the new normal: db-3\n"
    site.wait_intervals(6)
    assert site.host("db-3")["state"] == "normal"
    (stored,) = site.json("incidents", "db-3")["incidents"]
    assert (stored["outcome"], stored["verdict"], stored["note"]) == ("accepted", "false", "new disks")
    assert stored["explanation"].startswith(WHY)


def test_under_a_classic_model_the_most_similar_host_is_the_one_with_the_same_fault(stack):
    with Site(stack.server(REAL_TIME), warm=False) as site:
        site.fall_sick("db-3", "db-17")
        assert site.json("explain", "db-3")["similar"][0]["host"]["host"] == "db-17"


def test_maintenance_silences_a_pattern_until_it_is_ended(site):
    site.fall_sick("web-12")
    started = site.run("maintenance", "web-1?", "--for", "2d", "--reason", "rack move\x1b[2J")
    assert "10 hosts (web-10, web-11" in started.stdout
    assert site.host("web-12")["state"] == "maintenance" and site.host("web-1")["state"] == "normal"
    assert site.incidents()[0]["outcome"] == "maintenance"
    listed = site.run("maintenance").stdout
    assert "pattern web-1?" in listed and "rack move\\x1b[2J" in listed

    single = site.run("maintenance", "web-12", "--end")
    assert single.returncode == 2 and "covered by the one for pattern web-1?" in single.stderr
    assert site.run("maintenance", "web-1?", "--end").returncode == 0
    site.wait_for("web-12", "anomalous")

    assert site.post("maintenance", group="db", duration="1s").json()["count"] == 20
    site.wait_for("db-1", "normal")
    assert site.json("maintenance")["maintenance"] == []


def test_a_pattern_forgets_only_silent_hosts(site):
    assert "no silent host" in site.run("forget", "db-*").stderr
    site.silent.add("db-7")
    site.wait_for("db-7", "silent")
    assert site.run("forget", "db-*").stdout == "Forgotten: db-7\n"
    assert site.daemon.metrics().value("monitord_host_up", host="db-7") is None
    unknown = site.run("explain", "db-7")
    assert unknown.returncode == 2 and "host db-7 is not known; did you mean" in unknown.stderr


def test_a_shared_incident_is_one_and_is_accepted_as_one(site):
    site.fall_sick(*(f"web-{number}" for number in range(1, 21)))
    (event,) = site.json("status")["group_events"]
    assert event["explanation"] == "20 of 20 hosts, mostly disk latency"
    assert site.run("verdict", event["incident"], "real").returncode == 0
    assert event["incident"] in site.run("explain", "web-1").stdout
    assert "web-20" in site.daemon.request(f"/incident?id={event['incident']}").text
    assert site.run("accept", "--incident", event["incident"], "--group", "db").returncode == 2
    assert "20 hosts" in site.run("accept", "--incident", event["incident"]).stdout
    assert "no open shared incident" in site.run("accept", "--incident", event["incident"]).stderr
    ended = site.daemon.request(f"/incident?id={event['incident']}")
    assert ended.status == 200 and "Shared incident in" in ended.text
    assert site.incidents("open=true") == []
    assert [(i["verdict"], i["outcome"]) for i in site.incidents() if i["host"] is None] == [("real", "accepted")]


def test_actions_reach_every_replica_and_say_which_failed(stack):
    replicas = stack.server(wait=False, fast=True), stack.server(fast=True)
    eventually(lambda: replicas[0].request("/-/ready").status == 200)
    with Site(*replicas) as site:
        site.fall_sick("db-3")
        assert site.run("verdict", site.host("db-3")["incident"], "real").returncode == 0
        assert [site.incidents(daemon=daemon)[0]["verdict"] for daemon in replicas] == ["real", "real"]
        assert list(site.json("status")) == [daemon.url for daemon in replicas]

        site.hosts = {host: group for host, group in site.hosts.items() if host != "web-1"}
        site.wait_for("web-1", "silent")
        site.post("forget", host="web-1")
        sharded = site.run("forget", "web-1")
        assert sharded.returncode == 0 and f"{replicas[0].url}: nothing to do" in sharded.stdout

        replicas[1].kill()
        partly = site.run("accept", "db-3")
        assert partly.returncode == 3
        assert f"{replicas[0].url}: Accepted" in partly.stdout
        assert f"{replicas[1].url}: nothing listens" in partly.stderr and "Done on 1 of 2" in partly.stderr


def test_rights_tls_and_a_path_prefix(stack, tmp_path):
    key, (tls, client) = make_key(tmp_path / "key"), make_certificate(tmp_path)
    server = {"auth": {"key_files": [key]}, "tls": tls, "external_url": "https://ops.example/monitord"}
    daemon = stack.server({"server": server}, tls=client)

    def run(right, *words):
        (tmp_path / "token").write_text(make_token(key, right))
        flags = ["--ca-file", tls["cert_file"], "--token-file", tmp_path / "token"]
        return run_monitord(*words, "--server", f"{daemon.url}/monitord/", *map(str, flags))

    assert run("read", "status").stdout == "0 hosts\n"
    assert "lacks the read right" in run("write", "incidents").stderr
    assert "lacks the admin right" in run("read", "maintenance", "*", "--for", "1h").stderr
    assert run("admin", "maintenance", "*", "--for", "1h").returncode == 0
    for path in ("accept", "forget", "maintenance", "maintenance/end", "verdict"):
        assert daemon.request(f"/api/v1/{path}", json={}, token=make_token(key, "read")).status == 403
    for path in ("", "hosts", "host?name=a", "group?name=a", "incidents", "api/v1/status", "api/v1/host?name=a"):
        assert daemon.request(f"/{path}").status == 401


@pytest.fixture(scope="module")
def empty(module_stack):
    return module_stack.server()


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("accept", {}, 400, "name one host"),
        ("accept", {"hosts": "web-1", "group": "web"}, 400, "unknown field `hosts`"),
        ("accept", {"host": ""}, 400, "length"),
        ("accept", {"host": "a\nb"}, 400, "printable"),
        ("accept", {"group": "web"}, 404, "group web is not known"),
        ("forget", {"host": "x" * 20_000}, 400, "at most 16384 bytes"),
        ("maintenance", {"pattern": "*"}, 400, "`duration`"),
        ("maintenance", {"pattern": "*", "duration": "soon"}, 400, "not a duration"),
        ("maintenance", {"pattern": "*", "duration": "91d"}, 400, "to 90d"),
        ("maintenance", {"host": "typo", "duration": "1h"}, 404, "host typo is not known"),
        ("verdict", {"incident": "web-1", "verdict": "maybe"}, 400, "maybe"),
        ("verdict", {"incident": "web-1@2024-01-01T00:00:00Z", "verdict": "real"}, 404, "no incident"),
        ("status?limit=-1", None, 400, "limit"),
        ("status?state=sick", None, 400, "sick"),
        ("incidents?since=nan", None, 400, "since"),
        ("host", None, 400, "`name`"),
    ],
)
def test_a_bad_request_names_its_cause(empty, path, body, status, cause):
    response = empty.request(f"/api/v1/{path}", json=body)
    assert response.status == status
    assert cause in response.json()["error"]


def test_no_daemon_is_not_mistaken_for_a_healthy_fleet(empty):
    down = run_monitord("status", "--server", f"127.0.0.1:{free_port()}")
    assert down.returncode == 3 and "is the daemon running?" in down.stderr
    wrong = run_monitord("status", "--server", f"{empty.url}/elsewhere")
    assert wrong.returncode == 3 and "check the URL" in wrong.stderr


def test_an_empty_name_does_not_widen_an_action(empty):
    result = run_monitord("accept", "", "--group", "web", "--server", empty.url)
    assert result.returncode == 2 and "empty" in result.stderr


def test_the_commands_load_nothing_heavy():
    commands = ("status", "explain", "accept", "maintenance", "forget", "incidents", "verdict", "demo")
    code = f"import sys, {', '.join(f'monitord.cli.{name}' for name in commands)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "aiohttp", "jinja2"} & set(loaded)
