"""What default settings must keep quiet about, or report only once, on the simulated fleet."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, ROLES, Fault, Fleet
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import new_engine, play

WEDNESDAY = MONDAY + 2 * DAY


@pytest.mark.parametrize("interval", [10, 300])
def test_a_nightly_backup_is_quiet_once_seen(interval):
    start = MONDAY + 12 * HOUR
    story = play(new_engine(interval), Fleet(6, interval, roles=["db", "storage"]), start, start + 3 * DAY)
    for role in ("db", "storage"):
        hosts = story.of(*(f"{role}-{number}" for number in (1, 2, 3)))
        for night in (2, 3):
            begins = MONDAY + night * DAY + ROLES[role].backup_hour * HOUR
            assert not hosts.between(begins - HOUR, begins + 2 * HOUR).flagged


def test_a_weekend_is_quiet_once_seen():
    story = play(new_engine(300), Fleet(15, 300, roles=list(ROLES)), MONDAY, MONDAY + 2 * WEEK + DAY)
    second = story.between(MONDAY + WEEK + 5 * DAY)
    assert not second.critical.any()
    assert max(second.of(host).alert.sum() for host in set(second.host)) <= 1  # a burst may fill one interval


@pytest.mark.parametrize("interval", [10, 60, 300])
def test_a_reboot_a_gap_a_first_twitch_and_falling_errors_are_quiet(interval):
    noon = WEDNESDAY + 12 * HOUR
    faults = [
        Fault("reboot", ["web-1", "db-1"], noon, 15 * MINUTE),
        Fault("gap", ["web-2", "db-2"], noon - 8 * HOUR, 8 * HOUR),
        Fault("twitch", ["web-3", "db-3"], noon, HOUR),
        Fault("chronic_errors", ["web-4", "db-4"], MONDAY, noon - MONDAY),
    ]
    story = play(new_engine(interval), Fleet(8, interval, roles=["web", "db"], faults=faults), MONDAY, noon + HOUR)
    # At 5 minutes a short reboot leaves no gap to tell it by, so it may raise a ticket for that one interval.
    assert story.between(noon, noon + 300).flagged <= ({"web-1", "db-1"} if interval == 300 else set())
    assert not story.between(noon + 300, noon + 30 * MINUTE).flagged
    assert not story.between(WEDNESDAY).critical.any()
    assert np.isfinite(story.between(WEDNESDAY).score).all()


def test_a_mixed_fleet_with_no_groups_keeps_to_the_budget():
    story = play(new_engine(300), Fleet(50, 300, roles=list(ROLES), mixed=True), MONDAY, MONDAY + WEEK)
    assert story.alert.mean() * WEEK <= HOUR
    assert not story.between(MONDAY, MONDAY + HOUR).flagged
    assert not story.between(MONDAY + DAY).critical.any()
    assert not story.group_event.any()


def test_a_thousand_healthy_hosts_give_at_most_one_critical_alert_a_week():
    engine, fleet = new_engine(300), Fleet(1000, 300, roles=list(ROLES))
    alerting = []
    for samples in fleet.chunks(MONDAY, MONDAY + WEEK + DAY):
        engine.add(samples)
        alerting += [verdicts.alert.mean() for verdicts in engine.advance(samples.times[-1] + 300)]
    pages = [event for event in engine.take_events() if event.kind == "critical" and event.time >= MONDAY + DAY]
    assert len(pages) <= 1
    assert np.mean(alerting) * WEEK <= HOUR


def test_a_smaller_false_alarm_budget_flags_less():
    faults = [Fault("slow_disk", [f"web-{n}"], WEDNESDAY + n * HOUR, HOUR, strength=0.6**n) for n in range(1, 9)]
    fleet = Fleet(8, 300, roles=["web"], faults=faults)
    strict, default, lax = (
        play(new_engine(300, detection__false_alarm_budget=budget), fleet, MONDAY, WEDNESDAY + DAY).alert.sum()
        for budget in (0.05, 1, 20)
    )
    assert strict < default < lax


def test_critical_is_stricter_in_a_larger_group_and_an_alert_is_not():
    fault = Fault("cpu_hog", ["web-1"], MONDAY + DAY + 10 * HOUR, 2 * HOUR)
    fleets = (Fleet(hosts, 300, roles=["web"], faults=[fault]) for hosts in (3, 300))
    small, large = (play(new_engine(300), fleet, MONDAY, fault.start + 2 * HOUR).of("web-1") for fleet in fleets)
    assert small.alert.sum() == large.alert.sum()
    assert small.critical.sum() > large.critical.sum() > 0


@pytest.mark.parametrize("hour", [0, 7, 15])
@pytest.mark.parametrize("role", list(ROLES))
def test_a_lone_host_does_not_cry_wolf_in_its_first_day(role, hour):
    start = MONDAY + hour * HOUR
    story = play(new_engine(10), Fleet(1, 10, roles=[role], seed=hour), start, start + DAY)
    assert np.isfinite(story.between(start + 30 * MINUTE).score).all()
    backup = ROLES[role].backup_hour
    first_backup = (backup >= 0) & (story.time % DAY // HOUR == backup)  # which is news
    assert not story.alert[~first_backup].any()
    assert not story.between(start, start + DAY).critical.any()  # later in the day, a first backup may page


def test_a_change_across_a_group_is_one_event_and_members_keep_their_flags():
    engine, fault = new_engine(60), Fault("shift", ["web"], WEDNESDAY + 12 * HOUR, 2 * HOUR)
    fleet = Fleet(20, 60, roles=["web", "batch"], faults=[fault])
    story = play(engine, fleet, MONDAY, fault.start + 4 * HOUR).between(WEDNESDAY)
    reports = [(event.kind, event.group) for event in engine.take_events() if event.host is None]
    assert reports == [("alert", "web"), ("recovered", "web")]
    assert story.flagged == {host for host in fleet.hosts if host.startswith("web")}
    assert story.group_event[story.critical].all()


@pytest.mark.parametrize("changed", ["web", "web-1"])
@pytest.mark.parametrize("kind", ["shift", "exfiltration", "dead_disk"])
def test_a_lasting_change_is_absorbed_and_not_recovered(changed, kind):
    engine, fault = new_engine(300), Fault(kind, [changed], WEDNESDAY + 12 * HOUR, 2 * WEEK)
    absorbed_at = fault.start + engine.config.detection_for("web").absorb_after
    story = play(engine, Fleet(6, 300, roles=["web"], faults=[fault]), MONDAY, absorbed_at + 3 * DAY)
    events = [event for event in engine.take_events() if event.kind != "critical"]
    for host in {"web-1", None if changed == "web" else "web-1"}:
        assert [event.kind for event in events if event.host == host] == ["alert", "absorbed"]
    assert story.of("web-1").between(fault.start + HOUR, absorbed_at).alert.all()
    assert not story.between(absorbed_at + HOUR).flagged
