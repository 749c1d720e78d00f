import msgspec

from monitord.detect.views import Status
from monitord.server.metrics.routing import Routing
from tests.support.staged import NOW, StagedEngine

HOSTS = {f"web-{number}": "web" for number in range(8)}


def restarted(routing):
    return msgspec.convert(routing.state(), Routing)


def test_an_outage_keeps_its_name_as_hosts_join_and_return():
    engine, routing = StagedEngine(HOSTS), Routing()
    for host, later in (("web-0", 0), ("web-1", 50), ("web-2", 100), ("web-3", 1000)):
        engine.set(host, Status.SILENT, last_heard=NOW + later)
    names = routing.outage_names(engine)
    assert names[0] == names[1] == names[2] != names[3]
    for host in ("web-0", "web-1"):
        engine.set(host, Status.NORMAL)
    assert restarted(routing).outage_names(engine) == {2: names[0], 3: names[3]}


def test_a_shared_incident_has_its_members_labels_and_an_alert_for_each_doubling():
    engine, routing = StagedEngine(HOSTS), Routing()

    def labels_at(later, size):
        nonlocal routing
        engine.shared.clear()
        engine.share(1, list(HOSTS)[:size], NOW)
        routing = restarted(routing)
        routing.follow(engine, lambda host: {"team": "shop", "rack": "a" if host < "web-3" else "b"}, NOW + later)
        return list(routing.labels(engine.shared[0]))

    assert labels_at(0, 2) == labels_at(30, 3) == [{"rack": "a", "team": "shop"}]
    assert labels_at(300, 5) == [{"team": "shop"}]
    assert labels_at(400, 6) == labels_at(500, 2) == [{"team": "shop"}, {"team": "shop", "grown_to": "6"}]
