"""A host's peers, state and shared incident, as the API, `explain` and the host page give them."""

import asyncio
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from monitord.cli import explain
from monitord.config.operations import Link, OperationsConfig
from monitord.detect.views import Peer, Peers, Status
from monitord.samples import Samples
from monitord.server.suspects.investigator import Investigator
from monitord.server.ui import fleet, host
from monitord.server.ui.pages import HostPageQuery
from monitord.server.ui.rendering import render
from tests.support.staged import NOW, StagedEngine

PAGE = {"now": NOW, "admin": True, "banner": "", "runbook": "", "refresh": 10, "problems": [], "search": ""}
PAGE |= {"base": "", "warming_up": False, "stalled": False, "incidents": [], "figures": {}, "levels": [{}, {}]}


@pytest.fixture
def engine():
    return StagedEngine({f"web-{number}": "web" for number in range(1, 7)})


def daemon_of(engine):
    return SimpleNamespace(
        investigator=Investigator(lambda host: {}), now=lambda: NOW, labels=lambda _: {}, config=engine.config
    )


def shown(engine, name):
    detail = host.detail(daemon_of(engine), engine, name, [])
    answer = msgspec.json.decode(msgspec.json.encode(detail)) | {"time": NOW}
    page = asyncio.run(render("host.html", PAGE | {"detail": detail, "query": HostPageQuery(name)}))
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


def test_a_host_that_lacks_a_basic_feature_of_its_peers_says_so(engine):
    engine.add(Samples(["web-2"], ["web"], ["cpu_busy_ratio"], np.arange(1), np.array([NOW]), np.ones((1, 1))))
    list(engine.advance(NOW + 10))
    engine.peers_of["web-1"] = Peers("name", [Peer("web-2", 0.9)])
    answer, _, page = shown(engine, "web-1")
    assert answer["lacking"] == ["cpu_busy_ratio"] and "not judged on: cpu_busy_ratio." in page


def test_every_page_says_that_scoring_has_stalled(engine):
    page = asyncio.run(render("error.html", PAGE | {"stalled": True, "scored_until": NOW - 600, "error": "any page"}))
    assert "Nothing has been scored for 10m" in page.text
    assert fleet.is_stalled(engine, NOW + 600) and not fleet.is_stalled(engine, NOW + 10)


def test_a_value_stays_one_value_in_a_link():
    templates = (Link("a", "https://x.example/${group}?h=${host}&to=${to_s}"), Link("b", "http://y/${labels.rack}"))
    (link,) = OperationsConfig(links=templates).links_for("a&b=${group}#", "../g h", {}, NOW, NOW)
    assert link.url == f"https://x.example/..%2Fg%20h?h=a%26b%3D%24%7Bgroup%7D%23&to={NOW:.0f}"
    for url in ("javascript:alert(1)", "https://${host}/", "https://x.example/${hots}"):
        with pytest.raises(ValueError, match="link"):
            Link("a", url)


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


def test_a_clearing_alert_says_that_it_is_recovering(engine):
    for score, recovering in ((3, False), (0.9, False), (0.4, True)):
        engine.set("web-1", Status.ANOMALOUS, alert=True, alert_since=NOW - 600, score=score)
        answer, *texts = shown(engine, "web-1")
        assert [answer["host"]["recovering"], *("recovering" in text.lower() for text in texts)] == [recovering] * 3


def test_a_host_is_shown_with_its_own_shared_incident_alone(engine):
    engine.share(1, ["web-1", "web-2"], NOW - 600)
    engine.share(2, ["web-3", "web-4"], NOW - 60, critical=True)
    overview = fleet.overview(daemon_of(engine), engine, fleet.select(engine), 10)
    worse, other = overview.group_events
    assert [(one.hosts, one.pages) for one in (worse, other)] == [
        (["web-3", "web-4"], True),
        (["web-1", "web-2"], False),
    ]
    answer, *texts = shown(engine, "web-1")
    assert answer["host"]["shared_incident"] == answer["group_event"]["incident"] == other.incident
    assert all("2 of 6 hosts, mostly disk latency (web-1, web-2)" in text for text in texts)
    assert shown(engine, "web-5")[0]["group_event"] is None
