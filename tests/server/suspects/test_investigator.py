import math

import pytest

from monitord.detect.views import Reason, Status
from monitord.features import CATALOGUE
from monitord.server.incidents.shared import describe_shared
from monitord.server.suspects.investigator import Investigator
from monitord.wire import Activity, UnitEvent, Usage
from tests.support.client import report
from tests.support.site import Site
from tests.support.staged import NOW, StagedEngine
from tests.support.waiting import eventually

EDGES = [900, 300, 10, 0]
WRITER = Activity(EDGES, [Usage("disk_write", [0, 0, 5e7], "dd", "backup.service", 12)])


@pytest.fixture
def engine():
    return StagedEngine({f"web-{number}": "web" for number in range(1000)})


@pytest.fixture
def investigator():
    return Investigator(lambda host: {"rack": f"r{int(host[4:]) // 10}", "site": "ams"})


def flag(engine, *hosts):
    for host in hosts:
        engine.set(host, Status.ANOMALOUS, alert=True, alert_since=NOW - 10, score=2)


def test_a_blip_is_never_asked_and_a_lasting_change_ever_less_often(engine, investigator):
    engine.set("web-1", Status.NORMAL, score=2)
    asked = []
    for second in range(0, 3600, 10):
        engine.set("web-2", Status.NORMAL, score=2 * (second == 100))
        investigator.review(engine, NOW + second)
        asked += [(host, second) for host in investigator.due]
    assert asked[:2] == [("web-1", 10), ("web-1", 30)]
    assert {host for host, _ in asked} == {"web-1"}
    assert len(asked) < 20


def test_a_storm_is_asked_in_turns(engine, investigator):
    flag(engine, *engine.hosts.slots)
    turns = []
    for second in range(0, 50, 10):
        investigator.review(engine, NOW + second)
        turns.append(investigator.due)
    assert sorted(host for turn in turns for host in turn) == sorted(engine.hosts.slots)
    assert max(map(len, turns)) == 200


def test_findings_outlast_the_process_and_a_restart_but_not_the_alert(engine, investigator):
    investigator.note_kernels({"web-1": "6.1.0"}, NOW - 9e5)
    investigator.note_kernels({"web-1": "6.12.0"}, NOW - 600)
    flag(engine, "web-1")
    investigator.review(engine, NOW)
    events = [UnitEvent("restarted", 70, unit="nginx.service"), UnitEvent("restarted", 9000, unit="old.service")]
    investigator.examine(engine, "web-1", Activity(EDGES, WRITER.usage, events), NOW)
    investigator.examine(engine, "web-1", Activity(EDGES, []), NOW + 30)
    restarted = Investigator(lambda host: {})
    restarted.restore(investigator.state())
    assert restarted.findings("web-1").lines == [
        "Suspect: dd in backup.service writes 50 MB/s, and started at 07:59 UTC",
        "Its kernel changed from 6.1.0 to 6.12.0 at 07:50 UTC",
        "nginx.service restarted at 07:58 UTC",
    ]
    engine.set("web-1", Status.NORMAL, alert=False, score=0)
    restarted.review(engine, NOW + 60)
    assert not restarted.findings("web-1").lines


def test_an_oom_kills_unit_is_the_suspect(engine, investigator):
    kills = Reason(CATALOGUE["oom_kills_per_second"], 1, 0.01, 0, 0, 0, math.nan)
    engine.explain = lambda slots: {slots[0]: [kills]}
    flag(engine, "web-1")
    investigator.review(engine, NOW)
    investigator.examine(engine, "web-1", Activity(EDGES, [], [UnitEvent("oom_kill", 9, "java", "app.service")]), NOW)
    assert investigator.findings("web-1").lines == ["Suspect: java in app.service had an OOM kill by 07:59 UTC"]


def test_a_shared_incident_says_what_sets_its_members_apart(engine, investigator):
    members = [f"web-{number}" for number in range(120, 130)]
    investigator.note_kernels(dict.fromkeys(engine.hosts.slots, "6.1.0"), NOW)
    engine.share(1, members, NOW - 10)
    investigator.review(engine, NOW)
    for host in members[:8]:
        investigator.examine(engine, host, WRITER, NOW)
    investigator.review(engine, NOW + 10)
    assert describe_shared(engine, engine.shared[0], investigator).endswith("; in common: rack=r12, suspect dd")


def test_a_reboot_is_told_and_a_malformed_activity_refused(stack):
    class Rebooted(Site):
        def _features(self, host, noise):
            return super()._features(host, noise) | {"boot_time_seconds": booted}

    daemon = stack.server(fast=True)
    booted = report("a", {})["sent_at"] - 900
    with Rebooted(daemon) as site:
        site.fall_sick("web-1")
        eventually(lambda: daemon.request("/api/v1/host?name=web-1").json()["notes"][0].startswith("The host booted"))
    for activity in ({"edges": [1, 2], "usage": []}, {"edges": [2, 1], "usage": [{"resource": "cpu", "values": []}]}):
        answer = daemon.post(report("web-1", {}) | {"activity": activity})
        assert (answer.status, "edges" in answer.text) == (400, True)
