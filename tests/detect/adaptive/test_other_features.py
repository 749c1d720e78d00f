"""What else a host or its neighbours report neither blinds the detector nor costs the other hosts anything."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import THURSDAY, Watch, assert_caught, edited, feed, new_engine, reasons, table, with_gauges

FAULTS = [Fault(kind, ["web-2"], THURSDAY + 10 * HOUR, 4 * HOUR) for kind in ("slow_disk", "dead_nic", "shift")]
each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.kind)


def state_bytes(state):
    if isinstance(state, dict):
        return sum(map(state_bytes, state.values()))
    if isinstance(state, list | tuple):
        return sum(map(state_bytes, state))
    return len(state) if isinstance(state, str | bytes) else getattr(state, "nbytes", 8)


@each_fault
@pytest.mark.parametrize("gauges", [30, 50])
def test_a_neighbours_gauges_change_no_verdict(fault, gauges):
    plain, beside = (
        Watch(fault, edit=edit).through(fault).of("web-2") for edit in (None, with_gauges(gauges, "web-1"))
    )
    assert_caught(beside, fault, within=10 * MINUTE, held=1)
    np.testing.assert_array_equal(beside.alert, plain.alert)
    np.testing.assert_array_equal(beside.critical, plain.critical)
    np.testing.assert_allclose(beside.score, plain.score, rtol=0.02, atol=0.02)


@each_fault
def test_a_hundred_quiet_features_of_its_own_cost_a_host_next_to_nothing(fault):
    plain, wide = (Watch(fault, edit=edit).through(fault).of("web-2") for edit in (None, with_gauges(100, "web-2")))
    assert_caught(wide, fault, within=10 * MINUTE, held=1)
    assert np.median(wide.during(fault).score / plain.during(fault).score) > 0.75
    assert wide.paged == plain.paged
    assert not wide.between(MONDAY + DAY, fault.start).flagged


def test_one_of_a_hundred_gauges_is_still_watched():
    values = np.random.default_rng(0).normal(100, 1, (900, 1, 100))
    values[-12:, 0, 7] += 40
    story = feed(new_engine(300), table(values, interval=300))
    assert story.alert[-10:].all()
    assert set(story.leading[-10:]) == {"x7"}


def test_a_host_with_many_features_pays_only_for_its_own_series():
    sizes = []
    for edit in (None, with_gauges(230, "web-1")):
        watch = Watch(hosts=300, edit=edit)
        watch.until(MONDAY + HOUR)
        sizes.append(state_bytes(watch.engine.state()))
        assert len(watch.engine.series.of(watch.engine.hosts.slots["web-2"])) == 16
    assert sizes[1] < 1.15 * sizes[0]  # there are 5% more series


def test_a_group_has_no_fixed_cost():
    samples, sizes = Fleet(200, 300, roles=["web"]).between(MONDAY, MONDAY + HOUR), []
    for groups in (["all"] * 200, [f"pair-{index // 2}" for index in range(200)]):
        feed(engine := new_engine(300), edited(samples, groups=groups))
        sizes.append(state_bytes(engine.state()))
    assert sizes[1] < 1.1 * sizes[0]


def test_a_wide_host_that_changes_group_keeps_what_it_learnt_and_swells_no_group():
    values, engine = np.random.default_rng(0).normal(100, 1, (320, 1, 256)), new_engine(300)
    engine.add(Fleet(40, 300, roles=["web", "db"]).between(MONDAY, MONDAY + 320 * 300))
    feed(engine, table(values[:300], interval=300, groups="own"))
    before = state_bytes(engine.state())
    values[310:, 0, 7] += 40
    for step in range(300, 320):
        story = feed(engine, table(values[step, None], MONDAY + step * 300, 300, ["web", "db"][step % 2])).of("host-0")
        assert np.isfinite(story.score).all()
        assert step >= 310 or not story.flagged
    assert story.flagged
    assert reasons(engine, "host-0")["x7"].usual == pytest.approx(100, abs=2)
    assert state_bytes(engine.state()) < 1.15 * before
