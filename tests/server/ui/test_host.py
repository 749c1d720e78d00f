"""A host's peers, state and shared incident, as the API, `explain` and the host page give them."""

import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from monitord.cli import explain
from monitord.detect.views import Peer, Peers, Status
from monitord.server.ui import charts, fleet, host
from monitord.server.ui.history import ChartHistory
from monitord.server.ui.rendering import render
from tests.support.staged import NOW, StagedEngine

PAGE = {"now": NOW, "admin": True, "banner": "", "runbook": "", "refresh": 10, "problems": [], "search": ""}


@pytest.fixture
def engine():
    return StagedEngine({f"web-{number}": "web" for number in range(1, 7)})


def daemon_of(engine):
    return SimpleNamespace(now=lambda: NOW, labels=lambda _: {}, config=engine.config)


def shown(engine, name):
    detail = host.detail(daemon_of(engine), engine, name, [])
    answer = msgspec.json.decode(msgspec.json.encode(detail)) | {"time": NOW}
    figures = charts.host_figures(detail, charts.host_history(engine, ChartHistory(), detail, 0), [], 0, NOW)
    page = asyncio.run(render("host.html", PAGE | {"detail": detail, "figures": figures, "incidents": [], "hours": 6}))
    return answer, explain._render(answer), page.text


@pytest.mark.parametrize(
    ("basis", "words"), [("behaviour", "by their behaviour"), ("name", "by name, labels and size")]
)
def test_peers_come_with_their_likeness_and_what_chose_them(engine, basis, words):
    engine.peers_of["web-1"] = Peers(basis, [Peer("web-4", 0.93), Peer("web-2", 0.75)])
    answer, *texts = shown(engine, "web-1")
    peers = [{"host": "web-4", "likeness": 0.93}, {"host": "web-2", "likeness": 0.75}]
    assert answer["peers"] == {"basis": basis, "hosts": peers}
    assert [other["host"]["host"] for other in answer["similar"]] == ["web-4", "web-2"]
    for text in texts:
        assert all(part in text for part in (words, "web-4", "93%", "75%")) and "web-3" not in text


def test_a_host_without_peers_says_so(engine):
    answer, *texts = shown(engine, "web-1")
    assert answer["peers"] == {"basis": "none", "hosts": []} and answer["similar"] == []
    assert all("no peers: judged by its past alone" in text.lower() for text in texts)


def test_a_settling_host_shows_no_stale_score(engine):
    engine.set("web-1", Status.SETTLING, score=0.2, log_p=-3, log_epsilon=-20)
    answer, *texts = shown(engine, "web-1")
    assert [answer["host"][key] for key in ("state", "score", "log_p", "log_epsilon")] == ["settling", None, None, None]
    assert all("settling" in text for text in texts)
    assert fleet.in_state(engine, fleet.select(engine), "settling").tolist() == [engine.hosts.slots["web-1"]]


def test_a_host_is_shown_with_its_own_shared_incident_alone(engine):
    engine.share(1, ["web-1", "web-2"], NOW - 600)
    engine.share(2, ["web-3", "web-4"], NOW - 60, critical=True)
    overview = fleet.overview(daemon_of(engine), engine, fleet.select(engine), 10, 0, 10)
    worse, other = overview.group_events
    assert [(one.hosts, one.pages) for one in (worse, other)] == [
        (["web-3", "web-4"], True),
        (["web-1", "web-2"], False),
    ]
    answer, *texts = shown(engine, "web-1")
    assert answer["host"]["shared_incident"] == answer["group_event"]["incident"] == other.incident
    assert all("2 of 6 hosts, mostly disk latency (web-1, web-2)" in text for text in texts)
    assert shown(engine, "web-5")[0]["group_event"] is None
