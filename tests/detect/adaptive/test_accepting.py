"""`accept` and absorption take in the series that changed, for good, and nothing else."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault
from monitord.detect.views import Maintenance
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import THURSDAY, Watch, assert_caught

START = THURSDAY + 10 * HOUR
LATENCY, SENT = "disk_latency_seconds", "network_transmit_bytes_per_second"
alone_and_among_peers = pytest.mark.parametrize("hosts", [1, 6])


@alone_and_among_peers
@pytest.mark.parametrize("minutes", [2, 5])
@pytest.mark.parametrize("kind", ["dead_nic", "shift", "exfiltration"])
def test_accept_in_an_alerts_first_minutes_holds(kind, minutes, hosts):
    watch = Watch(Fault(kind, ["web-1"], START, WEEK), hosts=hosts, interval=60)
    assert watch.until(START + minutes * MINUTE).of("web-1").alert[-1]
    watch.accept("web-1")
    assert not watch.until(START + DAY + 2 * HOUR).of("web-1").flagged
    assert watch.told("web-1", START) == ["alert", "accepted"]


@alone_and_among_peers
@pytest.mark.parametrize("kind", ["dead_nic", "shift"])
def test_accept_during_maintenance_learns_the_change(kind, hosts):
    watch = Watch(Fault(kind, ["web-1"], START + 10 * MINUTE, WEEK), hosts=hosts)
    watch.until(START)
    watch.engine.set_maintenance([Maintenance("web-1", None, START + 2 * HOUR)], START)
    watch.until(START + HOUR)
    watch.accept("web-1")
    assert not watch.until(START + DAY).of("web-1").flagged


@alone_and_among_peers
@pytest.mark.parametrize("ending", ["accepted", "absorbed"])
def test_a_new_fault_after_a_change_was_taken_in_stays_open_and_pages(ending, hosts):
    taken_in = START + (HOUR if ending == "accepted" else 2 * DAY + HOUR)
    fault = Fault("slow_disk", ["web-1"], taken_in + HOUR, 10 * HOUR)
    watch = Watch(Fault("exfiltration", ["web-1"], START, WEEK), fault, hosts=hosts)
    watch.until(taken_in)
    if ending == "accepted":
        watch.accept("web-1")
    story = watch.through(fault)
    assert_caught(story, fault, within=10 * MINUTE, held=1)
    assert watch.told("web-1", START) == ["alert", ending, "alert"]
    assert story.paged == {"web-1"}


def test_accept_changes_only_the_series_that_changed():
    watch = Watch(Fault("exfiltration", ["web-1"], START, WEEK), hosts=6)
    watch.until(START + HOUR)
    before = watch.reasons("web-1")
    watch.accept("web-1")
    after = watch.reasons("web-1")
    assert after[SENT].usual == pytest.approx(after[SENT].value, rel=0.3)
    for name in (LATENCY, "cpu_busy_ratio", "memory_used_ratio", "disk_write_bytes_per_second"):
        bands = [(each[name].usual, each[name].low, each[name].high) for each in (before, after)]
        np.testing.assert_allclose(*bands, rtol=0.01, err_msg=name)


def test_absorbing_an_old_change_leaves_a_new_fault_flagged():
    fault = Fault("dead_disk", ["web-1"], START + 2 * DAY - 2 * HOUR, 12 * HOUR)
    story = Watch(Fault("exfiltration", ["web-1"], START, WEEK), fault, hosts=6).through(fault)
    assert story.of("web-1").during(fault, after=10 * MINUTE).alert.all()
    assert_caught(story.between(START + 2 * DAY + HOUR), fault, within=fault.duration)


def test_accepting_a_healthy_host_does_not_weaken_it():
    fault = Fault("cpu_hog", ["web-1"], START + 30 * MINUTE, 4 * HOUR)
    watch = Watch(fault, hosts=6)
    watch.until(START)
    watch.accept("web-1")
    story = watch.through(fault)
    assert_caught(story, fault, within=10 * MINUTE, held=1)
    assert story.paged == {"web-1"}


@pytest.mark.parametrize("kind", ["shift", "exfiltration", "dead_disk"])
def test_a_lasting_change_is_absorbed_and_not_recovered(kind):
    fault = Fault(kind, ["web-1"], MONDAY + 2 * DAY + 12 * HOUR, 2 * WEEK)
    watch, absorbed_at = Watch(fault, hosts=6), fault.start + 2 * DAY
    story = watch.until(absorbed_at + 3 * DAY).of("web-1")
    assert watch.told("web-1", fault.start) == ["alert", "absorbed"]
    assert story.between(fault.start + HOUR, absorbed_at).alert.all()
    assert not story.between(absorbed_at + HOUR).flagged
