"""Samples that are sparse or late: scrapes slower than the interval, slow links, backlogs and boots."""

from dataclasses import replace

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.detect.views import Maintenance, Status
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import Watch, advance, assert_same, clone, edited, joined, new_engine, play, rows_of, status

NOW = MONDAY + DAY + 10 * HOUR
SCRAPED_TOGETHER = ["web-1", "web-7", "web-13", "web-19", "web-25"]


def scraped(fleet, start, end, staggered=True):
    """Each host once a minute, at one of six offsets, as Prometheus spreads its targets."""
    samples = edited(fleet.between(start, end))
    return replace(samples, times=samples.times + staggered * 10.0 * (samples.host_index % 6))


def run(engine, samples, ends):
    """Hands each sample over by the first of `ends` after its time."""
    stories, start = [], -np.inf
    for end in ends:
        engine.add(edited(samples, (samples.times >= start) & (samples.times < end)))
        stories.append(advance(engine, start := end))
    return joined(stories)


def shared_incidents(engine):
    return sum(event.host is None and event.kind == "alert" for event in engine.take_events())


@pytest.fixture(scope="module")
def sixty():
    engine = new_engine(10)
    run(engine, scraped(Fleet(60, 60, roles=["web"]), MONDAY, NOW), [NOW])
    engine.take_events()
    return engine


def test_five_unrelated_faults_among_sixty_scraped_hosts_are_no_shared_incident(sixty):
    kinds = ["cpu_hog", "slow_disk", "dead_disk", "exfiltration", "packet_loss"]
    faults = [Fault(kind, [host], NOW, HOUR) for kind, host in zip(kinds, SCRAPED_TOGETHER, strict=True)]
    engine, samples = clone(sixty), scraped(Fleet(60, 60, roles=["web"], faults=faults), NOW, NOW + 15 * MINUTE)
    assert run(engine, samples, NOW + 10 * np.arange(1, 91)).flagged == set(SCRAPED_TOGETHER)
    assert shared_incidents(engine) == 0


@pytest.mark.parametrize("sick", [SCRAPED_TOGETHER, ["web"]], ids=["five", "all"])
def test_when_hosts_are_scraped_makes_no_difference_to_shared_incidents(sixty, sick):
    fleet, counts = Fleet(60, 60, roles=["web"], faults=[Fault("slow_disk", sick, NOW, HOUR)]), []
    for staggered in (False, True):
        run(engine := clone(sixty), scraped(fleet, NOW, NOW + 15 * MINUTE, staggered), NOW + 10 * np.arange(1, 91))
        counts.append(shared_incidents(engine))
    assert counts[0] == counts[1] <= 1


def test_a_batched_run_of_scraped_hosts_tells_what_the_daemon_tells(sixty):
    fleet = Fleet(60, 60, roles=["web"], faults=[Fault("slow_disk", SCRAPED_TOGETHER, NOW + 5 * MINUTE, HOUR)])
    batched, live, samples = clone(sixty), clone(sixty), scraped(fleet, NOW, NOW + 30 * MINUTE)
    assert_same(run(batched, samples, [NOW + 30 * MINUTE]), run(live, samples, NOW + 10 * np.arange(1, 181)), 5e-3)
    assert shared_incidents(batched) == shared_incidents(live) <= 1


def test_a_stray_among_twelve_scraped_hosts_is_caught():
    fleet = Fleet(12, 60, roles=["web"], faults=[Fault("misconfigured", ["web-4"], NOW, DAY)])
    story = run(new_engine(10), scraped(fleet, NOW, NOW + 2 * HOUR), [NOW + 2 * HOUR])
    assert story.flagged == {"web-4"}
    assert story.of("web-4").between(NOW + 15 * MINUTE).alert.all()


@pytest.fixture(scope="module")
def six():
    play(engine := new_engine(10), Fleet(6, 10, roles=["web"]), MONDAY, NOW)
    engine.take_events()
    return engine


def with_a_late_host(engine, delay, minutes, *faults):
    """Runs as the daemon does, while web-1's samples arrive `delay` late. Yields the time after each interval."""
    samples = Fleet(6, 10, roles=["web"], faults=faults).between(NOW, NOW + minutes * MINUTE)
    arrival = samples.times + delay * rows_of(samples, "web-1")
    for now in NOW + 10.0 * np.arange(1, 6 * minutes + 1):
        engine.add(edited(samples, (arrival >= now - 10) & (arrival < now)), heard_at=now)
        advance(engine, now)
        yield now


@pytest.mark.parametrize("delay", [15, 90])
def test_a_host_whose_samples_arrive_late_is_scored(six, delay):
    engine, fault = clone(six), Fault("cpu_hog", ["web-1"], NOW + 10 * MINUTE, 5 * MINUTE)
    states = {now: status(engine) for now in with_a_late_host(engine, delay, 25, fault)}
    assert states[fault.start] == Status.NORMAL
    assert states[fault.start + 2 * MINUTE + 90] == Status.ANOMALOUS
    assert states[NOW + 25 * MINUTE] == Status.NORMAL


def test_a_host_that_sends_only_a_backlog_is_not_judged_and_says_so(six):
    engine, fault = clone(six), Fault("cpu_hog", ["web-1"], NOW + 2 * MINUTE, HOUR)
    states = {now: status(engine) for now in with_a_late_host(engine, 5 * MINUTE, 15, fault)}
    assert {state for now, state in states.items() if now > NOW + 6 * MINUTE} == {Status.SETTLING}
    assert "alert" not in [event.kind for event in engine.take_events()]


@pytest.mark.parametrize("away", ["boot", "maintenance"])
def test_a_sick_host_never_shows_as_normal_while_it_is_not_judged(away):
    back = NOW + 20 * MINUTE
    watch = Watch(
        Fault("gap", ["web-1"] * (away == "boot"), NOW, back - NOW),
        Fault("slow_disk", ["web-1"], NOW, DAY),
        hosts=6,
        interval=60,
    )
    watch.until(NOW)
    if away == "maintenance":
        watch.engine.set_maintenance([Maintenance("web-1", None, back)], NOW)
    watch.until(back + 2 * MINUTE)
    for _ in range(25):
        assert watch.status("web-1") in (Status.SETTLING, Status.ANOMALOUS)
        watch.until(watch.now + MINUTE)
    assert watch.status("web-1") == Status.ANOMALOUS
