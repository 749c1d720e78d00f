"""Host states, and what time and the operator do to an alert. All at a 60 s interval."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.detect.views import Maintenance, Status
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import advance, clone, configured, feed, happenings, new_engine, play, status, table

NOW = MONDAY + 2 * DAY + 10 * HOUR


def fleet(*faults):
    return Fleet(12, 60, roles=["web", "cache"], faults=faults)


def hog(*hosts, start=NOW, duration=DAY):
    return Fault("cpu_hog", hosts, start, duration)


def gap(*hosts, start=NOW, duration=30 * DAY):
    return Fault("gap", hosts, start, duration)


def go(engine, minutes, *faults, alerting=True):
    return play(engine, fleet(*faults), engine.closed_until, engine.closed_until + minutes * MINUTE, alerting)


@pytest.fixture(scope="module")
def trained():
    engine = new_engine()
    play(engine, fleet(), MONDAY, NOW)
    engine.take_events()
    return engine


@pytest.fixture
def engine(trained):
    return clone(trained)


def test_a_host_is_learning_normal_anomalous_and_silent_in_turn():
    engine, states = new_engine(), []
    lone = Fleet(1, 60, faults=[hog("web-1", start=MONDAY + 2 * HOUR), gap("web-1", start=MONDAY + 3 * HOUR)])
    for start, end in [(0, 1), (1, 120), (120, 180), (180, 190)]:
        play(engine, lone, MONDAY + start * MINUTE, MONDAY + end * MINUTE)
        states.append(status(engine))
    assert states == [Status.LEARNING, Status.NORMAL, Status.ANOMALOUS, Status.SILENT]
    assert engine.hosts.alert[0], "a sick host that dies has not recovered"


def test_an_incident_opens_escalates_and_recovers_once(engine):
    story = go(engine, 90, hog("web-1", duration=30 * MINUTE)).of("web-1")
    events = engine.take_events()
    assert [(event.kind, event.host) for event in events] == [(k, "web-1") for k in ("alert", "critical", "recovered")]
    assert (events[0].time, events[-1].time - 60) == (story.time[story.alert][0], story.time[story.alert][-1])
    assert status(engine) == Status.NORMAL


def test_an_alert_waits_for_fire_after(engine):
    engine.reconfigure(configured(detection__fire_after="10m"))
    story = go(engine, 60, hog("web-1", duration=4 * MINUTE), hog("web-2"))
    assert story.of("web-1").score.max() > 1
    assert story.flagged == {"web-2"}
    assert story.of("web-2").alert.argmax() == (story.of("web-2").score >= 1).argmax() + 9


@pytest.mark.parametrize(("clear_after", "alerts"), [("1m", 2), ("30m", 1)])
def test_a_lull_shorter_than_clear_after_keeps_one_alert_open(engine, clear_after, alerts):
    engine.reconfigure(configured(detection__clear_after=clear_after))
    go(engine, 50, hog("web-1", duration=10 * MINUTE), hog("web-1", start=NOW + 35 * MINUTE))
    assert happenings(engine, "web-1").count("alert") == alerts


def test_silence_is_announced_once_and_ends_with_a_sample(engine):
    go(engine, 1, gap("web-1"))
    assert status(engine) == Status.NORMAL
    for _ in range(3):
        go(engine, 3, gap("web-1"))
        assert status(engine) == Status.SILENT
    go(engine, 1)
    assert status(engine) in (Status.SETTLING, Status.NORMAL)
    go(engine, 20)
    assert status(engine) == Status.NORMAL
    assert happenings(engine, "web-1") == ["silent"]


def test_an_excused_host_falls_silent_only_after_its_grace(engine):
    engine.excuse(["web-1", "no-such-host"], NOW + 15 * MINUTE)
    go(engine, 14, gap("web-1", "web-2"))
    assert (status(engine), status(engine, "web-2")) == (Status.NORMAL, Status.SILENT)
    go(engine, 1, gap("web-1"))
    assert status(engine) == Status.SILENT


@pytest.mark.parametrize("jump", [30 * DAY, -2 * HOUR])
def test_after_a_stop_or_a_clock_step_only_absent_hosts_fall_silent(engine, jump):
    engine.resume(NOW + jump)
    advance(engine, NOW + jump)
    assert not engine.take_events()
    story = go(engine, 20, gap("web-1", start=MONDAY, duration=60 * DAY))
    assert len(story.time) == 11 * 20
    assert {event.host for event in engine.take_events()} == {"web-1"}


def test_an_ephemeral_group_retires_hosts_quietly(engine):
    engine.reconfigure(configured(groups__web__ephemeral=True))
    for _ in range(6):
        go(engine, 1, gap("web-1", "cache-1"))
    assert {(event.kind, event.host) for event in engine.take_events()} == {("removed", "web-1"), ("silent", "cache-1")}
    assert "web-1" not in engine.hosts.slots


def test_a_silent_host_is_forgotten_with_its_alert_and_its_slot_starts_clean(engine):
    engine.reconfigure(configured(detection__forget_after="1h"))
    slot = engine.hosts.slots["web-1"]
    go(engine, 10, hog("web-1"))
    engine.take_events()
    go(engine, 59, gap("web-1"))
    assert status(engine) == Status.SILENT
    go(engine, 1, gap("web-1"))
    assert happenings(engine, "web-1") == ["silent", "forgotten", "removed"]
    story = feed(engine, table(np.ones((1, 1, 1)), engine.closed_until))
    assert engine.hosts.slots["host-0"] == slot
    assert status(engine, "host-0") == Status.LEARNING
    assert not story.flagged


def test_forgetting_hosts_leaves_the_others_as_they_were(engine):
    untouched = clone(engine)
    engine.forget(["web-1", *(f"cache-{number}" for number in range(1, 7))], NOW)
    story, expected = (go(each, 30, gap("web-1", "cache"), hog("web-6")) for each in (engine, untouched))
    np.testing.assert_array_equal(story.alert, expected.alert)
    np.testing.assert_allclose(story.score, expected.score, rtol=0.2, atol=0.2)  # they have lost a peer
    assert story.flagged == {"web-6"}
    assert list(engine.groups) == ["web"]


@pytest.mark.parametrize(
    ("pattern", "group", "spared"),
    [("web-1", None, {"web-1"}), ("*-1", None, {"web-1", "cache-1"}), ("*", "web", {"web-1", "web-2"})],
)
def test_maintenance_covers_a_host_a_pattern_or_a_group(engine, pattern, group, spared):
    engine.set_maintenance([Maintenance(pattern, group, NOW + HOUR)], NOW)
    assert go(engine, 30, hog("web-1", "web-2", "cache-1")).flagged == {"web-1", "web-2", "cache-1"} - spared
    assert status(engine) == Status.MAINTENANCE


def test_maintenance_closes_an_alert_and_learns_nothing(engine):
    engine.reconfigure(configured(detection__absorb_after="3h"))
    go(engine, 10, hog("web-1"))
    engine.set_maintenance([Maintenance("web-1", None, NOW + DAY)], engine.closed_until)
    assert happenings(engine, "web-1")[-1] == "maintenance"
    assert not go(engine, 24 * 60 - 10, hog("web-1")).of("web-1").flagged
    assert go(engine, 15, hog("web-1", duration=2 * DAY)).of("web-1").alert[-1]


@pytest.mark.parametrize("away", ["maintenance", "silence"])
def test_a_fault_is_not_absorbed_while_its_host_is_away_for_repair(engine, away):
    go(engine, 60, Fault("slow_disk", ["web-1"], NOW, HOUR))
    if away == "maintenance":
        engine.set_maintenance([Maintenance("web-1", None, NOW + 3 * DAY)], engine.closed_until)
    repeat = Fault("slow_disk", ["web-1"], NOW + 3 * DAY + 8 * HOUR, HOUR)
    story = go(engine, 80 * 60, repeat, gap("web-1", duration=3 * DAY)).of("web-1")
    assert not story.between(NOW + 3 * DAY + HOUR, repeat.start).flagged
    assert story.between(repeat.start + 10 * MINUTE).alert.all()


def test_maintenance_covers_silence_and_later_hosts_until_it_is_lifted(engine):
    engine.set_maintenance([Maintenance("*", None, NOW + DAY)], NOW)
    feed(engine, table(np.ones((10, 1, 1)), NOW))
    assert status(engine) == status(engine, "host-0") == Status.MAINTENANCE
    engine.set_maintenance([], engine.closed_until)
    go(engine, 20, gap("web-1"))
    assert (status(engine), status(engine, "web-2")) == (Status.SILENT, Status.NORMAL)


def test_accept_makes_a_change_normal_and_other_faults_are_still_caught(engine):
    change = Fault("shift", ["web-1", "web-2"], NOW, 9 * DAY)
    go(engine, 30, change)
    engine.accept(["web-1"], engine.closed_until)
    assert happenings(engine, "web-1")[-1] == "accepted"
    assert status(engine) == Status.NORMAL
    assert go(engine, 24 * 60, change).flagged == {"web-2"}
    assert go(engine, 10, change, Fault("dead_nic", ["web-1"], engine.closed_until, HOUR)).of("web-1").alert[-1]


def test_one_sick_host_is_no_shared_incident_but_its_whole_group_is(engine):
    go(engine, 10, hog("web-1"))
    assert not engine.shared
    go(engine, 10, hog("web"))
    (incident,) = engine.shared
    assert incident.group == "web"
    assert {engine.hosts.slots[f"web-{number}"] for number in range(2, 7)} <= set(incident.slots)
    engine.accept([f"web-{number}" for number in range(1, 7)], engine.closed_until)
    assert [kind for kind in happenings(engine, None) if kind != "critical"] == ["alert", "accepted"]
    assert not engine.shared


def test_history_raises_nothing(engine):
    story = go(engine, 60, hog("web-1"), gap("web-2"), alerting=False)
    assert story.of("web-1").score.max() > 1
    assert not story.flagged
    assert not engine.take_events()


def test_a_backlog_raises_no_alert_and_ends_the_silence(engine):
    go(engine, 60, gap("web-1"))
    engine.take_events()
    backlog = fleet(gap(*set(fleet().hosts) - {"web-1"}), hog("web-1", duration=20 * MINUTE)).between(NOW, NOW + HOUR)
    engine.add(backlog, heard_at=NOW + HOUR)
    story = go(engine, 30)
    assert story.time.min() == NOW + HOUR
    assert status(engine) == Status.NORMAL
    assert not engine.take_events()


def test_a_backlog_is_learnt():
    engine, lone = new_engine(), Fleet(1, 60, faults=[hog("web-1", start=NOW + 5 * MINUTE)])
    advance(engine, NOW)
    engine.add(lone.between(NOW - 2 * HOUR, NOW))
    story = play(engine, lone, NOW, NOW + 15 * MINUTE)
    assert story.time[0] == NOW
    assert story.score[0] < 1
    assert story.alert[-1]


def test_an_alert_is_explained_in_the_features_own_units(engine):
    go(engine, 20, Fault("slow_disk", ["web-1"], NOW, HOUR))
    slot = engine.hosts.slots["web-1"]
    first, *others = engine.explain(np.array([slot]))[slot]
    assert first.feature.name == "disk_latency_seconds"
    assert first.low < first.usual < first.high < first.value
    assert (first.usual, first.peers, first.value) == pytest.approx((0.001, 0.001, 0.05), rel=0.5)
    assert first.share + sum(reason.share for reason in others) == pytest.approx(1)
