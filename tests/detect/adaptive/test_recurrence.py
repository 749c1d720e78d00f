"""A symptom is learnt only if it recurs on a schedule or across peers, or is accepted. The calendar is no surprise."""

from dataclasses import replace

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, ROLES, Fault, Fleet
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import THURSDAY, Watch, assert_caught, feed, new_engine, play, table

alone_and_among_peers = pytest.mark.parametrize("hosts", [1, 12])
SPELLS = [
    Fault("slow_disk", ["web-1"], THURSDAY + day * DAY + hour * HOUR, HOUR)
    for day, hour in enumerate([9, 15, 3, 20, 12, 6, 17])
]


@alone_and_among_peers
def test_a_disk_that_is_slow_at_changing_hours_is_caught_every_time(hosts):
    story = Watch(*SPELLS, hosts=hosts).through(SPELLS[-1])
    for spell in SPELLS:
        assert_caught(story, spell, within=10 * MINUTE, held=1)


@alone_and_among_peers
def test_a_disk_that_was_often_slow_is_caught_when_it_fails_for_a_day(hosts):
    failure = Fault("slow_disk", ["web-1"], THURSDAY + WEEK + 10 * HOUR, DAY)
    assert_caught(Watch(*SPELLS, failure, hosts=hosts).through(failure), failure, within=10 * MINUTE, held=1)


@alone_and_among_peers
@pytest.mark.parametrize("kind", ["slow_disk", "packet_loss"])
def test_a_symptom_is_not_absorbed_by_lasting(kind, hosts):
    fault = Fault(kind, ["web-1"], THURSDAY + 10 * HOUR, WEEK)
    watch = Watch(fault, hosts=hosts)
    assert_caught(watch.through(fault), fault, within=10 * MINUTE, held=1)
    assert watch.told("web-1", fault.start) == ["alert"]


@alone_and_among_peers
def test_a_symptom_on_a_schedule_is_learnt_for_its_hour_only(hosts):
    nights = [Fault("raid_check", ["web-1"], THURSDAY + day * DAY + 2 * HOUR, HOUR) for day in range(8)]
    by_day = Fault("slow_disk", ["web-1"], nights[-1].start + 12 * HOUR, HOUR, strength=0.2)
    story = Watch(*nights, by_day, hosts=hosts).through(by_day).of("web-1")
    assert not story.between(nights[5].start, by_day.start).flagged
    assert_caught(story, by_day, within=15 * MINUTE)


def test_an_accepted_symptom_is_learnt():
    watch = Watch(fault := Fault("slow_disk", ["web-1"], THURSDAY + 10 * HOUR, 3 * DAY))
    assert watch.until(fault.start + HOUR).of("web-1").alert[-1]
    watch.accept("web-1")
    assert not watch.through(fault).of("web-1").flagged


@alone_and_among_peers
@pytest.mark.parametrize("kind", ["slow_disk", "shift"])
def test_provisioning_load_does_not_weaken_a_host(kind, hosts):
    fault = Fault(kind, ["web-1"], THURSDAY + 10 * HOUR, 3 * HOUR, strength=0.6)
    first_minutes = Fault("provisioning", ["web"], MONDAY, 15 * MINUTE)
    assert_no_weaker(fault, first_minutes, hosts)


@alone_and_among_peers
@pytest.mark.parametrize("kind", ["slow_disk", "shift"])
@pytest.mark.parametrize("past", [MONDAY + 14 * HOUR, THURSDAY + 10 * HOUR], ids=["on its first day", "at that hour"])
def test_one_past_incident_does_not_weaken_a_host(past, kind, hosts):
    fault = Fault(kind, ["web-1"], THURSDAY + 4 * DAY + 10 * HOUR, 3 * HOUR, strength=0.6)
    assert_no_weaker(fault, Fault(kind, ["web-1"], past, 3 * HOUR), hosts)


def assert_no_weaker(fault, earlier, hosts):
    fresh, after = (Watch(*faults, hosts=hosts).through(fault).of("web-1") for faults in ([fault], [earlier, fault]))
    assert_caught(after, fault, within=15 * MINUTE, held=0.9)
    assert np.median(after.during(fault).score / fresh.during(fault).score) > 0.75


@pytest.mark.parametrize(("later", "mixed"), [(HOUR, False), (HOUR, True), (-HOUR, True)])
def test_a_clock_change_raises_no_more_alerts_than_any_week(later, mixed):
    """Users and nightly jobs keep local time, so in UTC all comes an hour later in autumn, and earlier in spring."""
    fleet, change = Fleet(30, 300, roles=list(ROLES), mixed=mixed), MONDAY + 3 * WEEK - DAY
    weeks = []
    for shift in (0, later):
        play(engine := new_engine(300), fleet, MONDAY, change)
        samples = fleet.between(change - shift, change + WEEK - shift)
        weeks.append(feed(engine, replace(samples, times=samples.times + shift)))
    usual, changed = weeks
    assert len(changed.incidents) <= 1.5 * len(usual.incidents) + 2
    assert changed.alert.sum() <= 1.5 * usual.alert.sum() + 30
    assert changed.paged <= usual.paged


def test_a_monthly_raid_check_on_a_whole_group_does_not_page_again():
    first_sundays = [MONDAY + day * DAY + HOUR for day in (6, 34, 62)]
    checks = [Fault("raid_check", ["web"], start, 4 * HOUR) for start in first_sundays]
    watch = Watch(*checks, hosts=8)
    story = watch.through(checks[-1], after=6 * HOUR)
    for check in checks[1:]:
        around = story.between(check.start, check.start + 10 * HOUR)
        assert not around.paged
        assert len(around.incidents) <= 1
        assert not [
            event
            for event in watch.events
            if event.kind == "critical" and around.time[0] <= event.time <= around.time[-1]
        ]


def test_a_step_of_a_hosts_own_feature_lasts_and_does_not_hide_its_repeat():
    values = np.random.default_rng(0).normal(100, 1, (6 * 288, 1, 1))
    spells = [slice(3 * 288 + 10, 3 * 288 + 30), slice(5 * 288 + 100, 5 * 288 + 120)]
    for spell in spells:
        values[spell] += 40
    story = feed(new_engine(300), table(values, interval=300))
    assert all(story.alert[spell][2:].all() for spell in spells)
