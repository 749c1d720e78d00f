"""Faults that break no record at once: ramps, idleness, a costlier release, and a young host's own feature."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import THURSDAY, Watch, assert_caught, feed, in_group, new_engine, table, with_gauges


@pytest.mark.parametrize("hosts", [1, 12])
@pytest.mark.parametrize("hours", [6, 24, 96])
@pytest.mark.parametrize("kind", ["memory_leak", "cpu_creep", "slowing_disk"])
def test_a_ramp_is_flagged_in_its_first_half_and_stays_flagged(kind, hours, hosts):
    ramp = Fault(kind, ["web-1"], MONDAY + WEEK + 8 * HOUR, hours * HOUR)
    watch = Watch(ramp, hosts=hosts)
    story = watch.through(ramp)
    assert_caught(story, ramp, within=ramp.duration / 2)
    assert story.of("web-1").during(ramp, after=0.6 * ramp.duration).alert.all()
    assert "absorbed" not in watch.told("web-1", ramp.start)


@pytest.mark.parametrize("age", [3 * DAY, 15 * DAY])
@pytest.mark.parametrize("group", ["web", "default"])
def test_a_host_that_idles_as_at_night_while_its_peers_are_busy(group, age):
    fault = Fault("missing_peak", ["web-1"], MONDAY + age + 12 * HOUR, 4 * HOUR)
    story = Watch(fault, edit=in_group(group)).through(fault)
    assert_caught(story, fault, within=30 * MINUTE, held=0.85)


def test_a_worker_that_takes_no_part_in_a_job_with_no_schedule():
    random = np.random.default_rng(0)
    busy = np.repeat(random.random(60) < 0.4, 24)  # five days, in spells of two hours
    busy[-48:] = np.arange(48) >= 24
    load = np.tile(np.where(busy, 1.0, 0.05)[:, None, None], (1, 12, 1))
    load[-24:, 0] = 0.05
    values = load * [0.8, 2e7] * random.lognormal(0, 0.05, (len(busy), 12, 2))
    samples = table(values, interval=300, groups="workers", features=["cpu_busy_ratio", "disk_read_bytes_per_second"])
    story = feed(new_engine(300), samples).between(samples.times[-1] - 90 * MINUTE)
    assert story.of("host-0").alert.all()
    assert story.flagged == {"host-0"}


@pytest.mark.parametrize("canaries", [["web-1"], ["web-1", "web-2", "web-3"]], ids=len)
def test_canaries_at_forty_percent_more_cpu_than_the_rest(canaries):
    fault = Fault("regression", canaries, THURSDAY + 11 * HOUR, 6 * HOUR)
    story = Watch(fault, hosts=30).through(fault)
    assert_caught(story, fault, within=2 * HOUR, held=0.7 * (len(canaries) == 1))  # what several share is soon learnt
    during = story.during(fault)
    assert during.alert[~np.isin(during.host, canaries)].mean() < 0.005


@pytest.mark.parametrize("interval", [10, 60, 300])
def test_a_lone_hosts_own_feature_steps_by_120_deviations_after_four_hours(interval):
    step = MONDAY + 12 * HOUR

    def stepping(samples):
        samples = with_gauges(1, "web-1")(samples)
        samples.values[samples.times >= step, -1] += 120
        return samples

    story = Watch(hosts=1, interval=interval, start=step - 4 * HOUR, edit=stepping).until(step + 2 * HOUR)
    assert story.between(step + 10 * MINUTE).alert.all()
    assert set(story.leading[story.alert]) == {"gauge_0"}


def test_a_drive_twice_as_slow_as_its_siblings_from_its_first_sample():
    values = np.random.default_rng(0).lognormal(0, 0.1, (360, 12, 2)) * [2e7, 58e-6]
    values[:, 0, 1] *= 2
    features = ["disk_write_bytes_per_second", "disk_latency_seconds"]
    story = feed(new_engine(60), table(values, groups="machine", features=features))
    assert story.flagged == {"host-0"}
    assert story.of("host-0").between(MONDAY + 2 * HOUR).alert.all()
