"""Histories kept as the agent keeps them, and ranked as the daemon ranks them."""

import math
import random
from collections import defaultdict

import pytest

from monitord.agent.activity.history import History
from monitord.agent.activity.scans import Consumer
from monitord.detect.views import Reason
from monitord.features import CATALOGUE
from monitord.server.suspects.findings import suspect_of
from monitord.server.suspects.ranking import rank
from monitord.wire import MAX_PERIODS, MAX_USAGES, Activity, Usage

HOUR, DAY, GB = 3600, 86_400, 1e9
SIZES = {"cpu_cores": 16, "memory_total_bytes": 64 * GB}


def recorded(span, **resources):
    """Each consumer is a function of the seconds since the onset. Scans are rare until then, and end 60 s after it."""
    history = History(-span)
    for time in [*range(300 - span, 1, 300), 20, 40, 60]:
        used = defaultdict(lambda: defaultdict(float))
        for resource, consumers in resources.items():
            used[resource] |= {Consumer("", name): value(time) for name, value in consumers.items()}
        history.add(time, used)
    usage = [Usage(resource, values, consumer.process) for resource, consumer, values in history.grown()]
    assert len(usage) <= MAX_USAGES
    assert len(history.edges) <= MAX_PERIODS
    return Activity([60 - edge for edge in history.edges], usage)


def reason(name, value, usual, share=1.0, peers=math.nan):
    return Reason(CATALOGUE[name], share, value, usual, usual * 0.9, usual * 1.1, peers)


def names(activity, *reasons):
    return [growth.usage.process for growth in rank(activity, 60, reasons, SIZES)]


def noisy(level, seed, spread=0.05):
    noise = random.Random(seed)
    return lambda time: level * noise.uniform(1 - spread, 1 + spread)


@pytest.mark.parametrize("seed", range(8))
def test_a_hog_is_named_alone_among_steady_and_periodic_processes(seed):
    crowd = {f"small-{number}": noisy(0.05, seed * 100 + number, 1) for number in range(40)}
    lead = random.Random(seed).choice([0, 600, 3000])  # the alert may open long after the change
    cpu = {"postgres": noisy(6, seed), "cron": lambda time: 0.4 * (time % 900 == 0), **crowd}
    activity = recorded(DAY, cpu=cpu | {"xmrig": lambda time: 3.8 * (time > -lead)})
    assert names(activity, reason("cpu_busy_ratio", 12 / 16, 8.2 / 16)) == ["xmrig"]


@pytest.mark.parametrize(
    "why",
    [
        reason("memory_used_ratio", 0.8, 0.68),
        reason("memory_used_ratio", 0.8, 0.79, peers=0.68),
        reason("memory_used_ratio", 0.95, 0.94),
    ],
    ids=["unlike its past", "unlike its peers", "nearly full"],
)
def test_a_leak_of_days_comes_before_the_last_minutes_ripple(why):
    memory = {
        "postgres": lambda time: 30 * GB * min((time + 9 * DAY) / HOUR, 1),  # its cache filled after the boot
        "java": lambda time: (8 + 0.4 * (time > -100)) * GB,
        "leaky": lambda time: 0.2 * GB + 8 * GB * max(time / (4 * DAY) + 1, 0),
    }
    [growth] = rank(recorded(9 * DAY, memory=memory), 60, [why], SIZES)
    assert growth.usage.process == "leaky"
    assert (growth.before, growth.value) == pytest.approx((0.2 * GB, 8.2 * GB), abs=0.6 * GB)
    assert 3 * DAY < growth.age < 5 * DAY


@pytest.mark.parametrize("seed", range(8))
def test_nothing_is_named_where_no_process_explains_the_change(seed):
    cpu = {"postgres": noisy(6, seed), "nginx": noisy(1, seed + 1), "deployed": lambda time: 0.8 * (time > -9 * HOUR)}
    activity = recorded(DAY, cpu=cpu)
    assert not names(activity, reason("cpu_busy_ratio", 12 / 16, 8 / 16))
    assert not names(activity, reason("load_per_core", 3, 0.5), reason("cpu_busy_ratio", 0.5, 0.5, share=0))


def test_the_leading_feature_chooses_the_resource():
    step = {"cpu": {"xmrig": lambda time: 4 * (time > 0)}, "disk_write": {"dd": lambda time: 5e7 * (time > 0)}}
    activity = recorded(HOUR, **step, disk_wait={"victim": lambda time: 0.9 * (time > 0)})
    busy, latency = reason("cpu_busy_ratio", 0.5, 0.25, 0.2), reason("disk_latency_seconds", 0.05, 0.002, 0.8)
    assert names(activity, latency, busy) == ["dd", "xmrig"]
    assert names(activity, latency) == ["dd"]
    assert names(activity, reason("network_errors_per_second", 90, 0), busy._replace(share=0)) == ["xmrig"]
    assert not names(activity, reason("cpu_busy_ratio", 0.01, 0.4))


def test_of_those_that_wait_for_the_disk_the_newcomer_comes_first():
    waits = {"postgres": lambda time: 0.3 if time > 0 else 0.03, "dd": lambda time: 0.1 * (time > 0)}
    assert names(recorded(HOUR, disk_wait=waits), reason("io_pressure_ratio", 0.4, 0.03)) == ["dd", "postgres"]


def test_the_words_for_a_newcomer_a_grower_and_one_that_has_ended():
    def words(values, started):
        activity = Activity([900, 600, 60, 30, 0], [Usage("cpu", values, "xmrig", "cron.service", started)])
        [growth] = rank(activity, 60, [reason("cpu_busy_ratio", 0.4, 0.2)], SIZES)
        return suspect_of(growth, 1_700_000_000).text.removeprefix("xmrig in cron.service ")

    assert words([0, 0, 3.8, 3.8], 60) == "uses 3.8 cores, and started at 22:12 UTC"
    assert words([1, 1, 3.8, 3.8], DAY) == "uses 3.8 cores, up from 1 at 22:12 UTC"
    assert words([0, 0, 3.8, 0], None) == "used 3.8 cores, up from 0 at 22:12 UTC"


def test_any_activity_that_the_wire_admits_can_be_ranked():
    noise = random.Random(0)
    for _ in range(300):
        edges = sorted(noise.sample([0, 1e-9, 1, 59, 60, 61, 1e4, 1e9], noise.randint(2, 8)), reverse=True)
        resources = noise.choices(["cpu", "memory", "disk_wait", "of a later release"], k=4)
        usage = [Usage(one, noise.choices([0, 1, 1e9, 1e18], k=len(edges) - 1), "a", started=1e9) for one in resources]
        features = ("cpu_busy_ratio", "memory_used_ratio", "io_pressure_ratio")
        why = [reason(name, *noise.choices([0, 0.5, 1, math.nan], k=3)) for name in features]
        for growth in rank(Activity(edges, usage), 60, why, noise.choice([SIZES, {}])):
            assert growth.value > growth.before
            assert "nan" not in suspect_of(growth, 1_700_000_000).text
