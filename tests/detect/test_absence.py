"""Time in which the daemon was not watching, or a host was in maintenance, never counts towards forgetting."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.detect.views import Maintenance, Status
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import MODELS, THURSDAY, advance, clone, new_engine, play, reasons, status

BACK = THURSDAY + 8 * DAY
HOSTS = Fleet(6, roles=["web"]).hosts


def fleet(*faults):
    return Fleet(6, 300, roles=["web"], faults=faults)


@pytest.fixture(params=MODELS)
def learnt(request):
    play(engine := new_engine(300, detection__model=request.param), fleet(), MONDAY, THURSDAY)
    engine.take_events()
    return engine


@pytest.fixture(params=["stop", "maintenance"])
def engine(request, learnt):
    """Eight days later, when an interval has just closed in which nobody posted."""
    engine = clone(learnt)
    if request.param == "stop":
        engine.resume(BACK - 300)
    else:
        engine.set_maintenance([Maintenance("*", "web", BACK - 300)], THURSDAY)
        for now in np.arange(THURSDAY, BACK, 6 * HOUR):
            advance(engine, now)
    advance(engine, BACK)
    return engine


def test_eight_days_away_forget_nothing(engine, learnt):
    assert set(engine.hosts.slots) == set(HOSTS)
    assert not {event.kind for event in engine.take_events()} & {"forgotten", "removed"}
    assert reasons(engine).keys() == reasons(learnt).keys()
    play(engine, fleet(), BACK, BACK + 5 * MINUTE)
    assert Status.LEARNING not in {status(engine, host) for host in HOSTS}


def test_after_eight_days_away_a_fault_on_all_hosts_is_known_for_one(engine):
    """Peers cannot tell, so it takes what was learnt before."""
    story = play(engine, fleet(Fault("slow_disk", ["web"], BACK, DAY)), BACK, BACK + 40 * MINUTE)
    assert story.between(BACK + 35 * MINUTE).flagged == set(HOSTS)


def test_a_host_that_does_not_come_back_is_silent_for_a_week_before_it_is_forgotten(engine):
    without, kinds = fleet(Fault("gap", ["web-1"], MONDAY, 30 * DAY)), []
    for end in (BACK + HOUR, BACK + 6 * DAY, BACK + 8 * DAY):
        play(engine, without, engine.closed_until, end)
        kinds.append([event.kind for event in engine.take_events() if event.host == "web-1"])
    assert kinds == [["silent"], [], ["removed"]]
