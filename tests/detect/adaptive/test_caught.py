"""What default settings must catch on the simulated fleet."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import THURSDAY, assert_caught, clone, edited, feed, new_engine, play

GROSS = ["cpu_hog", "dead_nic", "slow_disk", "dead_disk", "exfiltration"]
SICK = ["web-2", "db-1", "batch-3"]


@pytest.fixture(scope="module")
def trained():
    """Makes engines that have watched 18 healthy hosts from Monday until Thursday."""
    engines = {}

    def make(interval):
        if interval not in engines:
            engines[interval] = new_engine(interval)
            play(engines[interval], Fleet(18, interval), MONDAY, THURSDAY)
        return clone(engines[interval])

    return make


def suffer(engine, *faults, after=0):
    fleet = Fleet(18, engine.config.interval, faults=faults)
    return play(engine, fleet, THURSDAY, faults[-1].start + faults[-1].duration + after)


@pytest.mark.parametrize("hour", [4.9, 11.25])
@pytest.mark.parametrize("kind", GROSS)
def test_a_gross_fault_alerts_within_two_minutes_and_then_recovers(trained, kind, hour):
    sick = [host for host in SICK if (kind, host) != ("exfiltration", "db-1")]  # not gross there: see the next test
    fault = Fault(kind, sick, THURSDAY + hour * HOUR, 20 * MINUTE)
    story = suffer(trained(10), fault, after=30 * MINUTE)
    assert_caught(story, fault, within=2 * MINUTE)
    assert story.of(*sick).between(fault.start + 2 * MINUTE, fault.start + fault.duration).alert.all()
    assert story.between(fault.start).flagged == set(sick)
    assert not story.between(story.time[-1]).flagged


@pytest.mark.parametrize("hour", [4.9, 11.25])
def test_exfiltration_of_only_four_times_a_hosts_backup_traffic_alerts_within_six_minutes(trained, hour):
    fault = Fault("exfiltration", ["db-1"], THURSDAY + hour * HOUR, 20 * MINUTE)
    assert_caught(suffer(trained(10), fault), fault, within=6 * MINUTE)


def test_a_gross_fault_turns_critical(trained):
    story = suffer(trained(60), Fault("cpu_hog", ["web-2"], THURSDAY + 10 * HOUR, 30 * MINUTE))
    assert set(story.host[story.critical]) == {"web-2"}
    assert story.alert[story.critical].all()


@pytest.mark.parametrize("hosts", [3, 300])
def test_a_hog_pages_in_a_group_of_any_size(hosts):
    fault = Fault("cpu_hog", ["web-1"], MONDAY + DAY + 10 * HOUR, 2 * HOUR)
    story = play(new_engine(300), Fleet(hosts, 300, roles=["web"], faults=[fault]), MONDAY, fault.start + 2 * HOUR)
    assert story.during(fault).paged == {"web-1"}


def test_a_leak_over_days_is_caught_before_memory_runs_out(trained):
    fault = Fault("memory_leak", SICK, THURSDAY, 4 * DAY)
    assert_caught(suffer(trained(300), fault), fault, within=fault.duration)


def test_a_missing_daily_peak(trained):
    fault = Fault("missing_peak", ["web-2", "db-1"], THURSDAY + 4 * HOUR, 18 * HOUR)
    assert_caught(suffer(trained(60), fault), fault, within=10 * HOUR)


def test_two_features_each_normal_but_jointly_wrong(trained):
    fault = Fault("broken_correlation", ["web-2", "db-1"], THURSDAY + 8 * HOUR, 2 * HOUR)
    assert_caught(suffer(trained(60), fault), fault, within=HOUR)


def test_a_host_unlike_its_peers_from_its_first_sample():
    fault = Fault("misconfigured", ["web-4"], MONDAY, 6 * HOUR)
    story = play(new_engine(10), Fleet(12, 10, roles=["web"], faults=[fault]), MONDAY, MONDAY + 6 * HOUR)
    assert_caught(story, fault, within=5 * MINUTE)
    assert story.flagged == {"web-4"}
    assert story.of("web-4").between(MONDAY + 5 * MINUTE).alert.all()


@pytest.mark.parametrize("kind", GROSS)
def test_a_fault_that_lasts_a_day_stays_flagged_and_its_repeat_is_caught(trained, kind):
    first = Fault(kind, SICK, THURSDAY + 10 * HOUR, DAY)
    repeat = Fault(kind, SICK, THURSDAY + DAY + 20 * HOUR, HOUR)
    story = suffer(trained(300), first, repeat).of(*SICK)
    assert story.between(first.start + 10 * MINUTE, first.start + DAY).alert.all()
    assert not story.between(repeat.start - HOUR, repeat.start).flagged
    assert_caught(story, repeat, within=10 * MINUTE)


@pytest.mark.parametrize("kind", GROSS)
def test_the_repeat_of_a_short_fault_is_caught(trained, kind):
    faults = [Fault(kind, SICK, THURSDAY + hour * HOUR, HOUR) for hour in (9, 40)]
    story = suffer(trained(300), *faults)
    for fault in faults:
        assert_caught(story, fault, within=10 * MINUTE)


def test_a_hog_that_returns_at_the_same_hour_is_not_taken_for_a_job(trained):
    faults = [Fault("cpu_hog", SICK, THURSDAY + hour * HOUR, HOUR) for hour in (9, 33)]
    assert suffer(trained(300), *faults).between(faults[1].start).flagged >= set(SICK)


def test_a_sick_host_that_keeps_dropping_samples_is_caught(trained):
    start = THURSDAY + 9 * HOUR
    gaps = [Fault("gap", ["web-2"], start + minute * MINUTE, MINUTE) for minute in range(0, 60, 4)]
    assert suffer(trained(60), *gaps, Fault("cpu_hog", ["web-2"], start, HOUR)).between(start).flagged == {"web-2"}


def test_a_new_host_is_judged_from_its_peers_within_five_minutes():
    joins = MONDAY + DAY + 10 * HOUR
    fault = Fault("cpu_hog", ["web-1"], joins, HOUR)
    fleet = Fleet(10, 10, roles=["web"], faults=[Fault("gap", ["web-1", "web-2"], MONDAY, joins - MONDAY), fault])
    story = play(new_engine(10), fleet, MONDAY, joins + HOUR).between(joins)
    assert_caught(story, fault, within=5 * MINUTE)
    healthy = story.of("web-2").between(joins + 5 * MINUTE - 10)
    assert np.isfinite([healthy.score, healthy.log_p]).all()
    assert story.flagged == {"web-1"}


@pytest.mark.parametrize("kind", GROSS)
def test_a_lone_host_is_useful_within_thirty_minutes(kind):
    start = MONDAY + 10 * HOUR
    fault = Fault(kind, ["web-1"], start + 30 * MINUTE, 15 * MINUTE)
    story = play(new_engine(10), Fleet(1, 10, faults=[fault]), start, fault.start + fault.duration)
    assert not story.between(start, fault.start).flagged
    assert_caught(story, fault, within=10 * MINUTE)


def test_one_bad_host_cannot_drag_its_groups_baseline():
    fault = Fault("misconfigured", ["web-2"], MONDAY + 2 * HOUR, HOUR)
    fleet = Fleet(8, 10, roles=["web"], faults=[Fault("gap", ["web-2"], MONDAY, 2 * HOUR), fault])
    samples = edited(fleet.between(MONDAY, MONDAY + 3 * HOUR))
    samples.values[samples.host_index == 0] *= 1e6
    story = feed(new_engine(10), samples)
    assert story.flagged == {"web-1", "web-2"}
    assert_caught(story, fault, within=5 * MINUTE)


@pytest.mark.parametrize("interval", [1, 10, 60, 300])
def test_behaviour_holds_from_one_second_to_five_minutes(interval):
    fault = Fault("cpu_hog", ["web-1"], MONDAY + DAY + 5 * HOUR, 30 * MINUTE)
    end = fault.start + fault.duration
    fleet = Fleet(2, interval, faults=[fault, Fault("reboot", ["db-1"], MONDAY + DAY + 4 * HOUR, 15 * MINUTE)])
    story = play(new_engine(interval), fleet, MONDAY, end + HOUR).between(MONDAY + DAY)
    assert_caught(story, fault, within=max(2 * MINUTE, interval))
    assert story.of("web-1").between(fault.start + 5 * MINUTE, end).alert.all()
    assert story.flagged == {"web-1"}
    assert not story.between(0, fault.start).flagged | story.between(end + 20 * MINUTE).flagged
