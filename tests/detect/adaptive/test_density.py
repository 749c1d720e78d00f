"""One heavy-tailed density decides: the score passes 1 where log p(x) falls below log ε."""

import numpy as np
import pytest
from scipy import stats

from monitord.analysis.simulator import MONDAY, ROLES, Fault
from monitord.detect.models.adaptive.density import RESIDUALS
from monitord.detect.models.adaptive.tuning import DEFAULT
from monitord.durations import DAY, HOUR, MINUTE
from monitord.features import CATALOGUE
from tests.detect.driving import THURSDAY, Watch, clone, edited, feed, new_engine, reasons, rows_of, table

START = THURSDAY + 10 * HOUR
FAULTS = [
    Fault("misconfigured", ["web-4"], MONDAY, 6 * HOUR),
    Fault("slow_disk", ["web-1"], START, 8 * HOUR),
    Fault("memory_leak", ["db-1"], START, DAY),
    Fault("shift", ["cache"], START, DAY),
    Fault("reboot", ["web-2"], START, HOUR),
]


def log_p_after(past, points):
    """log p(x) of each of `points` [N, F], as the next sample of a lone host with this `past` [T, F]."""
    feed(engine := new_engine(300), table(past[:, None], interval=300))
    return np.array([feed(clone(engine), table(x[None, None], engine.closed_until, 300)).log_p[0] for x in points])


def test_the_score_passes_one_exactly_when_log_p_is_below_log_epsilon():
    story = Watch(*FAULTS, hosts=30, roles=list(ROLES)).until(START + DAY)
    scored = story.where(np.isfinite(story.score))
    assert np.isfinite([scored.log_p, scored.log_epsilon]).all()
    assert 0 < (scored.score > 1).mean() < 0.5
    np.testing.assert_array_equal(scored.score > 1, scored.log_p < scored.log_epsilon)


@pytest.mark.parametrize("age", [2 * HOUR, START - MONDAY, START + HOUR - MONDAY], ids=["young", "healthy", "flagged"])
@pytest.mark.parametrize("factor", [0, 1.3, 1000])
def test_log_epsilon_does_not_depend_on_the_hosts_own_values(factor, age):
    watch = Watch(FAULTS[1])
    watch.until(MONDAY + age)
    samples = watch.fleet.between(watch.now, watch.now + 300)
    other = edited(samples)
    other.values[rows_of(other, "web-1")] *= factor
    first, second = (feed(clone(watch.engine), each).of("web-1") for each in (samples, other))
    assert first.log_p != second.log_p
    assert first.log_epsilon == second.log_epsilon


def test_the_hosts_view_holds_the_latest_log_p_and_log_epsilon():
    watch = Watch(FAULTS[1])
    story, hosts = watch.until(START + HOUR).of("web-1"), watch.engine.hosts
    latest = hosts.log_p[hosts.slots["web-1"]], hosts.log_epsilon[hosts.slots["web-1"]]
    assert latest == pytest.approx((story.log_p[-1], story.log_epsilon[-1]))


def test_every_hosts_shares_sum_to_one():
    watch = Watch(*FAULTS, hosts=30, roles=list(ROLES))
    for end in (MONDAY + 3 * HOUR, START + 2 * HOUR):
        watch.until(end)
        for host in watch.fleet.hosts:
            shares = [reason.share for reason in watch.reasons(host).values()]
            assert sum(shares) == pytest.approx(1, abs=1e-4), host
            assert min(shares) >= 0


def test_shares_are_the_features_parts_of_the_fall_in_log_p():
    past = np.random.default_rng(0).normal(50, 1, (900, 3))
    points = np.array([[50, 50, 50], [110, 50, 50], [50, 70, 50], [110, 70, 50]], float)
    usual, first, second, _ = log_p_after(past, points)
    feed(engine := new_engine(300), table(np.vstack([past, points[3]])[:, None], interval=300))
    shares = [reasons(engine, "host-0")[name].share for name in ("x0", "x1", "x2")]
    falls = np.array([usual - first, usual - second, 0])
    np.testing.assert_allclose(shares, falls / falls.sum(), atol=0.1)


def test_log_p_is_students_density_of_the_series_residuals():
    """A flat series has no residual until it moves. Then it has one for each of its own past's baselines."""
    past = table(np.full((1200, 1, 2), 0.2), interval=300, features=["cpu_busy_ratio", "memory_used_ratio"])
    feed(engine := new_engine(300), past)
    story = feed(engine, table(np.array([[[0.6, 0.2]]]), engine.closed_until, 300, features=past.features))
    brief, sustained = (1 - np.exp(-300 / time) for time in (MINUTE, DEFAULT.sustained))
    weights = DEFAULT.recent_weight, DEFAULT.brief_weight, np.hypot(DEFAULT.sustained_weight, DEFAULT.schedule_weight)
    moved = np.multiply((brief, brief, sustained), weights) * 0.4 / CATALOGUE["cpu_busy_ratio"].min_deviation
    t, residuals = stats.t(DEFAULT.tail), np.pad(moved, (0, 2 * RESIDUALS - len(moved)))
    assert story.log_p[0] == pytest.approx(t.logpdf(residuals).sum(), rel=0.01)
    assert story.log_epsilon[0] == pytest.approx(2 * RESIDUALS * t.logpdf(0) - DEFAULT.threshold / 2)


def test_the_tails_are_heavy():
    """Under a Gaussian, ten times as far costs a hundred times as much."""
    usual, far, farther = log_p_after(np.random.default_rng(0).normal(50, 1, (600, 1)), np.array([[50.0], [80], [350]]))
    assert 1 < (usual - farther) / (usual - far) < 12


def test_features_that_part_ways_are_less_likely_than_features_that_move_together():
    past = np.random.default_rng(0).multivariate_normal([50, 50], [[100, 97], [97, 100]], 1500)
    shares = ["cpu_busy_ratio", "cpu_busiest_core_ratio"]
    together, apart = (
        feed(
            new_engine(300), table(np.vstack([past, [point] * 6])[:, None] / 100, interval=300, features=shares)
        ).log_p[-1]
        for point in ([68.0, 68], [68, 32])
    )
    assert apart < together - 1
