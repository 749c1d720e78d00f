"""What default settings must keep quiet about, or report only once, on the simulated fleet."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, ROLES, Fault, Fleet
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import feed, new_engine, play, table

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
    assert story.between(WEDNESDAY).paged <= {"web-4", "db-4"}  # for their errors, which their peers do not have
    assert np.isfinite(story.between(noon + 20 * MINUTE).score).all()


def test_a_mixed_fleet_with_no_groups_keeps_to_the_budget():
    story = play(new_engine(300), Fleet(50, 300, roles=list(ROLES), mixed=True), MONDAY, MONDAY + WEEK)
    # Some of these hosts have several times the latency of their lookalikes, which is a finding.
    assert (story.alert & (story.leading != "disk_latency_seconds")).mean() * WEEK <= HOUR
    assert len(story.between(MONDAY, MONDAY + HOUR).flagged) <= 1  # unlike others of its name, which look alike
    assert not story.between(MONDAY + DAY).critical.any()


def test_a_thousand_healthy_hosts_give_at_most_one_critical_alert_a_week():
    engine, fleet = new_engine(300), Fleet(1000, 300, roles=list(ROLES))
    flagged = 0
    for samples in fleet.chunks(MONDAY, MONDAY + WEEK + DAY):
        engine.add(samples)
        flagged += sum(results.alert.sum() for results in engine.advance(samples.times[-1] + 300))
    pages = [event for event in engine.take_events() if event.kind == "critical" and event.time >= MONDAY + DAY]
    assert len(pages) <= 1
    assert flagged * 300 / (1000 * (WEEK + DAY)) * WEEK <= HOUR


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


def test_many_features_of_unknown_scale_are_quiet_within_half_a_day():
    """Each is noisy about a daily cycle, or is mostly 0 with a long tail."""
    random, days = np.random.default_rng(0), np.arange(4 * 1440)[:, None, None] / 1440
    cycles = (1.5 + np.sin(2 * np.pi * (days + random.random((8, 1))))) * random.lognormal(0, 0.1, (len(days), 8, 24))
    spikes = (random.random((len(days), 8, 12)) < 0.01) * random.pareto(2, (len(days), 8, 12))
    story = feed(new_engine(60), table(np.concatenate([cycles, spikes], axis=2)))
    assert story.between(MONDAY + DAY / 2).alert.mean() * WEEK <= HOUR
    assert not story.paged
