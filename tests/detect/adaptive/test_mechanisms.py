"""Each baseline and safeguard earns its place: with its constant at 0, something is missed or something cries wolf."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.detect.engine import Engine
from monitord.detect.models.adaptive.tuning import DEFAULT
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import THURSDAY, configured, feed, table

START = THURSDAY + 10 * HOUR


def simulated(kind, start, duration, hosts=1, interval=300, born=MONDAY, judged=None):
    fleet = Fleet(hosts, interval, roles=["web"], faults=[Fault(kind, ["web-1"], start, duration)])
    return fleet.between(born, start + (judged or duration)), interval, start


def gauges(past, present, interval=300):
    """[T, H, F] each, of unscaled features."""
    return table(np.concatenate([past, present]), interval=interval), interval, MONDAY + len(past) * interval


def noise(*shape):
    return np.random.default_rng(0).normal(100, 1, shape)


def within_its_record():
    """Eight features leap at once, to a level that each has had before, at another hour."""
    past = noise(3 * 288 + 144, 1, 8)
    past[np.arange(len(past)) % 288 < 24] += 30
    return gauges(past, noise(2, 1, 8) + 30)


def creeping():
    """Memory grows by a twentieth of the whole each day, too slowly for any one hour to be news."""
    values = 0.4 + np.linspace(-0.2, 0.15, 7 * 288).clip(0)[:, None, None] + (noise(7 * 288, 1, 1) - 100) / 1e3
    return table(values, interval=300, features=["memory_used_ratio"]), 300, MONDAY + 4 * DAY


def busier_by_turns():
    """Each host is far from its peers for an hour in six, at no set time."""
    values = np.full((4 * 288, 8, 1), 0.2) + noise(4 * 288, 8, 1) / 1e4
    values += 0.3 * np.repeat(np.random.default_rng(1).random((96, 8, 1)) < 1 / 6, 12, axis=0)
    return table(values, interval=300, features=["cpu_busy_ratio"]), 300, MONDAY + 3 * DAY


def spiky(hosts=1):
    values = noise(10 * 288, hosts, 1) + 20 * np.random.default_rng(1).pareto(3, (10 * 288, hosts, 1)) ** 2
    return gauges(values[: 5 * 288], values[5 * 288 :])


def bursty(feature="cpu_busy_ratio", level=0.05, size=0.1):
    """Bursts of half an hour, of any size and at no set time."""
    random = np.random.default_rng(1)
    bursts = np.repeat((random.random(480) < 0.1) * random.exponential(size, 480), 6)
    return table(level + bursts[:, None, None], interval=300, features=[feature]), 300, MONDAY + 3 * DAY


def trickling():
    return bursty("network_transmit_bytes_per_second", 0, 1e4)


def jumpy():
    """Eight features leap together now and then, and each has been far higher once."""
    values = noise(5 * 288, 1, 8) + 30 * (np.random.default_rng(1).random((5 * 288, 1, 1)) < 0.1)
    values[30:36] += 60
    return gauges(values[: 2 * 288], values[2 * 288 :])


def leaping():
    """Eight features leap together every few hours, too seldom for that to be their usual jump."""
    values = noise(5 * 288, 1, 8) + 30 * (np.random.default_rng(1).random((5 * 288, 1, 1)) < 0.01)
    values[30:36] += 60
    return gauges(values[: 2 * 288], values[2 * 288 :])


def peak(case, **changes):
    samples, interval, start = case
    story = feed(Engine(configured(interval), DEFAULT._replace(**changes)), samples).between(start)
    return np.nanmax(story.of(samples.hosts[0]).score)


@pytest.mark.parametrize(
    ("weight", "case"),
    [
        ("unscaled_recent_weight", within_its_record),
        ("brief_weight", lambda: simulated("slow_disk", START, 3 * MINUTE, interval=60)),
        ("sustained_weight", lambda: simulated("slow_disk", MONDAY + 10 * HOUR, HOUR, judged=HOUR)),
        ("schedule_weight", lambda: simulated("missing_peak", THURSDAY + 4 * HOUR, 10 * HOUR)),
        ("peer_weight", lambda: simulated("misconfigured", MONDAY, HOUR, hosts=8)),
        ("joint_weight", lambda: simulated("broken_correlation", THURSDAY + 8 * HOUR, 2 * HOUR)),
    ],
)
def test_each_baseline_sees_something_that_the_others_see_far_less_of(weight, case):
    whole = peak(case := case())
    assert whole > 1
    assert peak(case, **{weight: 0.0}) < 0.85 * whole


@pytest.mark.parametrize(
    ("safeguard", "case"),
    [
        ("youth", lambda: (Fleet(1, 300, roles=["web"]).between(MONDAY, MONDAY + DAY), 300, MONDAY)),
        ("usual_distance", busier_by_turns),
        ("overshoot", spiky),
        ("jumpiness", jumpy),
        ("volatility", leaping),
        ("unscaled_range", spiky),
        ("range", bursty),
        ("rise_margin", trickling),
        ("surprise", bursty),
    ],
)
def test_each_safeguard_lowers_the_scores_of_a_healthy_host(safeguard, case):
    samples, interval, start = case()
    # With `severe` at 0 no alert costs anything. Each safeguard would make up for the loss of another.
    others = {"severe", "overshoot", "volatility", "surprise"} - {safeguard}
    alone = DEFAULT._replace(**dict.fromkeys(others, 0.0))
    if safeguard in ("unscaled_range", "overshoot"):  # which the recent past does without
        alone = alone._replace(unscaled_recent_weight=0.0)
    if safeguard == "surprise":  # which only the schedule has
        alone = alone._replace(brief_weight=0.0, sustained_weight=0.0, recent_weight=0.0)
    with_it, without = (
        np.nanmean(feed(Engine(configured(interval), tuning), samples).between(start).score ** 2)
        for tuning in (alone, alone._replace(**{safeguard: 0.0}))
    )
    assert with_it < 0.95 * without


def test_an_edge_that_followed_a_ramp_would_miss_it():
    assert peak(case := creeping(), carry_over=1.0) < 0.85 * peak(case)


def test_an_unscaled_series_alone_has_a_bounded_say():
    far, absurd = (peak(gauges(np.full((900, 1, 1), 1e-3), np.full((2, 1, 1), level))) for level in (0.02, 1e6))
    assert 1 < far <= absurd < 1.1 * far


def test_a_wild_feature_of_unknown_scale_does_not_blind_a_host_to_its_others():
    fault = Fault("shift", ["web-1"], START, HOUR, strength=0.6)
    samples = Fleet(1, 300, roles=["web"], faults=[fault]).between(MONDAY, START + HOUR)
    wild = np.random.default_rng(0).pareto(1.5, (len(samples.times), 4)) * (samples.times < START)[:, None]
    wider = table(np.hstack([samples.values, wild])[:, None], interval=300, features=[*samples.features, *"abcd"])
    plain, beside = (peak((each, 300, START + 30 * MINUTE), severe=0.0) for each in (samples, wider))
    assert beside > 0.8 * plain > 1


def test_there_are_at_most_thirty_constants():
    assert len(DEFAULT) <= 30
