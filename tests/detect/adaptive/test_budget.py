"""`false_alarm_budget` is a ceiling for each group, over a floor that keeps a healthy fleet quiet."""

from dataclasses import replace

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, ROLES, Fault
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import THURSDAY, Watch, assert_caught, assert_same, edited, feed, new_engine, table

HOSTS, STEPS, WIDTH = 30, 3 * 2016, 12


def unruly(hosts=HOSTS, steps=STEPS):
    """[T, H, F] at 5 minutes. Every other day or so, each host has some feature far up or down for half an hour."""
    random = np.random.default_rng(0)
    values = random.normal(100, 1, (steps, hosts, WIDTH))
    for step, host in zip(*np.nonzero(random.random((steps, hosts)) < 0.5 / 288), strict=True):
        size = random.choice([-1, 1]) * random.lognormal(np.log(50), 0.6)
        values[step : step + 6, host, random.integers(WIDTH)] += size
    return values


def flagged_hours(story):
    """Clock hours with a flag, per host-week, at a 5-minute interval."""
    hours = set(zip(story.host[story.alert], story.time[story.alert] // HOUR, strict=True))
    return len(hours) / (len(story.time) * 300 / WEEK)


@pytest.mark.parametrize("budget", [0.25, 1])
def test_an_unruly_group_keeps_to_its_budget(budget):
    engine = new_engine(300, detection__false_alarm_budget=budget)
    story = feed(engine, table(unruly(), interval=300, groups="unruly"))
    assert flagged_hours(story.between(MONDAY + WEEK)) <= 1.4 * budget  # the debt takes weeks to settle


def test_a_larger_budget_lets_an_unruly_group_flag_more():
    samples = table(unruly(20, 2 * 2016), interval=300)
    strict, default, lax = (
        flagged_hours(feed(new_engine(300, detection__false_alarm_budget=budget), samples).between(MONDAY + WEEK))
        for budget in (0.1, 1, 10)
    )
    assert strict < default < lax


def test_a_gross_fault_is_caught_in_an_unruly_group():
    values = unruly(20, 2 * 2016)
    values[-24:, 0, :2] += 1000
    assert feed(new_engine(300), table(values, interval=300)).of("host-0").alert[-22:].all()


def test_a_healthy_fleet_does_not_spend_its_budget():
    story = Watch(hosts=40, roles=list(ROLES)).until(MONDAY + 3 * WEEK)
    assert flagged_hours(story.between(MONDAY + WEEK)) <= 0.25


@pytest.mark.parametrize(
    "earlier",
    [
        pytest.param([Fault("slow_disk", [f"web-{n}"], THURSDAY + n * HOUR, WEEK) for n in (2, 3, 4)], id="long"),
        pytest.param(
            [Fault("cpu_hog", [f"web-{n}"], THURSDAY + n * 12 * HOUR, 6 * HOUR) for n in (2, 4, 6)], id="severe"
        ),
        pytest.param([Fault("packet_loss", ["web"], THURSDAY + 3 * DAY, 12 * HOUR)], id="shared"),
    ],
)
def test_a_few_long_or_severe_incidents_do_not_make_a_group_deaf(earlier):
    fault = Fault("shift", ["web-1"], THURSDAY + 4 * DAY + 10 * HOUR, 2 * HOUR, strength=0.6)
    calm, troubled = (Watch(*faults, fault).through(fault).of("web-1") for faults in ([], earlier))
    assert_caught(troubled, fault, within=15 * MINUTE, held=0.9)
    assert np.median(troubled.during(fault).score / calm.during(fault).score) > 0.8


def test_each_group_has_its_own_ceiling_so_shards_agree():
    values = unruly(20, 2016)
    values[:, 10:] = np.random.default_rng(1).normal(100, 1, (2016, 10, WIDTH))
    values[-24:, -1, 0] += 100
    samples = table(values, interval=300, groups=["unruly"] * 10 + ["calm"] * 10)
    whole = feed(new_engine(300), samples)
    for own in (samples.host_index < 10, samples.host_index >= 10):
        shard = feed(new_engine(300), edited(samples, own))
        assert_same(shard, whole.of(*set(shard.host)))
    assert whole.of("host-19").alert[-24:].any()


def test_noise_against_the_past_does_not_deafen_a_group_to_strays():
    def with_unruly_gauges(samples):
        gauges = unruly(12, len(samples.times) // 12).reshape(len(samples.times), WIDTH)
        features = [*samples.features, *(f"gauge_{index}" for index in range(WIDTH))]
        return replace(samples, features=features, values=np.hstack([samples.values, gauges]))

    fault = Fault("missing_peak", ["web-1"], MONDAY + WEEK + 12 * HOUR, 4 * HOUR)
    watch = Watch(fault, edit=with_unruly_gauges)
    story = watch.through(fault).of("web-1")
    fall = story.log_epsilon[np.isfinite(story.score)]
    assert fall[-1] < fall[300] - 5  # the threshold has risen
    assert story.during(fault, after=HOUR).alert.all()
